//! Arguments that a model wrote in the wrong JSON type, such as `"20"` for a number.
//!
//! Servers accept these, so they are converted before anything judges the call, and the converted call is the one sent.

mod readings;
mod strict;

use std::collections::BTreeSet;

use jsonschema::error::ValidationErrorKind::{AnyOf, OneOfNotValid};
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use self::readings::{may_be_mistyped, reading};
use self::strict::Strict;
use crate::model::{Contract, Definition, Pin, ToolCall};
use crate::output::handles::handles_in;

/// JSON text can hold further values to convert.
const MOST_ROUNDS: usize = 3;
const MOST_VALUES: usize = 10_000;

/// The JSON pointers of the values to convert.
type Places = BTreeSet<String>;

impl ToolCall {
    /// False if [`converted`](Self::converted) would give `None` whatever the definition. It is cheap.
    pub fn may_need_conversion(&self) -> bool {
        // The arguments of a compensating call come from the contract, and not from a model.
        let is_models = self.undoes.is_none() && self.built_in.is_none() && !self.is_agents_own;
        is_models && self.pin == Pin::Reviewed && may_be_mistyped(&self.arguments)
    }

    /// The arguments as a server's `definition` wants them. `None` if they fit it already, or have no one reading that does.
    pub fn converted(&self, definition: &Definition, contract: Option<&Contract>) -> Option<Value> {
        let validator = definition.schema()?.validator.as_ref().ok()?;
        if !self.arguments.is_object() || validator.is_valid(&self.arguments) {
            return None;
        }
        let mut arguments = self.arguments.clone();
        for round in 0..=MOST_ROUNDS {
            let places = misfits(validator, &arguments, contract)?;
            if places.is_empty() {
                return (round > 0).then_some(arguments);
            }
            (places.iter()).try_for_each(|place| convert(&mut arguments, place))?;
        }
        None
    }
}

/// `None` if some fault is not one that converting can mend.
fn misfits(
    validator: &Validator,
    arguments: &Value,
    contract: Option<&Contract>,
) -> Option<Places> {
    let strict = Strict::of(arguments, contract);
    let faults: Vec<_> = validator.iter_errors(arguments).collect();
    places_of(&faults, arguments, &strict).filter(|places| places.len() <= MOST_VALUES)
}

fn places_of(faults: &[ValidationError<'_>], arguments: &Value, strict: &Strict) -> Option<Places> {
    let mut places = Places::new();
    for fault in faults {
        let place = fault.instance_path().as_str();
        match (arguments.pointer(place)?, fault.kind()) {
            (Value::Null, _) => drop(places.insert(place.to_owned())),
            (value @ Value::String(text), _) => match reading(text) {
                Some(read) if !strict.keeps(place, &read) => drop(places.insert(place.to_owned())),
                // The handle's value takes its place later, and is checked then.
                None if !handles_in(value).is_empty() => {}
                _ => return None,
            },
            (_, AnyOf { context } | OneOfNotValid { context }) => {
                let branches = context.iter();
                let mut ways: BTreeSet<Places> = branches
                    .filter_map(|faults| places_of(faults, arguments, strict))
                    .collect();
                places.extend(ways.pop_first().filter(|_| ways.is_empty())?);
            }
            _ => return None,
        }
    }
    Some(places)
}

/// A `null` is left out. If the argument is required, the next round finds that.
fn convert(arguments: &mut Value, place: &str) -> Option<()> {
    let value = arguments.pointer_mut(place)?;
    if let Some(text) = value.as_str() {
        *value = reading(text)?;
        return Some(());
    }
    let (parent, name) = place.rsplit_once('/')?;
    let fields = arguments.pointer_mut(parent)?.as_object_mut()?;
    fields.shift_remove(&strict::unescape(name)).map(drop)
}
