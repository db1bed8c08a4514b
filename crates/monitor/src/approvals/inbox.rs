//! What an approver is shown.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use sluicegate_core::{ApprovalState, Effect};

use crate::store::sql::Connection;
use crate::store::tables::approvals::ApprovalRow;
use crate::store::tables::grants::Grant;
use crate::store::tables::handles::Used;
use crate::store::tables::sessions::Source;
use crate::store::tables::{approvals, grants, handles, sessions};
use crate::types::{Card, SessionId};
use crate::{Error, Store};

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
    pub handles: Vec<Used>,
    pub decided_by: Option<String>,
}

impl Approval {
    fn of(db: &Connection, row: ApprovalRow) -> Result<Self, Error> {
        let call = approvals::call(db, &row.card.decision_id)?;
        let call = call.filter(|_| row.state != ApprovalState::Expired);
        Ok(Self {
            handles: handles::used_in(db, &row.session, call.as_ref())?,
            arguments: call.map(|call| call.arguments),
            sources: sessions::sources(db, &row.session)?,
            card: row.card,
            state: row.state,
            session_id: row.session,
            agent: row.about.agent,
            created_at: row.created_at,
            effects: row.effects,
            decided_by: row.decided_by,
        })
    }
}

impl Store {
    /// The calls that wait for a person, the oldest first.
    pub fn waiting(&self) -> Result<Vec<Approval>, Error> {
        self.read(|db| {
            let rows = approvals::pending(db, Timestamp::now())?.into_iter();
            rows.map(|row| Approval::of(db, row)).collect()
        })
    }

    pub fn approval(&self, id: &str) -> Result<Approval, Error> {
        self.read(|db| Approval::of(db, approvals::get(db, id, Timestamp::now())?))
    }

    /// Cheap enough to call in a loop.
    pub fn approval_state(&self, id: &str) -> Result<ApprovalState, Error> {
        self.read(|db| Ok(approvals::get(db, id, Timestamp::now())?.state))
    }

    pub fn grants(&self) -> Result<Vec<Grant>, Error> {
        self.read(|db| grants::all(db, Timestamp::now()))
    }
}
