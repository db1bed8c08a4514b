//! The view of an output in which all that a stranger could have written is a handle.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::model::{Contract, Definition, FieldTrust, Hidden, Trust};
use crate::output::{Output, Piece};

/// A result with more untrusted fields becomes one handle.
const MOST_FIELDS: usize = 2000;
/// The blocks of a result past this many share one handle.
const MOST_BLOCKS: usize = 16;
/// Stands for all of an object's fields whose names a stranger could have chosen.
const OTHER_FIELDS: &str = "other_fields";

impl Hidden {
    /// Replaces each untrusted part of `output` by the handle that `keep` gives for it.
    pub fn apply(
        &self,
        output: &mut Output,
        contract: Option<&Contract>,
        keep: &mut dyn FnMut(Value) -> String,
    ) {
        // An error can quote anything, whatever the contract says of results.
        let mut contract = contract.filter(|_| !self.is_whole && !output.has_failed());
        if contract.is_some_and(|contract| !contract.returns().is_exposed()) {
            return;
        }
        if output.is_mcp_result()
            && let Some(Value::Array(blocks)) = output.json_mut().get_mut("content")
            && blocks.len() > MOST_BLOCKS
        {
            let rest = blocks.split_off(MOST_BLOCKS);
            blocks.push(json!({ "blocks": rest }));
        }
        output.rebuild(|piece| match piece {
            // The contract's paths describe only the first text.
            Piece::Data(data) => match contract.take() {
                Some(contract) => self.view(data, contract, keep),
                None => keep(data).into(),
            },
            Piece::Text(text) => {
                contract = None;
                keep(text.into()).into()
            }
            Piece::Media(block) => keep(block).into(),
        });
    }

    fn view(
        &self,
        data: Value,
        contract: &Contract,
        keep: &mut dyn FnMut(Value) -> String,
    ) -> Value {
        let trust = FieldTrust::new(&contract.returns, &data);
        let view = View {
            trust: &trust,
            names: &self.names,
        };
        let mut fields = 0;
        view.of(data.clone(), "", &mut |_| {
            fields += 1;
            String::new()
        });
        match fields <= MOST_FIELDS {
            true => view.of(data, "", keep),
            false => keep(data).into(),
        }
    }

    pub(crate) fn names_in(
        contract: Option<&Contract>,
        definition: Option<&Definition>,
    ) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        if let Some(contract) = contract {
            let labelled = contract.returns.fields.iter().map(|field| &field.path);
            for path in labelled.chain(contract.vouches.iter().map(|vouch| &vouch.path)) {
                let path = path.to_string();
                let words = path.split(|c| "$@.[]'\"*?,".contains(c));
                names.extend(words.filter(|word| !word.is_empty()).map(str::to_owned));
            }
        }
        let mut schemas = Vec::from_iter(definition.map(|it| &it.json()["outputSchema"]));
        while let Some(schema) = schemas.pop() {
            let properties = schema["properties"].as_object().into_iter().flatten();
            names.extend(properties.map(|(name, _)| name.clone()));
            schemas.extend(schema.as_object().into_iter().flat_map(Map::values));
            schemas.extend(schema.as_array().into_iter().flatten());
        }
        names
    }
}

struct View<'a> {
    trust: &'a FieldTrust,
    names: &'a BTreeSet<String>,
}

impl View<'_> {
    fn of(&self, value: Value, pointer: &str, keep: &mut dyn FnMut(Value) -> String) -> Value {
        let is_own = self.trust.of(pointer) == Trust::Own;
        match value {
            Value::Array(items) => {
                let items = items.into_iter().enumerate();
                items
                    .map(|(index, item)| self.of(item, &format!("{pointer}/{index}"), keep))
                    .collect()
            }
            Value::Object(fields) => {
                let (mut shown, mut others) = (Map::new(), Map::new());
                for (name, field) in fields {
                    let below = format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"));
                    // Hide the name too if the field is untrusted, as by a wildcard, since a
                    // stranger may have chosen it.
                    if self.names.contains(&name) || (is_own && self.trust.of(&below) == Trust::Own)
                    {
                        shown.insert(name, self.of(field, &below, keep));
                    } else {
                        others.insert(name, field);
                    }
                }
                match (shown.is_empty(), others.is_empty()) {
                    (_, true) => {}
                    (true, false) => return keep(others.into()).into(),
                    (false, false) => {
                        _ = shown.insert(OTHER_FIELDS.into(), keep(others.into()).into())
                    }
                }
                shown.into()
            }
            scalar if is_own || scalar.is_null() => scalar,
            scalar => keep(scalar).into(),
        }
    }
}
