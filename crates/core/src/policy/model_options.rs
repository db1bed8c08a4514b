//! A model's `options`: more fields for its requests, which cannot change what Sluicegate relies on.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::Api;
use super::error::Problems;
use super::file::Text;

/// The fields that no option may set, in any API, each with the reason.
const RESERVED: &[(&str, &str)] = &[
    (
        "model temperature",
        "write it beside `url`, outside `options`",
    ),
    (
        "max_tokens max_completion_tokens max_output_tokens",
        "write `max_tokens` beside `url`, outside `options`",
    ),
    (
        "messages input instructions system prompt previous_response_id conversation truncation context_management",
        "remove it; Sluicegate decides what a model is shown",
    ),
    (
        "tools tool_choice functions function_call web_search_options mcp_servers container",
        "remove it; a model gets only the tools whose calls Sluicegate decides",
    ),
    (
        "response_format text.format output_config.format output_format json_schema grammar",
        "remove it; Sluicegate states the schema of an answer",
    ),
    (
        "stream stream_options background n stop stop_sequences",
        "remove it; Sluicegate needs one whole answer to each request",
    ),
    (
        "store",
        "remove it; Sluicegate has no provider store a conversation",
    ),
];

pub(super) fn build(
    written: BTreeMap<Text, toml::Value>,
    api: Api,
    problems: &mut Problems,
) -> Map<String, Value> {
    let mut options = Map::new();
    for (name, value) in written {
        for (fields, hint) in RESERVED {
            let is_set = |field: &&str| match field.split_once('.') {
                Some((outer, inner)) => {
                    name.get_ref().eq_ignore_ascii_case(outer)
                        && value.as_table().is_none_or(|it| it.contains_key(inner))
                }
                None => name.get_ref().eq_ignore_ascii_case(field),
            };
            if let Some(field) = fields.split(' ').find(is_set) {
                problems.error(name.span(), format!("no option can set `{field}`"), *hint);
            }
        }
        options.insert(name.into_inner(), json!(value));
    }
    // One name works with every API, so that a change of `api` keeps the effort.
    let holder = match api {
        Api::OpenAi => return options,
        Api::Responses => "reasoning",
        Api::Anthropic => "output_config",
    };
    if let Some(effort) = options.remove("reasoning_effort")
        && let Value::Object(holder) = options.entry(holder).or_insert_with(|| json!({}))
    {
        holder.entry("effort").or_insert(effort);
    }
    options
}
