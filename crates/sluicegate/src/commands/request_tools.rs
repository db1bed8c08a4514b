//! A request's tools, as they are typed on a command line.

use anyhow::{Result, ensure};
use sluicegate_core::{Agent, Policy};

/// Refuses a name that no tool can have, since the tool that was meant would then ask at every call.
pub fn stated_tools(policy: &Policy, typed: Option<&[String]>) -> Result<Option<Vec<String>>> {
    let names = typed.into_iter().flatten().map(|name| name.trim());
    let names: Vec<String> = names
        .filter(|name| !name.is_empty())
        .map(Into::into)
        .collect();
    for name in &names {
        let is_possible = match name.split_once('.') {
            Some((server, _)) => {
                policy.servers().contains_key(server) || server.parse::<Agent>().is_ok()
            }
            None => policy.contract("", name).is_some(),
        };
        ensure!(
            is_possible || name.split('.').next().is_some_and(|it| it.contains('*')),
            "the config has no tool `{name}`\nhint: name a server's tool as SERVER.TOOL, as `sluicegate tools list` does"
        );
    }
    Ok(typed.map(|_| names))
}
