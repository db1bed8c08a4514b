//! Coding agents' projects, and the calls that their hooks have let through.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::json;
use sluicegate_core::{Label, Project, Reason};

use super::approvals::{self, ApprovalState};
use super::grants::{self, Remember};
use super::sessions::{SessionId, SessionRow};
use super::sql::{Connection, Json, Key, Row, json, params};
use super::{Durability, Scope, Store, audit};
use crate::{Card, Error};

pub(crate) struct Hooked {
    pub decision_id: String,
    pub session: SessionId,
    /// The agent was told to ask, and nothing has shown yet that its user said yes.
    pub was_prompted: bool,
}

fn read(row: &Row) -> Result<Hooked, Error> {
    Ok(Hooked {
        decision_id: row.get("decision_id")?,
        session: row.get::<_, String>("session")?.into(),
        was_prompted: row.get("was_prompted")?,
    })
}

pub(crate) fn project(db: &Connection, session: &SessionId) -> Result<Option<Project>, Error> {
    db.one(
        "SELECT project_json FROM projects WHERE session = ?",
        [session.as_str()],
        |row| json(row, "project_json"),
    )
}

/// Returns the session's project, which is another if a parallel hook came first.
pub(crate) fn settle_in(
    tx: &Connection,
    session: &SessionId,
    agent: &str,
    new: &Project,
) -> Result<Project, Error> {
    tx.run(
        "INSERT INTO projects VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
        params![
            session.as_str(),
            agent,
            Key(new.root.to_string_lossy()),
            Json(new)
        ],
    )?;
    // Calls that a user declined are never reported. Their time has run out, so they can go.
    tx.run("DELETE FROM hooked WHERE (SELECT state FROM calls WHERE calls.decision_id = hooked.decision_id AND tenant = coalesce(?, tenant)) = 'unknown'", [tx.tenant()])?;
    Ok(project(tx, session)?.unwrap_or_else(|| new.clone()))
}

pub(crate) fn label_of_all(db: &Connection, agent: &str, root: &Path) -> Result<Label, Error> {
    let sql = "SELECT state_json FROM projects JOIN sessions ON id = session WHERE agent = ? AND root = ?";
    let labels = db.all(sql, params![agent, Key(root.to_string_lossy())], |row| {
        Ok(json::<SessionRow>(row, "state_json")?.label)
    })?;
    Ok(labels.into_iter().fold(Label::CLEAN, Label::join))
}

pub(crate) fn env_files(db: &Connection, session: &SessionId) -> Result<Vec<PathBuf>, Error> {
    db.all(
        "SELECT path FROM env_files WHERE session = ?",
        [session.as_str()],
        |row| row.get::<_, String>(0).map(PathBuf::from),
    )
}

pub(crate) fn add_env_files(
    tx: &Connection,
    session: &SessionId,
    files: &[PathBuf],
) -> Result<(), Error> {
    files.iter().try_for_each(|file| {
        tx.run(
            "INSERT INTO env_files VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            params![
                session.as_str(),
                file.to_string_lossy(),
                Key(file.to_string_lossy())
            ],
        )
        .map(drop)
    })
}

pub(crate) fn insert(
    tx: &Connection,
    row: &Hooked,
    key: &str,
    digest: &str,
    claim_until: Option<Timestamp>,
) -> Result<(), Error> {
    // If the same call was put to the user before and has not arrived, they declined it.
    tx.run(
        "UPDATE hooked SET claim_until = NULL WHERE claim_until IS NOT NULL AND input_digest = ? AND session = ? AND was_prompted = 1",
        [digest, row.session.as_str()],
    )?;
    tx.run(
        "INSERT INTO hooked VALUES (?, ?, ?, ?, ?, ?)",
        params![
            row.decision_id,
            row.session.as_str(),
            key,
            digest,
            claim_until.map(Timestamp::as_millisecond),
            row.was_prompted
        ],
    )?;
    // An agent that declines a call says nothing, so silence is no sign of a lost effect.
    tx.run(
        "UPDATE calls SET needs_resolving = 0 WHERE decision_id = ?",
        [&row.decision_id],
    )
    .map(drop)
}

/// The latest, since an agent that gives its calls no ids may have declined an equal one before.
pub(crate) fn take(
    tx: &Connection,
    session: &SessionId,
    key: &str,
) -> Result<Option<Hooked>, Error> {
    let sql = "DELETE FROM hooked WHERE rowid = (SELECT max(rowid) FROM hooked WHERE session = ? AND host_key = ?) RETURNING *";
    tx.one(sql, [session.as_str(), key], read)
}

