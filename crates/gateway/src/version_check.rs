//! Reads the current version of the resource that a call acts on, just before the call is decided.

use sluicegate_mcp::Reader;
use sluicegate_monitor::{Monitor, Output, Refusal, SessionId, ToolCall};

pub struct VersionCheck {
    reader: Reader,
    call: ToolCall,
}

impl VersionCheck {
    /// `None` for a tool whose contract has no `reread`.
    pub fn of(monitor: &Monitor, call: &ToolCall, reader: Reader) -> Option<Self> {
        let call = monitor.policy().reread_for(call).map(|_| call.clone())?;
        Some(Self { reader, call })
    }

    pub async fn run(&self, monitor: &Monitor, session: &SessionId) -> Result<(), Refusal> {
        let Some(reread) = monitor.reread(session, &self.call)? else {
            return Ok(());
        };
        let read = reread.call();
        let result = self.reader.call(&read.tool, read.arguments.clone()).await;
        monitor.reread_gave(reread, result.map(Output::mcp_result))
    }
}
