//! From an agent's name for an MCP tool to the config's server and that server's own name for it.

use anyhow::Result;
use serde_json::Value;
use sluicegate_core::{Agent, Hook, handles_in};
use sluicegate_gateway::{EXTRACT, REVEAL};
use sluicegate_monitor::{Policy, ToolCall};
use sluicegate_runtime::Context;

use super::agents::{WHOLE_GATEWAY, mcp_spelling};
use super::event::Tool;
use crate::setup::clients::entry::entries;
use crate::setup::clients::{self, document::Document};
use crate::setup::program::Program;

/// The config's server and tool for an agent's MCP tool name. `None` for any other tool, including one whose server is
/// not in the config.
pub fn resolve(
    context: &Context,
    policy: &Policy,
    hook: &Hook,
    name: &str,
) -> Result<Option<(String, String)>> {
    let (start, _) = mcp_spelling(hook.agent);
    // With nothing in front, a server's name may be the start of the name of one of the agent's own tools.
    let is_own = || {
        let call = ToolCall::of_agent(policy, hook.clone(), name, Value::Null);
        start.is_empty() && policy.contract_of(&call).is_some()
    };
    let Some((servers, tool)) = name
        .strip_prefix(start)
        .filter(|_| !is_own())
        .and_then(|rest| behind(context, policy, hook, rest))
    else {
        return Ok(None);
    };
    let as_written = match servers[..] {
        [only] => Some((only.clone(), tool.to_owned())),
        _ => None,
    };
    if as_written
        .as_ref()
        .is_some_and(|(server, tool)| policy.contract(server, tool).is_some())
    {
        return Ok(as_written);
    }
    let candidates = servers.into_iter().flat_map(|server| {
        // Two servers' tools of the same name are listed as `SERVER_TOOL`.
        let (prefix, bare) = tool.split_at_checked(server.len() + 1).unwrap_or_default();
        let unprefixed =
            (as_written.is_none() && is_spelt(&format!("{server}_"), prefix)).then_some(bare);
        unprefixed
            .into_iter()
            .chain([tool])
            .map(move |tool| (server, tool))
    });
    let lock = context.pins().read()?;
    let found: Vec<(String, String)> = candidates
        .filter_map(|(server, tool)| {
            let mut pinned = lock
                .iter()
                .filter_map(|lock| lock.servers.get(server))
                .flat_map(|pinned| pinned.tools.keys());
            let is_exact =
                pinned.clone().any(|real| real == tool) || policy.contract(server, tool).is_some();
            let real = if is_exact {
                tool
            } else {
                pinned.find(|real| is_spelt(real, tool))?
            };
            Some((server.clone(), real.to_owned()))
        })
        .collect();
    Ok(<[_; 1]>::try_from(found).map_or(as_written, |[only]| Some(only)))
}

/// Splits `ENTRY__TOOL` into the servers behind the agent's entry, and the tool.
fn behind<'a>(
    context: &Context,
    policy: &'a Policy,
    hook: &Hook,
    name: &'a str,
) -> Option<(Vec<&'a String>, &'a str)> {
    let servers = || policy.servers().keys();
    let (_, joint) = mcp_spelling(hook.agent);
    // The longest first, since an entry's name may itself hold the joint.
    let splits = || {
        name.rmatch_indices(joint)
            .map(|(at, _)| (&name[..at], &name[at + joint.len()..]))
    };
    let namesake = splits().find_map(|(entry, tool)| {
        let exact = servers().find(|server| *server == entry);
        Some((
            exact.or_else(|| servers().find(|server| is_spelt(server, entry)))?,
            tool,
        ))
    });
    // `init` calls a second server of the same name `NAME-2`. Otherwise the agent's files, which can
    // be large, need not be read.
    let is_only_one = |server: &str| !policy.servers().contains_key(&format!("{server}-2"));
    if let Some((server, tool)) = namesake.filter(|(server, _)| is_only_one(server)) {
        return Some((vec![server], tool));
    }
    let gateways = gateway_entries(context, policy, hook);
    let wired = splits().find_map(|(entry, tool)| {
        let (_, named) = gateways.iter().rfind(|(name, _)| is_spelt(name, entry))?;
        Some((
            servers()
                .filter(|server| named.is_empty() || named.contains(server))
                .collect(),
            tool,
        ))
    });
    wired
        .or(namesake.map(|(server, tool)| (vec![server], tool)))
        .or_else(|| {
            let tool = name.strip_prefix(WHOLE_GATEWAY)?.strip_prefix(joint)?;
            Some((servers().collect(), tool))
        })
}

/// The agent's entries that start this gateway, each with its `--server` arguments. Later ones win.
fn gateway_entries(context: &Context, policy: &Policy, hook: &Hook) -> Vec<(String, Vec<String>)> {
    let (root, program) = (&hook.project.root, Program::of(&policy.host().home).file);
    let locations = clients::find(&policy.host().home, root).into_iter();
    locations
        .filter(|location| location.is_read_by(hook.agent))
        .filter_map(|location| Some(entries(&location, &Document::read(&location.file).ok()?)))
        .flatten()
        .filter(|entry| entry.folder.as_ref().is_none_or(|folder| folder == root))
        .filter(|entry| entry.is_guarded(&program, &context.config).unwrap_or(false))
        .map(|entry| {
            let args = entry.settings["args"].as_array().into_iter().flatten();
            let words: Vec<&str> = args
                .filter_map(Value::as_str)
                .flat_map(|arg| arg.splitn(2, '='))
                .collect();
            let named = words.windows(2).filter(|pair| pair[0] == "--server");
            (
                entry.name.clone(),
                named.map(|pair| pair[1].to_owned()).collect(),
            )
        })
        .collect()
}

/// The gateway's own tool for handles that this call goes to, if any.
pub fn handle_tool(policy: &Policy, agent: Agent, tool: &Tool) -> Option<&'static str> {
    let (start, joint) = mcp_spelling(agent);
    let rest = tool.name.strip_prefix(start)?;
    let (entry, name) = ([EXTRACT, REVEAL].into_iter())
        .find_map(|own| Some((rest.strip_suffix(own)?.strip_suffix(joint)?, own)))?;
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

/// Whether `by_agent` is the agent's spelling of `real`. Agents put `_` for characters that their model's API does not
/// allow in a name.
fn is_spelt(real: &str, by_agent: &str) -> bool {
    real.chars().count() == by_agent.chars().count()
        && real
            .chars()
            .zip(by_agent.chars())
            .all(|(real, spelt)| real == spelt || (spelt == '_' && !real.is_ascii_alphanumeric()))
}
