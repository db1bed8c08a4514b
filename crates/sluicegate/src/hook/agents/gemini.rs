//! Gemini CLI. Its `ask` would turn a refusal by its own policy into a prompt, so a question is a
//! denial that names the approval.

use anyhow::Result;
use serde_json::{Value, json};

use super::{carries_on, specific, text, with_command};
use crate::hook::door::text_of;
use crate::hook::event::{Answer, Happening, Prompts, Tool, ToolResult};
use crate::hook::question;

/// What follows this in a prompt is the text of the files that the user named with `@`.
const ATTACHED: &str = "--- Content from referenced files ---";

pub fn read(name: &str, message: &Value) -> Result<Option<Happening>> {
    Ok(Some(match name {
        "SessionStart" => Happening::Start {
            carries_on: carries_on(message),
        },
        "BeforeAgent" => {
            let typed = text(message, "prompt")?.split(ATTACHED).next();
            Happening::Request(typed.unwrap_or_default().to_owned())
        }
        "BeforeTool" => Happening::Call {
            tool: tool(message)?,
            prompts: Prompts::default(),
        },
        "AfterTool" => {
            let response = &message["tool_response"];
            Happening::Result(ToolResult {
                tool: tool(message)?,
                output: response.get("llmContent").unwrap_or(response).clone(),
                has_failed: !response["error"].is_null(),
                can_replace: true,
            })
        }
        _ => return Ok(None),
    }))
}

/// An MCP tool is named as the other agents name it, since `mcp_SERVER_TOOL` cannot be split.
fn tool(message: &Value) -> Result<Tool> {
    let mut tool = super::tool(message)?;
    if let Some(mcp) = message.get("mcp_context").filter(|mcp| !mcp.is_null()) {
        tool.name = format!(
            "mcp__{}__{}",
            text(mcp, "server_name")?,
            text(mcp, "tool_name")?
        );
    }
    Ok(tool)
}

pub fn write(happening: &Happening, answer: Answer) -> Option<Value> {
    Some(match (answer, happening) {
        (Answer::Briefing(text), _) => {
            specific("SessionStart", json!({ "additionalContext": text }))
        }
        // Documented as merged over the arguments, but 0.72 replaces them.
        (Answer::Pass(pass), Happening::Call { tool, .. }) => specific(
            "BeforeTool",
            json!({ "tool_input": with_command(tool, &pass.command?) }),
        ),
        (Answer::Refuse(refusal), _) => {
            json!({ "decision": "deny", "reason": question::for_model(&refusal) })
        }
        (Answer::Replace(output), _) => {
            json!({ "decision": "deny", "reason": super::ran(&text_of(&output)) })
        }
        (Answer::Nothing | Answer::Pass(_), _) => return None,
    })
}
