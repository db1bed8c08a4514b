//! Standing grants, made by `approve --remember`: one tool and one target.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sluicegate_core::Effect;

use super::Store;
use super::approvals::Stored;
use super::sessions::{SessionId, SessionRow};
use super::sql::{Connection, Key, json, optional_time, params, time};
use crate::{Card, Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Remember {
    /// Until the session is reset or has been idle too long.
    Session,
    /// In all of this user's sessions, until it is revoked.
    Always,
    /// Like `Always`, for fetching any page of the call's site with any tool.
    Site,
    /// Like `Always`, up to this moment.
    Until(Timestamp),
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Grant {
    /// Of the approval that made it. Revoke it by this id.
    pub decision_id: String,
    pub action: String,
    pub user: String,
    pub tenant: String,
    /// `None` if it holds in every session.
    pub session_id: Option<SessionId>,
    /// The stops that it lifts.
    pub covers: Vec<String>,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// `None` if it was given at an agent's own prompt.
    pub approver: Option<String>,
}

pub(super) fn insert(
    tx: &Connection,
    approval: &Stored,
    scope: Remember,
    now: Timestamp,
) -> Result<(), Error> {
    let card = &approval.card;
    let mut findings = card
        .evidence
        .findings
        .iter()
        .filter(|finding| finding.reason.is_liftable_by_grant())
        .peekable();
    if findings.peek().is_none() {
        let reasons: Vec<&str> = card.reasons.iter().map(|reason| reason.as_str()).collect();
        return Err(Error::Invalid(format!(
            "{} needs a person every time; approve it without remembering",
            reasons.join(" and ")
        )));
    }
    let subjects = match scope {
        Remember::Site => card.sites(),
        _ => findings.map(|finding| finding.subject.clone()).collect(),
    };
    let sends = approval
        .effects
        .as_ref()
        .is_none_or(|effects| effects.contains(&Effect::Send));
    if scope == Remember::Site && (sends || subjects.is_empty()) {
        return Err(Error::Invalid(
            "this call does not just fetch from a new site; approve it without `--remember=site`"
                .into(),
        ));
    }
    let expires_at = match scope {
        Remember::Until(end) if end <= now => {
            return Err(Error::Invalid(format!(
                "{end} has passed; name a later time"
            )));
        }
        Remember::Until(end) => Some(end.as_millisecond()),
        _ => None,
    };
    let session = (scope == Remember::Session).then(|| approval.session.as_str());
    add(tx, card, subjects, session, now, expires_at)
}

/// Makes the grants that come with a yes to this card. Their subjects name the request.
pub(super) fn cover_request(
    tx: &Connection,
    session: &SessionId,
    card: &Card,
    now: Timestamp,
) -> Result<(), Error> {
    let findings = card.evidence.findings.iter();
    let subjects = findings.flat_map(|finding| finding.for_request.clone());
    add(
        tx,
        card,
        subjects.collect(),
        Some(session.as_str()),
        now,
        None,
    )
}

/// Those of earlier requests cover nothing any more, and must not be listed as if they did.
pub(super) fn end_with_request(tx: &Connection, session: &SessionId) -> Result<(), Error> {
    let sql = "DELETE FROM grants WHERE session = ? AND subject LIKE 'request %'";
    tx.run(sql, [session.as_str()]).map(drop)
}

fn add(
    tx: &Connection,
    card: &Card,
    subjects: Vec<String>,
    session: Option<&str>,
    now: Timestamp,
    expires_at: Option<i64>,
) -> Result<(), Error> {
    for subject in subjects {
        tx.run(
            "INSERT INTO grants VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            params![
                card.decision_id,
                Key(subject),
                card.tenant,
                card.subject,
                session,
                now.as_millisecond(),
                expires_at
            ],
        )?;
    }
    Ok(())
}

pub(super) fn covering(
    db: &Connection,
    session: &SessionRow,
    subject: &str,
    now: Timestamp,
) -> Result<Option<String>, Error> {
    // What the operator granted for their own work is not for a customer to use.
    let sql = "SELECT id FROM grants WHERE tenant = ? AND user = ? AND subject = ? AND (session = ? OR (session IS NULL AND ?)) AND (expires_at IS NULL OR expires_at > ?)";
    db.one(
        sql,
        params![
            session.principal.tenant,
            session.principal.user,
            Key(subject),
            session.id.as_str(),
            session.customer.is_none(),
            now.as_millisecond()
        ],
        |row| row.get(0),
    )
}

pub(super) fn remove(tx: &Connection, id: &str) -> Result<bool, Error> {
    Ok(tx.run("DELETE FROM grants WHERE id = ?", [id])? > 0)
}

pub(super) fn end_with_session(tx: &Connection, session: &SessionId) -> Result<(), Error> {
    tx.run("DELETE FROM grants WHERE session = ?", [session.as_str()])
        .map(drop)
}

impl Store {
    pub fn grants(&self) -> Result<Vec<Grant>, Error> {
        let sql = "SELECT DISTINCT grants.session, grants.created_at, grants.expires_at, decided_by, card_json FROM grants JOIN approvals USING (id) WHERE grants.expires_at IS NULL OR grants.expires_at > ? ORDER BY grants.created_at";
        self.read(|db| {
            db.all(sql, [Timestamp::now().as_millisecond()], |row| {
                let card: Card = json(row, "card_json")?;
                let lifted = card
                    .evidence
                    .findings
                    .into_iter()
                    .filter(|finding| finding.reason.is_liftable_by_grant());
                Ok(Grant {
                    covers: lifted
                        .map(|finding| format!("{}: {}", finding.reason, finding.evidence))
                        .collect(),
                    decision_id: card.decision_id,
                    action: card.action,
                    user: card.subject,
                    tenant: card.tenant,
                    session_id: row
                        .get::<_, Option<String>>("session")?
                        .map(SessionId::from),
                    created_at: time(row, "created_at")?,
                    expires_at: optional_time(row, "expires_at")?,
                    approver: row.get("decided_by")?,
                })
            })
        })
    }
}
