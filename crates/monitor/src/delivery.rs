//! The one path from what a tool answered to what the model sees.

use serde_json::Value;
use sluicegate_core::{Contract, Output};

use crate::store::calls;
use crate::store::sessions::SessionId;
use crate::{Error, Execution, Monitor, Outcome, Permit};

/// A call's recorded end, and its output as the model may see it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Delivery {
    pub execution: Execution,
    /// In the shape that it was given in. Show the model this, and no other copy.
    pub output: Value,
    /// For a call with an idempotency key, or whose contract has a `reference` or an `undo`.
    pub receipt: Option<crate::Receipt>,
}

impl Monitor {
    /// Ends a call that its tool answered. If this fails, nothing must be shown to the model.
    pub fn deliver(&self, permit: Permit, output: Output) -> Result<Delivery, Error> {
        self.deliver_reported(&permit.session, &permit.card().decision_id, output, None)
    }

    /// [`deliver`](Self::deliver) by decision id, for a call that was [handed over](Self::hand_over).
    /// `ending` is for a call that was cut off, and so neither succeeded nor failed as `output` says.
    pub fn deliver_reported(
        &self,
        session: &SessionId,
        decision_id: &str,
        mut output: Output,
        ending: Option<Outcome<'_>>,
    ) -> Result<Delivery, Error> {
        let running = self
            .store
            .read(|db| calls::running(db, session, decision_id))?;
        let dispatch = &running.dispatch;
        let containment = self
            .policy
            .contract_of(&dispatch.call)
            .map(Contract::containment);

        self.contain(output.json_mut());
        output.remove_fields(&dispatch.removes);
        let outcome = ending.unwrap_or(match output.has_failed() {
            true => Outcome::Failed,
            false => Outcome::Committed(output.data()),
        });
        let execution = self.report(session, decision_id, outcome)?;
        // Results and failures are labelled, but no text is expected from a call that was cut off.
        if execution == Execution::Unknown && !output.json().is_null() {
            self.observe(session, "a tool's error", crate::Label::FOREIGN)?;
        }
        if let Some(containment) = containment {
            containment.keep_fields(&mut output);
        }
        let receipt = match dispatch.has_receipt {
            true => self.issue_receipt(decision_id, output.json())?,
            false => None,
        };
        Ok(Delivery {
            execution,
            receipt,
            output: output.into_json(),
        })
    }
}
