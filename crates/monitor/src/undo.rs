//! Compensating calls.

use sluicegate_core::{ToolCall, Undo};

use crate::Monitor;

impl Monitor {
    pub(crate) fn undo_of(&self, call: &ToolCall) -> Option<&Undo> {
        self.policy.contract_of(call)?.outcomes().undo()
    }
}
