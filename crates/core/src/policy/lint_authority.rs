//! Checks of roles, quotas and scopes against the contracts and tools that they speak of.

use std::ops::Range;

use super::Policy;
use super::error::{Problems, suggestion};
use super::file::Text;
use super::quotas::{Per, Quota};
use crate::model::{Contract, Definition, Effect, qualified_name};
use crate::text::fold_key;
use crate::values::Kind;
use crate::values::argument_path::ArgumentPath;

impl Policy {
    /// Every tool that a rule, a role or a quota names.
    pub(super) fn named_tools(&self) -> impl Iterator<Item = &Text> {
        let rules = self.rules.all.iter().flat_map(|rule| &rule.tools);
        let roles = self.roles.0.values().flat_map(|role| &role.written_tools);
        let quotas = self.quotas.iter().flat_map(|quota| &quota.written_tools);
        rules.chain(roles).chain(quotas)
    }

    /// Each contract with its server and tool.
    fn all_contracts(&self) -> impl Iterator<Item = (&str, &str, &Contract)> {
        let served = self.servers.iter().flat_map(|(name, server)| {
            let tools = server.contracts().into_iter();
            tools.map(move |(tool, contract)| (name.as_str(), tool.as_str(), contract))
        });
        let functions = self.tools.iter();
        served.chain(functions.map(|(tool, contract)| ("", tool.as_str(), contract)))
    }

    /// The contracts that the config itself gives, each with its server. No pack is parsed for them.
    pub(super) fn own_contracts(&self) -> impl Iterator<Item = (&str, &Contract)> {
        let served = self.servers.iter();
        served
            .map(|(name, server)| (name.as_str(), &server.own_contracts))
            .chain([("", &self.tools)])
            .flat_map(|(server, tools)| tools.values().map(move |contract| (server, contract)))
    }

    pub(super) fn check_authority(&self, problems: &mut Problems) {
        let sensitive = || {
            let contracts = self.all_contracts();
            contracts.flat_map(|(.., contract)| contract.reach.sensitive.iter().map(String::as_str))
        };
        for field in self.roles.0.values().flat_map(|role| &role.fields) {
            if !sensitive().any(|known| fold_key(known) == fold_key(field.get_ref())) {
                problems.error(
                    field.span(),
                    format!("no contract lists `{field}` under `sensitive.fields`"),
                    suggestion(field.get_ref(), sensitive(), "sensitive fields"),
                );
            }
        }
        for quota in &self.quotas {
            for (server, tool, contract) in self.all_contracts() {
                check_quota(quota, &qualified_name(server, tool), contract, problems);
            }
        }
        for (server, contract) in self.own_contracts() {
            self.check_reread(server, contract, problems);
        }
    }

    fn check_reread(&self, server: &str, contract: &Contract, problems: &mut Problems) {
        let (Some(reread), Some(resource)) = (&contract.reach.reread, contract.targets.first())
        else {
            return;
        };
        let (tool, kind) = (&reread.tool, resource.kind.name());
        let tells_version = self.contract(server, tool.get_ref()).is_some_and(|reader| {
            let mut vouches = reader.vouches.iter();
            reader.effects == [Effect::Read]
                && vouches.any(|vouch| vouch.kind == resource.kind && vouch.version.is_some())
        });
        if server.is_empty() {
            problems.error(
                tool.span(),
                "Sluicegate does not run function tools, so it cannot `reread` through one",
                "remove `reread`, and have your code call the reading tool before it resumes an approved call",
            );
        } else if !tells_version {
            problems.error(
                tool.span(),
                format!("`{server}` has no tool `{tool}` that only reads and tells this resource's version"),
                format!("give its contract `effects = [\"read\"]` and a vouch such as `{{ kind = \"{kind}\", version = \"FIELD\" }}`"),
            );
        }
    }

    /// Reports scopes and quotas that name an argument which the tool lacks, since they would refuse every call.
    pub(super) fn check_scoped_arguments(
        &self,
        (server, tool): (&str, &str),
        definition: &Definition,
        problems: &mut Problems,
    ) {
        let (Some(properties), name) = (definition.properties(), qualified_name(server, tool))
        else {
            return;
        };
        let mut check = |path: &ArgumentPath, place: &Range<usize>| {
            if let Some(argument) = path
                .argument()
                .filter(|name| !properties.contains_key(*name))
            {
                problems.error(
                    place.clone(),
                    format!("`{name}` has no argument `{argument}`"),
                    suggestion(argument, properties.keys().map(String::as_str), "arguments"),
                );
            }
        };
        let contract = self.contract(server, tool);
        for scope in contract.iter().flat_map(|contract| &contract.reach.scope) {
            check(&scope.path, &scope.place);
        }
        for quota in self.quotas.iter().filter(|quota| quota.covers(&name)) {
            quota.sum.iter().for_each(|sum| check(sum, &quota.place));
        }
    }
}

fn check_quota(quota: &Quota, tool: &str, contract: &Contract, problems: &mut Problems) {
    if !quota.covers(tool) {
        return;
    }
    let name = &quota.name;
    let mut kinds = contract.targets.iter().map(|target| &target.kind);
    if quota.amount.is_some() && quota.sum.is_none() && !kinds.any(|kind| *kind == Kind::Amount) {
        problems.error(
            quota.place.clone(),
            format!(
                "quota `{name}` limits an amount, and `{tool}` has no target of the kind `amount`"
            ),
            "name the argument to add up, as in `sum = \"$.limit\"`, or leave that tool out",
        );
    }
    if quota.per.contains(&Per::Resource) && !contract.reach.has_resource {
        problems.error(
            quota.place.clone(),
            format!("quota `{name}` is for each resource, and `{tool}` names none"),
            "add `resource = \"$.ARGUMENT\"` to its contract, or leave that tool out",
        );
    }
}
