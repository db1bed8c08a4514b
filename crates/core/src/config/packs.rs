//! Contracts that ship with Sluicegate.

use std::collections::BTreeMap;

use super::contracts;
use super::error::Problems;
use super::file::PackFile;
use crate::Contract;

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
    build(source(name)?).ok()
}

pub(super) fn source(name: &str) -> Option<&'static str> {
    PACKS
        .iter()
        .find(|(pack, _)| pack.eq_ignore_ascii_case(name))
        .map(|(_, source)| *source)
}

pub(crate) fn build(source: &str) -> Result<BTreeMap<String, Contract>, String> {
    let file: PackFile = toml::from_str(source).map_err(|error| error.to_string())?;
    let mut problems = Problems::new(source);
    let contracts = contracts::build_all(file.tools, &mut problems);
    problems
        .found
        .first()
        .map_or(Ok(contracts), |problem| Err(problem.describe("pack")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_pack_is_valid() {
        for (name, source) in super::PACKS {
            let contracts = super::build(source).unwrap_or_else(|error| panic!("{name}: {error}"));
            assert!(!contracts.is_empty());
            // Reading a config checks these references only in the contracts that it gives itself.
            for contract in contracts.values() {
                assert!(contract.outcomes.undo().is_none() && contract.reach.reread.is_none());
            }
        }
    }
}
