//! The demo's MCP client. It cannot tell a server from a gateway.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

pub const PROTOCOL: &str = "2025-11-25";

pub struct Agent {
    server: Child,
    replies: Lines<BufReader<ChildStdout>>,
    last_id: u64,
}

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
    pub fn connect(mut command: Command) -> Result<Self> {
        let mut server = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let replies = BufReader::new(server.stdout.take().context("no output")?).lines();
        let mut agent = Self {
            server,
            replies,
            last_id: 0,
        };
        let client = json!({"name": "demo-agent", "version": "1"});
        agent.request(
            "initialize",
            json!({"protocolVersion": PROTOCOL, "capabilities": {}, "clientInfo": client}),
        )?;
        agent.write(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        agent.request("tools/list", json!({}))?;
        Ok(agent)
    }

    pub fn call(&mut self, tool: &str, arguments: &Value) -> Result<Reply> {
        let result = self.request("tools/call", json!({"name": tool, "arguments": arguments}))?;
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

    fn request(&mut self, method: &str, params: Value) -> Result<Value> {
        self.last_id += 1;
        let id = self.last_id;
        self.write(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))?;
        for line in &mut self.replies {
            let mut message: Value = serde_json::from_str(&line?)?;
            if message["id"] == id && message.get("method").is_none() {
                let result = message.get_mut("result").map(Value::take);
                return result.with_context(|| format!("`{method}` failed: {}", message["error"]));
            }
        }
        bail!("the server ended before it answered `{method}`")
    }

    fn write(&mut self, message: &Value) -> Result<()> {
        Ok(writeln!(
            self.server.stdin.as_mut().context("no input")?,
            "{message}"
        )?)
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        // This closes the server's input first, which is how a stdio server is asked to end.
        let _ = self.server.wait();
    }
}
