//! Checks of the config's names against each other and against the tools' own definitions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use wildmatch::WildMatch;

use super::error::{ConfigError, Problems, Severity, slip_for, suggestion};
use super::{Policy, Server, lint_arguments};
use crate::model::{Definition, qualified_name};
use crate::scan::normalise::SHORTEST_SECRET;

type Definitions = BTreeMap<String, BTreeMap<String, Arc<Definition>>>;

impl Policy {
    /// Compares rules and contracts with the tools that each server really has, by server and tool
    /// name. A server that is missing from `tools` is passed over. Function tools are under `""`.
    pub fn check_against(&self, tools: &Definitions) -> Vec<ConfigError> {
        let mut problems = Problems::new(&self.text);
        if let Some(under) = self.organisation() {
            problems = problems.over(&under.file, &under.text);
            if !self.is_enforced() {
                let hint = "write `mode = \"balanced\"` in this config to be guarded";
                problems.warning(
                    0..0,
                    "your organisation's file only observes, so no call is stopped",
                    hint,
                );
            }
        }
        self.check_rules(tools, &mut problems);
        self.check_tool_names(Severity::Warning, &mut problems);
        self.models.warn(&self.host, &mut problems);
        for (server, (tool, definition)) in tools
            .iter()
            .flat_map(|(server, tools)| std::iter::repeat(server).zip(tools))
        {
            self.check_scoped_arguments((server, tool), definition, &mut problems);
        }
        for (name, server) in &self.servers {
            for (variable, _) in server
                .secrets(&self.host)
                .iter()
                .filter(|(_, value)| value.len() < SHORTEST_SECRET)
            {
                let message = format!(
                    "`{variable}` is shorter than {SHORTEST_SECRET} characters, so it is not masked in results"
                );
                problems.warning(
                    server.place.span(),
                    message,
                    "if it is a credential, use a longer one",
                );
            }
            server.warn_of_allowances(&self.host, tools.get(name), &mut problems);
            if let Some(live) = tools.get(name) {
                check_contracts(name, server, live, &mut problems);
            }
        }
        for (tool, contract) in &self.tools {
            let function = tools.get("").and_then(|functions| functions.get(tool));
            if let Some(definition) = function.or(contract.definition.as_ref()) {
                let earlier = problems.found.len();
                let start = self.text.find(&format!("tools.{tool}")).unwrap_or(0);
                lint_arguments::check(
                    (tool, start..start),
                    contract,
                    None,
                    definition,
                    &mut problems,
                );
                // Unlike a server's, a function's arguments do not vary with a version or a key.
                if function.is_some() {
                    let found = problems.found.iter_mut().skip(earlier);
                    found.for_each(|problem| problem.severity = Severity::Error);
                }
            }
        }
        // The user cannot mend the organisation's file, which is written for other users' servers too.
        for problem in problems.found.iter_mut().filter(|it| it.line == 0) {
            problem.severity = Severity::Warning;
        }
        problems.found
    }

    pub(super) fn check_references(&self, problems: &mut Problems) {
        let servers = || self.servers.keys().map(String::as_str);
        for other in self
            .servers
            .values()
            .filter_map(|server| server.same_as.as_ref())
        {
            if !self.servers.contains_key(other.get_ref()) {
                problems.error(
                    other.span(),
                    format!("there is no server `{other}`"),
                    suggestion(other.get_ref(), servers(), "servers"),
                );
            }
        }
        for name in self
            .servers
            .values()
            .filter_map(|server| server.sandbox.as_ref())
        {
            if !self.sandboxes.contains_key(name.get_ref()) {
                let names = self.sandboxes.keys().map(String::as_str);
                problems.error(
                    name.span(),
                    format!("there is no table `[sandboxes.{name}]`"),
                    suggestion(name.get_ref(), names, "sandboxes"),
                );
            }
        }
        self.check_tool_names(Severity::Error, problems);
    }

