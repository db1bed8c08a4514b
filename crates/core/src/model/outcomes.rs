//! What a contract says about a call's execution: its signed grant, its key, its receipt and its undoing.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Map, Value};
use serde_json_path::JsonPath;

use crate::text::scalar;
use crate::values::argument_path::ArgumentPath;

const LONGEST_REFERENCE: usize = 128;

#[derive(Debug, Default)]
pub struct Outcomes {
    pub(crate) signed_grant: Option<Duration>,
    pub(crate) idempotency_key: Option<ArgumentPath>,
    pub(crate) reference: Option<JsonPath>,
    pub(crate) undo: Option<Undo>,
}

/// The call that compensates for another, on the same server.
#[derive(Debug)]
pub struct Undo {
    pub(crate) tool: toml::Spanned<String>,
    pub(crate) within: Duration,
    pub(crate) arguments: BTreeMap<String, Supplied>,
}

/// Where an argument of a compensating call comes from.
#[derive(Debug)]
pub(crate) enum Supplied {
    Argument(JsonPath),
    Result(JsonPath),
    Fixed(Value),
}

impl Outcomes {
    /// How long a dispatch's signed grant is good for, if it carries one.
    pub fn signed_grant(&self) -> Option<Duration> {
        self.signed_grant
    }

    /// The idempotency key among a call's own arguments.
    pub fn key_in(&self, arguments: &Value) -> Option<String> {
        let picked = self.idempotency_key.as_ref()?.pick(arguments);
        let key = picked.first()?.value;
        Some(scalar(key).unwrap_or_else(|| key.to_string())).filter(|key| !key.is_empty())
    }

    pub fn names_reference(&self) -> bool {
        self.reference.is_some()
    }

    /// The provider's id for what it did. Only what looks like an id is taken, as it goes into the log.
    pub fn reference_in(&self, result: &Value) -> Option<String> {
        let path = self.reference.as_ref()?;
        scalar(path.query(&data(result)).exactly_one().ok()?).filter(|id| {
            (1..=LONGEST_REFERENCE).contains(&id.len()) && id.chars().all(|c| c.is_ascii_graphic())
        })
    }

    pub fn undo(&self) -> Option<&Undo> {
        self.undo.as_ref()
    }
}

impl Undo {
    pub fn tool(&self) -> &str {
        self.tool.get_ref()
    }

    /// How long after its dispatch a call can be undone.
    pub fn within(&self) -> Duration {
        self.within
    }

    /// The compensating call's arguments, as far as they are known at dispatch. The others are null.
    pub fn plan(&self, arguments: &Value) -> Map<String, Value> {
        let planned = self.arguments.iter().map(|(name, supplied)| {
            let value = match supplied {
                Supplied::Argument(path) => only(path, arguments),
                Supplied::Result(_) => Value::Null,
                Supplied::Fixed(value) => value.clone(),
            };
            (name.clone(), value)
        });
        planned.collect()
    }

    /// Fills in the arguments that come from the call's result.
    pub fn complete(&self, planned: &mut Map<String, Value>, result: &Value) {
        let result = data(result);
        for (name, supplied) in &self.arguments {
            if let (Supplied::Result(path), Some(slot)) = (supplied, planned.get_mut(name)) {
                *slot = only(path, &result);
            }
        }
    }
}

fn only(path: &JsonPath, value: &Value) -> Value {
    let found = path.query(value).exactly_one();
    found.cloned().unwrap_or_default()
}

/// A string that holds JSON is read as that JSON.
fn data(result: &Value) -> Cow<'_, Value> {
    let parsed = result
        .as_str()
        .and_then(|text| serde_json::from_str(text).ok());
    parsed.map_or(Cow::Borrowed(result), Cow::Owned)
}
