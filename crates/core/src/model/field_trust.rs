//! Which fields of a result a stranger could have written.

use std::collections::HashMap;

use serde_json::Value;

use super::{Returns, Trust};

/// A JSON pointer, then each of its prefixes up to the root.
pub(crate) fn ancestors(pointer: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(pointer), |pointer| {
        pointer.rsplit_once('/').map(|(parent, _)| parent)
    })
}

/// The trust of each field of one result.
pub(crate) struct FieldTrust {
    whole: Trust,
    by_pointer: HashMap<String, Trust>,
}

impl FieldTrust {
    pub fn new(returns: &Returns, result: &Value) -> Self {
        let mut by_pointer = HashMap::new();
        for (path, trust) in returns
            .fields
            .iter()
            .filter_map(|field| Some((&field.path, field.trust?)))
        {
            for node in path.query_located(result) {
                let entry = by_pointer
                    .entry(node.location().to_json_pointer())
                    .or_insert(trust);
                *entry = trust.max(*entry);
            }
        }
        Self {
            whole: returns.label.trust,
            by_pointer,
        }
    }

    /// The trust that `returns.fields` states for this field, or else for its nearest ancestor.
    pub fn stated(&self, pointer: &str) -> Option<Trust> {
        ancestors(pointer).find_map(|at| self.by_pointer.get(at).copied())
    }

    pub fn of(&self, pointer: &str) -> Trust {
        self.stated(pointer).unwrap_or(self.whole)
    }
}
