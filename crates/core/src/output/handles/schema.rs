//! The input schema that a client is shown, so that its own validation lets handles through.

use serde_json::{Map, Value, json};

use super::HANDLE_PATTERN;

/// Keywords whose value is a schema or a list of them, and those that hold schemas by name.
const NESTED: [&str; 6] = [
    "items",
    "prefixItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "oneOf",
];
const NAMED: [&str; 4] = ["properties", "patternProperties", "$defs", "definitions"];
/// String constraints that a handle cannot satisfy. They are moved into the description, for the model to read.
const OF_STRINGS: [&str; 3] = ["format", "minLength", "maxLength"];

/// Widens every argument to take a handle too. No part moves, so references still resolve.
/// The real arguments are still checked against the real schema.
pub fn accept_handles(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else {
        return;
    };
    for (keyword, value) in schema.iter_mut() {
        let is_of_the_root = ["allOf", "anyOf", "oneOf"].contains(&keyword.as_str());
        match value {
            Value::Array(branches) if is_of_the_root => {
                branches.iter_mut().for_each(accept_handles)
            }
            value => widen_below(keyword, value),
        }
    }
}

fn widen_below(keyword: &str, value: &mut Value) {
    match value {
        Value::Object(named) if NAMED.contains(&keyword) => named.values_mut().for_each(widen),
        Value::Array(listed) if NESTED.contains(&keyword) => listed.iter_mut().for_each(widen),
        one if NESTED.contains(&keyword) => widen(one),
        _ => {}
    }
}

fn widen(schema: &mut Value) {
    // A client copies such an argument into a header, and insists on its plain type.
    let Some(schema) = schema
        .as_object_mut()
        .filter(|it| !it.contains_key("x-mcp-header"))
    else {
        return;
    };
    for (keyword, value) in schema.iter_mut() {
        widen_below(keyword, value);
    }
    let handle = json!({ "type": "string", "pattern": HANDLE_PATTERN });
    for keyword in ["enum", "const"] {
        if !schema.contains_key("anyOf")
            && let Some(values) = schema.shift_remove(keyword)
        {
            schema.insert("anyOf".into(), json!([{ keyword: values }, handle]));
        }
    }
    // A handle fits every branch, which `oneOf` would reject.
    if !schema.contains_key("anyOf")
        && let Some(branches) = schema.shift_remove("oneOf")
    {
        schema.insert("anyOf".into(), branches);
    }
    if let Some(Value::String(pattern)) = schema.get_mut("pattern") {
        *pattern = format!("{pattern}|{HANDLE_PATTERN}");
    }
    describe_limits(schema);
    let mut types = match schema.get("type") {
        Some(Value::Array(types)) => types.clone(),
        other => other.into_iter().cloned().collect(),
    };
    if types.iter().any(|name| name != "null") && !types.contains(&json!("string")) {
        types.push("string".into());
        schema.insert("type".into(), types.into());
        schema.insert("pattern".into(), format!("^{HANDLE_PATTERN}$").into());
    }
}

fn describe_limits(schema: &mut Map<String, Value>) {
    for keyword in OF_STRINGS {
        if let Some(limit) = schema.shift_remove(keyword) {
            let said = schema.get("description").and_then(Value::as_str);
            let description = format!("{} ({keyword}: {limit})", said.unwrap_or_default());
            schema.insert("description".into(), description.trim_start().into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_argument_takes_a_handle_and_other_mistakes_are_still_caught() {
        let handle = format!("sgh_{}", "0a".repeat(16));
        for (argument, right, wrong) in [
            (
                json!({"type": "integer", "minimum": 1}),
                json!(2),
                json!("2"),
            ),
            (
                json!({"type": ["boolean", "null"]}),
                json!(null),
                json!("no"),
            ),
            (
                json!({"type": "string", "format": "email", "maxLength": 9}),
                json!("a@b.c"),
                json!(1),
            ),
            (
                json!({"type": "string", "pattern": "^a|b$"}),
                json!("a"),
                json!("c"),
            ),
            (
                json!({"type": "string", "enum": ["a"]}),
                json!("a"),
                json!("b"),
            ),
            (
                json!({"oneOf": [{"const": 1}, {"type": "object"}]}),
                json!(1),
                json!(2),
            ),
            (
                json!({"$ref": "#/properties/list/items"}),
                json!(1),
                json!(true),
            ),
        ] {
            let list = json!({"type": "array", "items": {"type": "number"}});
            let mut schema =
                json!({"type": "object", "properties": {"it": argument, "list": list}});
            accept_handles(&mut schema);
            let options = jsonschema::options().should_validate_formats(true);
            let validator = options.build(&schema).unwrap();
            let takes = |it: Value| validator.is_valid(&json!({"it": it, "list": [handle]}));
            assert!(
                takes(json!(handle)) && takes(right) && !takes(wrong),
                "{schema}"
            );
            assert_eq!(schema["type"], "object");
        }
    }
}
