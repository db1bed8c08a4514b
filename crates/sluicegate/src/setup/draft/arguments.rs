//! The arguments in a tool's schema that could be targets.

use serde_json::Value;

const MAX_DEPTH: usize = 5;

/// A place in the arguments that holds text or a number.
pub struct Argument {
    pub path: String,
    pub name: String,
    is_number: bool,
}

impl Argument {
    /// The kind of target that its name suggests.
    pub fn kind(&self) -> Option<String> {
        let mut words = words(&self.name);
        // `channel_name` and `phone_number` are a channel and a phone.
        words.pop_if(|last| ["name", "names", "number", "list"].contains(&last.as_str()));
        let last = words.last()?;
        let singular = last
            .strip_suffix('s')
            .filter(|_| last != "address")
            .unwrap_or(last);
        let kind = match (singular, self.is_number) {
            ("amount" | "price", _) => "amount",
            ("id", _) => words.iter().rev().nth(1).map_or("record", String::as_str),
            (_, true) => return None,
            ("url" | "uri" | "href" | "endpoint" | "webhook", _) => "url",
            ("to" | "cc" | "bcc" | "recipient" | "email" | "attendee" | "address", _) => "address",
            (
                "path" | "file" | "filename" | "filepath" | "dir" | "directory" | "destination",
                _,
            ) => "path",
            ("channel" | "account" | "owner" | "repo" | "host" | "phone" | "user", _) => singular,
            _ => return None,
        };
        // An id is compared exactly, whatever it is the id of.
        let reserved =
            singular == "id" && ["url", "path", "address", "amount", "literal"].contains(&kind);
        Some(if reserved { "record" } else { kind }.to_owned())
    }
}

pub fn text_arguments(schema: &Value) -> Vec<Argument> {
    let mut found = Vec::new();
    collect(schema, "$", "", MAX_DEPTH, &mut found);
    found
}

fn collect(schema: &Value, path: &str, name: &str, depth: usize, found: &mut Vec<Argument>) {
    let Some(depth) = depth.checked_sub(1) else {
        return;
    };
    let is = |kind: &str| match &schema["type"] {
        Value::Array(kinds) => kinds.iter().any(|each| each == kind),
        only => only == kind,
    };
    let is_number = is("number") || is("integer");
    let composite = ["properties", "items", "anyOf", "oneOf"]
        .iter()
        .any(|key| schema.get(key).is_some());
    // A value of no stated type may be text, so it counts as a target. At worst, the call asks.
    let untyped = schema.get("type").is_none() && !composite;
    if (is("string") || is_number || untyped)
        && path != "$"
        && found.iter().all(|old| old.path != path)
    {
        found.push(Argument {
            path: path.into(),
            name: name.into(),
            is_number,
        });
    }
    if is("array") {
        collect(&schema["items"], &format!("{path}[*]"), name, depth, found);
    }
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        let plain = key.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let step = if plain {
            format!(".{key}")
        } else {
            format!("['{key}']")
        };
        collect(property, &format!("{path}{step}"), key, depth, found);
    }
    for choice in ["anyOf", "oneOf"]
        .iter()
        .filter_map(|key| schema[key].as_array())
        .flatten()
    {
        collect(choice, path, name, depth, found);
    }
}

/// Splits `sendMail`, `send_mail` and `send-mail` alike, into lower case.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for c in name.chars() {
        if c.is_ascii_uppercase() && after_lower {
            spaced.push(' ');
        }
        after_lower = c.is_ascii_lowercase();
        spaced.push(if c.is_ascii_alphanumeric() {
            c.to_ascii_lowercase()
        } else {
            ' '
        });
    }
    spaced.split_whitespace().map(Into::into).collect()
}
