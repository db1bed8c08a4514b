//! Pi, OpenCode and OpenClaw, through the plugins in `setup/hooks/`, which all send the same events. Pi's asks the user
//! itself, and reports the answer with `sluicegate approve` or `deny`.

use anyhow::Result;
use serde_json::{Value, json};
use sluicegate_core::visible;
use sluicegate_monitor::Decision;

use super::{carries_on, text, tool};
use crate::hook::event::question;
use crate::hook::event::{EventKind, Prompts, Reply, ToolResult};

pub fn read(name: &str, message: &Value) -> Result<Option<EventKind>> {
    Ok(Some(match name {
        "session_start" => EventKind::Start {
            carries_on: carries_on(message),
        },
        "session_shutdown" => EventKind::End,
        "input" if message["source"] == "interactive" => {
            EventKind::Request(text(message, "prompt")?.to_owned())
        }
        "input" => EventKind::Notice,
        "tool_call" => EventKind::Call {
            tool: tool(message)?,
            prompts: Prompts::default(),
        },
        "tool_result" => EventKind::Result(ToolResult {
            tool: tool(message)?,
            output: message["tool_response"].clone(),
            has_failed: message["is_error"] == true,
            can_replace: message["can_replace"] != false,
        }),
        _ => return Ok(None),
    }))
}

pub fn write(kind: &EventKind, answer: Reply) -> Option<Value> {
    Some(match answer {
        Reply::Nothing | Reply::CannotConfine => return None,
        Reply::Warning(text) => json!({ "warning": text }),
        Reply::Briefing(text) => json!({ "briefing": text }),
        // The extension of release 0.1.0 reads only `command`.
        Reply::Pass(pass) => {
            let input = pass.input?;
            let mut answer = json!({ "input": input });
            if let Some(command) = input.get("command") {
                answer["command"] = command.clone();
            }
            answer
        }
        Reply::Refuse(refusal, warnings) => {
            let card = refusal.card();
            let asked = match kind {
                EventKind::Call { tool, .. } if card.decision == Decision::Ask => Some(tool),
                _ => None,
            };
            let question = asked.map(|tool| {
                json!({ "id": card.decision_id, "text": question::with_call(card, tool) + &warnings, "site": card.site_to_offer().map(visible) })
            });
            json!({ "refusal": question::for_model(&refusal), "question": question })
        }
        Reply::Note(text) => json!({ "note": text }),
        Reply::Replace(output) => json!({ "result": output }),
    })
}
