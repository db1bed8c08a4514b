//! The one path from what a tool answered to what the model sees.

use jiff::Timestamp;
use serde_json::Value;
use sluicegate_core::{Containment, Frame, Label, Output};

use crate::inspection::Provenance;
use crate::store::sessions::SessionId;
use crate::store::{calls, new_id};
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
        let (session, decision_id) = (&permit.session, &permit.card().decision_id);
        let mut delivery = self
            .deliver_running(session, decision_id, &permit.running, output, None)
            // The model is not told of the effect, so a repeat must go to a person.
            .inspect_err(|_| self.end_later(&permit, Execution::Unknown))?;
        self.fit_to_schema(permit.call(), &mut delivery.output);
        Ok(delivery)
    }

    pub(crate) fn fit_to_schema(&self, call: &crate::ToolCall, shown: &mut Value) {
        if let Some(tool) = call.definition.as_ref().filter(|_| {
            !call.hides_output() && !self.policy.reshapes_results(&call.server, &call.tool)
        }) {
            tool.fit_masked_result(shown);
        }
    }

    /// [`deliver`](Self::deliver) by decision id, for a call that was [handed over](Self::hand_over).
    /// `ending` is for a call that was cut off, and so neither succeeded nor failed as `output` says.
    pub fn deliver_reported(
        &self,
        session: &SessionId,
        decision_id: &str,
        output: Output,
        ending: Option<Outcome<'_>>,
    ) -> Result<Delivery, Error> {
        let running = self
            .store
            .peek(|db| calls::running(db, session, decision_id))?;
        self.deliver_running(session, decision_id, &running, output, ending)
    }

    fn deliver_running(
        &self,
        session: &SessionId,
        decision_id: &str,
        running: &calls::Running,
        mut output: Output,
        ending: Option<Outcome<'_>>,
    ) -> Result<Delivery, Error> {
        let dispatch = &running.dispatch;
        let containment = self.policy.containment_of(&dispatch.call);
        let from = Provenance::of(session, running, output.has_failed());

        output.fit_to(&dispatch.call);
        self.inspect(&from, &mut output)?;
        output.remove_fields(&dispatch.removes);
        let outcome = ending.unwrap_or(match output.has_failed() {
            true => Outcome::Failed,
            false => Outcome::Committed(output.data()),
        });
        let execution = self.report_shown(session, decision_id, outcome, output.json())?;
        // Results and failures are labelled, but no text is expected from a call that was cut off.
        if execution == Execution::Unknown && !output.json().is_null() {
            self.observe(session, "a tool's error", Label::FOREIGN)?;
        }
        if let Some(containment) = containment {
            containment.keep_fields(&mut output);
        }
        let mut shown = from.label;
        if let Some(hidden) = &dispatch.hidden {
            self.hide(session, &dispatch.call, hidden, &mut output)?;
            shown = dispatch.returns;
        }
        if let Some(containment) = containment {
            present(
                containment,
                &mut output,
                from.source,
                shown,
                &running.about.tenant,
            )?;
        }
        let receipt = match dispatch.has_receipt {
            true => self.issue_receipt(decision_id, output.json(), from.label.join(shown))?,
            false => None,
        };
        Ok(Delivery {
            execution,
            receipt: receipt.map(|it| it.hidden_if(dispatch.hidden.is_some())),
            output: output.into_json(),
        })
    }
}

/// Makes the output inert, caps it and frames it, as far as `containment` asks.
pub(crate) fn present(
    containment: &Containment,
    output: &mut Output,
    source: &str,
    label: Label,
    tenant: &str,
) -> Result<(), Error> {
    containment.tame(output);
    if containment.wants_frame() {
        output.frame(&Frame {
            id: new_id("f")?,
            source,
            label,
            tenant,
            time: Timestamp::now(),
        });
    }
    Ok(())
}
