//! Checks a contract's `signed_grant`, `idempotency_key`, `reference` and `undo`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use serde_json_path::JsonPath;
use toml::Spanned;

use super::Policy;
use super::error::{Problems, suggestion};
use super::file::{ContractTable, Span, Text};
use crate::model::{Definition, Effect, Outcomes, Supplied, Undo};
use crate::values::argument_path::ArgumentPath;

const USUAL_GRANT_LIFETIME: Duration = Duration::from_secs(60);
const LONGEST_GRANT_LIFETIME: Duration = Duration::from_secs(3600);
const USUAL_TIME_TO_UNDO: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct UndoTable {
    tool: Text,
    within: Option<Span>,
    #[serde(default)]
    arguments: BTreeMap<String, Spanned<toml::Value>>,
}

pub(super) fn build(table: &ContractTable, problems: &mut Problems) -> Outcomes {
    let changes_nothing = (table.effects.get_ref().iter())
        .all(|effect| matches!(effect, Effect::Read | Effect::Fetch));
    if let Some(undo) = table.undo.as_ref().filter(|_| changes_nothing) {
        problems.error(
            undo.tool.span(),
            "this tool changes nothing, so there is nothing to undo",
            "remove `undo`, or correct `effects`",
        );
    }
    Outcomes {
        signed_grant: (table.signed_grant.as_ref()).and_then(|it| grant_lifetime(it, problems)),
        idempotency_key: (table.idempotency_key.as_ref()).and_then(|it| key_path(it, problems)),
        reference: table.reference.as_ref().and_then(|written| {
            let path = single_path(written.get_ref());
            if path.is_none() {
                problems.error(
                    written.span(),
                    format!("`{written}` is not a path to one field of the result"),
                    "write it like `$.refund.id`",
                );
            }
            path
        }),
        undo: table.undo.as_ref().map(|undo| Undo {
            tool: undo.tool.clone(),
            within: undo.within.map_or(USUAL_TIME_TO_UNDO, |span| span.0),
            arguments: (undo.arguments.iter())
                .filter_map(|(name, value)| Some((name.clone(), supplied(value, problems)?)))
                .collect(),
        }),
    }
}

fn grant_lifetime(written: &Spanned<toml::Value>, problems: &mut Problems) -> Option<Duration> {
    if let Some(is_signed) = written.get_ref().as_bool() {
        return is_signed.then_some(USUAL_GRANT_LIFETIME);
    }
    let lifetime = Span::deserialize(written.get_ref().clone()).ok();
    let allowed = Duration::from_secs(1)..=LONGEST_GRANT_LIFETIME;
    let lifetime = (lifetime.map(|span| span.0)).filter(|span| allowed.contains(span));
    if lifetime.is_none() {
        problems.error(
            written.span(),
            "`signed_grant` is neither `true`, `false` nor a time from a second to an hour",
            "write `signed_grant = true` for a grant that lasts a minute, or a time such as \"5m\"",
        );
    }
    lifetime
}

fn key_path(written: &Text, problems: &mut Problems) -> Option<ArgumentPath> {
    let path = ArgumentPath::parse(written.get_ref()).filter(|path| !path.as_str().contains('*'));
    if path.is_none() {
        problems.error(
            written.span(),
            format!("`{written}` is not a path to one argument"),
            "name the argument that holds the key, as in `$.idempotency_key`",
        );
    }
    path
}

fn single_path(text: &str) -> Option<JsonPath> {
    let picks_one = text == "$" || (ArgumentPath::parse(text).is_some() && !text.contains('*'));
    JsonPath::parse(text).ok().filter(|_| picks_one)
}

fn supplied(written: &Spanned<toml::Value>, problems: &mut Problems) -> Option<Supplied> {
    let value = written.get_ref();
    let Some(text) = value.as_str().filter(|text| text.starts_with("$.")) else {
        return Some(Supplied::Fixed(json!(value)));
    };
    let under = |root: &str| single_path(&format!("${}", text.strip_prefix(root)?));
    let found = (under("$.arguments").map(Supplied::Argument))
        .or_else(|| under("$.result").map(Supplied::Result));
    if found.is_none() {
        problems.error(
            written.span(),
            format!("`{text}` is not a path to one field of the call that is undone"),
            "write it like `$.arguments.order_id` or `$.result.refund_id`",
        );
    }
    found
}

impl Policy {
    /// Checks that each `undo` tool has a contract, or approvers would be promised an undo by an unknown tool.
    pub(super) fn check_undo_tools(&self, problems: &mut Problems) {
        for (server, contract) in self.own_contracts() {
            if let Some(undo) = contract.outcomes.undo()
                && self.contract(server, undo.tool()).is_none()
            {
                let described = self.described_tools(server).map(String::as_str);
                problems.error(
                    undo.tool.span(),
                    format!("`undo` names `{}`, which has no contract here", undo.tool()),
                    suggestion(undo.tool(), described, "tools"),
                );
            }
        }
    }
}

/// Compares the arguments that a contract names with those that the tools have.
pub(super) fn check_arguments(
    tool: &Text,
    outcomes: &Outcomes,
    live: &BTreeMap<String, Arc<Definition>>,
    problems: &mut Problems,
) {
    let key = outcomes.idempotency_key.as_ref();
    let key = key.and_then(|path| Some((tool, "idempotency_key", path.argument()?)));
    let of_undo = outcomes.undo.iter().flat_map(|undo| {
        let names = undo.arguments.keys();
        names.map(|name| (&undo.tool, "undo", name.as_str()))
    });
    for (tool, setting, argument) in key.into_iter().chain(of_undo) {
        let properties = live.get(tool.get_ref()).and_then(|it| it.properties());
        if let Some(properties) = properties.filter(|it| !it.contains_key(argument)) {
            problems.warning(
                tool.span(),
                format!(
                    "`{setting}` names the argument `{argument}`, which `{tool}` does not have"
                ),
                suggestion(argument, properties.keys().map(String::as_str), "arguments"),
            );
        }
    }
}
