//! The lists of a schema whose order means nothing.

use serde_json::Value;

use super::walk::{Visited, each};
use crate::text::canonical_json;

/// Sorts them, since many servers build them from sets, in a new order at each start. A default such as `a,b` is one too.
pub(crate) fn sort_sets(schema: &mut Value) {
    each(schema, "", &mut |keywords, _| {
        for keyword in ["enum", "required", "type"] {
            if let Some(Value::Array(items)) = keywords.get_mut(keyword) {
                items.sort_by_cached_key(canonical_json);
            }
        }
        if let Some(Value::String(default)) = keywords.get_mut("default")
            && !default.contains(char::is_whitespace)
        {
            let mut names = Vec::from_iter(default.split(','));
            names.sort_unstable();
            *default = names.join(",");
        }
        Visited::Exact
    });
}
