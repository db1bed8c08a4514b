//! What stands between a tool's result and the model.

mod fields;
mod output;

use serde_json_path::JsonPath;

pub use self::output::{Output, Piece};

/// A contract's `contain` table.
#[derive(Clone, Debug, Default)]
pub struct Containment {
    pub(crate) keep: Option<Vec<JsonPath>>,
}

impl Containment {
    /// Leaves only the fields that the contract lists, if it lists any.
    pub fn keep_fields(&self, output: &mut Output) {
        if let Some(paths) = &self.keep {
            fields::keep(output, paths);
        }
    }

    pub(crate) fn is_set(&self) -> bool {
        self.keep.is_some()
    }
}
