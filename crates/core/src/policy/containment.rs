//! Turns a `contain` table into a [`Containment`].

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

use super::Policy;
use super::contracts::result_path;
use super::error::Problems;
use super::file::Text;
use super::sandbox::Size;
use crate::model::{Agent, Containment, ToolCall};

/// Less would leave no room for anything but the notice of the cut.
const SMALLEST_CAP: u64 = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ContainTable {
    keep: Option<Spanned<Vec<Text>>>,
    #[serde(default)]
    inert: bool,
    max_size: Option<Spanned<Size>>,
    #[serde(default)]
    frame: bool,
}

impl ContainTable {
    pub fn build(self, problems: &mut Problems) -> Containment {
        let keep = self.keep.map(|paths| {
            if paths.get_ref().is_empty() {
                problems.error(
                    paths.span(),
                    "`keep` lists no field, so every result would be empty",
                    "list the fields that the model needs, such as `\"$.orders[*].id\"`, or leave `keep` out",
                );
            }
            paths.get_ref().iter().filter_map(|path| result_path(path, problems)).collect()
        });
        let max_size = self.max_size.map(|size| {
            let Size(bytes) = *size.get_ref();
            if bytes < SMALLEST_CAP {
                problems.error(
                    size.span(),
                    format!("`max_size` is under {SMALLEST_CAP} bytes"),
                    "give it a unit, as in \"64KiB\"",
                );
            }
            usize::try_from(bytes).unwrap_or(usize::MAX)
        });
        Containment {
            keep,
            inert: self.inert,
            max_size,
            frame: self.frame,
        }
    }

    pub fn build_without_fields(self, problems: &mut Problems) -> Containment {
        if let Some(paths) = &self.keep {
            problems.error(
                paths.span(),
                "`keep` names the fields of one tool's JSON, so it cannot stand here",
                "move it to `contain` in that tool's contract",
            );
        }
        self.build(problems)
    }
}

/// What the config can add to the shipped contract of a coding agent's own tool.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AgentToolTable {
    contain: ContainTable,
}

pub(super) fn of_agent_tools(
    tables: BTreeMap<Text, AgentToolTable>,
    problems: &mut Problems,
) -> BTreeMap<String, Containment> {
    let mut all = BTreeMap::new();
    for (name, table) in tables {
        if !Agent::ALL.iter().any(|agent| {
            agent
                .contract(name.get_ref(), &serde_json::Value::Null)
                .is_some()
        }) {
            problems.error(
                name.span(),
                format!("no coding agent is known to have a tool `{name}`"),
                "spell it as the agent does, such as `WebFetch`; any other tool takes a whole contract under `[tools]`",
            );
        }
        all.insert(
            name.into_inner(),
            table.contain.build_without_fields(problems),
        );
    }
    all
}

impl Policy {
    /// The `contain` table of the call's contract, or else of its server.
    pub fn containment_of(&self, call: &ToolCall) -> Option<&Containment> {
        let own = self
            .contract_of(call)
            .and_then(|contract| contract.containment.as_ref());
        own.or_else(|| match call.is_agents_own() {
            true => self.agent_tools.get(&call.tool),
            false => self.servers.get(&call.server)?.containment.as_ref(),
        })
    }

    /// Whether any tool of `server` has its results reshaped. A progress report could then say what
    /// a result may not.
    pub fn reshapes_any_result(&self, server: &str) -> bool {
        self.servers.get(server).is_some_and(|entry| {
            entry.containment.as_ref().is_some_and(Containment::is_set)
                || self
                    .described_tools(server)
                    .any(|tool| self.reshapes_results(server, tool))
        })
    }

    /// Whether the gateway hides what is untrusted in this server's results.
    pub fn hides(&self, server: &str) -> bool {
        let of_server = self.servers.get(server).and_then(|server| server.hide);
        of_server.unwrap_or(self.hide)
    }

    pub fn hides_anything(&self) -> bool {
        self.servers.keys().any(|server| self.hides(server))
    }

    /// Whether a result of this tool may reach the model in another shape than its `outputSchema`
    /// promises. Clients check results against that schema, so it is then not shown to them.
    pub fn reshapes_results(&self, server: &str, tool: &str) -> bool {
        self.containment_of(&ToolCall::new(server, tool, serde_json::Value::Null))
            .is_some_and(Containment::is_set)
            || self
                .contract(server, tool)
                .is_some_and(|contract| !contract.reach.sensitive.is_empty())
    }
}
