//! Approvals: bound to one call, spent once, and expiring.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sluicegate_core::{EarlierStop, Effect, JudgedTarget, ToolCall, Verdict};

use super::approvers::Approver;
use super::audit::{self, About};
use super::grants::{self, Remember};
use super::sessions::{self, SessionId, SessionRow, Source};
use super::sql::{Connection, Json, Key, Row, json, params, time};
use super::{Durability, Scope, Store};
use crate::{Card, Error};

const LONGEST_NOTE: usize = 2000;
const COLUMNS: &str = "SELECT session, binding, state, created_at, expires_at, decided_by, note, about_json, card_json, effects_json FROM approvals";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ApprovalState {
    Pending,
    Approved,
    Denied,
    Revoked,
    Expired,
    /// The call has run.
    Spent,
    /// The call, its tool or the policy has changed, and the call was decided anew.
    Superseded,
    /// The agent put the question in a prompt of its own.
    Delegated,
}

impl std::fmt::Display for ApprovalState {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(json!(self).as_str().unwrap_or_default())
    }
}

/// All that an approver should see.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Approval {
    #[serde(flatten)]
    pub card: Card,
    pub state: ApprovalState,
    pub session_id: SessionId,
    pub agent: String,
    pub created_at: Timestamp,
    /// The real arguments, until the approval can no longer be spent.
    pub arguments: Option<Value>,
    /// `None` if the tool has no contract.
    pub effects: Option<Vec<Effect>>,
    /// What the model has seen.
    pub sources: Vec<Source>,
    /// Where the model wrote handles. The arguments hold their values.
    pub handles: Vec<super::handles::Used>,
    pub decided_by: Option<String>,
}

pub(crate) struct Stored {
    pub session: SessionId,
    pub binding: String,
    pub state: ApprovalState,
    pub card: Card,
    pub decided_by: Option<String>,
    pub note: Option<String>,
    pub(super) about: About,
    pub(super) effects: Option<Vec<Effect>>,
    created_at: Timestamp,
}

impl Stored {
    /// Whether the approver was shown every reason that stands against the call now, and where its
    /// paths lead.
    pub fn covers(&self, verdict: &Verdict) -> bool {
        let shown: std::collections::HashSet<_> = self
            .card
            .evidence
            .findings
            .iter()
            .map(|finding| (finding.reason, &finding.subject))
            .collect();
        verdict
            .findings
            .iter()
            .all(|finding| shown.contains(&(finding.reason, &finding.subject)))
            && behind_links(&verdict.targets).eq(behind_links(&self.card.evidence.targets))
    }

    fn read(row: &Row, now: Timestamp) -> Result<Self, Error> {
        let state = serde_json::from_value(Value::String(row.get("state")?))
            .unwrap_or(ApprovalState::Revoked);
        let is_overdue = matches!(state, ApprovalState::Pending | ApprovalState::Approved)
            && time(row, "expires_at")? <= now;
        Ok(Self {
            session: row.get::<_, String>("session")?.into(),
            binding: row.get("binding")?,
            state: if is_overdue {
                ApprovalState::Expired
            } else {
                state
            },
            card: json(row, "card_json")?,
            decided_by: row.get("decided_by")?,
            note: row.get("note")?,
            about: json(row, "about_json")?,
            effects: json(row, "effects_json")?,
            created_at: time(row, "created_at")?,
        })
    }

    fn show(self, db: &Connection) -> Result<Approval, Error> {
        let call =
            call(db, &self.card.decision_id)?.filter(|_| self.state != ApprovalState::Expired);
        Ok(Approval {
            handles: super::handles::used_in(db, &self.session, call.as_ref())?,
            arguments: call.map(|call| call.arguments),
            sources: sessions::sources(db, &self.session)?,
            card: self.card,
            state: self.state,
            session_id: self.session,
            agent: self.about.agent,
            created_at: self.created_at,
            effects: self.effects,
            decided_by: self.decided_by,
        })
    }
}

fn behind_links(targets: &[JudgedTarget]) -> impl Iterator<Item = &Option<String>> {
    let paths = targets.iter().filter(|target| target.kind == "path");
    paths.map(|target| &target.leads_to)
}

pub(crate) fn insert(
    tx: &Connection,
    about: &About,
    card: &Card,
    binding: &str,
    call: &ToolCall,
    verdict: &Verdict,
    now: Timestamp,
) -> Result<(), Error> {
    expire(tx, &about.tenant, now)?;
    let expires_at = card.expires_at.unwrap_or(now).as_millisecond();
    tx.run(
        "INSERT INTO approvals VALUES (?, ?, ?, ?, 'pending', ?, ?, NULL, NULL, ?, ?, ?, ?, ?, ?)",
        params![
            card.decision_id,
            about.session_id.as_str(),
            about.input_digest,
            binding,
            now.as_millisecond(),
            expires_at,
            Json(about),
            Json(card),
            Json(&verdict.effects),
            Json(call),
            verdict
                .resource
                .as_ref()
                .map(|resource| Key(&resource.matter)),
            about.tenant
        ],
    )
    .map(drop)
}

