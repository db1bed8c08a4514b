//! Each agent's JSON. All are read leniently, since they gain fields often, but a missing field that
//! a decision needs is an error.

mod claude_code;
mod codex;
mod copilot;
mod cursor;
mod gemini;
mod gemini_commands;
mod openclaw;
mod plugin;
mod senders;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use serde_json::{Value, json};
use sluicegate_core::Agent;

pub use self::senders::{sender, with_top_session};
use super::event::{Event, EventKind, Reply, Tool, ToolResult};

/// What users call the one entry that serves all of the config's servers.
pub const WHOLE_GATEWAY: &str = "sluicegate";

/// `None` for an event that needs no answer.
pub fn read(agent: Agent, message: &Value) -> Result<Option<Event>> {
    let usual = match agent {
        Agent::Copilot => Some(copilot::in_usual_form(message)),
        Agent::Cursor => Some(cursor::in_usual_form(message)),
        _ => None,
    };
    let message = usual.as_ref().unwrap_or(message);
    let read = match agent {
        Agent::ClaudeCode => claude_code::read,
        Agent::Codex => codex::read,
        Agent::Copilot => copilot::read,
        Agent::Cursor => cursor::read,
        Agent::Gemini => gemini::read,
        Agent::OpenClaw | Agent::OpenCode | Agent::Pi => plugin::read,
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
        carries_on: match kind {
            EventKind::Start { carries_on } => carries_on,
            _ => agent == Agent::Cursor && cursor::may_begin_with(&kind),
        },
        kind,
    }))
}

/// Rewrites the call so that each path can mean only one file, for agents that would otherwise search.
pub fn pinned(agent: Agent, tool: &Tool, folder: &Path) -> Tool {
    match agent {
        Agent::Gemini => gemini::pinned(tool, folder),
        Agent::OpenClaw => openclaw::pinned(tool),
        _ => tool.clone(),
    }
}

/// The folder that a shell command is to start in, if the call names one.
pub fn start_folder(agent: Agent, input: &Value) -> Option<&str> {
    let names: &[&str] = match agent {
        Agent::Cursor => &["working_directory", "cwd"],
        Agent::Gemini => &["dir_path"],
        Agent::OpenClaw | Agent::OpenCode => &["workdir"],
        Agent::ClaudeCode | Agent::Codex | Agent::Copilot | Agent::Pi => &[],
    };
    let mut named = names.iter().filter_map(|name| input[name].as_str());
    named.find(|folder| input["command"].is_string() && !folder.is_empty())
}

/// What stands before an MCP server's name in the name of its tool, and what stands after.
pub fn mcp_spelling(agent: Agent) -> (&'static str, &'static str) {
    match agent {
        Agent::Copilot => ("", "-"),
        Agent::OpenClaw => ("", "__"),
        Agent::OpenCode => ("", "_"),
        _ => ("mcp__", "__"),
    }
}

pub fn write(agent: Agent, event: &Event, answer: Reply) -> Option<Value> {
    match agent {
        Agent::ClaudeCode => claude_code::write(&event.kind, answer),
        Agent::Codex => codex::write(&event.kind, answer),
        Agent::Copilot => copilot::write(&event.kind, answer),
        Agent::Cursor => Some(cursor::write(&event.kind, answer)),
        Agent::Gemini => gemini::write(&event.kind, answer),
        Agent::OpenClaw | Agent::OpenCode | Agent::Pi => plugin::write(&event.kind, answer),
    }
}

/// The answer to an event that is not judged. Cursor takes silence for a failure.
pub fn no_opinion(agent: Agent) -> Option<Value> {
    (agent == Agent::Cursor).then(cursor::allow)
}

/// The answer that keeps an unchecked result from the model, for agents where exit code 2 does not.
pub fn withhold(agent: Agent, reason: &str) -> Option<Value> {
    match agent {
        Agent::ClaudeCode => Some(
            json!({ "continue": false, "stopReason": reason, "decision": "block", "reason": reason }),
        ),
        Agent::Copilot => Some(copilot::replaced(reason)),
        _ => None,
    }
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

/// A call that failed, as Claude Code and Copilot report it. Its text cannot be replaced.
fn failure(tool: Tool, message: &Value) -> EventKind {
    EventKind::Result(ToolResult {
        tool,
        output: message["error"].clone(),
        has_failed: true,
        can_replace: false,
    })
}

/// Some agents give JSON as text.
fn decoded(value: &Value) -> Value {
    let inner = value.as_str().map(serde_json::from_str::<Value>);
    (inner.and_then(Result::ok).filter(Value::is_object)).unwrap_or_else(|| value.clone())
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
