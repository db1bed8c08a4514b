//! Standing grants: permissions that an approval creates for later calls.

use jiff::Timestamp;
use serde::Serialize;
use sluicegate_core::NewGrant;

use super::sessions::SessionRow;
use crate::Error;
use crate::store::sql::{Connection, Key, json, optional_time, params, time};
use crate::types::{Card, SessionId};

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Grant {
    /// The id of the approval that made the grant. Revoke it by this id.
    pub decision_id: String,
    pub action: String,
    pub user: String,
    pub tenant: String,
    /// `None` if it holds in every session.
    pub session_id: Option<SessionId>,
    /// The findings that the grant lifts.
    pub covers: Vec<String>,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// `None` if it was given at an agent's own prompt.
    pub approver: Option<String>,
}

/// Deletes the grants that last for one request. They no longer match anything, and must not be listed as active.
pub(crate) fn end_with_request(tx: &Connection, session: &SessionId) -> Result<(), Error> {
    let sql = "DELETE FROM grants WHERE session = ? AND subject LIKE 'request %'";
    tx.run(sql, [session.as_str()]).map(drop)
}

pub(crate) fn covering(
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

pub(crate) fn remove(tx: &Connection, id: &str) -> Result<bool, Error> {
    Ok(tx.run("DELETE FROM grants WHERE id = ?", [id])? > 0)
}

pub(crate) fn end_with_session(tx: &Connection, session: &SessionId) -> Result<(), Error> {
    tx.run("DELETE FROM grants WHERE session = ?", [session.as_str()])
        .map(drop)
}

pub(crate) fn insert(
    tx: &Connection,
    card: &Card,
    session: &SessionId,
    grant: &NewGrant,
    now: Timestamp,
) -> Result<(), Error> {
    for subject in &grant.subjects {
        tx.run(
            "INSERT INTO grants VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            params![
                card.decision_id,
                Key(subject),
                card.tenant,
                card.subject,
                grant.is_for_session.then(|| session.as_str()),
                now.as_millisecond(),
                grant.expires_at.map(Timestamp::as_millisecond)
            ],
        )?;
    }
    Ok(())
}

pub(crate) fn all(db: &Connection, now: Timestamp) -> Result<Vec<Grant>, Error> {
    let sql = "SELECT DISTINCT grants.session, grants.created_at, grants.expires_at, decided_by, card_json FROM grants JOIN approvals USING (id) WHERE grants.expires_at IS NULL OR grants.expires_at > ? ORDER BY grants.created_at";
    db.all(sql, [now.as_millisecond()], |row| {
        let card: Card = json(row, "card_json")?;
        let findings = card.evidence.findings.into_iter();
        let lifted = findings.filter(|finding| finding.reason.is_liftable_by_grant());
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
}
