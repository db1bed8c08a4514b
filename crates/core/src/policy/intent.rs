//! A request's tools: when an irreversible call needs them, and what the model that picks them may choose from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Policy;
use crate::model::{Agent, Contract, Effect, qualified_name};
use crate::text::shorten;

const LONGEST_DESCRIPTION: usize = 200;

impl Policy {
    /// What the config leaves open by not needing a request's tools, and how to close that.
    #[doc(hidden)]
    pub fn irreversible_gap(&self) -> Option<&'static str> {
        (self.format == 1 && self.require_request_tools.is_none()).then_some(
            "under `version = 1`, an injection can delete or change whatever a request merely mentions, and pay a known payee, without a question\nhint: write `version = 2`, and state each request's tools or add `[models.intent]`; to stay as you are, write `require_request_tools = false`",
        )
    }

    pub(crate) fn requires_request_tools(&self) -> bool {
        self.require_request_tools.unwrap_or(self.format > 1)
    }

    /// Where the tools' definitions are pinned, if the policy came from a file.
    #[doc(hidden)]
    pub fn lock_file(&self) -> Option<&Path> {
        self.lock_file.as_deref()
    }

    #[doc(hidden)]
    pub fn set_lock_file(&mut self, path: PathBuf) {
        self.lock_file = Some(path);
    }

    /// Every effectful tool that is offered, with a line on what it does. `pinned` gives a server's definitions.
    #[doc(hidden)]
    pub fn effectful_tools<'a>(
        &self,
        pinned: impl Fn(&str) -> Option<&'a BTreeMap<String, Value>>,
        agent: Option<Agent>,
    ) -> BTreeMap<String, String> {
        let mut all = BTreeMap::new();
        let mut add = |name: String, contract: Option<&Contract>, pinned: Option<&str>| {
            let effects = contract.map_or(&[][..], Contract::effects);
            let described = contract.and_then(|it| it.description.as_deref()).or(pinned);
            let words = described.map(|text| Vec::from_iter(text.split_whitespace()).join(" "));
            let words = words
                .unwrap_or_else(|| Vec::from_iter(effects.iter().map(|it| it.as_str())).join(", "));
            if effects != [Effect::Read] {
                all.insert(name, shorten(&words, LONGEST_DESCRIPTION));
            }
        };
        for (server, entry) in &self.servers {
            let tools: Vec<(&String, Option<&str>)> = match pinned(server) {
                Some(tools) => (tools
                    .iter()
                    .map(|(name, it)| (name, it["description"].as_str())))
                .collect(),
                None => entry
                    .contracts()
                    .into_keys()
                    .map(|name| (name, None))
                    .collect(),
            };
            for (tool, description) in tools.into_iter().filter(|it| self.offers(server, it.0)) {
                add(
                    qualified_name(server, tool),
                    entry.contract(tool),
                    description,
                );
            }
        }
        let prefix = agent.map_or("", Agent::as_str);
        for (tool, contract) in self.tools.iter().filter(|it| self.offers("", it.0)) {
            add(qualified_name(prefix, tool), Some(contract), None);
        }
        for (entry, contract) in agent.into_iter().flat_map(Agent::contracts) {
            let tool = entry.split('(').next().unwrap_or(entry);
            add(qualified_name(prefix, tool), Some(contract), None);
        }
        all
    }
}
