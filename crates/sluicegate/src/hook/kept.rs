//! What one event leaves for the next, in a process that decides several: the open state, and a policy that is ready.

use anyhow::Result;
use sluicegate_monitor::Monitor;
use sluicegate_runtime::{Context, ReadPolicy};

#[derive(Default)]
pub struct Kept {
    monitor: Option<Monitor>,
    next: Option<ReadPolicy>,
}

impl Kept {
    /// Each event gets a policy of its own, since it teaches that policy the credentials that it meets.
    pub fn monitor(&mut self, context: &Context) -> Result<&mut Monitor> {
        let ready = self.next.take().and_then(ReadPolicy::if_unchanged);
        let mut policy = ready.map_or_else(|| context.unchecked_policy(), Ok)?;
        policy.protect(std::env::current_exe()?);
        let monitor = match self.monitor.take() {
            Some(open) => open.renewed(policy)?,
            None => context.monitor_of(policy)?,
        };
        Ok(self.monitor.insert(monitor))
    }

    /// Whether the open state is the one that a new process would open. PostgreSQL is never kept, since each session
    /// would hold two of the server's connections.
    pub fn may_be_kept(&self) -> bool {
        (self.monitor.as_ref()).is_none_or(|monitor| monitor.store().is_in_place())
    }

    /// Reads the next event's policy, while no hook waits.
    pub fn read_ahead(&mut self, context: &Context) {
        if self.next.is_none() {
            self.next = Some(ReadPolicy::unchecked(context));
        }
    }
}
