//! How a dispatched call ends.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use sluicegate_core::{PageChange, ToolCall};

use crate::admit::permit::Permit;
use crate::store::sql::{Connection, Durability};
use crate::store::tables::calls::Running;
use crate::store::tables::{calls, pages, sessions};
use crate::types::{Card, Execution, Outcome, SessionId};
use crate::{Error, Monitor};

impl Monitor {
    /// Records the end of a call that has no output for the model; else use [`deliver`](Self::deliver).
    pub fn settle(&self, permit: Permit, outcome: Outcome<'_>) -> Result<Execution, Error> {
        self.end_call(permit.running(), outcome, outcome.result(), true)
            .inspect_err(|_| self.end_later(&permit, Execution::Unknown))
    }

    /// Forgets what page a browser server is on, so that a click asks until there is a new snapshot.
    #[doc(hidden)]
    pub fn forget_page(&self, id: &SessionId, server: &str) -> Result<(), Error> {
        self.store.write_in(id, Durability::Relaxed, |tx| {
            let now = Timestamp::now();
            let session = sessions::resume(tx, id, self.policy.idle_limit(), now)?;
            pages::change(tx, &session, server, &PageChange::Forget, now)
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
        let running = self.store.read(|db| calls::running(db, id, decision_id))?;
        self.end_call(&running, outcome, outcome.result(), false)
    }

    /// Records a call's end. `shown` is the whole output, of which `outcome` may hold only a part. `is_own` if this
    /// process holds its permit.
    pub(crate) fn end_call(
        &self,
        running: &Running,
        outcome: Outcome<'_>,
        shown: &Value,
        is_own: bool,
    ) -> Result<Execution, Error> {
        let (id, decision_id) = (&running.about.session_id, running.decision_id());
        let mut lessons = self.lessons_of(running, outcome)?;
        self.learn_most(running, &mut lessons)?;
        let execution = match outcome {
            Outcome::Committed(_) => Execution::Committed,
            Outcome::Failed => Execution::Failed,
            Outcome::Unknown | Outcome::Cancelled => Execution::Unknown,
        };
        let end = |tx: &Connection, running: &Running| {
            let now = Timestamp::now();
            self.learn(tx, running, (outcome, shown), &lessons, now)?;
            calls::finish(tx, running, execution, now)
        };
        let may_be_journalled = is_own
            && execution == Execution::Committed
            && lessons.may_be_nothing()
            && !running.dispatch.has_receipt
            && running.dispatch.creates.is_empty();
        let journalled = may_be_journalled && {
            let tried = self.write_unlocked(|db| {
                // PostgreSQL stores the entry at once, and checks this then.
                if !self.store.is_shared() {
                    calls::running_if_stored(db, id, decision_id)?;
                }
                end(db, running)
            });
            tried?.is_some()
        };
        if !journalled {
            self.store.write_in(id, Durability::Relaxed, |tx| {
                let mut running = calls::running(tx, id, decision_id)?;
                if matches!(outcome, Outcome::Cancelled) {
                    calls::note_cancellation(tx, &mut running, Timestamp::now())?;
                }
                end(tx, &running)
            })?;
        }
        self.upkeep();
        Ok(execution)
    }
}

impl<'a> Outcome<'a> {
    fn result(self) -> &'a Value {
        match self {
            Self::Committed(result) => result,
            _ => &Value::Null,
        }
    }
}
