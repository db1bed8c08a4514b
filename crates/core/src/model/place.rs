//! Places: where private data lies, such as one repository, channel or database.

use serde_json::Value;
use serde_json_path::JsonPath;

use super::{Sibling, ToolCall};
use crate::text::scalar;
use crate::values::argument_path::ArgumentPath;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// The server whose place it is. Empty for function tools.
    pub server: String,
    pub kind: String,
    /// `None` if it could be any place of its kind. Such a place is the same as no other.
    pub name: Option<String>,
}

impl Place {
    pub(crate) const TABLE: &str = "table";

    pub(crate) fn unknown() -> Self {
        Self {
            server: String::new(),
            kind: "place".into(),
            name: None,
        }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.name {
            Some(name) => write!(formatter, "the {} `{name:.200}`", self.kind)?,
            None => write!(formatter, "an unidentified {}", self.kind)?,
        }
        match self.server.is_empty() {
            true => Ok(()),
            false => write!(formatter, " of {}", self.server),
        }
    }
}

/// A contract's `place` or `sends_to`: how to tell which places a call reaches.
#[derive(Debug)]
pub(crate) struct Locator {
    /// `None` for a tool that has no place.
    pub kind: Option<String>,
    pub name: Option<String>,
    /// The arguments whose values, joined by `/`, are the name. A single one may pick several.
    pub arguments: Vec<ArgumentPath>,
    /// The list of records in the result, and the field of each that names its place.
    pub records: Option<(JsonPath, Sibling)>,
    /// What stands before a name in its URLs, without the scheme.
    pub urls: Vec<String>,
    pub ignores_case: bool,
}

impl Locator {
    /// The names that the call's arguments give. `None` if they leave it open.
    pub fn names_in(&self, call: &ToolCall) -> Option<Vec<String>> {
        let declared = call.definition.as_ref().and_then(|it| it.properties());
        let values = |path: &ArgumentPath| -> Option<Vec<String>> {
            // A tool ignores an argument that it does not have, so that says nothing of where it goes.
            if declared
                .is_some_and(|names| !path.argument().is_some_and(|it| names.contains_key(it)))
            {
                return None;
            }
            let picked = path.pick(&call.arguments).into_iter();
            let values =
                picked.map(|it| scalar(it.value).filter(|text| it.fits && !text.is_empty()));
            values
                .collect::<Option<Vec<_>>>()
                .filter(|all| !all.is_empty())
        };
        let part = |path| {
            values(path)
                .filter(|all| all.len() == 1)?
                .pop()
                .filter(|it| !it.contains('/'))
        };
        let names = match &self.arguments[..] {
            [] => vec![self.name.clone()?],
            [only] => values(only)?,
            parts => vec![
                parts
                    .iter()
                    .map(part)
                    .collect::<Option<Vec<_>>>()?
                    .join("/"),
            ],
        };
        Some(names.iter().map(|name| self.spelled(name)).collect())
    }

    /// The names that the result's records give. `None` unless every record has one.
    pub fn names_of(&self, result: &Value) -> Option<Vec<String>> {
        let (list, field) = self.records.as_ref()?;
        let Some(records) = list
            .query(result)
            .exactly_one()
            .ok()
            .and_then(Value::as_array)
        else {
            // Servers leave an empty list out. What remains is a count, and no text.
            let mut fields = result.as_object()?.values();
            return fields
                .all(|it| it.is_number() || it.is_boolean() || it.is_null())
                .then(Vec::new);
        };
        let name = |record| {
            let text = scalar(field.of(record)?)?;
            Some(self.spelled(self.after_prefix(&text).unwrap_or(&text)))
        };
        records.iter().map(name).collect()
    }

    /// Whether `url` is that of the place with this name, or of something in it.
    pub fn is_url_of(&self, name: &str, url: &str) -> bool {
        let rest = self.after_prefix(url).map(|rest| self.spelled(rest));
        let tail = rest.as_ref().and_then(|rest| rest.strip_prefix(name));
        tail.is_some_and(|tail| {
            tail.is_empty() || tail == ".git" || tail.starts_with(['/', '?', '#'])
        })
    }

    pub fn places(&self, server: &str, names: Option<Vec<String>>) -> Vec<Place> {
        let names = names.map_or(vec![None], |names| names.into_iter().map(Some).collect());
        let place = |name| {
            let (server, kind) = (server.to_owned(), self.kind.clone()?);
            Some(Place { server, kind, name })
        };
        names.into_iter().filter_map(place).collect()
    }

    fn after_prefix<'a>(&self, url: &'a str) -> Option<&'a str> {
        let address = url.split_once("://")?.1.trim_start_matches("www.");
        self.urls.iter().find_map(|it| address.strip_prefix(it))
    }

    fn spelled(&self, name: &str) -> String {
        match self.ignores_case {
            true => name.to_ascii_lowercase(),
            false => name.to_owned(),
        }
    }
}
