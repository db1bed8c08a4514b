//! The story of one decision, told from the audit log.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluicegate_core::ApprovalState;

use crate::store::sql::Connection;
use crate::store::tables::{approvals, memory, search};
use crate::{Error, Store};

/// The most related events of each kind to load. It equals the number of requests that can vouch in a session.
const MOST_RELATED: u32 = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Explanation {
    pub decision_id: String,
    pub action: String,
    pub session_id: String,
    /// By topic: `authorised`, `proposed`, `policy`, `approval`, `ran`, `ran_twice`.
    pub answers: Vec<Answer>,
}

/// One question and its answer. Any of its text can quote a model or a tool, so never render it as markup.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answer {
    pub topic: String,
    pub question: String,
    pub answer: String,
    pub details: Vec<String>,
    /// The answer in machine-readable form.
    pub facts: Value,
}

/// All that an explanation is made from.
pub(crate) struct Dossier {
    pub decision_id: String,
    /// The decision's own events and those that bear on it, in the order of their chain.
    pub events: Vec<Value>,
    /// The words of the requests that are still stored, by their digest.
    pub requests: BTreeMap<String, String>,
    pub approval: Option<ApprovalState>,
    /// Stored only while an approval is open.
    pub arguments: Option<Value>,
}

impl Store {
    /// What the user authorised, what the model proposed, what policy saw, whether the approval
    /// matched, what ran, and whether it ran twice. It reads the log, and does not verify it.
    pub fn explain(&self, decision_id: &str) -> Result<Explanation, Error> {
        self.tidy()?;
        self.read(|db| self.dossier(db, decision_id))?.explain()
    }

    pub(crate) fn dossier(&self, db: &Connection, id: &str) -> Result<Dossier, Error> {
        let own = search::of_decision(db, id)?;
        let (position, decision) = own
            .iter()
            .rfind(|(_, event)| event["event"] == "decision")
            .ok_or_else(|| missing(id))?;
        let session = text(decision, "session_id");
        let mut events: BTreeMap<i64, Value> = own.iter().cloned().collect();
        events.extend(search::earlier(
            db,
            session,
            "request",
            *position,
            MOST_RELATED,
        )?);

        let mut approved = search::earlier(db, session, "approval", *position, MOST_RELATED)?;
        approved.retain(|(_, event)| event["action"] == decision["action"]);
        let (tenant, digest) = (text(decision, "tenant"), text(decision, "input_digest"));
        let alike = search::effects_with(db, tenant, digest, MOST_RELATED)?;
        for (_, event) in approved.last().into_iter().chain(&alike) {
            events.extend(search::of_decision(db, text(event, "decision_id"))?);
        }

        let mut requests: BTreeMap<String, String> = memory::requests(db, &session.into())?
            .into_iter()
            .map(|(_, words)| (self.digest(&[&words]), words))
            .collect();
        requests.retain(|digest, _| events.values().any(|it| it["input_digest"] == *digest));
        Ok(Dossier {
            decision_id: id.to_owned(),
            events: events.into_values().collect(),
            requests,
            approval: approvals::find(db, id, Timestamp::now())?.map(|stored| stored.state),
            arguments: approvals::call(db, id)?.map(|call| call.arguments),
        })
    }
}

pub(super) fn missing(id: &str) -> Error {
    Error::NotFound(format!(
        "the audit log holds no decision {id:?}, or it was pruned; `sluicegate audit tail` shows the latest"
    ))
}

pub(super) fn text<'a>(event: &'a Value, field: &str) -> &'a str {
    event[field].as_str().unwrap_or_default()
}
