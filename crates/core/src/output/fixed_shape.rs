//! Outputs whose shape must stay: those of coding agents' own tools, resources and prompts.

use serde_json::Value;

/// The members in which such outputs hold the text that the model is shown.
const TEXT_MEMBERS: &[&str] = &[
    "content",
    "llmContent",
    "output",
    "result",
    "results",
    "stderr",
    "stdout",
    "text",
];

/// Replaces each text that the model is shown, and drops structured copies of them.
pub(super) fn edit_texts(value: &mut Value, edit: &mut dyn FnMut(String) -> String) {
    match value {
        Value::String(text) if !text.is_empty() => *text = edit(std::mem::take(text)),
        Value::Array(items) => items.iter_mut().for_each(|item| edit_texts(item, edit)),
        Value::Object(members) => {
            members.shift_remove("structuredContent");
            for (name, member) in members {
                let is_list_of_names =
                    member[0].is_string() && !TEXT_MEMBERS.contains(&name.as_str());
                if TEXT_MEMBERS.contains(&name.as_str())
                    || !(member.is_string() || is_list_of_names)
                {
                    edit_texts(member, edit);
                }
            }
        }
        _ => {}
    }
}

/// Whether an agent reports an MCP result as content blocks, and not as its bare data.
pub(super) fn has_blocks(result: &Value) -> bool {
    [&result["content"], result]
        .iter()
        .any(|blocks| blocks[0]["type"].is_string())
        || !result["llmContent"].is_null()
        || !result["structuredContent"].is_null()
}

/// The part of an agent's MCP result in which a contract's `vouches` are looked up.
pub(super) fn mcp_data(result: &Value) -> &Value {
    let places = [
        "/structuredContent/structuredContent",
        "/structuredContent/content/0/text",
        "/structuredContent",
        "/content/0/text",
        "/0/text",
    ];
    places
        .iter()
        .find_map(|place| result.pointer(place))
        .unwrap_or(result)
}
