//! The outcomes of calls, and their receipts.

use serde::{Deserialize, Serialize};
use serde_json::Value;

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
    /// Drops the reference if the result is hidden, since it is part of the result. The audit log still has it.
    pub(crate) fn hidden_if(mut self, is_hidden: bool) -> Self {
        self.reference.take_if(|_| is_hidden);
        self
    }
}
