//! What a caller can show for a call, and the request to cancel one.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use sluicegate_core::{Label, Secrecy};

use crate::store::calls::{self, Running};
use crate::store::sql::Connection;
use crate::store::{Durability, receipts};
use crate::{Error, Execution, Monitor, SessionId};

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Receipt {
    /// `None` while the call runs.
    pub execution: Option<Execution>,
    pub decision_id: String,
    /// The provider's id for what it did, where the contract's `reference` finds one.
    pub reference: Option<String>,
    /// Whether this is the receipt of an earlier call with the same idempotency key.
    pub repeat: bool,
}

impl Receipt {
    pub(crate) fn of(stored: &receipts::Stored, repeat: bool) -> Self {
        Self {
            execution: stored.execution,
            decision_id: stored.terms.about.decision_id.clone().unwrap_or_default(),
            reference: stored.reference.clone(),
            repeat,
        }
    }

    /// The reference is a part of the result, so where that may be hidden only the log has it.
    pub(crate) fn hidden_if(mut self, is_hidden: bool) -> Self {
        self.reference.take_if(|_| is_hidden);
        self
    }
}

impl Monitor {
    /// Records that somebody wants a running call stopped. That does not end it: report how it
    /// ends, and the log then says which of its effects remain.
    pub fn request_cancellation(
        &self,
        session: &SessionId,
        decision_id: &str,
    ) -> Result<(), Error> {
        self.store.write_in(session, Durability::Relaxed, |tx| {
            let mut running = calls::running(tx, session, decision_id)?;
            calls::note_cancellation(tx, &mut running, Timestamp::now())
        })
    }

    /// Takes the provider's reference, and what undoing the call needs, from its result.
    pub(crate) fn read_findings(
        &self,
        tx: &Connection,
        running: &Running,
        result: &Value,
    ) -> Result<(), Error> {
        let id = running.about.decision_id.as_deref().unwrap_or_default();
        let contract = self.policy.contract_of(&running.dispatch.call);
        let Some((contract, stored)) = contract.zip(receipts::find(tx, id)?) else {
            return Ok(());
        };
        let (outcomes, mut plan) = (contract.outcomes(), stored.undo);
        if let Some((undo, plan)) = outcomes.undo().zip(plan.as_mut()) {
            undo.complete(&mut plan.arguments, result);
        }
        let reference = outcomes
            .reference_in(result)
            .filter(|it| self.policy.secrets().mask(it) == *it);
        receipts::add_findings(tx, id, reference, plan)
    }

    /// The receipt of a call that has just ended. `shown` is kept for a repeat, unless its `label`
    /// says that it is secret.
    pub(crate) fn issue_receipt(
        &self,
        decision_id: &str,
        shown: &Value,
        label: Label,
    ) -> Result<Option<Receipt>, Error> {
        self.store.write_in(
            crate::store::Scope::Decision(decision_id),
            Durability::Relaxed,
            |tx| {
                let receipt = receipts::find(tx, decision_id)?.map(|it| Receipt::of(&it, false));
                let execution = receipt.as_ref().and_then(|it| it.execution);
                if execution == Some(Execution::Committed) && label.secrecy != Secrecy::Secret {
                    receipts::keep_result(tx, decision_id, shown)?;
                }
                Ok(receipt)
            },
        )
    }
}
