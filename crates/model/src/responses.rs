//! OpenAI's Responses API. Nothing is stored there, so each request holds the whole conversation.

use serde_json::{Value, json};
use sluicegate_core::Endpoint;

use crate::{Error, Message, Prompt, Reply, ToolUse, openai};

pub(crate) const PATH: &str = "responses";

pub(crate) fn request(endpoint: &Endpoint, prompt: &Prompt) -> Value {
    let mut body = json!({
        "model": endpoint.model,
        "instructions": prompt.system,
        "input": prompt.messages.iter().flat_map(items).collect::<Value>(),
        "max_output_tokens": endpoint.max_tokens,
        "store": false,
    });
    if !prompt.tools.is_empty() {
        // Few servers' schemas keep to the subset that `strict` needs.
        body["tools"] = prompt
            .tools
            .iter()
            .map(|tool| json!({ "type": "function", "name": tool.name, "description": tool.description, "parameters": tool.schema, "strict": false }))
            .collect();
        if !endpoint.options.contains_key("include") {
            body["include"] = json!(["reasoning.encrypted_content"]);
        }
    }
    if let Some(format) = &prompt.format {
        let format = json!({ "type": "json_schema", "name": "answer", "strict": format.is_enforceable, "schema": format.schema });
        body["text"] = json!({ "format": format });
    }
    body
}

fn items(message: &Message) -> Vec<Value> {
    match message {
        Message::User(text) => vec![json!({ "type": "message", "role": "user", "content": text })],
        Message::Tool { call_id, text } => {
            vec![json!({ "type": "function_call_output", "call_id": call_id, "output": text })]
        }
        Message::Assistant(reply) if can_repeat(reply) => reply.items.clone(),
        Message::Assistant(reply) => {
            let text = (!reply.text.is_empty())
                .then(|| json!({ "type": "message", "role": "assistant", "content": reply.text }));
            let calls = reply.calls.iter().map(|call| {
                json!({ "type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.replayed_arguments().to_string() })
            });
            text.into_iter().chain(calls).collect()
        }
    }
}

/// Whether the reply's items can go back as they came. Reasoning that is only an id would be looked up in the store.
fn can_repeat(reply: &Reply) -> bool {
    let is_whole = |item: &Value| {
        item["type"] != "reasoning"
            || item["encrypted_content"].is_string()
            || item["content"].get(0).is_some()
    };
    reply.items.iter().all(is_whole)
        && reply.calls.iter().all(|call| call.arguments.is_object())
        && read(&reply.items).is_ok_and(|read| read == *reply)
}

pub(crate) fn reply(body: &Value) -> Result<Reply, Error> {
    let cause = body["incomplete_details"]["reason"].as_str();
    match (body["status"].as_str(), cause) {
        (Some("completed"), _) => read(body["output"].as_array().ok_or(Error::Malformed)?),
        (Some("incomplete"), Some("max_output_tokens")) => Err(Error::CutShort),
        (Some("incomplete"), Some("content_filter")) => Err(Error::Declined),
        (Some("incomplete"), Some("reasoning_deadline_exceeded")) => Err(Error::ReasonedTooLong),
        (Some("failed"), _) => Err(match body["error"]["code"].as_str().unwrap_or("failed") {
            "server_error" | "rate_limit_exceeded" => Error::Busy,
            "context_length_exceeded" => Error::ContextFull,
            code if code == "invalid_prompt" || code.contains("policy") => Error::Declined,
            code => Error::stopped(code),
        }),
        (Some(status), cause) => Err(Error::stopped(cause.unwrap_or(status))),
        (None, _) => Err(Error::Malformed),
    }
}

fn read(output: &[Value]) -> Result<Reply, Error> {
    let mut reply = Reply::default();
    for item in output {
        let text = |key: &str| item[key].as_str().ok_or(Error::Malformed);
        match text("type")? {
            "reasoning" => {}
            "message" | "function_call" if item["status"] == "incomplete" => {
                return Err(Error::CutShort);
            }
            "message" => {
                for part in item["content"].as_array().ok_or(Error::Malformed)? {
                    if part["type"] == "refusal" {
                        return Err(Error::Declined);
                    }
                    // Commentary tells of work in progress, and is no part of the answer.
                    if item["phase"] != "commentary" {
                        reply.text += part["text"].as_str().unwrap_or_default();
                    }
                }
            }
            "function_call" => reply.calls.push(ToolUse {
                id: text("call_id")?.to_owned(),
                name: text("name")?.to_owned(),
                arguments: openai::arguments(&item["arguments"]),
            }),
            _ => continue,
        }
        reply.items.push(item.clone());
    }
    Ok(reply)
}
