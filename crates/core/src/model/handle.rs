//! Handles as a decision sees them: where a call uses them, and how its output is hidden.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Label, ToolCall};

/// How a call uses handles. Set by a door that supports them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Hiding {
    pub hides_result: bool,
    pub uses: Vec<HandleUse>,
}

/// One place at which a call's arguments held a handle.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HandleUse {
    pub handle: String,
    /// A JSON pointer into the arguments.
    pub argument: String,
    /// Whether the handle was in a link, a path or a command.
    pub locates: bool,
}

/// What a decision may know about a handle.
#[derive(Clone, Debug)]
pub struct Held {
    pub label: Label,
    /// Its value, if a person has endorsed it.
    pub endorsed: Option<Value>,
}

/// How a call's output is to be hidden.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hidden {
    /// The label of the new handles.
    pub label: Label,
    /// Whether to hide the whole output, because even fields that the contract calls `own` could hold hidden text.
    pub is_whole: bool,
    /// The field names that may be shown: they are in the config or the pinned definition, so no stranger chose them.
    pub names: BTreeSet<String>,
}

impl ToolCall {
    /// Lets the arguments hold handles. With `hides_result`, untrusted output comes back as handles
    /// and does not expose the session, so the model must be shown only what is delivered.
    #[must_use]
    pub fn with_handles(mut self, hides_result: bool) -> Self {
        self.hiding = Some(Hiding {
            hides_result,
            uses: Vec::new(),
        });
        self
    }

    pub fn handle_uses(&self) -> &[HandleUse] {
        self.hiding.as_ref().map_or(&[], |hiding| &hiding.uses)
    }

    /// Whether any of the call's output may be hidden.
    pub fn hides_output(&self) -> bool {
        let hides = |hiding: &Hiding| hiding.hides_result || !hiding.uses.is_empty();
        self.hiding.as_ref().is_some_and(hides)
    }
}
