//! The text inside JSON values, and JSON as text.

use serde_json::Value;

/// Every string in a JSON value, keys included.
pub(crate) fn strings(value: &Value) -> Vec<&str> {
    let (mut found, mut pending) = (Vec::new(), vec![value]);
    while let Some(value) = pending.pop() {
        match value {
            Value::String(text) => found.push(text.as_str()),
            Value::Array(items) => pending.extend(items.iter().rev()),
            Value::Object(fields) => {
                found.extend(fields.keys().map(String::as_str));
                pending.extend(fields.values().rev());
            }
            _ => {}
        }
    }
    found
}

/// The keys, strings and numbers in a JSON value, a line for each, with neighbouring values adjacent.
pub(crate) fn all_text(value: &Value) -> String {
    let (mut text, mut pending) = (String::new(), vec![value]);
    while let Some(value) = pending.pop() {
        match value {
            Value::String(string) => text.extend([string, "\n"]),
            Value::Number(number) => text.extend([number.as_str(), "\n"]),
            Value::Array(items) => pending.extend(items.iter().rev()),
            Value::Object(fields) => {
                text.extend(fields.keys().flat_map(|key| [key, "\n"]));
                pending.extend(fields.values().rev());
            }
            _ => {}
        }
    }
    text
}

/// A string as it is, or a number as it was written.
pub(crate) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// JSON text with sorted keys and each number as it was written, so that large ids stay distinct.
pub fn canonical_json(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    sorted.to_string()
}