pub(crate) fn find(db: &Connection, id: &str, now: Timestamp) -> Result<Option<Stored>, Error> {
    db.one(&format!("{COLUMNS} WHERE id = ?"), [id], |row| {
        Stored::read(row, now)
    })
}

pub(crate) fn missing(id: &str) -> Error {
    Error::NotFound(format!(
        "no call waited for approval under the id {id:?}; `sluicegate approvals` lists those that do"
    ))
}

/// The approval that a repeat of this call falls under. A denial holds until the next request, so
/// that a fooled agent cannot wear the user down.
pub(crate) fn live(
    db: &Connection,
    session: &SessionRow,
    digest: &str,
    now: Timestamp,
) -> Result<Option<Stored>, Error> {
    let sql = format!(
        "{COLUMNS} WHERE session = ? AND input_digest = ? AND expires_at > ? AND state IN ('pending', 'approved', 'denied') ORDER BY rowid DESC"
    );
    let latest = db.one(
        &sql,
        params![session.id.as_str(), digest, now.as_millisecond()],
        |row| Stored::read(row, now),
    )?;
    Ok(latest.filter(|approval| {
        approval.state != ApprovalState::Denied || approval.about.intent_id == session.intent
    }))
}

/// The first stopped call about `matter`, a denied one before any other. A call that has an approval
/// of its own is not held by later ones, and no denial of another outweighs a yes to it.
pub(super) fn earlier_stop(
    db: &Connection,
    session: &SessionId,
    digest: &str,
    matter: &str,
    now: Timestamp,
) -> Result<Option<EarlierStop>, Error> {
    let own = db.one(
        "SELECT rowid, state FROM approvals WHERE session = ? AND input_digest = ? AND expires_at > ? AND state IN ('pending', 'approved')",
        params![session.as_str(), digest, now.as_millisecond()],
        |row| row.pair(),
    )?;
    let (position, own_state): (i64, String) = own.unwrap_or((i64::MAX, String::new()));
    let sql = format!(
        "{COLUMNS} WHERE matter = ? AND expires_at > ? AND rowid < ? AND state IN ('pending', 'approved', 'denied') ORDER BY state != 'denied', rowid"
    );
    let earlier = db.one(
        &sql,
        params![Key(matter), now.as_millisecond(), position],
        |row| Stored::read(row, now),
    )?;
    Ok(earlier.map(|earlier| EarlierStop {
        is_denied: earlier.state == ApprovalState::Denied && own_state != "approved",
        decision_id: earlier.card.decision_id,
        risk: earlier.card.risk,
    }))
}

pub(crate) fn call(db: &Connection, id: &str) -> Result<Option<ToolCall>, Error> {
    db.one(
        "SELECT call_json FROM approvals WHERE id = ? AND call_json IS NOT NULL",
        [id],
        |row| json(row, "call_json"),
    )
}

/// How many approvals are open in this session, and in its whole tenant.
pub(crate) fn count_waiting(
    db: &Connection,
    session: &SessionRow,
    now: Timestamp,
) -> Result<(usize, usize), Error> {
    let sql = "SELECT count(*) FILTER (WHERE session = ?), count(*) FROM approvals
        WHERE tenant = ? AND expires_at > ? AND state IN ('pending', 'approved')";
    let whose = params![
        session.id.as_str(),
        session.principal.tenant,
        now.as_millisecond()
    ];
    Ok(db.one(sql, whose, |row| row.pair())?.unwrap_or_default())
}

pub(crate) fn close(tx: &Connection, id: &str, state: ApprovalState) -> Result<(), Error> {
    tx.run(
        "UPDATE approvals SET state = ?, call_json = NULL WHERE id = ?",
        [&state.to_string(), id],
    )
    .map(drop)
}

pub(super) fn tenants_with_overdue(db: &Connection, now: Timestamp) -> Result<Vec<String>, Error> {
    let sql = "SELECT DISTINCT tenant FROM approvals WHERE state IN ('pending', 'approved') AND expires_at <= ?";
    db.all(sql, [now.as_millisecond()], |row| row.get(0))
}

pub(super) fn expire(tx: &Connection, tenant: &str, now: Timestamp) -> Result<(), Error> {
    let sql = "UPDATE approvals SET state = 'expired', call_json = NULL WHERE state IN ('pending', 'approved') AND tenant = ? AND expires_at <= ?";
    tx.run(sql, params![tenant, now.as_millisecond()]).map(drop)
}

pub(super) fn end_with_session(tx: &Connection, session: &SessionId) -> Result<(), Error> {
    tx.run("UPDATE approvals SET state = 'revoked', call_json = NULL WHERE state IN ('pending', 'approved') AND session = ?", [session.as_str()]).map(drop)
}

