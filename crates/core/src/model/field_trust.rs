//! Which fields of a result a stranger could have written.

use std::collections::HashMap;

use serde_json::Value;

use super::{Contract, Returns, Trust};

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

impl Contract {
    /// Whether the contract says that no stranger writes a result's `field`, such as `orders[1].id`. It sees no values,
    /// so it informs a person and must decide nothing.
    #[doc(hidden)]
    pub fn trusts_field(&self, field: &str) -> bool {
        let steps = field.split(['.', '[']).filter(|step| !step.is_empty());
        let (mut result, mut pointer) = (Value::Null, String::new());
        for step in Vec::from_iter(steps.take(64)).into_iter().rev() {
            let (step, outer) = match step.ends_with(']') {
                true => ("0", Value::Array(vec![result])),
                false => (step, Value::from_iter([(step, result)])),
            };
            result = outer;
            pointer = format!("/{}{pointer}", step.replace('~', "~0").replace('/', "~1"));
        }
        FieldTrust::new(&self.returns, &result).of(&pointer) == Trust::Own
    }
}
