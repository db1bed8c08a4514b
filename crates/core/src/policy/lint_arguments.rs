//! Compares the arguments that a contract accounts for with those that its tool has.

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::Value;

use super::error::{Problems, suggestion};
use crate::model::{Contract, Definition, Effect, Locator};
use crate::text::fold_key;

/// Only warnings: an argument can be missing because of the server's version or key.
pub(super) fn check(
    (name, span): (&str, Range<usize>),
    contract: &Contract,
    place: Option<&Locator>,
    definition: &Definition,
    problems: &mut Problems,
) {
    let Some(properties) = definition.properties() else {
        return;
    };
    for path in contract.targets.iter().map(|target| &target.path) {
        let (text, argument) = (path.as_str(), path.argument().unwrap_or_default());
        let schema: Option<&Value> = properties.get(argument);
        if schema.is_none() && !argument.is_empty() {
            problems.warning(
                span.clone(),
                format!("the contract of `{name}` has the target `{argument}`, which is not one of its arguments"),
                suggestion(argument, properties.keys().map(String::as_str), "arguments"),
            );
        } else if schema.is_some_and(|it| it["type"] == "array")
            && text.strip_prefix("$.") == Some(argument)
        {
            problems.warning(
                span.clone(),
                format!("the target `{text}` of `{name}` is a list, and so is never vouched"),
                format!("write `{text}[*]`"),
            );
        }
    }
    let arguments = &contract.arguments;
    if arguments.takes_any_option || !arguments.is_closed && contract.effects == [Effect::Read] {
        return;
    }
    let paths = (contract.all_paths()).chain(place.into_iter().flat_map(|it| &it.arguments));
    let listed = BTreeSet::from_iter(paths.filter_map(|it| it.argument()).map(fold_key));
    let left_out = properties
        .keys()
        .filter(|it| !listed.contains(&fold_key(it)));
    let left_out = Vec::from_iter(left_out.map(String::as_str)).join("`, `");
    if !left_out.is_empty() {
        let outcome = match arguments.is_closed {
            true => "a call that has one asks",
            false => "only a whole address, URL or path there is judged",
        };
        problems.warning(
            span,
            format!("the contract of `{name}` leaves out `{left_out}`, so {outcome}"),
            "list each under `targets`, `content` or `options`",
        );
    }
}
