//! Claude Code.

use anyhow::Result;
use serde_json::{Value, json};

use super::{carries_on, failure, specific, text, tool};
use crate::hook::event::question;
use crate::hook::event::{EventKind, Pass, Prompts, Reply, ToolResult};

const CANNOT_CONFINE: &str = "Sluicegate cannot put a skill's inline command in its sandbox. To get the output, run it with the Bash tool:";

pub fn read(name: &str, message: &Value) -> Result<Option<EventKind>> {
    let mode = message["permission_mode"].as_str().unwrap_or("default");
    Ok(Some(match name {
        "SessionStart" => EventKind::Start {
            carries_on: carries_on(message),
        },
        "SessionEnd" => EventKind::End,
        "UserPromptSubmit" => {
            let prompt = text(message, "prompt")?;
            // Versions that give no source send a background task's output as a prompt in tags.
            let is_typed = message["agent_id"].is_null()
                && message["source"]
                    .as_str()
                    .map_or(!prompt.trim_start().starts_with('<'), |source| {
                        source == "user"
                    });
            if is_typed {
                EventKind::Request(prompt.to_owned())
            } else {
                EventKind::Notice
            }
        }
        "PreToolUse" => EventKind::Call {
            tool: tool(message)?,
            prompts: Prompts {
                // In `auto`, a model may answer in the user's place.
                can_ask: ["default", "acceptEdits", "plan"].contains(&mode),
                follows_rules: ["default", "acceptEdits", "dontAsk"].contains(&mode),
                may_be_skipped: ["default", "acceptEdits"].contains(&mode),
            },
        },
        "PreSkillShellCommand" => EventKind::InlineCommand(tool(message)?),
        "PermissionRequest" if message["tool_name"] == "Bash" => {
            EventKind::OwnPrompt(tool(message)?)
        }
        "PostToolUse" => EventKind::Result(ToolResult {
            tool: tool(message)?,
            output: message["tool_response"].clone(),
            has_failed: false,
            can_replace: true,
        }),
        "PostToolUseFailure" => failure(tool(message)?, message),
        _ => return Ok(None),
    }))
}

pub fn write(kind: &EventKind, answer: Reply) -> Option<Value> {
    Some(match (answer, kind) {
        (Reply::Warning(text), _) => json!({ "systemMessage": text }),
        (Reply::Briefing(text), _) => {
            specific("SessionStart", json!({ "additionalContext": text }))
        }
        (Reply::Pass(pass), EventKind::Call { .. }) => specific("PreToolUse", passed(pass)?),
        (
            Reply::Pass(Pass {
                is_allowed_by_user: true,
                ..
            }),
            EventKind::OwnPrompt(_),
        ) => specific(
            "PermissionRequest",
            json!({ "decision": { "behavior": "allow" } }),
        ),
        (Reply::Refuse(refusal, _), _) => denial(kind, &question::for_model(&refusal)),
        (Reply::CannotConfine, EventKind::InlineCommand(tool)) => {
            let command = tool.input["command"].as_str().unwrap_or_default();
            denial(kind, &format!("{CANNOT_CONFINE} {command}"))
        }
        (Reply::CannotConfine, _) => denial(kind, CANNOT_CONFINE),
        (Reply::Replace(output), _) => {
            specific("PostToolUse", json!({ "updatedToolOutput": output }))
        }
        (Reply::Note(text), EventKind::Result(result)) => {
            let event = if result.has_failed {
                "PostToolUseFailure"
            } else {
                "PostToolUse"
            };
            specific(event, json!({ "additionalContext": text }))
        }
        (Reply::Nothing | Reply::Pass(_) | Reply::Note(_), _) => return None,
    })
}

fn denial(kind: &EventKind, reason: &str) -> Value {
    let event = match kind {
        EventKind::InlineCommand(_) => "PreSkillShellCommand",
        _ => "PreToolUse",
    };
    specific(
        event,
        json!({ "permissionDecision": "deny", "permissionDecisionReason": reason }),
    )
}

/// With no `permissionDecision`, Claude Code's own permissions decide on the rewritten command.
fn passed(pass: Pass) -> Option<Value> {
    let mut fields = match pass.question {
        Some(question) => {
            json!({ "permissionDecision": "ask", "permissionDecisionReason": question })
        }
        None if pass.is_allowed_by_user => {
            json!({ "permissionDecision": "allow", "permissionDecisionReason": "Your settings let this confined command run unasked." })
        }
        None => Value::Null,
    };
    if let Some(input) = pass.input {
        fields["updatedInput"] = input;
    }
    Some(fields).filter(Value::is_object)
}
