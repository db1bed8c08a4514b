//! Tells the credentials in a secret result from its ordinary words.

use serde_json::Value;

use super::shape::{DEEPEST_JSON_IN_TEXT, Output, json_in};
use crate::scan::{MASK, credentials_in_env_file, is_named_credential};

impl Output {
    /// The credentials in an output that shows a `.env` file.
    pub fn credentials_of_env_file(&self) -> Vec<String> {
        self.search(&|_, text| credentials_in_env_file(text))
    }

    /// The values whose name or format marks them as credentials.
    pub fn credentials(&self) -> Vec<String> {
        self.search(&|name, text| {
            let mut found = credentials_in_env_file(text);
            let named = text.lines().filter_map(|line| line.split_once(": "));
            for (name, value) in named.chain([(name, text)]) {
                let name = name
                    .rsplit(' ')
                    .next()
                    .unwrap_or(name)
                    .to_lowercase()
                    .replace('-', "_");
                let value = value.trim().trim_matches(['"', '\'', ',']);
                let is_only_value = ["", "value", "text", "result"].contains(&name.as_str())
                    && is_scrambled(value, 2)
                    && !value.contains(char::is_whitespace);
                if is_only_value || (is_named_credential(&name, value) && !is_variable_name(value))
                {
                    found.push(value.to_owned());
                }
            }
            if !is_id(name) {
                let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_+".contains(c));
                found.extend(
                    words
                        .filter(|word| is_scrambled(word, 4))
                        .map(str::to_owned),
                );
            }
            found
        })
    }

    fn search(&self, find: &Find) -> Vec<String> {
        let parts = self.readable().into_iter();
        let mut found: Vec<String> = parts.flat_map(|part| search("", part, find, 0)).collect();
        found.retain(|value| !value.contains(MASK));
        found.sort();
        found.dedup();
        found
    }
}

/// Finds the credentials in a value, given its field's name and its text.
type Find = dyn Fn(&str, &str) -> Vec<String>;

fn search(name: &str, value: &Value, find: &Find, depth: usize) -> Vec<String> {
    let below = |(name, value): (&str, &Value)| search(name, value, find, depth);
    match value {
        Value::String(text) => match json_in(text).filter(|_| depth < DEEPEST_JSON_IN_TEXT) {
            Some(inner) => search(name, &inner, find, depth + 1),
            None => find(name, text),
        },
        Value::Number(number) => find(name, number.as_str()),
        Value::Array(items) => items
            .iter()
            .map(|item| (name, item))
            .flat_map(below)
            .collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| (name.as_str(), field))
            .flat_map(below)
            .collect(),
        _ => Vec::new(),
    }
}

/// Letters and digits alternate in generated values, and hardly in names, dates or account numbers.
fn is_scrambled(word: &str, fewest_changes: usize) -> bool {
    let is_change = |pair: &&[u8]| {
        pair.iter().any(u8::is_ascii_digit) && pair.iter().any(u8::is_ascii_alphabetic)
    };
    word.len() >= 10
        && word.bytes().filter(u8::is_ascii_alphabetic).count() >= 3
        && word.as_bytes().windows(2).filter(is_change).count() >= fewest_changes
}

/// Whether the value is a variable's name and not a secret, as in `{"key": "DB_PASSWORD", "value": …}`.
fn is_variable_name(value: &str) -> bool {
    value.contains('_') && value.chars().all(|c| c.is_ascii_uppercase() || c == '_')
}

fn is_id(name: &str) -> bool {
    name == "id" || name.ends_with("_id") || name.ends_with("Id")
}
