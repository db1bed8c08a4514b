//! Claude Code.

use anyhow::Result;
use serde_json::{Value, json};

use super::{carries_on, specific, text, tool};
use crate::hook::event::{Answer, Happening, Pass, Prompts, ToolResult};
use crate::hook::question;

const CANNOT_CONFINE: &str = "Sluicegate cannot put a skill's inline command in its sandbox. To get the output, run it with the Bash tool:";

pub fn read(name: &str, message: &Value) -> Result<Option<Happening>> {
    let mode = message["permission_mode"].as_str().unwrap_or("default");
    Ok(Some(match name {
        "SessionStart" => Happening::Start {
            carries_on: carries_on(message),
        },
        "SessionEnd" => Happening::End,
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
                Happening::Request(prompt.to_owned())
            } else {
                Happening::Notice
            }
        }
        "PreToolUse" => Happening::Call {
            tool: tool(message)?,
            prompts: Prompts {
                // In `auto`, a model may answer in the user's place.
                can_ask: ["default", "acceptEdits", "plan"].contains(&mode),
                follows_rules: ["default", "acceptEdits", "dontAsk"].contains(&mode),
                may_be_skipped: ["default", "acceptEdits"].contains(&mode),
            },
        },
        "PreSkillShellCommand" => Happening::InlineCommand(tool(message)?),
        "PermissionRequest" if message["tool_name"] == "Bash" => {
            Happening::OwnPrompt(tool(message)?)
        }
        "PostToolUse" => Happening::Result(ToolResult {
            tool: tool(message)?,
            output: message["tool_response"].clone(),
            has_failed: false,
            can_replace: true,
        }),
        "PostToolUseFailure" => Happening::Result(ToolResult {
            tool: tool(message)?,
            output: message["error"].clone(),
            has_failed: true,
            can_replace: false,
        }),
        _ => return Ok(None),
    }))
}

pub fn write(happening: &Happening, answer: Answer) -> Option<Value> {
    Some(match (answer, happening) {
        (Answer::Briefing(text), _) => {
            specific("SessionStart", json!({ "additionalContext": text }))
        }
        (Answer::Pass(pass), Happening::Call { .. }) => specific("PreToolUse", passed(pass)?),
        (
            Answer::Pass(Pass {
                is_allowed_by_user: true,
                ..
            }),
            Happening::OwnPrompt(_),
        ) => specific(
            "PermissionRequest",
            json!({ "decision": { "behavior": "allow" } }),
        ),
        (Answer::Refuse(refusal), _) => denial(happening, &question::for_model(&refusal)),
        (Answer::CannotConfine, Happening::InlineCommand(tool)) => {
            let command = tool.input["command"].as_str().unwrap_or_default();
            denial(happening, &format!("{CANNOT_CONFINE} {command}"))
        }
        (Answer::CannotConfine, _) => denial(happening, CANNOT_CONFINE),
        (Answer::Replace(output), _) => {
            specific("PostToolUse", json!({ "updatedToolOutput": output }))
        }
        (Answer::Note(text), Happening::Result(result)) => {
            let event = if result.has_failed {
                "PostToolUseFailure"
            } else {
                "PostToolUse"
            };
            specific(event, json!({ "additionalContext": text }))
        }
        (Answer::Nothing | Answer::Pass(_) | Answer::Note(_), _) => return None,
    })
}

fn denial(happening: &Happening, reason: &str) -> Value {
    let event = match happening {
        Happening::InlineCommand(_) => "PreSkillShellCommand",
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
