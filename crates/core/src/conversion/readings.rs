//! The one value, of another type, that a text can stand for.

use serde_json::{Number, Value};

use crate::text::argument_digest;

/// With the depth of the message around it, a converted value must still be readable from the store.
const DEEPEST: usize = 16;

pub(super) fn may_be_mistyped(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => {
            let opens = |c: char| c.is_ascii_digit() || matches!(c, '-' | '[' | '{');
            text.trim_start().starts_with(opens) || switch(text).is_some()
        }
        Value::Array(items) => items.iter().any(may_be_mistyped),
        Value::Object(fields) => fields.values().any(may_be_mistyped),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

pub(super) fn reading(text: &str) -> Option<Value> {
    if let Some(is_on) = switch(text) {
        return Some(is_on.into());
    }
    let value: Value = serde_json::from_str(text).ok()?;
    let is_plain = match &value {
        // "1e3" is as likely to be a code as a number.
        Value::Number(_) => (text.bytes()).all(|it| it.is_ascii_digit() || b"-.".contains(&it)),
        Value::Array(_) | Value::Object(_) => true,
        _ => false,
    };
    // Of two members with one name, a parser keeps only one.
    (is_plain && count_members(&value, 0)? == count_colons(text)).then_some(value)
}

fn switch(text: &str) -> Option<bool> {
    let words = [("true", true), ("false", false)].into_iter();
    (words.filter(|(word, _)| word.eq_ignore_ascii_case(text)))
        .map(|(_, is_on)| is_on)
        .next()
}

/// `None` if the value is too deep, or has a number that would lose digits.
fn count_members(value: &Value, depth: usize) -> Option<usize> {
    let inner = |it| count_members(it, depth + 1);
    match value {
        _ if depth > DEEPEST => None,
        Value::Number(number) => survives_a_double(number).then_some(0),
        Value::Array(items) => items.iter().map(inner).sum(),
        Value::Object(fields) => fields.values().map(|it| Some(1 + inner(it)?)).sum(),
        _ => Some(0),
    }
}

/// Most servers read every number as a double. The digest is equal for numbers of equal value.
fn survives_a_double(number: &Number) -> bool {
    let digest = |number: Number| argument_digest(&number.into());
    let rounded = number.as_f64().and_then(Number::from_f64);
    rounded.is_some_and(|rounded| digest(rounded) == digest(number.clone()))
}

/// Those of a JSON text that stand outside its strings.
fn count_colons(text: &str) -> usize {
    let (mut bytes, mut is_quoted, mut count) = (text.bytes(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => is_quoted = !is_quoted,
            b':' if !is_quoted => count += 1,
            _ => {}
        }
    }
    count
}
