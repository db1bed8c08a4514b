//! Tools' JSON Schemas, made ready to check arguments.

mod dialects;
mod order;
mod patterns;
mod repair;
mod walk;

use jsonschema::Validator;
use serde_json::Value;

pub(crate) use self::order::sort_sets;
use self::walk::Blemishes;

#[derive(Debug)]
pub(crate) struct Schema {
    /// What is enforced.
    pub json: Value,
    pub validator: Result<Validator, String>,
    /// Each part that is not enforced as it was written, in words.
    pub blemishes: Vec<String>,
}

impl Schema {
    /// An operator's schema. A mistake in it refuses every call, since its author can correct it.
    pub fn as_written(written: &Value) -> Self {
        Self {
            json: written.clone(),
            validator: compile(written),
            blemishes: Vec::new(),
        }
    }

    /// A server's schema, of which all that can be understood is enforced.
    pub fn mended(written: &Value) -> Self {
        let (mut json, mut blemishes) = (written.clone(), Blemishes::default());
        dialects::translate(&mut json, &mut blemishes);
        let mut validator = compile(&json);
        for step in repair::STEPS {
            if validator.is_err() {
                step(&mut json, &mut blemishes);
                validator = compile(&json);
            }
        }
        Self {
            json,
            validator,
            blemishes: blemishes.0,
        }
    }
}

fn compile(schema: &Value) -> Result<Validator, String> {
    // A format is advice in JSON Schema, and servers accept more than it says.
    jsonschema::options()
        .should_validate_formats(false)
        .build(schema)
        .map_err(|error| format!("the tool's own schema is not valid: {error}"))
}
