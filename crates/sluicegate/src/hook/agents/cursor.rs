//! Cursor, from its docs: it has not been run. It runs a call even if `preToolUse` answers `ask`, so a question is a
//! denial that names the approval.

use anyhow::Result;
use serde_json::{Value, json};
use sluicegate_core::canonical_json;

use super::{decoded, ran, text};
use crate::hook::event::{EventKind, Prompts, Reply, Tool, ToolResult, question, text_of};

/// What the name of an MCP tool starts with, in the events for all tools. Only `beforeMCPExecution` names the server.
pub const MCP: &str = "MCP:";

pub fn in_usual_form(message: &Value) -> Value {
    let mut usual = message.as_object().cloned().unwrap_or_default();
    if let Some(id) = message.get("conversation_id") {
        usual.insert("session_id".into(), id.clone());
    }
    // The hook itself runs in `~/.cursor`.
    if message["cwd"].as_str().is_none_or(str::is_empty) {
        usual.insert("cwd".into(), message["workspace_roots"][0].clone());
    }
    usual.into()
}

pub fn read(name: &str, message: &Value) -> Result<Option<EventKind>> {
    let call = |tool| EventKind::Call {
        tool,
        prompts: Prompts::default(),
    };
    Ok(Some(match name {
        "sessionStart" => EventKind::Start { carries_on: false },
        "sessionEnd" => EventKind::End,
        "beforeSubmitPrompt" => EventKind::Request(text(message, "prompt")?.to_owned()),
        "preToolUse" => call(tool(message)?),
        "beforeMCPExecution" => {
            let mut tool = mcp_tool(message)?;
            tool.name = format!("mcp__{}__{}", server(message), tool.name);
            call(tool)
        }
        // The result of `Read` holds only the file's length. This event has its text.
        "beforeReadFile" => EventKind::Result(ToolResult {
            tool: Tool {
                name: "Read".into(),
                input: json!({ "file_path": text(message, "file_path")? }),
                id: None,
            },
            output: message["content"].clone(),
            has_failed: false,
            can_replace: true,
        }),
        "postToolUse" | "postToolUseFailure" => {
            let has_failed = name == "postToolUseFailure";
            let is_mcp = text(message, "tool_name")?.starts_with(MCP);
            EventKind::Result(ToolResult {
                tool: if is_mcp { mcp_tool } else { tool }(message)?,
                output: match has_failed {
                    true => message["error_message"].clone(),
                    false => decoded(&message["tool_output"]),
                },
                has_failed,
                can_replace: is_mcp && !has_failed,
            })
        }
        _ => return Ok(None),
    }))
}

/// A subagent may have an id of its own, and begin with a call.
pub fn may_begin_with(kind: &EventKind) -> bool {
    matches!(kind, EventKind::Call { .. })
}

fn tool(message: &Value) -> Result<Tool> {
    let mut tool = super::tool(message)?;
    tool.input = decoded(&tool.input);
    Ok(tool)
}

/// The events before and after an MCP call share no id, so it is known by its tool and input.
fn mcp_tool(message: &Value) -> Result<Tool> {
    let mut tool = tool(message)?;
    let bare = tool.name.strip_prefix(MCP).unwrap_or(&tool.name);
    tool.id = Some(canonical_json(&json!([bare, tool.input])));
    Ok(tool)
}

/// Earlier versions give only the server's command, which for a guarded one ends in its name.
fn server(message: &Value) -> &str {
    let guarded = || {
        let (start, name) = message["command"].as_str()?.rsplit_once(" --server ")?;
        start.ends_with(" mcp --client cursor").then_some(name)
    };
    let named = message["mcp_server_name"].as_str().or_else(guarded);
    named.unwrap_or("(unnamed)")
}

pub fn write(kind: &EventKind, answer: Reply) -> Value {
    let deny =
        |text: String| json!({ "permission": "deny", "user_message": text, "agent_message": text });
    match (answer, kind) {
        (Reply::Briefing(text) | Reply::Note(text), _) => json!({ "additional_context": text }),
        (Reply::Refuse(refusal, _), _) => deny(question::for_model(&refusal)),
        (Reply::Replace(output), EventKind::Result(result)) if result.tool.name == "Read" => {
            deny(ran(&text_of(&output)))
        }
        (Reply::Replace(output), _) => json!({ "updated_mcp_tool_output": output }),
        (Reply::Warning(text), _) => json!({ "continue": true, "user_message": text }),
        (_, EventKind::Request(_)) => json!({ "continue": true }),
        (Reply::Pass(pass), _) => pass.input.map_or_else(
            allow,
            |input| json!({ "permission": "allow", "updated_input": input }),
        ),
        (Reply::Nothing | Reply::CannotConfine, _) => allow(),
    }
}

pub fn allow() -> Value {
    json!({ "permission": "allow" })
}
