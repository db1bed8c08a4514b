//! A change to a client's file, as values set at paths. The journal stores these.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Client;
use super::document::Document;

/// One value of a file, before and after. `None` is an absent key.
#[derive(Clone, Serialize, Deserialize)]
pub struct Edit {
    pub path: Vec<String>,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

/// Edits that are made, and undone, together.
#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub purpose: Purpose,
    /// The table that the edits are in.
    pub at: Vec<String>,
    pub edits: Vec<Edit>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Purpose {
    /// A client's entry now starts the gateway for `server` of `config`.
    Server {
        client: Client,
        folder: Option<PathBuf>,
        config: PathBuf,
        server: String,
    },
    /// An agent's settings now call `sluicegate hook`.
    Hooks { client: Client },
    /// A value in an agent's settings that its hooks depend on.
    Setting,
    /// The whole file is ours, such as a plugin.
    Extension,
}

impl Edit {
    /// The edits that put `value` at `keys`, with the tables above it. There are none if it is there.
    pub fn setting(document: &Document, keys: &[&str], value: Value) -> Vec<Self> {
        let edit = |keys: &[&str], after| {
            let path: Vec<String> = keys.iter().map(|&key| key.into()).collect();
            Self {
                before: document.get(&path).cloned(),
                path,
                after: Some(after),
            }
        };
        let tables = (1..keys.len()).map(|length| edit(&keys[..length], json!({})));
        (tables.filter(|table| table.before.is_none()))
            .chain(Some(edit(keys, value)).filter(|it| it.before != it.after))
            .collect()
    }
}

impl Change {
    pub fn setting(document: &Document, keys: &[&str], value: Value) -> Option<Self> {
        let edits = Edit::setting(document, keys, value);
        (!edits.is_empty()).then_some(Self {
            purpose: Purpose::Setting,
            at: Vec::new(),
            edits,
        })
    }
}
