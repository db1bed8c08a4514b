//! The demo's MCP client. It cannot tell a server from a gateway.

use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::stdio_client::StdioClient;

pub struct Agent(StdioClient);

/// What a tool call came back with.
pub struct Reply {
    pub text: String,
    /// Present if the gateway stopped the call.
    pub stop: Option<Stop>,
}

#[derive(serde::Deserialize)]
pub struct Stop {
    pub decision: String,
    pub reason_code: String,
    pub decision_id: String,
}

impl Agent {
    pub fn connect(command: Command) -> Result<Self> {
        let mut client = StdioClient::connect(command, "demo-agent")?;
        client.result("tools/list", json!({}))?;
        Ok(Self(client))
    }

    pub fn call(&mut self, tool: &str, arguments: &Value) -> Result<Reply> {
        let result = self
            .0
            .result("tools/call", json!({"name": tool, "arguments": arguments}))?;
        let text = result["content"][0]["text"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        let stop = match result["isError"].as_bool() {
            Some(true) => {
                serde_json::from_value(result["_meta"]["dev.sluicegate/decision"].clone())
                    .with_context(|| format!("`{tool}` failed: {text}"))?
            }
            _ => None,
        };
        Ok(Reply { text, stop })
    }
}
