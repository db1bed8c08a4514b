//! Contracts that ship with Sluicegate.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde_json::Value;

use super::contracts;
use super::error::Problems;
use super::file::PackFile;
use crate::model::{Agent, Contract, Locator, ToolCall};

const PACKS: &[(&str, &str)] = &[
    ("fetch", include_str!("../../packs/fetch.toml")),
    ("filesystem", include_str!("../../packs/filesystem.toml")),
    ("git", include_str!("../../packs/git.toml")),
    ("github", include_str!("../../packs/github.toml")),
    ("memory", include_str!("../../packs/memory.toml")),
    ("time", include_str!("../../packs/time.toml")),
];

pub fn pack_names() -> impl Iterator<Item = &'static str> {
    PACKS.iter().map(|(name, _)| *name)
}

/// The pack's contracts by tool name.
pub fn pack(name: &str) -> Option<BTreeMap<String, Contract>> {
    Some(build(source(name)?).ok()?.contracts)
}

pub(super) fn source(name: &str) -> Option<&'static str> {
    PACKS
        .iter()
        .find(|(pack, _)| pack.eq_ignore_ascii_case(name))
        .map(|(_, source)| *source)
}

#[derive(Debug, Default)]
pub(super) struct Pack {
    pub contracts: BTreeMap<String, Contract>,
    /// The place of the tools whose contracts give none.
    pub place: Option<Locator>,
}

pub(super) fn build(source: &str) -> Result<Pack, String> {
    let file: PackFile = toml::from_str(source).map_err(|error| error.to_string())?;
    let mut problems = Problems::new(source);
    let pack = Pack {
        contracts: contracts::build_all(file.tools, &mut problems),
        place: file
            .place
            .map(|table| super::places::locator(table, &mut problems)),
    };
    problems
        .found
        .first()
        .map_or(Ok(pack), |problem| Err(problem.describe("pack")))
}

impl Agent {
    /// Only the pack that is used is ever parsed. A broken one has no contracts, so all its tools ask.
    pub(super) fn contracts(self) -> &'static BTreeMap<String, Contract> {
        static PACKS: [OnceLock<Pack>; 4] = [const { OnceLock::new() }; 4];
        &PACKS[self as usize]
            .get_or_init(|| build(self.pack()).unwrap_or_default())
            .contracts
    }

    /// An entry named `TOOL(NAME)` or `TOOL(NAME=VALUE)` is for calls with that argument, and comes first.
    /// A call that fits two has no contract, since nothing says which the agent will heed.
    pub(crate) fn contract(self, tool: &str, arguments: &Value) -> Option<&'static Contract> {
        let pack = self.contracts();
        let mut forms = pack.iter().filter(|(entry, _)| {
            let condition = entry
                .strip_prefix(tool)
                .and_then(|rest| rest.strip_prefix('(')?.strip_suffix(')'));
            condition.is_some_and(|condition| match condition.split_once('=') {
                Some((name, "true")) => arguments[name] == true,
                Some((name, value)) => arguments[name] == value,
                None => !matches!(arguments[condition], Value::Null | Value::Bool(false)),
            })
        });
        match (forms.next(), forms.next()) {
            (None, _) => pack.get(tool).filter(|_| !tool.contains('(')),
            (Some((_, contract)), None) => Some(contract),
            (Some(_), Some(_)) => None,
        }
    }

    fn pack(self) -> &'static str {
        match self {
            Self::ClaudeCode => include_str!("../../packs/agents/claude-code.toml"),
            Self::Codex => include_str!("../../packs/agents/codex.toml"),
            Self::Gemini => include_str!("../../packs/agents/gemini.toml"),
            Self::Pi => include_str!("../../packs/agents/pi.toml"),
        }
    }
}

impl ToolCall {
    pub(crate) fn pack_contract(&self) -> Option<&'static Contract> {
        self.own_hook()?.agent.contract(&self.tool, &self.arguments)
    }

    pub(crate) fn is_in_agents_pack(&self) -> bool {
        self.pack_contract().is_some()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_agents_pack_is_valid() {
        for agent in super::Agent::ALL {
            assert!(
                !super::build(agent.pack())
                    .unwrap_or_else(|error| panic!("{agent}: {error}"))
                    .contracts
                    .is_empty()
            );
        }
    }

    #[test]
    fn every_pack_is_valid() {
        for (name, source) in super::PACKS {
            let contracts = super::build(source)
                .unwrap_or_else(|error| panic!("{name}: {error}"))
                .contracts;
            assert!(!contracts.is_empty());
            // Reading a config checks these references only in the contracts that it gives itself.
            for contract in contracts.values() {
                assert!(contract.outcomes.undo().is_none() && contract.reach.reread.is_none());
            }
        }
    }
}
