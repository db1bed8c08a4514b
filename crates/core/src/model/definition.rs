//! A tool as its server describes it: the text that is pinned and the schema that is enforced.

use std::sync::OnceLock;

use jsonschema::Validator;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::text::{canonical_json, digest, fold_key, shorten};

#[derive(Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Definition {
    tool: Value,
    #[serde(skip)]
    hash: OnceLock<String>,
    /// Compiled on first use, since most listed tools are never called.
    #[serde(skip)]
    validator: OnceLock<Result<Validator, String>>,
}

impl Definition {
    /// From one entry of `tools/list`.
    pub fn new(tool: Value) -> Self {
        Self {
            tool,
            hash: OnceLock::new(),
            validator: OnceLock::new(),
        }
    }

    pub fn json(&self) -> &Value {
        &self.tool
    }

    /// Covers everything but `_meta`, which is for the client and not for the model.
    pub fn hash(&self) -> &str {
        self.hash.get_or_init(|| {
            let mut tool = self.tool.clone();
            if let Some(fields) = tool.as_object_mut() {
                fields.remove("_meta");
            }
            digest(&[&canonical_json(&tool)])
        })
    }

    /// The named arguments, or `None` if the schema leaves them open.
    pub(crate) fn properties(&self) -> Option<&Map<String, Value>> {
        let schema = self.tool.get("inputSchema")?;
        let composed = ["$ref", "allOf", "anyOf", "oneOf", "patternProperties"];
        if composed.iter().any(|keyword| schema.get(keyword).is_some()) {
            return None;
        }
        schema.get("properties")?.as_object()
    }

    pub(crate) fn requires(&self, argument: &str) -> bool {
        let required = self.tool.pointer("/inputSchema/required");
        (required.and_then(Value::as_array))
            .is_some_and(|names| names.iter().any(|it| it == argument))
    }

    pub(crate) fn validate(&self, arguments: &Value) -> Result<(), String> {
        let Some(schema) = self.tool.get("inputSchema") else {
            return Ok(());
        };
        let validator = self.validator.get_or_init(|| {
            // A format is advice in JSON Schema, and servers accept more than it says.
            jsonschema::options()
                .should_validate_formats(false)
                .build(schema)
                .map_err(|error| format!("the tool's own schema is not valid: {error}"))
        });
        validator.as_ref()?.validate(arguments).map_err(|error| {
            shorten(
                &format!("arguments{}: {}", error.instance_path(), error.masked()),
                400,
            )
        })?;
        self.refuse_respelled_names(arguments)
    }

    /// Some servers match names in any letter case, so `Amount` could replace the judged `amount`.
    fn refuse_respelled_names(&self, arguments: &Value) -> Result<(), String> {
        let (Some(properties), Some(given)) = (self.properties(), arguments.as_object()) else {
            return Ok(());
        };
        for name in given.keys().filter(|name| !properties.contains_key(*name)) {
            let folded = fold_key(name);
            if let Some(declared) = properties.keys().find(|key| fold_key(key) == folded) {
                return Err(format!(
                    "an argument differs from `{declared}` only in letter case"
                ));
            }
        }
        Ok(())
    }
}

/// Stores a definition that several calls share.
pub(crate) mod shared {
    use std::sync::Arc;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Definition;

    pub fn serialize<S: Serializer>(
        definition: &Option<Arc<Definition>>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        definition.as_deref().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<Arc<Definition>>, D::Error> {
        Ok(Option::<Definition>::deserialize(deserializer)?.map(Arc::new))
    }
}
