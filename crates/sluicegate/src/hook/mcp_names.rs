//! From an agent's name for an MCP tool to the config's server and that server's own name for it.

use anyhow::Result;
use sluicegate_core::handles_in;
use sluicegate_monitor::{Pins, Policy};

use super::event::Tool;
use crate::gateway::handles::{EXTRACT, REVEAL};

/// What users call the one entry that serves all of the config's servers.
const WHOLE_GATEWAY: &str = "sluicegate";

/// `None` for any other tool, one of a server that the config does not have included.
pub fn resolve(policy: &Policy, pins: &Pins, name: &str) -> Result<Option<(String, String)>> {
    let Some(rest) = name.strip_prefix("mcp__") else {
        return Ok(None);
    };
    let servers = || policy.servers().keys();
    // The longest first, since a server's name may itself hold `__`.
    let mut splits = rest
        .rmatch_indices("__")
        .map(|(at, _)| (&rest[..at], &rest[at + 2..]));
    let named = splits.find_map(|(entry, tool)| {
        let exact = servers().find(|server| *server == entry);
        Some((
            exact.or_else(|| servers().find(|server| is_spelt(server, entry)))?,
            tool,
        ))
    });
    let candidates: Vec<(&String, &str)> = match (named, rest.split_once("__")) {
        (Some((server, tool)), _) if policy.contract(server, tool).is_some() => {
            return Ok(Some((server.clone(), tool.to_owned())));
        }
        (Some(named), _) => vec![named],
        (None, Some((WHOLE_GATEWAY, tool))) => servers()
            .flat_map(|server| {
                // Two servers' tools of the same name are listed as `SERVER_TOOL`.
                let (prefix, bare) = tool.split_at_checked(server.len() + 1).unwrap_or_default();
                let unprefixed = is_spelt(&format!("{server}_"), prefix).then_some(bare);
                unprefixed
                    .into_iter()
                    .chain([tool])
                    .map(move |tool| (server, tool))
            })
            .collect(),
        _ => return Ok(None),
    };
    let lock = pins.read()?;
    let mut found = candidates.iter().filter_map(|(server, tool)| {
        let mut pinned = lock
            .iter()
            .filter_map(|lock| lock.servers.get(*server))
            .flat_map(|pinned| pinned.tools.keys());
        let exact =
            pinned.clone().any(|real| real == tool) || policy.contract(server, tool).is_some();
        let real = if exact {
            tool
        } else {
            pinned.find(|real| is_spelt(real, tool))?.as_str()
        };
        Some(((*server).clone(), real.to_owned()))
    });
    Ok(match (found.next(), found.next()) {
        (Some(only), None) => Some(only),
        _ => named.map(|(server, tool)| (server.clone(), tool.to_owned())),
    })
}

/// The gateway's own tool for handles that this call goes to, if any.
pub fn handle_tool(policy: &Policy, tool: &Tool) -> Option<&'static str> {
    let (entry, name) = tool.name.strip_prefix("mcp__")?.rsplit_once("__")?;
    let name = [EXTRACT, REVEAL].into_iter().find(|own| *own == name)?;
    let is_gateway = entry == WHOLE_GATEWAY
        || policy
            .servers()
            .keys()
            .any(|server| is_spelt(server, entry));
    // A server that is reached directly may have a tool of that name.
    let is_gateway = is_gateway && policy.contract(entry, name).is_none();
    let names_a_handle = !handles_in(&tool.input["handle"]).is_empty();
    (is_gateway && names_a_handle && policy.hides_anything()).then_some(name)
}

/// Agents replace the characters that their model's API does not take in a name.
fn is_spelt(real: &str, by_agent: &str) -> bool {
    real.chars().count() == by_agent.chars().count()
        && real
            .chars()
            .zip(by_agent.chars())
            .all(|(real, spelt)| real == spelt || (spelt == '_' && !real.is_ascii_alphanumeric()))
}
