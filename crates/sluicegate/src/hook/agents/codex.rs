//! Codex. It runs a call whose hook says `ask`, so a question is a denial that names the approval.

use anyhow::Result;
use serde_json::{Value, json};

use super::{carries_on, specific, text, tool};
use crate::hook::door::text_of;
use crate::hook::event::{Answer, Happening, Prompts, ToolResult};
use crate::hook::question;

pub fn read(name: &str, message: &Value) -> Result<Option<Happening>> {
    Ok(Some(match name {
        "SessionStart" => Happening::Start {
            carries_on: carries_on(message),
        },
        // A subagent's prompt is the parent model's words.
        "UserPromptSubmit" if !message["agent_id"].is_null() => Happening::Notice,
        "UserPromptSubmit" => Happening::Request(text(message, "prompt")?.to_owned()),
        "PreToolUse" => Happening::Call {
            tool: tool(message)?,
            prompts: Prompts::default(),
        },
        "PostToolUse" => Happening::Result(ToolResult {
            tool: tool(message)?,
            output: message["tool_response"].clone(),
            has_failed: false,
            can_replace: true,
        }),
        _ => return Ok(None),
    }))
}

pub fn write(happening: &Happening, answer: Answer) -> Option<Value> {
    Some(match (answer, happening) {
        (Answer::Briefing(text), _) => {
            specific("SessionStart", json!({ "additionalContext": text }))
        }
        // Codex takes a rewrite only with `allow`, which skips none of its own approvals.
        (Answer::Pass(pass), Happening::Call { .. }) => specific(
            "PreToolUse",
            json!({ "permissionDecision": "allow", "updatedInput": pass.input? }),
        ),
        (Answer::Refuse(refusal), _) => specific(
            "PreToolUse",
            json!({ "permissionDecision": "deny", "permissionDecisionReason": question::for_model(&refusal) }),
        ),
        (Answer::Replace(output), _) => {
            json!({ "decision": "block", "reason": super::ran(&text_of(&output)) })
        }
        (Answer::Note(text), _) => specific("PostToolUse", json!({ "additionalContext": text })),
        (Answer::Nothing | Answer::Pass(_) | Answer::CannotConfine, _) => return None,
    })
}