    /// Reports tool names that match nothing, since such a rule would silently guard nothing. A rule for a server that
    /// is not configured gets only a warning, unless the name looks like a typo.
    fn check_tool_names(&self, severity: Severity, problems: &mut Problems) {
        let servers = || self.servers.keys().map(String::as_str);
        let agents = || crate::model::Agent::ALL.iter().map(|agent| agent.as_str());
        let in_rules = self.rules.all.iter().flat_map(|rule| &rule.tools);
        let in_rules: BTreeSet<usize> = in_rules.map(|written| written.span().start).collect();
        for written in self.named_tools() {
            let pattern = WildMatch::new(written.get_ref());
            if written.get_ref().starts_with('*')
                || severity == Severity::Error && problems.is_organisations(&written.span())
                || ["sandbox.fetch", "sandbox.send"]
                    .iter()
                    .any(|tool| pattern.matches(tool))
                || self.tools.keys().any(|tool| pattern.matches(tool))
            {
                continue;
            }
            match written.get_ref().split_once('.') {
                Some((agent, _)) if agents().any(|known| known == agent) => {}
                Some((server, _)) if servers().any(|name| WildMatch::new(server).matches(name)) => {}
                Some((server, _)) => {
                    let may_wait = in_rules.contains(&written.span().start)
                        && slip_for(server, servers()).or(slip_for(server, agents())).is_none();
                    let message = format!("there is no server `{server}`");
                    let hint = suggestion(server, servers(), "servers");
                    match severity {
                        Severity::Error if may_wait => {}
                        Severity::Error => problems.error(written.span(), message, hint),
                        Severity::Warning => problems.warning(written.span(), format!("{message}, so `{written}` covers nothing"), hint),
                    }
                }
                None => problems.error(written.span(), format!("there is no function tool `{written}`"), format!("name a server's tool as `SERVER.{written}`, or as `*.{written}` for any server")),
            }
        }
    }

    fn check_rules(&self, tools: &Definitions, problems: &mut Problems) {
        let served = tools.iter().flat_map(|(server, tools)| {
            tools
                .iter()
                .map(|(tool, definition)| (qualified_name(server, tool), definition))
        });
        let functions = self
            .tools
            .iter()
            .filter_map(|(tool, contract)| Some((tool.clone(), contract.definition.as_ref()?)));
        for (tool, definition) in served.chain(functions) {
            let Some(properties) = definition.properties() else {
                continue;
            };
            for rule in self.rules.covering(&tool) {
                let named_outright = rule.tools.iter().any(|written| *written.get_ref() == tool);
                let Some(Ok(condition)) = rule.when.as_ref().map(|it| it.get()) else {
                    continue;
                };
                // A rule over many tools may ask whether an argument is there.
                let missing = condition
                    .arguments
                    .iter()
                    .filter(|name| !properties.contains_key(*name));
                for argument in
                    missing.filter(|name| named_outright || !condition.tested.contains(*name))
                {
                    let message = format!(
                        "rule `{}` names the argument `{argument}`, which `{tool}` does not have",
                        rule.name
                    );
                    problems.error(
                        rule.when_place.clone(),
                        message,
                        suggestion(argument, properties.keys().map(String::as_str), "arguments"),
                    );
                }
            }
        }
        for written in self.named_tools() {
            let Some((server, tool, live)) = written
                .get_ref()
                .split_once('.')
                .and_then(|(server, tool)| Some((server, tool, tools.get(server)?)))
            else {
                continue;
            };
            let pattern = WildMatch::new(tool);
            if !live
                .keys()
                .map(String::as_str)
                .chain(["resources/read", "prompts/get"])
                .any(|name| pattern.matches(name))
            {
                problems.error(
                    written.span(),
                    format!("server `{server}` has no tool `{tool}`"),
                    suggestion(tool, live.keys().map(String::as_str), "tools"),
                );
            }
        }
    }
}

/// Only warnings: a tool or argument can be missing because of the server's version or key.
fn check_contracts(
    name: &str,
    server: &Server,
    live: &BTreeMap<String, Arc<Definition>>,
    problems: &mut Problems,
) {
    for tool in server
        .described
        .iter()
        .filter(|tool| server.includes(tool.get_ref()))
    {
        match (live.get(tool.get_ref()), server.contract(tool.get_ref())) {
            (None, _) => problems.warning(
                tool.span(),
                format!("server `{name}` has no tool `{tool}`"),
                suggestion(tool.get_ref(), live.keys().map(String::as_str), "tools"),
            ),
            (Some(definition), Some(contract)) if definition.properties().is_some() => {
                super::outcomes::check_arguments(tool, &contract.outcomes, live, problems);
            }
            _ => {}
        }
    }
    for (tool, definition) in live.iter().filter(|it| server.includes(it.0)) {
        let Some(contract) = server.contract(tool) else {
            continue;
        };
        let written = server.described.iter().find(|it| it.get_ref() == tool);
        let at = (
            &*qualified_name(name, tool),
            written.unwrap_or(&server.place).span(),
        );
        let place = contract.place.as_ref().or(server.locator());
        lint_arguments::check(at, contract, place, definition, problems);
    }
}
