//! Handles: names for values that the model can use and cannot read.

mod extraction;
mod schema;
mod view;

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use serde_json::Value;

pub use self::extraction::Extraction;
pub use self::schema::accept_handles;
use crate::model::{HandleUse, ToolCall};
use crate::text::{is_separator, strings};
use crate::values::link;

/// A handle is this and 32 hexadecimal digits: one word, which no markup or URL needs to escape.
pub const HANDLE_PREFIX: &str = "sgh_";
const HANDLE_PATTERN: &str = "sgh_[0-9a-f]{32}";
const DIGITS: usize = 32;
const MOST_USES: usize = 1000;
const LARGEST_FILLING: usize = 32 << 20;
/// Argument names that imply a URL, path or command, even if no contract says so.
const LOCATORS: &[&str] = &["cmd", "command", "path", "paths", "uri", "url", "urls"];

fn spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_digit = |byte: &u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    text.match_indices(HANDLE_PREFIX)
        .filter_map(move |(start, prefix)| {
            let end = start + prefix.len() + DIGITS;
            let digits = text.as_bytes().get(end - DIGITS..end)?;
            digits.iter().all(is_digit).then_some(start..end)
        })
}

/// The distinct handles in a JSON value's strings, in order.
pub fn handles_in(value: &Value) -> Vec<&str> {
    let mut seen = BTreeSet::new();
    let texts = strings(value).into_iter();
    let all = texts.flat_map(|text| spans(text).map(|span| &text[span]));
    all.filter(|handle| seen.insert(*handle)).collect()
}

/// Replaces each handle by what `fill` gives for it. What is filled in is not searched again.
pub fn fill_text<E>(
    text: &str,
    mut fill: impl FnMut(&str) -> Result<String, E>,
) -> Result<String, E> {
    let (mut filled, mut done) = (String::new(), 0);
    for span in spans(text) {
        filled.push_str(&text[done..span.start]);
        done = span.end;
        filled.push_str(&fill(&text[span])?);
    }
    Ok(filled + &text[done..])
}

/// A handle's value as it reads inside a string.
pub fn value_as_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

impl ToolCall {
    /// The handles that [`fill`](Self::fill) needs the values of.
    pub fn wanted_handles(&self) -> Vec<&str> {
        let takes_handles = self.hiding.as_ref().is_some_and(|it| it.uses.is_empty());
        match takes_handles {
            true => handles_in(&self.arguments),
            false => Vec::new(),
        }
    }

    /// Puts values in place of handles. One that has no value stays, for the decision to refuse.
    pub fn fill(&mut self, values: &HashMap<String, Value>) -> Result<(), String> {
        let Some(hiding) = &mut self.hiding else {
            return Ok(());
        };
        let mut filling = Filling {
            values,
            uses: &mut hiding.uses,
            size: 0,
        };
        let definition = self.definition.as_ref();
        let schema = definition.map_or(&Value::Null, |it| &it.json()["inputSchema"]);
        filling.value(&mut self.arguments, schema, &mut String::new(), false)
    }
}

struct Filling<'a> {
    values: &'a HashMap<String, Value>,
    uses: &'a mut Vec<HandleUse>,
    size: usize,
}

impl Filling<'_> {
    fn value(
        &mut self,
        value: &mut Value,
        schema: &Value,
        pointer: &mut String,
        locates: bool,
    ) -> Result<(), String> {
        let parent = pointer.len();
        match value {
            Value::String(text) if spans(text).next().is_some() => {
                *value = self.string(text, schema, pointer, locates)?;
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    pointer.push_str(&format!("/{index}"));
                    self.value(item, &schema["items"], pointer, locates)?;
                    pointer.truncate(parent);
                }
            }
            Value::Object(fields) => {
                for (name, field) in fields {
                    pointer.push('/');
                    pointer.push_str(&name.replace('~', "~0").replace('/', "~1"));
                    let locates = LOCATORS.contains(&name.to_lowercase().as_str());
                    self.value(field, &schema["properties"][name], pointer, locates)?;
                    pointer.truncate(parent);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// A handle that is the whole string keeps its JSON type, unless the tool wants a string.
    fn string(
        &mut self,
        text: &str,
        schema: &Value,
        pointer: &str,
        locates: bool,
    ) -> Result<Value, String> {
        let in_path = text
            .split(is_separator)
            .filter(|word| word.contains(['/', '\\']));
        let located: BTreeSet<&str> = in_path
            .chain(link::all_in(text))
            .flat_map(|word| spans(word).map(|span| &word[span]))
            .collect();
        let filled = fill_text(text, |handle| {
            self.uses.push(HandleUse {
                handle: handle.to_owned(),
                argument: pointer.to_owned(),
                locates: locates || located.contains(handle),
            });
            let value = self.values.get(handle);
            let value = value.map_or_else(|| handle.to_owned(), value_as_text);
            self.size += value.len() + pointer.len();
            match self.uses.len() <= MOST_USES && self.size <= LARGEST_FILLING {
                true => Ok(value),
                false => Err(format!(
                    "a call can use {MOST_USES} handles that hold 32 MiB in all; split it up"
                )),
            }
        })?;
        let typed = self.values.get(text).filter(|_| schema["type"] != "string");
        Ok(typed.cloned().unwrap_or(Value::String(filled)))
    }
}
