//! A change to a client's file, as values set at paths. The journal stores these.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Client;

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
    /// A value in an agent's managed settings, which keeps its hooks running.
    Setting,
    /// The whole file is ours, such as a plugin.
    Extension,
}
