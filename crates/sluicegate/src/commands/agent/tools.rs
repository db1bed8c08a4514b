//! The planner's tools, served by a gateway that hides all untrusted text behind handles.

use std::collections::HashMap;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use sluicegate_gateway::DECISION;
use sluicegate_monitor::model::{Tool, ToolUse};
use sluicegate_monitor::{Monitor, SessionId};
use sluicegate_runtime::Context;

use super::report::Report;
use super::{NAME, approval};
use crate::stdio_client::StdioClient;

const LONGEST_RESULT: usize = 64 << 10;
/// The longest tool name that model providers accept.
const LONGEST_NAME: usize = 64;

pub struct Tools<'a> {
    gateway: StdioClient,
    /// The gateway's name for each tool, by the planner's.
    names: HashMap<String, String>,
    monitor: &'a Monitor,
    report: &'a Report,
}

impl<'a> Tools<'a> {
    pub fn start(
        context: &Context,
        monitor: &'a Monitor,
        session: &SessionId,
        servers: &[String],
        report: &'a Report,
    ) -> Result<Self> {
        let mut gateway = Command::new(std::env::current_exe()?);
        gateway.arg("--config").arg(&context.config);
        gateway.args(["mcp", "--planner", session.as_str()]);
        for name in servers {
            ensure!(
                monitor.policy().servers().contains_key(name),
                "the config has no server `{name}`\nhint: add it to {}, or correct --server",
                context.config.display()
            );
            gateway.arg(format!("--server={name}"));
        }
        if report.is_interactive() {
            gateway.env("SLUICEGATE_HEADLESS", "1");
        }
        Ok(Self {
            gateway: StdioClient::connect(gateway, NAME)?,
            names: HashMap::new(),
            monitor,
            report,
        })
    }

    pub fn list(&mut self) -> Result<Vec<Tool>> {
        let listed = self.gateway.result("tools/list", json!({}))?;
        let listed = listed["tools"].as_array().into_iter().flatten();
        let tools = listed.filter_map(|tool| {
            Some(Tool {
                name: self.planners_name(tool["name"].as_str()?),
                description: tool["description"].as_str().unwrap_or_default().to_owned(),
                schema: tool["inputSchema"].clone(),
            })
        });
        Ok(tools.collect())
    }

    /// MCP allows names that model providers refuse.
    fn planners_name(&mut self, real: &str) -> String {
        let is_safe = |c: char| c.is_ascii_alphanumeric() || c == '-';
        let safe = real.replace(|c| !is_safe(c), "_");
        let (mut name, mut attempt) = (format!("{safe:.LONGEST_NAME$}"), 1);
        while self
            .names
            .entry(name.clone())
            .or_insert_with(|| real.to_owned())
            != real
        {
            attempt += 1;
            name = format!("{safe:.0$}_{attempt}", LONGEST_NAME - 8);
        }
        name
    }

    /// Runs a call, and gives what the planner is told of it.
    pub fn call(&mut self, call: &ToolUse) -> Result<String> {
        self.report.call_starts(call)?;
        let result = self.run(call)?;
        let blocks = result["content"].as_array().into_iter().flatten();
        let texts: Vec<&str> = blocks.filter_map(|block| block["text"].as_str()).collect();
        let mut text = match &result["structuredContent"] {
            structured if texts.is_empty() && !structured.is_null() => structured.to_string(),
            _ => texts.join("\n"),
        };
        if text.len() > LONGEST_RESULT {
            text.truncate(text.floor_char_boundary(LONGEST_RESULT));
            text.push_str("\n(The result is cut here. Ask for less.)");
        }
        let is_error = result["isError"] == true;
        self.report
            .call_ends(call, &text, is_error, &result["_meta"][DECISION])?;
        Ok(if is_error {
            format!("The call failed. {text}")
        } else {
            text
        })
    }

    fn run(&mut self, call: &ToolUse) -> Result<Value> {
        let failure =
            |text: &str| json!({"content": [{"type": "text", "text": text}], "isError": true});
        let Some(name) = self.names.get(&call.name) else {
            return Ok(failure("There is no such tool."));
        };
        let params = json!({"name": name, "arguments": call.arguments});
        loop {
            let reply = self.gateway.request("tools/call", params.clone())?;
            let mut result = reply
                .unwrap_or_else(|error| failure(error["message"].as_str().unwrap_or_default()));
            let card = &result["_meta"][DECISION];
            let Some(id) = card["decision_id"]
                .as_str()
                .filter(|_| card["decision"] == "ask")
            else {
                return Ok(result);
            };
            // After the answer, the call is repeated: it then runs, or returns the refusal.
            if !approval::is_answered(self.monitor, id, self.report)? {
                result["content"][0]["text"] =
                    "It needs a person's approval and got none in time, so it did not run. Do not repeat it; tell the user.".into();
                return Ok(result);
            }
        }
    }
}
