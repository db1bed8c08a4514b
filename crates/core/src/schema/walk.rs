//! Visits the schemas inside a schema, and never the data that stands among them.

use serde_json::{Map, Value};

use crate::text::{shorten, visible};

pub(super) type Keywords = Map<String, Value>;

/// Keywords whose value is one schema.
pub(super) const SINGLE: &[&str] = &[
    "additionalItems",
    "additionalProperties",
    "contains",
    "else",
    "if",
    "items",
    "not",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];
pub(super) const LISTED: &[&str] = &["allOf", "anyOf", "oneOf", "prefixItems"];
pub(super) const NAMED: &[&str] = &[
    "$defs",
    "definitions",
    "dependentSchemas",
    "patternProperties",
    "properties",
];

/// Whether a visit left a schema admitting values that it was meant to refuse.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Visited {
    Exact,
    Loosened,
}

/// Calls `visit` with each schema and its JSON pointer, the outer ones first.
pub(super) fn each(
    schema: &mut Value,
    at: &str,
    visit: &mut dyn FnMut(&mut Keywords, &str) -> Visited,
) -> Visited {
    let Some(keywords) = schema.as_object_mut() else {
        return Visited::Exact;
    };
    let own = visit(keywords, at);
    let mut loosened = Vec::new();
    for (keyword, value) in keywords.iter_mut() {
        let inner = inside(keyword, value).into_iter();
        let inner = inner.map(|(step, it)| each(it, &format!("{at}/{keyword}{step}"), visit));
        if inner.max() == Some(Visited::Loosened) {
            loosened.push(keyword.clone());
        }
    }
    if own == Visited::Exact && loosened.is_empty() {
        return Visited::Exact;
    }
    give_way(keywords, &loosened);
    Visited::Loosened
}

/// The schemas in a keyword's value, each with the rest of its pointer, cut short if need be.
pub(super) fn inside<'a>(keyword: &str, value: &'a mut Value) -> Vec<(String, &'a mut Value)> {
    let is_list = value.is_array() && (keyword == "items" || LISTED.contains(&keyword));
    if !is_list && SINGLE.contains(&keyword) {
        return vec![(String::new(), value)];
    }
    match value {
        Value::Array(listed) if is_list => (listed.iter_mut().enumerate())
            .map(|(index, it)| (format!("/{index}"), it))
            .collect(),
        Value::Object(named) if NAMED.contains(&keyword) => (named.iter_mut())
            .map(|(name, it)| (format!("/{}", shorten(name, 64)), it))
            .collect(),
        _ => Vec::new(),
    }
}

/// Under these keywords a looser schema would refuse more, so they are loosened in turn.
fn give_way(keywords: &mut Keywords, loosened: &[String]) {
    keywords.shift_remove("unevaluatedProperties");
    keywords.shift_remove("unevaluatedItems");
    for keyword in loosened {
        match keyword.as_str() {
            "not" | "if" => drop(keywords.shift_remove(keyword)),
            "contains" => drop(keywords.shift_remove("maxContains")),
            "oneOf" => {
                if let Some(branches) = keywords.shift_remove(keyword) {
                    keywords.entry("anyOf").or_insert(branches);
                }
            }
            _ => {}
        }
    }
}

#[derive(Default)]
pub(super) struct Blemishes(pub Vec<String>);

impl Blemishes {
    pub fn reread(&mut self, at: &str, keyword: &str, meaning: &str) {
        self.note(at, keyword, &format!("is read as {meaning}"));
    }

    pub fn unchecked(&mut self, at: &str, keyword: &str) -> Visited {
        self.note(at, keyword, "is not checked");
        Visited::Loosened
    }

    fn note(&mut self, at: &str, keyword: &str, what: &str) {
        let place = visible(&shorten(&format!("{at}/{keyword}"), 120));
        self.0.push(format!("`{place}` {what}"));
    }
}
