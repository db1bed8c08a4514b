//! How a dispatched call ends.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluicegate_core::{Harvest, Label, harvest};

use crate::store::passages::{self, Shown};
use crate::store::recording::{self, Step};
use crate::store::sessions::{self, SessionId};
use crate::store::{Durability, calls, memory, versions};
use crate::{Card, Error, Monitor, Permit, ToolCall};

/// What the caller knows about a call that it was permitted to run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Outcome<'a> {
    /// The tool's result, in which the contract's `vouches` are looked up. For MCP that is the
    /// `structuredContent`, or else the text, which is read as JSON if it is JSON.
    Committed(&'a Value),
    /// The tool said that it failed, or the call never reached it.
    Failed,
    /// A time-out or a crash: the effect may or may not have happened.
    Unknown,
    /// Cancelled after dispatch, which is also unknown.
    Cancelled,
}

/// How an execution ended, as the audit log says it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Execution {
    Blocked,
    /// Decided, and on purpose not sent.
    DryRun,
    Committed,
    Failed,
    Unknown,
}

impl Monitor {
    /// Records the end of a call that has no output for the model; else use [`deliver`](Self::deliver).
    pub fn settle(&self, permit: Permit, outcome: Outcome<'_>) -> Result<Execution, Error> {
        self.report(&permit.session, &permit.card().decision_id, outcome)
            .inspect_err(|_| self.end_later(&permit, Execution::Unknown))
    }

    /// For a permit that is gone although its end is not on record.
    pub(crate) fn end_later(&self, permit: &Permit, execution: Execution) {
        self.store
            .end_later(&permit.session, &permit.card().decision_id, execution);
    }

    /// Leaves the call to another process, which has `within` to [`report`](Self::report) its
    /// outcome before that becomes `unknown`. Returns the call to run, and its card.
    pub fn hand_over(&self, permit: Permit, within: Duration) -> Result<(ToolCall, Card), Error> {
        let deadline = Timestamp::now()
            .checked_add(within)
            .unwrap_or(Timestamp::MAX);
        self.store
            .write_in(&permit.session, Durability::Relaxed, |tx| {
                calls::hand_over(tx, &permit.card().decision_id, deadline)
            })
            .inspect_err(|_| self.end_later(&permit, Execution::Failed))?;
        Ok(permit.into_parts())
    }

    /// [`settle`](Self::settle) by decision id. An outcome is recorded once and never rewritten.
    pub fn report(
        &self,
        id: &SessionId,
        decision_id: &str,
        outcome: Outcome<'_>,
    ) -> Result<Execution, Error> {
        let shown = match outcome {
            Outcome::Committed(result) => result,
            _ => &Value::Null,
        };
        self.report_shown(id, decision_id, outcome, shown)
    }

    /// `shown` is all of the output, of which the outcome holds at most a part.
    pub(crate) fn report_shown(
        &self,
        id: &SessionId,
        decision_id: &str,
        outcome: Outcome<'_>,
        shown: &Value,
    ) -> Result<Execution, Error> {
        let now = Timestamp::now();
        self.store
            .write_in(id, Durability::Relaxed, |tx| {
                let mut running = calls::running(tx, id, decision_id)?;
                match outcome {
                    Outcome::Cancelled => calls::note_cancellation(tx, &mut running, now)?,
                    Outcome::Committed(result) if running.dispatch.has_receipt => {
                        self.read_findings(tx, &running, result)?
                    }
                    _ => {}
                }
                let dispatch = &running.dispatch;
                let mut session = sessions::resume(tx, id, self.policy.idle_limit(), now)?;
                let source = running.about.action.as_deref().unwrap_or_default();
                recording::keep(tx, &self.policy, &session, now, || {
                    let label = dispatch
                        .hidden
                        .as_ref()
                        .map_or(dispatch.returns, |it| it.label);
                    Ok(Step::of_result(decision_id, outcome, shown, label))
                })?;
                // The session may have been reset while the call ran.
                session.label = session.label.join(dispatch.returns);
                let (execution, found) = match outcome {
                    Outcome::Committed(result) => (
                        Execution::Committed,
                        Some(harvest(
                            &self.policy,
                            &dispatch.call,
                            result,
                            session.has_changed_things,
                        )),
                    ),
                    Outcome::Failed if dispatch.hidden.is_some() => (Execution::Failed, None),
                    Outcome::Failed => {
                        // An error can quote anything, whatever the contract says of results.
                        session.sees(tx, source, Label::FOREIGN)?;
                        (Execution::Failed, None)
                    }
                    Outcome::Unknown | Outcome::Cancelled => (Execution::Unknown, None),
                };
                let label = match found {
                    Some(_) => dispatch.returns,
                    None => dispatch.returns.join(Label::FOREIGN),
                };
                if label.is_exposed() || found.as_ref().is_some_and(|it| !it.records.is_empty()) {
                    let shown = Shown {
                        source,
                        decision_id: Some(decision_id),
                        label,
                        content: shown,
                    };
                    passages::keep(tx, &self.policy, id, &shown, now)?;
                }
                if let Some(Harvest {
                    records, versions, ..
                }) = &found
                {
                    versions::note(tx, &session.principal.tenant, versions, running.started_at)?;
                    let is_clean = |text: &str| self.policy.secrets().mask(text) == text;
                    memory::add_records(
                        tx,
                        id,
                        records.iter().filter(|record| is_clean(&record.value)),
                    )?;
                    memory::add_creations(tx, id, &dispatch.creates)?;
                }
                if dispatch.returns.is_private() {
                    let nobody = || Some(Default::default());
                    session.learn_readers(
                        found
                            .filter(|_| dispatch.names_readers)
                            .map_or_else(nobody, |found| found.readers),
                        dispatch.names_readers,
                    );
                }
                session.touch(tx, now)?;
                calls::finish(tx, &running, execution, now)?;
                Ok(execution)
            })
            .inspect(|_| self.upkeep())
    }
}
