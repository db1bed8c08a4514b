//! Anthropic's Messages API.

use serde_json::{Value, json};
use sluicegate_core::Endpoint;

use crate::{Error, Message, Prompt, Reply, ToolUse};

pub(crate) const PATH: &str = "messages";
pub(crate) const VERSION: &str = "2023-06-01";

pub(crate) fn request(endpoint: &Endpoint, prompt: &Prompt) -> Value {
    // The results of one turn's calls must come back in one message.
    let are_results =
        |a: &Message, b: &Message| matches!((a, b), (Message::Tool { .. }, Message::Tool { .. }));
    let messages = prompt.messages.chunk_by(are_results).map(|turn| {
        let role = match turn {
            [Message::Assistant(_)] => "assistant",
            _ => "user",
        };
        json!({ "role": role, "content": turn.iter().flat_map(blocks).collect::<Value>() })
    });
    let mut body = json!({
        "model": endpoint.model,
        "max_tokens": endpoint.max_tokens,
        "system": prompt.system,
        "messages": messages.collect::<Value>(),
    });
    if !prompt.tools.is_empty() {
        body["tools"] = prompt
            .tools
            .iter()
            .map(|tool| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.schema }))
            .collect();
    }
    // The API refuses a schema that it cannot enforce.
    if let Some(format) = prompt.format.iter().find(|format| format.is_enforceable) {
        body["output_config"] =
            json!({ "format": { "type": "json_schema", "schema": format.schema } });
    }
    body
}

fn blocks(message: &Message) -> Vec<Value> {
    let text_block = |text: &str| json!({ "type": "text", "text": text });
    match message {
        Message::User(text) => vec![text_block(text)],
        Message::Tool { call_id, text } => {
            vec![json!({ "type": "tool_result", "tool_use_id": call_id, "content": text })]
        }
        Message::Assistant(reply) => {
            let mut blocks = reply.thinking.clone();
            if !reply.text.trim().is_empty() {
                blocks.push(text_block(&reply.text));
            }
            blocks.extend(reply.calls.iter().map(|call| {
                json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": call.replayed_arguments() })
            }));
            blocks
        }
    }
}

pub(crate) fn reply(body: &Value) -> Result<Reply, Error> {
    match body["stop_reason"].as_str() {
        Some("end_turn" | "tool_use") => {}
        Some("refusal") => return Err(Error::Declined),
        Some("max_tokens") => return Err(Error::CutShort),
        Some("model_context_window_exceeded") => return Err(Error::ContextFull),
        Some("schema_enforcement_failed") => return Err(Error::MissedSchema),
        Some("server_timeout") => return Err(Error::Busy),
        Some(reason) => return Err(Error::stopped(reason)),
        None => return Err(Error::Malformed),
    }
    let mut reply = Reply::default();
    for block in body["content"].as_array().ok_or(Error::Malformed)? {
        let text = |key: &str| block[key].as_str().ok_or(Error::Malformed);
        match text("type")? {
            "text" => reply.text.push_str(text("text")?),
            "tool_use" => reply.calls.push(ToolUse {
                id: text("id")?.to_owned(),
                name: text("name")?.to_owned(),
                arguments: block["input"].clone(),
            }),
            "thinking" | "redacted_thinking" => reply.thinking.push(block.clone()),
            _ => {}
        }
    }
    Ok(reply)
}
