//! Tells the credentials in a secret result from its ordinary words.

use serde_json::Value;

use super::output::{Output, json_in};
use crate::agent::{credentials_in_env_file, is_named_credential};

impl Output {
    /// The credentials in an output that shows a `.env` file.
    pub fn credentials_of_env_file(&self) -> Vec<String> {
        self.search(&|_, text| credentials_in_env_file(text))
    }

    /// The values that their name or their looks mark as credentials.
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

    fn search(&self, find: &dyn Fn(&str, &str) -> Vec<String>) -> Vec<String> {
        let mut found = Vec::new();
        self.readable()
            .into_iter()
            .for_each(|part| search("", part, find, &mut found));
        found.sort();
        found.dedup();
        found
    }
}

fn search(
    name: &str,
    value: &Value,
    find: &dyn Fn(&str, &str) -> Vec<String>,
    found: &mut Vec<String>,
) {
    match value {
        Value::String(text) => match json_in(text) {
            Some(inner) => search(name, &inner, find, found),
            None => found.extend(find(name, text)),
        },
        Value::Number(number) => found.extend(find(name, number.as_str())),
        Value::Array(items) => items
            .iter()
            .for_each(|item| search(name, item, find, found)),
        Value::Object(fields) => fields
            .iter()
            .for_each(|(name, field)| search(name, field, find, found)),
        _ => {}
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

/// As in `{"key": "DB_PASSWORD", "value": …}`.
fn is_variable_name(value: &str) -> bool {
    value.contains('_') && value.chars().all(|c| c.is_ascii_uppercase() || c == '_')
}

fn is_id(name: &str) -> bool {
    name == "id" || name.ends_with("_id") || name.ends_with("Id")
}
