//! Each agent's JSON. All are read leniently, since they gain fields often, but a missing field that
//! a decision needs is an error.

mod claude_code;
mod codex;
mod gemini;
mod gemini_commands;
mod pi;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use serde_json::{Value, json};
use sluicegate_core::Agent;

use super::event::{Event, Reply, Tool};

/// `None` for an event that needs no answer.
pub fn read(agent: Agent, message: &Value) -> Result<Option<Event>> {
    // Cursor runs Claude Code's hooks too, with tools and answers of its own. Only the agent writes the event's
    // top-level fields, so no project can make Claude Code pass for Cursor.
    if agent == Agent::ClaudeCode && message["cursor_version"].is_string() {
        return Ok(None);
    }
    let read = match agent {
        Agent::ClaudeCode => claude_code::read,
        Agent::Codex => codex::read,
        Agent::Gemini => gemini::read,
        Agent::Pi => pi::read,
    };
    let name = text(message, "hook_event_name")?;
    let Some(kind) = read(name, message)? else {
        let is_a_call = ["PreToolUse", "BeforeTool", "tool_call"]
            .iter()
            .any(|call| call.eq_ignore_ascii_case(name));
        ensure!(
            !is_a_call,
            "{agent} has no event `{name}`; check which agent the hook's command names"
        );
        return Ok(None);
    };
    let session = text(message, "session_id")?.to_owned();
    ensure!(
        !session.is_empty(),
        "the hook's input has an empty `session_id`"
    );
    Ok(Some(Event {
        session,
        folder: folder(message)?,
        kind,
    }))
}

/// Rewrites the call so that each path can mean only one file, for agents that would otherwise search.
pub fn pinned(agent: Agent, tool: &Tool, folder: &Path) -> Tool {
    match agent {
        Agent::Gemini => gemini::pinned(tool, folder),
        _ => tool.clone(),
    }
}

pub fn write(agent: Agent, event: &Event, answer: Reply) -> Option<Value> {
    match agent {
        Agent::ClaudeCode => claude_code::write(&event.kind, answer),
        Agent::Codex => codex::write(&event.kind, answer),
        Agent::Gemini => gemini::write(&event.kind, answer),
        Agent::Pi => pi::write(&event.kind, answer),
    }
}

/// The answer that keeps an unchecked result from the model, for agents where exit code 2 does not.
pub fn withhold(agent: Agent, reason: &str) -> Option<Value> {
    (agent == Agent::ClaudeCode).then(|| json!({ "continue": false, "stopReason": reason, "decision": "block", "reason": reason }))
}

fn text<'a>(message: &'a Value, field: &str) -> Result<&'a str> {
    message[field]
        .as_str()
        .with_context(|| format!("the hook's input has no text under `{field}`"))
}

fn folder(message: &Value) -> Result<PathBuf> {
    let folder = match message["cwd"].as_str() {
        Some(folder) => std::path::absolute(folder),
        None => std::env::current_dir(),
    };
    folder.context("cannot tell the agent's current folder")
}

fn tool(message: &Value) -> Result<Tool> {
    let input = message
        .get("tool_input")
        .context("the hook's input has no `tool_input`")?;
    Ok(Tool {
        name: text(message, "tool_name")?.to_owned(),
        input: input.clone(),
        id: message["tool_use_id"].as_str().map(str::to_owned),
    })
}

/// Whether the session may continue an earlier one. It may unless the event says that it is new.
fn carries_on(message: &Value) -> bool {
    !matches!(
        message["source"].as_str(),
        Some("startup" | "clear" | "new")
    )
}

fn specific(event: &str, mut fields: Value) -> Value {
    fields["hookEventName"] = json!(event);
    json!({ "hookSpecificOutput": fields })
}

/// Wraps a masked result for agents that can replace a result only by reporting the call as blocked.
fn ran(masked: &str) -> String {
    format!("The call ran. This is its result, with credentials masked:\n{masked}")
}
