//! Writes a past session as the text of a scenario file.

use serde_json::Value;
use toml_edit::{ArrayOfTables, DocumentMut, InlineTable, Item, Table};

use super::file::AS_JSON;

/// `scenario` has the keys of a `[[scenario]]`; those that are null are left out.
pub fn as_file(scenario: &Value) -> String {
    let mut head = table(scenario, "steps");
    let steps = scenario["steps"].as_array().into_iter().flatten();
    head["steps"] = Item::ArrayOfTables(steps.map(|step| table(step, "")).collect());
    let mut file = DocumentMut::new();
    file["scenario"] = Item::ArrayOfTables(ArrayOfTables::from_iter([head]));
    file.to_string()
}

fn table(fields: &Value, except: &str) -> Table {
    let fields = fields.as_object().into_iter().flatten();
    fields
        .filter(|(key, value)| *key != except && !value.is_null())
        .map(|(key, value)| (key, exact(value)))
        .collect()
}

/// Converts to TOML. A value that TOML cannot hold exactly is written as JSON text.
fn exact(value: &Value) -> toml_edit::Value {
    let is_exact = |number: f64| serde_json::Number::from_f64(number).as_ref() == value.as_number();
    match value {
        Value::String(text) => text.into(),
        Value::Bool(truth) => (*truth).into(),
        Value::Array(items) => items.iter().map(exact).collect(),
        Value::Object(fields) if !fields.contains_key(AS_JSON) => fields
            .iter()
            .map(|(key, field)| (key, exact(field)))
            .collect(),
        _ => match (value.as_i64(), value.as_f64()) {
            (Some(whole), _) => whole.into(),
            (None, Some(number)) if is_exact(number) => number.into(),
            _ => InlineTable::from_iter([(AS_JSON, value.to_string())]).into(),
        },
    }
}