/// True also if the hook never let this very call through.
pub(crate) fn is_prompted(
    db: &Connection,
    session: &SessionId,
    digest: &str,
) -> Result<bool, Error> {
    let sql =
        "SELECT coalesce(max(was_prompted), 1) FROM hooked WHERE session = ? AND input_digest = ?";
    Ok(db
        .one(sql, [session.as_str(), digest], |row| row.get(0))?
        .unwrap_or(true))
}

pub(crate) fn any_claim(db: &Connection, now: Timestamp) -> Result<bool, Error> {
    let sql = "SELECT 1 FROM hooked WHERE claim_until IS NOT NULL AND claim_until > ?";
    Ok(db.one(sql, [now.as_millisecond()], |_| Ok(()))?.is_some())
}

pub(crate) fn claim(
    tx: &Connection,
    digest: &str,
    agent: Option<&str>,
    now: Timestamp,
) -> Result<Option<Hooked>, Error> {
    let sql = "SELECT decision_id, hooked.session, was_prompted FROM hooked
        JOIN calls USING (decision_id) JOIN projects ON projects.session = hooked.session
        WHERE hooked.input_digest = ?1 AND claim_until IS NOT NULL AND claim_until > ?2
        AND state = 'running' AND agent = coalesce(?3, agent) AND tenant = coalesce(?4, tenant) ORDER BY hooked.rowid";
    let mut claims = tx.all(
        sql,
        params![digest, now.as_millisecond(), agent, tx.tenant()],
        read,
    )?;
    let is_ambiguous = claims
        .windows(2)
        .any(|pair| pair[0].session != pair[1].session);
    let Some(claim) = claims.pop().filter(|_| !is_ambiguous) else {
        return Ok(None);
    };
    tx.run(
        "UPDATE hooked SET claim_until = NULL, was_prompted = 0 WHERE decision_id = ?",
        [&claim.decision_id],
    )?;
    Ok(Some(claim))
}

/// From now on the call's end is this process's to record.
pub(crate) fn give_to(
    tx: &Connection,
    decision_id: &str,
    owner: &str,
    needs_resolving: bool,
) -> Result<(), Error> {
    let sql =
        "UPDATE calls SET owner = ?, deadline = NULL, needs_resolving = ? WHERE decision_id = ?";
    tx.run(sql, params![owner, needs_resolving, decision_id])
        .map(drop)
}

/// Records that the user said yes at the agent's prompt, and returns what they were asked about.
pub(crate) fn confirm(tx: &Connection, row: &Hooked, now: Timestamp) -> Result<Vec<Reason>, Error> {
    let id = &row.decision_id;
    let approval = approvals::find(tx, id, now)?.ok_or_else(|| approvals::missing(id))?;
    let approver = format!(
        "{}, at the prompt of {}",
        approval.about.user, approval.about.agent
    );
    let details = json!({ "approval": { "id": id, "answer": "approved", "approver": approver } });
    audit::append(tx, "approval", &approval.about, details, now)?;
    grants::cover_request(tx, &row.session, &approval.card, now)?;
    Ok(approval.card.reasons)
}

/// A call may spend its approval under a later request, such as "approved, go on". The yes then
/// covers for that request what it would have for the first.
pub(crate) fn cover_request(tx: &Connection, card: &Card, now: Timestamp) -> Result<(), Error> {
    if (card.evidence.findings.iter()).all(|finding| finding.for_request.is_empty()) {
        return Ok(());
    }
    approvals::find(tx, &card.decision_id, now)?.map_or(Ok(()), |approval| {
        grants::cover_request(tx, &approval.session, card, now)
    })
}

/// Makes an approval stand for the rest of its session. In `observe` mode there is none.
pub(crate) fn cover_for_session(tx: &Connection, id: &str, now: Timestamp) -> Result<(), Error> {
    approvals::find(tx, id, now)?.map_or(Ok(()), |approval| {
        grants::insert(tx, &approval, Remember::Session, now)
    })
}

impl Store {
    /// An agent's own prompt has only yes and no, so "always this site" is answered here, at any time.
    pub(super) fn allow_site(
        &self,
        id: &str,
        approver: &super::approvers::Approver,
    ) -> Result<(), Error> {
        self.write_in(Scope::Decision(id), Durability::OnDisk, |tx| {
            let now = Timestamp::now();
            let approval = Some(approver.find(tx, id, now)?).filter(|approval| approval.state == ApprovalState::Delegated);
            let approval = approval.ok_or_else(|| approvals::missing(id))?;
            approver.may_approve(tx, &approval.card, true, now)?;
            grants::insert(tx, &approval, Remember::Site, now)?;
            let details = json!({ "approval": { "id": id, "answer": "approved", "approver": approver.name(), "remember": Remember::Site } });
            audit::append(tx, "approval", &approval.about, details, now)
        })
    }
}
