//! Standing grants: permissions that an approval creates for later calls.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Serialize;
use sluicegate_core::{NewGrant, Organisation};

use super::audit::About;
use super::search;
use super::sessions::SessionRow;
use crate::Error;
use crate::store::sql::{Connection, Key, Params, json, optional_time, params, time};
use crate::types::{Card, Coverage, SessionId};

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
    /// What no longer asks, in plain sentences.
    pub allows: Vec<String>,
    /// The findings that the grant lifts.
    pub covers: Vec<String>,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// `None` if it was given at an agent's own prompt.
    pub approver: Option<String>,
    /// Whether it lifts nothing, because its tool's definition or the organisation's file has changed. Only
    /// [`Store::grants_under`](crate::Store::grants_under) can tell.
    pub has_lapsed: bool,
    #[serde(skip)]
    pub(crate) subjects: Vec<String>,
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
    under: Option<&Organisation>,
    now: Timestamp,
) -> Result<Option<String>, Error> {
    // What the operator granted for their own work is not for a customer to use.
    let sql = "SELECT id FROM grants WHERE tenant = ? AND user = ? AND subject = ? AND (session = ? OR (session IS NULL AND ?)) AND (expires_at IS NULL OR expires_at > ?)";
    let ids: Vec<String> = db.all(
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
    )?;
    first_in_force(db, ids, under)
}

/// One from before this version of the organisation's file was not made by its approvers, or to its questions.
pub(crate) fn is_in_force(
    db: &Connection,
    id: &str,
    under: Option<&Organisation>,
) -> Result<bool, Error> {
    let Some(under) = under else {
        return Ok(true);
    };
    let sql = "SELECT about_json FROM approvals WHERE id = ?";
    let about: Option<About> = db.one(sql, [id], |row| json(row, "about_json"))?;
    let version = about.and_then(|it| it.policy_version).unwrap_or_default();
    Ok(Organisation::version_in(&version) == Some(&under.version))
}

fn first_in_force(
    db: &Connection,
    ids: Vec<String>,
    under: Option<&Organisation>,
) -> Result<Option<String>, Error> {
    for id in ids {
        if is_in_force(db, &id, under)? {
            return Ok(Some(id));
        }
    }
    Ok(None)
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

/// [`insert`], in place of what the same approval granted of these subjects before.
pub(crate) fn replace(
    tx: &Connection,
    card: &Card,
    session: &SessionId,
    grant: &NewGrant,
    now: Timestamp,
) -> Result<(), Error> {
    for subject in &grant.subjects {
        let sql = "DELETE FROM grants WHERE id = ? AND subject = ?";
        tx.run(sql, params![card.decision_id, Key(subject)])?;
    }
    insert(tx, card, session, grant, now)
}

/// Whether all of the user's own sessions have a grant for `subject`.
pub(crate) fn stands(
    db: &Connection,
    card: &Card,
    subject: &str,
    under: Option<&Organisation>,
    now: Timestamp,
) -> Result<bool, Error> {
    let sql = "SELECT id FROM grants WHERE tenant = ? AND user = ? AND subject = ? AND session IS NULL AND (expires_at IS NULL OR expires_at > ?)";
    let whose = params![
        card.tenant,
        card.subject,
        Key(subject),
        now.as_millisecond()
    ];
    let ids = db.all(sql, whose, |row| row.get(0))?;
    Ok(first_in_force(db, ids, under)?.is_some())
}

const COLUMNS: &str = "SELECT id, subject, grants.session, grants.created_at, grants.expires_at, decided_by, card_json FROM grants JOIN approvals USING (id) WHERE (grants.expires_at IS NULL OR grants.expires_at > ?)";

/// The oldest first.
pub(crate) fn all(db: &Connection, now: Timestamp) -> Result<Vec<Grant>, Error> {
    let sql = format!("{COLUMNS} ORDER BY grants.created_at, id, subject");
    gather(db, &sql, [now.as_millisecond()])
}

pub(crate) fn of_approval(db: &Connection, id: &str, now: Timestamp) -> Result<Vec<Grant>, Error> {
    let sql = format!("{COLUMNS} AND id = ? ORDER BY grants.created_at, subject");
    gather(db, &sql, params![now.as_millisecond(), id])
}

/// A row holds one subject. Those of one approval that last equally long are one grant.
fn gather(db: &Connection, sql: &str, parameters: impl Params) -> Result<Vec<Grant>, Error> {
    let rows = db.all(sql, parameters, |row| {
        let card: Card = json(row, "card_json")?;
        let session: Option<String> = row.get("session")?;
        let grant = Grant {
            decision_id: card.decision_id.clone(),
            action: card.action.clone(),
            user: card.subject.clone(),
            tenant: card.tenant.clone(),
            session_id: session.map(SessionId::from),
            allows: Vec::new(),
            covers: Vec::new(),
            created_at: time(row, "created_at")?,
            expires_at: optional_time(row, "expires_at")?,
            approver: row.get("decided_by")?,
            has_lapsed: false,
            subjects: Vec::new(),
        };
        Ok((grant, card, row.get::<_, String>("subject")?))
    })?;
    let mut places = HashMap::new();
    let mut gathered: Vec<(Grant, Card, Vec<String>)> = Vec::new();
    for (grant, card, subject) in rows {
        let key = (
            grant.decision_id.clone(),
            grant.session_id.clone(),
            grant.expires_at,
        );
        let place = *places.entry(key).or_insert(gathered.len());
        match gathered.get_mut(place) {
            None => gathered.push((grant, card, vec![subject])),
            Some((_, _, subjects)) => subjects.push(subject),
        }
    }
    let describe = |(grant, card, subjects): (Grant, Card, Vec<String>)| {
        let Coverage { allows, lifts } = Coverage::of(&card, &subjects);
        let approver = match (&grant.session_id, grant.approver) {
            (Some(_), Some(known)) => Some(known),
            (_, approver) => grantor(db, &grant.decision_id)?.or(approver),
        };
        Ok(Grant {
            allows,
            covers: lifts,
            approver,
            subjects,
            ..grant
        })
    };
    gathered.into_iter().map(describe).collect()
}

/// Who last asked to remember a call, which can be after its answer. Only the log says.
fn grantor(db: &Connection, id: &str) -> Result<Option<String>, Error> {
    let events = search::of_decision(db, id)?;
    Ok(events.iter().rev().find_map(|(_, event)| {
        let name = match event["event"] == "grant" {
            true => &event["by"],
            false if event["approval"]["remember"].is_null() => return None,
            false => &event["approval"]["approver"],
        };
        name.as_str().map(str::to_owned)
    }))
}
