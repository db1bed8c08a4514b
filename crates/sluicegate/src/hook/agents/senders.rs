//! Who an event is from. Some agents run the hooks of others, and Copilot's subagents have session ids of their own.
//!
//! Only an agent writes an event's top-level fields, so no project can make one pass for another.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sluicegate_core::Agent;
use sluicegate_runtime::files;

use super::cursor::MCP;
use super::{WHOLE_GATEWAY, copilot};
use crate::setup::hooks;

const SUBAGENTS_LAST: Duration = Duration::from_secs(30 * 24 * 3600);

/// The agent that sent `message` to the hook of `named`, and whether to judge it here. An event is not judged if
/// another hook gets the same call.
pub fn sender(named: Agent, message: &mut Value) -> (Agent, bool) {
    let has = |field: &str| message.get(field).is_some();
    // Claude Code's events all have a transcript, and no time.
    let agent = match named {
        Agent::ClaudeCode if message["cursor_version"].is_string() => Agent::Cursor,
        Agent::ClaudeCode if has("timestamp") && !has("transcript_path") => Agent::Copilot,
        _ => named,
    };
    // VS Code's older agent runs Copilot's hooks, with tools and answers of its own.
    let is_copilots = message["tool_name"].as_str().is_none_or(copilot::has_tool);
    if named == Agent::Copilot && has("tool_use_id") && !is_copilots {
        return (agent, false);
    }
    let is_borrowed = agent != named;
    if is_borrowed && hooks::has_own_hooks(agent) {
        return (agent, false);
    }
    let is_mcp_call = agent == Agent::Cursor && message["hook_event_name"] == "preToolUse";
    let name = message["tool_name"].as_str().filter(|_| is_mcp_call);
    match name.and_then(|name| Some(json!(name.strip_prefix(MCP)?))) {
        // Claude Code's settings have no place for the event that names the server.
        Some(tool) if is_borrowed => {
            message["tool_name"] = tool;
            message["hook_event_name"] = json!("beforeMCPExecution");
            message["mcp_server_name"] = json!(WHOLE_GATEWAY);
            (agent, true)
        }
        tool => (agent, tool.is_none()),
    }
}

/// Replaces the `session` of a subagent of Copilot's with that of the conversation at the top. An event names only the parent, which may
/// be a subagent itself, so each one's is noted in the state folder.
pub fn with_top_session(
    agent: Agent,
    state: &Path,
    message: &Value,
    session: &mut String,
) -> Result<()> {
    let parent = (message.get("parentAgentId")).or(message.get("parent_agent_id"));
    let Some(parent) = parent
        .and_then(Value::as_str)
        .filter(|_| agent == Agent::Copilot)
    else {
        return Ok(());
    };
    let folder = state.join("subagents");
    let file = |id: &str| folder.join(hex::encode(Sha256::digest(id)));
    let top = match fs::read_to_string(file(parent)) {
        Err(error) if error.kind() == ErrorKind::NotFound => parent.to_owned(),
        top => top?,
    };
    if !file(session).try_exists()? {
        for note in folder.read_dir().into_iter().flatten().flatten() {
            let written = note.metadata().and_then(|it| it.modified());
            if written.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > SUBAGENTS_LAST)) {
                fs::remove_file(note.path()).ok();
            }
        }
        files::replace(&file(session), &top)?;
    }
    *session = top;
    Ok(())
}
