//! How a dispatched call ends.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use sluicegate_core::{Content, PageChange, Record, ToolCall, harvest, output_label};

use crate::admit::permit::Permit;
use crate::store::sql::{Connection, Durability};
use crate::store::tables::calls::Running;
use crate::store::tables::passages::Shown;
use crate::store::tables::recording::Step;
use crate::store::tables::{
    calls, memory, pages, passages, recording, sessions, supplied, versions,
};
use crate::types::{Card, Execution, Outcome, SessionId};
use crate::{Error, Monitor};

impl Monitor {
    /// Records the end of a call that has no output for the model; else use [`deliver`](Self::deliver).
    pub fn settle(&self, permit: Permit, outcome: Outcome<'_>) -> Result<Execution, Error> {
        self.report(permit.session(), &permit.card().decision_id, outcome)
            .inspect_err(|_| self.end_later(&permit, Execution::Unknown))
    }

    /// Forgets what page a browser server is on, so that a click asks until there is a new snapshot.
    #[doc(hidden)]
    pub fn forget_page(&self, id: &SessionId, server: &str) -> Result<(), Error> {
        self.store.write_in(id, Durability::Relaxed, |tx| {
            let now = Timestamp::now();
            let session = sessions::resume(tx, id, self.policy.idle_limit(), now)?;
            pages::change(tx, &session, server, PageChange::Forget, now)
        })
    }

    /// Queues the outcome of a call whose permit was consumed, but whose end could not be recorded.
    pub(crate) fn end_later(&self, permit: &Permit, execution: Execution) {
        self.store
            .end_later(permit.session(), &permit.card().decision_id, execution);
    }

    /// Leaves the call to another process, which has `within` to [`report`](Self::report) its
    /// outcome before that becomes `unknown`. Returns the call to run, and its card.
    pub fn hand_over(&self, permit: Permit, within: Duration) -> Result<(ToolCall, Card), Error> {
        let deadline = Timestamp::now()
            .checked_add(within)
            .unwrap_or(Timestamp::MAX);
        self.store
            .write_in(permit.session(), Durability::Relaxed, |tx| {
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

    /// Like [`report`](Self::report). `shown` is the whole output, of which `outcome` may hold only a part.
    pub(crate) fn report_shown(
        &self,
        id: &SessionId,
        decision_id: &str,
        outcome: Outcome<'_>,
        shown: &Value,
    ) -> Result<Execution, Error> {
        let execution = self.store.write_in(id, Durability::Relaxed, |tx| {
            let (mut running, now) = (calls::running(tx, id, decision_id)?, Timestamp::now());
            let execution = match outcome {
                Outcome::Committed(result) => {
                    self.read_findings(tx, &running, result)?;
                    Execution::Committed
                }
                Outcome::Failed => Execution::Failed,
                Outcome::Unknown => Execution::Unknown,
                Outcome::Cancelled => {
                    calls::note_cancellation(tx, &mut running, now)?;
                    Execution::Unknown
                }
            };
            self.learn(tx, &running, outcome, shown, now)?;
            calls::finish(tx, &running, execution, now)?;
            Ok(execution)
        })?;
        self.upkeep();
        Ok(execution)
    }

    /// Adds a call's output to what its session has seen, and to what vouches there.
    fn learn(
        &self,
        tx: &Connection,
        running: &Running,
        outcome: Outcome<'_>,
        content: &Value,
        now: Timestamp,
    ) -> Result<(), Error> {
        let Running {
            about, dispatch, ..
        } = running;
        let (id, decision_id) = (&about.session_id, about.decision_id.as_deref());
        let source = about.action.as_deref().unwrap_or_default();
        let mut session = sessions::resume(tx, id, self.policy.idle_limit(), now)?;
        recording::keep(tx, &self.policy, &session, now, || {
            let label = output_label(dispatch.returns, dispatch.hidden.as_ref(), false);
            Ok(Step::of_result(
                decision_id.unwrap_or_default(),
                outcome,
                content,
                label,
            ))
        })?;
        let text = match outcome {
            Outcome::Committed(result) => result.as_str(),
            _ => None,
        };
        let change = self.policy.page_after(&dispatch.call, text);
        pages::change(tx, &session, &dispatch.call.server, change, now)?;
        let found = match outcome {
            Outcome::Committed(result) => Some(harvest(
                &self.policy,
                &dispatch.call,
                result,
                session.has_changed_things,
            )),
            _ => None,
        };
        session
            .seen
            .end_call(dispatch.returns, dispatch.names_readers, found.as_ref());
        if dispatch.names_places {
            session.seen.end_search(found.as_ref());
        }
        if matches!(outcome, Outcome::Failed) && dispatch.hidden.is_none() {
            session.sees(tx, source, Content::Error.label())?;
        }
        let label = output_label(dispatch.returns, None, found.is_none());
        if label.is_exposed() || found.as_ref().is_some_and(|it| !it.records.is_empty()) {
            let shown = Shown {
                source,
                decision_id,
                label,
                content,
            };
            passages::keep(tx, &self.policy, id, &shown, now)?;
        }
        if let Some(found) = &found {
            versions::note(tx, &about.tenant, &found.versions, running.started_at)?;
            let is_clean =
                |record: &&Record| self.policy.secrets().mask(&record.value) == record.value;
            for record in found.records.iter().filter(is_clean) {
                memory::add_records(tx, id, supplied::without(tx, &session, record)?.as_slice())?;
            }
            memory::add_records(tx, id, &dispatch.creates)?;
        }
        session.touch(tx, now)
    }
}
