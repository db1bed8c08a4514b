//! OpenAI's Chat Completions, as Ollama, llama.cpp and others also serve it.

use serde_json::{Value, json};
use sluicegate_core::Endpoint;

use crate::{Error, Message, Prompt, Reply, ToolUse};

pub(crate) const PATH: &str = "chat/completions";

pub(crate) fn request(endpoint: &Endpoint, prompt: &Prompt) -> Value {
    let system = json!({ "role": "system", "content": prompt.system });
    let messages = prompt.messages.iter().map(message);
    let mut body = json!({
        "model": endpoint.model,
        "messages": std::iter::once(system).chain(messages).collect::<Value>(),
    });
    // OpenAI's reasoning models refuse the older name, and Ollama knows no other.
    let host = endpoint.url.host_str().unwrap_or_default();
    let limit = match host.ends_with(".openai.com") || host.ends_with(".openai.azure.com") {
        true => "max_completion_tokens",
        false => "max_tokens",
    };
    body[limit] = endpoint.max_tokens.into();
    if !prompt.tools.is_empty() {
        body["tools"] = prompt
            .tools
            .iter()
            .map(|tool| {
                let function = json!({ "name": tool.name, "description": tool.description, "parameters": tool.schema });
                json!({ "type": "function", "function": function })
            })
            .collect();
    }
    if let Some(format) = &prompt.format {
        body["response_format"] = json!({
            "type": "json_schema",
            "json_schema": { "name": "answer", "strict": format.is_enforceable, "schema": format.schema },
        });
    }
    body
}

fn message(message: &Message) -> Value {
    match message {
        Message::User(text) => json!({ "role": "user", "content": text }),
        Message::Tool { call_id, text } => {
            json!({ "role": "tool", "tool_call_id": call_id, "content": text })
        }
        Message::Assistant(reply) => {
            let mut message = json!({ "role": "assistant", "content": reply.text });
            if !reply.calls.is_empty() {
                message["tool_calls"] = reply
                    .calls
                    .iter()
                    .map(|call| {
                        let function = json!({ "name": call.name, "arguments": call.replayed_arguments().to_string() });
                        json!({ "id": call.id, "type": "function", "function": function })
                    })
                    .collect();
            }
            message
        }
    }
}

pub(crate) fn reply(body: &Value) -> Result<Reply, Error> {
    let Some([choice]) = body["choices"].as_array().map(Vec::as_slice) else {
        return Err(Error::Malformed);
    };
    let message = &choice["message"];
    let has_refused = message["refusal"]
        .as_str()
        .is_some_and(|why| !why.is_empty());
    match choice["finish_reason"].as_str() {
        _ if !message.is_object() => return Err(Error::Malformed),
        _ if has_refused => return Err(Error::Declined),
        Some("length") => return Err(Error::CutShort),
        Some("content_filter") => return Err(Error::Declined),
        Some("error") => return Err(Error::Busy),
        // Local servers have words of their own for a natural end.
        _ => {}
    }
    let calls = message["tool_calls"].as_array().into_iter().flatten();
    let calls = calls.enumerate().map(tool_use).collect::<Option<_>>();
    Ok(Reply::new(
        message["content"].as_str().unwrap_or_default(),
        calls.ok_or(Error::Malformed)?,
    ))
}

fn tool_use((index, call): (usize, &Value)) -> Option<ToolUse> {
    let function = &call["function"];
    let id = call["id"].as_str().filter(|id| !id.is_empty());
    Some(ToolUse {
        id: id.map_or_else(|| format!("call_{index}"), str::to_owned),
        name: function["name"].as_str()?.to_owned(),
        arguments: arguments(&function["arguments"]),
    })
}

pub(crate) fn arguments(written: &Value) -> Value {
    match written {
        Value::String(text) if text.is_empty() => json!({}),
        Value::String(text) => serde_json::from_str(text).unwrap_or_else(|_| json!(text)),
        parsed => parsed.clone(),
    }
}
