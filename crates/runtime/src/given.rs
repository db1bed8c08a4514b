//! The variables that a process was given, before it started again with those that `init` noted.
//!
//! They choose nothing for Sluicegate. They are for the programs that it starts in the agent's stead.

use std::collections::BTreeMap;
use std::process::Command;

use sluicegate_core::Host;

const GIVEN: &str = "SLUICEGATE_GIVEN";

/// Has `again` keep this process's values of `names`, which it is about to get others for.
pub fn note(again: &mut Command, names: &[&str]) {
    let values = names.iter().map(|name| (name, std::env::var(name).ok()));
    again.env(
        GIVEN,
        serde_json::json!(BTreeMap::from_iter(values)).to_string(),
    );
}

/// For a `${NAME}` in how a server starts.
pub fn variable(host: &Host, name: &str) -> Option<String> {
    all().remove(name).unwrap_or_else(|| host.variable(name))
}

/// Gives `command` the variables that it would have had without Sluicegate.
pub fn restore(command: &mut Command) -> &mut Command {
    for (name, value) in all() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command.env_remove(GIVEN)
}

fn all() -> BTreeMap<String, Option<String>> {
    let text = std::env::var(GIVEN).unwrap_or_default();
    serde_json::from_str(&text).unwrap_or_default()
}
