//! What has become of a call that waited, and of the same call at other times.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluicegate_core::ApprovalState;

use crate::store::sql::Connection;
use crate::store::tables::approvals::ApprovalRow;
use crate::store::tables::grants::Grant;
use crate::store::tables::{approvals, grants, search, sessions};
use crate::types::{Execution, SessionId};
use crate::{Error, Store};

/// How many dispatches of the same call are searched for one that was really sent.
const MOST_REPEATS: u32 = 5;

/// What is so now.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Progress {
    pub state: ApprovalState,
    /// The answer that a person gave, even if it was taken back.
    pub answer: Option<GivenAnswer>,
    /// Whether a denial still stops the same call. It ends with the request, and expires.
    pub denial_holds: bool,
    /// Who took back the answer or its grant.
    pub revoked_by: Option<String>,
    /// `None` if the call was not sent, or the log no longer says.
    pub run: Option<Run>,
    /// The grants that the answer made, and that still hold.
    pub grants: Vec<Grant>,
    /// The latest other run of this tool with these arguments, in the tenant.
    pub same_run: Option<Run>,
    /// The latest other denial of it that nobody has lifted.
    pub same_denial: Option<Denial>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GivenAnswer {
    /// `Approved` or `Denied`.
    pub answer: ApprovalState,
    pub approver: String,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Run {
    pub decision_id: String,
    pub sent_at: Timestamp,
    /// `None` while it runs. For an outcome that was unknown, what a person has found out since.
    pub execution: Option<Execution>,
    /// It was left to a coding agent's own prompt, and no yes is on record. An agent never reports a no.
    pub is_unconfirmed: bool,
    pub settled_by: Option<String>,
    /// The call that was sent to compensate for it.
    pub undone_by: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Denial {
    pub decision_id: String,
    pub asked_at: Timestamp,
    pub by: Option<String>,
    pub note: Option<String>,
}

impl Store {
    /// Cheap enough to ask every second.
    #[doc(hidden)]
    pub fn progress(&self, id: &str) -> Result<Progress, Error> {
        // This ends the calls of a process that died, which would otherwise seem to run on.
        self.tidy()?;
        self.read(|db| {
            let now = Timestamp::now();
            let approval = approvals::get(db, id, now)?;
            let events = Events::of(db, id)?;
            let denial = approvals::latest_denial(db, &approval.about, id, now)?;
            Ok(Progress {
                state: approval.state,
                answer: events.field("approval", "approval"),
                denial_holds: denial_holds(db, &approval, now)?,
                revoked_by: events.field("revocation", "by"),
                run: events.run(),
                grants: grants::of_approval(db, id, now)?,
                same_run: same_run(db, &approval)?,
                same_denial: denial.map(|it| Denial {
                    decision_id: it.card.decision_id,
                    asked_at: it.created_at,
                    by: it.decided_by,
                    note: it.note,
                }),
            })
        })
    }
}

/// Asks as a repeat of the call would.
fn denial_holds(db: &Connection, approval: &ApprovalRow, now: Timestamp) -> Result<bool, Error> {
    if approval.state != ApprovalState::Denied {
        return Ok(false);
    }
    let session = match sessions::load(db, &approval.session) {
        Err(Error::NotFound(_)) => return Ok(false),
        loaded => loaded?.0,
    };
    let digest = approval.about.input_digest.as_deref().unwrap_or_default();
    let live = approvals::live(db, &session, digest, now)?;
    Ok(live.is_some_and(|it| it.card.decision_id == approval.card.decision_id))
}

fn same_run(db: &Connection, approval: &ApprovalRow) -> Result<Option<Run>, Error> {
    let digest = approval.about.input_digest.as_deref().unwrap_or_default();
    let dispatches = search::effects_with(db, &approval.card.tenant, digest, MOST_REPEATS)?;
    let project = |session: &SessionId| search::customer_and_project(db, session).map(|it| it.1);
    // The same command or relative path means something else in another project.
    let server = approval.card.action.split_once('.').map(|it| it.0);
    let is_agents_own = server == Some(&approval.about.agent);
    let mut unconfirmed = None;
    for (_, event) in &dispatches {
        let text = |name: &str| event[name].as_str().unwrap_or_default();
        if text("decision_id") == approval.card.decision_id
            || is_agents_own && project(&text("session_id").into())? != project(&approval.session)?
        {
            continue;
        }
        let was_sent =
            |run: &Run| !matches!(run.execution, Some(Execution::Blocked | Execution::DryRun));
        match Events::of(db, text("decision_id"))?.run().filter(was_sent) {
            Some(run) if run.is_unconfirmed => unconfirmed = unconfirmed.or(Some(run)),
            Some(run) => return Ok(Some(run)),
            None => {}
        }
    }
    Ok(unconfirmed)
}

/// The audit events of one decision, the earliest first.
struct Events(Vec<Value>);

impl Events {
    fn of(db: &Connection, id: &str) -> Result<Self, Error> {
        let found = search::of_decision(db, id)?;
        Ok(Self(found.into_iter().map(|(_, event)| event).collect()))
    }

    /// A field of the latest event of this kind.
    fn field<T: serde::de::DeserializeOwned>(&self, event: &str, name: &str) -> Option<T> {
        let latest = self.0.iter().rfind(|it| it["event"] == event)?;
        T::deserialize(latest.get(name)?).ok()
    }

    fn run(&self) -> Option<Run> {
        let sent = self.0.iter().position(|it| it["event"] == "dispatch")?;
        // A call that gave up waiting ended as blocked under the same decision, before or beside the one that ran.
        let call = &self.0.get(sent)?["call_id"];
        let later = self.0.iter().skip(sent);
        let own = later.filter(|it| it["event"] != "outcome" || it["call_id"] == *call);
        let run = Self(own.cloned().collect());
        let settled = run.field("resolution", "resolved_as");
        let execution = settled.or_else(|| run.field("outcome", "execution"));
        // A site that is granted after the dispatch says nothing of the agent's prompt.
        let is_yes = |(at, it): (usize, &Value)| {
            it["event"] == "approval" && (at < sent || it["approval"]["remember"].is_null())
        };
        Some(Run {
            decision_id: run.field("dispatch", "decision_id")?,
            sent_at: run.field("dispatch", "time")?,
            execution,
            is_unconfirmed: self.0.get(sent)?["approval"].is_object()
                && !self.0.iter().enumerate().any(is_yes)
                && !matches!(execution, Some(Execution::Committed | Execution::Failed)),
            settled_by: run.field("resolution", "by"),
            undone_by: run.field("compensation", "undone_by"),
        })
    }
}
