//! GitHub Copilot CLI. Under `--prompt` it has nobody to ask, and no event tells of that. So a question is a denial
//! that names the approval.

use anyhow::Result;
use serde_json::{Value, json};

use super::{carries_on, decoded, failure, text};
use crate::hook::event::{EventKind, Prompts, Reply, Tool, ToolResult, question, text_of};

/// Most of its own events have no name. Each is told by the first of these fields that it has.
const EVENTS: [(&str, &str); 6] = [
    ("toolResult", "PostToolUse"),
    ("error", "PostToolUseFailure"),
    ("toolName", "PreToolUse"),
    ("prompt", "UserPromptSubmit"),
    ("source", "SessionStart"),
    ("reason", "SessionEnd"),
];
/// Its own names for fields, and those that it gives a hook that is registered in Claude Code's way.
const FIELDS: [(&str, &str); 6] = [
    ("hookName", "hook_event_name"),
    ("sessionId", "session_id"),
    ("parentAgentId", "parent_agent_id"),
    ("toolName", "tool_name"),
    ("toolArgs", "tool_input"),
    ("toolResult", "tool_result"),
];
/// Likewise for tools.
const TOOLS: [(&str, &str); 12] = [
    (if cfg!(windows) { "powershell" } else { "bash" }, "Bash"),
    ("view", "Read"),
    ("create", "Write"),
    ("edit", "Edit"),
    ("grep", "Grep"),
    ("glob", "Glob"),
    ("web_fetch", "WebFetch"),
    ("web_search", "WebSearch"),
    ("ask_user", "AskUserQuestion"),
    ("update_todo", "TodoWrite"),
    ("task", "Agent"),
    ("task", "Task"),
];

pub fn in_usual_form(message: &Value) -> Value {
    let mut usual = message.as_object().cloned().unwrap_or_default();
    if let Some((_, name)) = EVENTS.iter().find(|(field, _)| usual.contains_key(*field)) {
        usual.entry("hook_event_name").or_insert(json!(name));
    }
    for (own, name) in FIELDS {
        if let Some(value) = usual.remove(own) {
            usual.insert(name.into(), value);
        }
    }
    usual.into()
}

pub fn read(name: &str, message: &Value) -> Result<Option<EventKind>> {
    let is_subagents = !message["parent_agent_id"].is_null();
    Ok(Some(match name {
        "SessionStart" | "SessionEnd" | "UserPromptSubmit" if is_subagents => EventKind::Notice,
        "SessionStart" => EventKind::Start {
            carries_on: carries_on(message),
        },
        "SessionEnd" => EventKind::End,
        // A background task's output comes as a prompt in tags.
        "UserPromptSubmit" => match text(message, "prompt")? {
            prompt if prompt.trim_start().starts_with('<') => EventKind::Notice,
            prompt => EventKind::Request(prompt.to_owned()),
        },
        "PreToolUse" => EventKind::Call {
            tool: tool(message)?,
            prompts: Prompts::default(),
        },
        "PostToolUse" => {
            let result = &message["tool_result"];
            let output = (result.get("textResultForLlm")).or(result.get("text_result_for_llm"));
            EventKind::Result(ToolResult {
                tool: tool(message)?,
                output: output.unwrap_or(result).clone(),
                has_failed: false,
                can_replace: true,
            })
        }
        "PostToolUseFailure" => failure(tool(message)?, message),
        _ => return Ok(None),
    }))
}

pub fn has_tool(name: &str) -> bool {
    TOOLS.iter().any(|tool| name == tool.0 || name == tool.1)
}

fn tool(message: &Value) -> Result<Tool> {
    let mut tool = super::tool(message)?;
    tool.input = decoded(&tool.input);
    if let Some((own, _)) = TOOLS.iter().find(|(_, name)| *name == tool.name) {
        tool.name = (*own).into();
    }
    // A patch is the whole of its call's input.
    if tool.input.is_string() && ["apply_patch", "edit"].contains(&tool.name.as_str()) {
        (tool.name, tool.input) = ("apply_patch".into(), json!({ "patch": tool.input }));
    }
    if ["glob", "grep", "rg"].contains(&tool.name.as_str())
        && let Some(one) = tool.input.get_mut("paths").filter(|it| it.is_string())
    {
        *one = json!([one.take()]);
    }
    Ok(tool)
}

pub fn write(kind: &EventKind, answer: Reply) -> Option<Value> {
    Some(match (answer, kind) {
        (Reply::Briefing(text) | Reply::Note(text), _) => json!({ "additionalContext": text }),
        (Reply::Pass(pass), EventKind::Call { .. }) => json!({ "modifiedArgs": pass.input? }),
        (Reply::Refuse(refusal, _), _) => {
            json!({ "permissionDecision": "deny", "permissionDecisionReason": question::for_model(&refusal) })
        }
        (Reply::Replace(output), _) => replaced(&text_of(&output)),
        (Reply::Warning(text), _) => json!({ "type": "progress", "message": text }),
        (Reply::Nothing | Reply::Pass(_) | Reply::CannotConfine, _) => return None,
    })
}

pub fn replaced(text: &str) -> Value {
    json!({ "modifiedResult": { "resultType": "success", "textResultForLlm": text } })
}
