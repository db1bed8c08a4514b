//! Profiles: which tools an agent is offered at all.

use std::collections::BTreeMap;

use wildmatch::WildMatch;

use super::error::{Problems, suggestion};
use super::file::{ProfileTable, Text};
use super::patterns;
use crate::model::{Contract, Effect};

/// The group of a tool whose contract and server name none.
pub(super) const UNGROUPED: &str = "other";

/// A name, its groups, and the only effects that it offers.
type BuiltIn = (
    &'static str,
    &'static [&'static str],
    Option<&'static [Effect]>,
);

const BUILT_IN: &[BuiltIn] = &[
    ("minimal", &["fs", UNGROUPED], Some(&[Effect::Read])),
    (
        "coding",
        &["fs", "web", "runtime", "memory", UNGROUPED],
        None,
    ),
    ("messaging", &["messaging", "memory", UNGROUPED], None),
];

#[derive(Debug)]
pub(super) struct Profile {
    pub name: String,
    groups: Vec<String>,
    effects: Option<Vec<Effect>>,
    include: Vec<WildMatch>,
    exclude: Vec<WildMatch>,
}

impl Profile {
    /// The user's own profile of that name, or else the built-in one.
    pub fn choose(
        chosen: &Text,
        own: &BTreeMap<String, ProfileTable>,
        problems: &mut Problems,
    ) -> Option<Self> {
        let name = chosen.get_ref().to_lowercase();
        if let Some((_, table)) = own.iter().find(|(key, _)| key.to_lowercase() == name) {
            let groups = table
                .groups
                .iter()
                .map(|group| group.to_lowercase())
                .collect();
            return Some(Self {
                name,
                groups,
                effects: table.effects.clone(),
                include: patterns(&table.include),
                exclude: patterns(&table.exclude),
            });
        }
        let Some((_, groups, effects)) = BUILT_IN.iter().find(|row| row.0 == name) else {
            let names = BUILT_IN
                .iter()
                .map(|row| row.0)
                .chain(own.keys().map(String::as_str));
            problems.error(
                chosen.span(),
                format!("there is no profile `{chosen}`"),
                suggestion(&name, names, "profiles"),
            );
            return None;
        };
        let groups = groups.iter().map(|group| (*group).to_owned()).collect();
        Some(Self {
            name,
            groups,
            effects: effects.map(<[Effect]>::to_vec),
            include: Vec::new(),
            exclude: Vec::new(),
        })
    }

    pub fn offers(&self, name: &str, group: &str, contract: Option<&Contract>) -> bool {
        let matches = |patterns: &[WildMatch]| patterns.iter().any(|pattern| pattern.matches(name));
        let effects_fit = self.effects.as_ref().is_none_or(|allowed| {
            contract.is_some_and(|contract| {
                contract
                    .effects
                    .iter()
                    .all(|effect| allowed.contains(effect))
            })
        });
        !matches(&self.exclude)
            && (matches(&self.include)
                || (effects_fit && self.groups.iter().any(|known| known == group)))
    }
}
