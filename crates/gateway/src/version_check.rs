//! Reads the current version of the resource that a call acts on, just before the call is decided.

use sluicegate_mcp::Reader;
use sluicegate_monitor::{ListedTool, Monitor, Output, Refusal, SessionId, ToolCall};

use crate::tools::Tools;

pub struct VersionCheck {
    reader: Reader,
    call: ToolCall,
    /// The tool that reads, as its server lists it now.
    tool: Option<ListedTool>,
}

impl VersionCheck {
    /// `None` for a tool whose contract has no `reread`.
    pub fn of(monitor: &Monitor, call: &ToolCall, reader: Reader, tools: &Tools) -> Option<Self> {
        let read = monitor.policy().reread_for(call)?;
        Some(Self {
            reader,
            call: call.clone(),
            tool: tools.find(&read.server, &read.tool),
        })
    }

    pub async fn run(&self, monitor: &Monitor, session: &SessionId) -> Result<(), Refusal> {
        let describe = |read: ToolCall| match self.tool.clone() {
            Some(tool) => read.defined_by(tool.definition, tool.pin),
            None => read,
        };
        let Some(reread) = monitor.reread_as(session, &self.call, describe)? else {
            return Ok(());
        };
        let read = reread.call();
        let result = self.reader.call(&read.tool, read.arguments.clone()).await;
        monitor.reread_gave(reread, result.map(Output::mcp_result))
    }
}