impl Store {
    /// The calls that wait for a person, the oldest first.
    pub fn waiting(&self) -> Result<Vec<Approval>, Error> {
        let now = Timestamp::now();
        let sql = format!(
            "{COLUMNS} WHERE state IN ('pending', 'approved') AND state = 'pending' AND expires_at > ? ORDER BY created_at, rowid"
        );
        self.read(|db| {
            db.all(&sql, [now.as_millisecond()], |row| Stored::read(row, now))?
                .into_iter()
                .map(|stored| stored.show(db))
                .collect()
        })
    }

    pub fn approval(&self, id: &str) -> Result<Approval, Error> {
        self.read(|db| {
            find(db, id, Timestamp::now())?
                .ok_or_else(|| missing(id))?
                .show(db)
        })
    }

    /// Cheap enough to call in a loop.
    pub fn approval_state(&self, id: &str) -> Result<ApprovalState, Error> {
        self.read(|db| {
            Ok(find(db, id, Timestamp::now())?
                .ok_or_else(|| missing(id))?
                .state)
        })
    }

    /// Lets the call run once. With `remember`, later calls to that tool and target need no approval.
    pub fn approve(
        &self,
        id: &str,
        approver: impl Into<Approver>,
        remember: Option<Remember>,
    ) -> Result<(), Error> {
        let approver = &approver.into();
        if remember == Some(Remember::Site) && self.approval_state(id)? == ApprovalState::Delegated
        {
            return self.allow_site(id, approver);
        }
        self.answer(id, approver, |tx, approval, now| {
            approver.may_approve(tx, &approval.card, remember.is_some(), now)?;
            if let Some(scope) = remember {
                grants::insert(tx, approval, scope, now)?;
            }
            grants::cover_request(tx, &approval.session, &approval.card, now)?;
            tx.run("UPDATE approvals SET state = 'approved', decided_by = ? WHERE id = ?", [approver.name(), id])?;
            Ok(json!({ "approval": { "id": id, "answer": "approved", "approver": approver.name(), "by_client": approver.is_client(), "remember": remember } }))
        })
    }

    /// The model is shown the `note`.
    pub fn deny(
        &self,
        id: &str,
        approver: impl Into<Approver>,
        note: Option<&str>,
    ) -> Result<(), Error> {
        let approver = &approver.into();
        if note.is_some_and(|note| note.len() > LONGEST_NOTE) {
            return Err(Error::Invalid(format!(
                "the note is longer than {LONGEST_NOTE} bytes; shorten it"
            )));
        }
        self.answer(id, approver, |tx, _, _| {
            tx.run("UPDATE approvals SET state = 'denied', decided_by = ?, note = ?, call_json = NULL WHERE id = ?", params![approver.name(), note, id])?;
            Ok(json!({ "approval": { "id": id, "answer": "denied", "approver": approver.name() } }))
        })
    }

    fn answer(
        &self,
        id: &str,
        approver: &Approver,
        record: impl FnOnce(&Connection, &Stored, Timestamp) -> Result<Value, Error>,
    ) -> Result<(), Error> {
        self.write_in(Scope::Decision(id), Durability::OnDisk, |tx| {
            let now = Timestamp::now();
            let approval = approver.find(tx, id, now)?;
            let remedy = match approval.state {
                ApprovalState::Pending => {
                    return audit::append(
                        tx,
                        "approval",
                        &approval.about,
                        record(tx, &approval, now)?,
                        now,
                    );
                }
                ApprovalState::Approved | ApprovalState::Denied => {
                    format!("`sluicegate revoke {id}` takes that answer back")
                }
                _ => "if the agent makes the call again, it waits under a new id".to_owned(),
            };
            Err(Error::Conflict(format!(
                "{id} no longer waits: it is {}; {remedy}",
                approval.state
            )))
        })
    }

    /// Takes back an approval that has not been spent, a denial, or the grant made with an approval.
    pub fn revoke(&self, id: &str, by: impl Into<Approver>) -> Result<(), Error> {
        let by = by.into();
        self.write_in(Scope::Decision(id), Durability::OnDisk, |tx| {
            let now = Timestamp::now();
            let approval = by.find(tx, id, now)?;
            // Taking back somebody else's denial frees the calls that it holds.
            if approval.state == ApprovalState::Denied
                && approval.decided_by.as_deref() != Some(by.name())
            {
                by.may_approve(tx, &approval.card, false, now)?;
            }
            let had_grant = grants::remove(tx, id)?;
            if matches!(
                approval.state,
                ApprovalState::Pending | ApprovalState::Approved | ApprovalState::Denied
            ) {
                close(tx, id, ApprovalState::Revoked)?;
            } else if !had_grant {
                return Err(Error::Conflict(format!(
                    "there is nothing left to revoke: {id} is {}, and has no grant",
                    approval.state
                )));
            }
            audit::append(
                tx,
                "revocation",
                &approval.about,
                json!({ "by": by.name(), "grant": had_grant }),
                now,
            )
        })
    }
}
