//! Pi, through the extension in `sluicegate.ts`. That puts a question to the user itself, and
//! answers it with `sluicegate approve` or `deny`.

use anyhow::Result;
use serde_json::{Value, json};
use sluicegate_core::visible;
use sluicegate_monitor::Decision;

use super::{carries_on, text, tool};
use crate::hook::event::{Answer, Happening, Prompts, ToolResult};
use crate::hook::question;

pub fn read(name: &str, message: &Value) -> Result<Option<Happening>> {
    Ok(Some(match name {
        "session_start" => Happening::Start {
            carries_on: carries_on(message),
        },
        "session_shutdown" => Happening::End,
        "input" if message["source"] == "interactive" => {
            Happening::Request(text(message, "prompt")?.to_owned())
        }
        "input" => Happening::Notice,
        "tool_call" => Happening::Call {
            tool: tool(message)?,
            prompts: Prompts::default(),
        },
        "tool_result" => Happening::Result(ToolResult {
            tool: tool(message)?,
            output: message["tool_response"].clone(),
            has_failed: message["is_error"] == true,
            can_replace: true,
        }),
        _ => return Ok(None),
    }))
}

pub fn write(happening: &Happening, answer: Answer) -> Option<Value> {
    Some(match answer {
        Answer::Nothing | Answer::CannotConfine => return None,
        Answer::Briefing(text) => json!({ "briefing": text }),
        // The extension of release 0.1.0 reads only `command`.
        Answer::Pass(pass) => {
            let input = pass.input?;
            let mut answer = json!({ "input": input });
            if let Some(command) = input.get("command") {
                answer["command"] = command.clone();
            }
            answer
        }
        Answer::Refuse(refusal) => {
            let card = refusal.card();
            let asked = match happening {
                Happening::Call { tool, .. } if card.decision == Decision::Ask => Some(tool),
                _ => None,
            };
            let question = asked.map(|tool| {
                json!({ "id": card.decision_id, "text": question::with_call(card, tool), "site": card.site_to_offer().map(visible) })
            });
            json!({ "refusal": question::for_model(&refusal), "question": question })
        }
        Answer::Note(text) => json!({ "note": text }),
        Answer::Replace(output) => json!({ "result": output }),
    })
}
