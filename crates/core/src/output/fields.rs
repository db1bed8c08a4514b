//! Takes fields out of an output. What cannot be read as JSON has no fields to tell apart, so it is
//! withheld whole.

use std::collections::HashMap;

use serde_json::Value;
use serde_json_path::{JsonPath, PathElement};

use super::shape::{DEEPEST_JSON_IN_TEXT, Output, Piece, as_text, json_in};
use crate::text::fold_key;

/// Server frameworks put a tool's return value under one of these to make an object of it.
const WRAPPERS: &[&str] = &["result", "content"];

impl Output {
    /// Removes what these JSONPaths pick. If one of them is no JSONPath, everything is withheld.
    pub fn remove_fields(&mut self, written: &[String]) {
        if written.is_empty() {
            return;
        }
        let paths: Result<Vec<_>, _> = written.iter().map(|path| JsonPath::parse(path)).collect();
        let Ok(paths) = paths else {
            let notice = withheld(self);
            return self.rebuild(|_| notice.into());
        };
        let names: Vec<LastName> = written
            .iter()
            .filter_map(|path| LastName::of(path))
            .collect();
        let removal = Removal { paths, names };
        filter(self, &removal.paths, &|data| removal.apply(data, 0));
    }
}

pub(super) fn keep(output: &mut Output, paths: &[JsonPath]) {
    filter(output, paths, &|data| Picked::by(paths, data).keep_in(data));
}

fn filter(output: &mut Output, paths: &[JsonPath], edit: &dyn Fn(&mut Value)) {
    let notice = withheld(output);
    output.rebuild(|piece| filtered(piece, paths, edit, 0).unwrap_or_else(|| notice.into()));
}

fn filtered(
    piece: Piece,
    paths: &[JsonPath],
    edit: &dyn Fn(&mut Value),
    wrappers: usize,
) -> Option<Value> {
    let mut data = match piece {
        Piece::Data(data) if data.is_number() || wrappers > DEEPEST_JSON_IN_TEXT => return None,
        Piece::Data(data) => data,
        Piece::Text(text) => return text.is_empty().then(|| text.into()),
        Piece::Media(_) => return None,
    };
    let is_wrapped = data.as_object().is_some_and(|fields| {
        fields.len() == 1 && WRAPPERS.iter().any(|key| fields.contains_key(*key))
    }) && paths.iter().all(|path| path.query(&data).is_empty());
    match data
        .as_object_mut()
        .filter(|_| is_wrapped)
        .and_then(|fields| fields.values_mut().next())
    {
        Some(inner) => {
            let was_text = inner.is_string();
            let edited = filtered(Piece::from_value(inner.take()), paths, edit, wrappers + 1)?;
            *inner = if was_text {
                as_text(edited).into()
            } else {
                edited
            };
        }
        None => edit(&mut data),
    }
    Some(data)
}

fn withheld(output: &Output) -> &'static str {
    match output.has_failed() {
        true => {
            "[The tool failed. Sluicegate withheld its message: only some of this tool's fields may be shown, and the message is not JSON.]"
        }
        false => {
            "[The call ran. Sluicegate withheld this part of its result: only some fields may be shown, and this part is not JSON.]"
        }
    }
}

struct Removal {
    paths: Vec<JsonPath>,
    names: Vec<LastName>,
}

impl Removal {
    /// `depth` is how many levels of JSON within a string enclose `data`.
    fn apply(&self, data: &mut Value, depth: usize) {
        // Data of another shape than a path expects may hold the field anywhere.
        let is_misplaced = |last: &&LastName| {
            last.is_anywhere
                || !last
                    .parent
                    .query(data)
                    .iter()
                    .any(|record| record.is_object())
        };
        let strays: Vec<&str> = self
            .names
            .iter()
            .filter(is_misplaced)
            .map(|last| last.name.as_str())
            .collect();
        Picked::by(&self.paths, data).remove_from(data);
        self.sweep(data, &strays, depth);
    }

    /// Removes the fields named in `strays` at any depth, and applies the removal inside strings that hold JSON.
    fn sweep(&self, data: &mut Value, strays: &[&str], depth: usize) {
        match data {
            Value::Object(fields) => {
                fields.retain(|key, _| {
                    strays.is_empty() || !strays.contains(&fold_key(key).as_str())
                });
                fields
                    .values_mut()
                    .for_each(|field| self.sweep(field, strays, depth));
            }
            Value::Array(items) => items
                .iter_mut()
                .for_each(|item| self.sweep(item, strays, depth)),
            Value::String(text) => match json_in(text) {
                Some(_) if depth == DEEPEST_JSON_IN_TEXT => text.clear(),
                Some(inner) => {
                    let mut edited = inner.clone();
                    self.apply(&mut edited, depth + 1);
                    if edited != inner {
                        *text = edited.to_string();
                    }
                }
                None => {}
            },
            _ => {}
        }
    }
}

/// A path that ends in `.name`, taken apart.
struct LastName {
    parent: JsonPath,
    name: String,
    /// The path is `$..name`.
    is_anywhere: bool,
}

impl LastName {
    fn of(path: &str) -> Option<Self> {
        let (parent, name) = path.rsplit_once('.')?;
        let is_anywhere = parent == "$.";
        let parent = JsonPath::parse(parent.trim_end_matches('.')).ok()?;
        Some(Self {
            parent,
            name: fold_key(name.trim_matches(['[', '\'', ']'])),
            is_anywhere,
        })
    }
}

/// The places that some paths pick in one value, as a tree.
#[derive(Default)]
struct Picked {
    whole: bool,
    fields: HashMap<String, Picked>,
    items: HashMap<usize, Picked>,
}

impl Picked {
    fn by(paths: &[JsonPath], data: &Value) -> Self {
        let mut root = Self::default();
        for node in paths.iter().flat_map(|path| path.query_located(data)) {
            let place = node
                .location()
                .iter()
                .fold(&mut root, |place, step| match step {
                    PathElement::Name(name) => place.fields.entry((*name).to_owned()).or_default(),
                    PathElement::Index(index) => place.items.entry(*index).or_default(),
                });
            place.whole = true;
        }
        root
    }

    fn keep_in(&self, data: &mut Value) {
        if !self.whole {
            self.retain(data, |picked, child| {
                picked.inspect(|picked| picked.keep_in(child)).is_some()
            });
        }
    }

    fn remove_from(&self, data: &mut Value) {
        self.retain(data, |picked, child| {
            !self.whole
                && picked
                    .inspect(|picked| picked.remove_from(child))
                    .is_none_or(|picked| !picked.whole)
        });
    }

    fn retain(&self, data: &mut Value, stays: impl Fn(Option<&Self>, &mut Value) -> bool) {
        match data {
            Value::Object(fields) => fields.retain(|key, field| stays(self.fields.get(key), field)),
            Value::Array(items) => {
                let mut indices = 0..;
                items.retain_mut(|item| {
                    stays(
                        indices.next().and_then(|index| self.items.get(&index)),
                        item,
                    )
                });
            }
            _ => {}
        }
    }
}
