//! `[roles.NAME]`: what a holder of each role may call and see. Who holds one is in the state.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use toml::Spanned;
use wildmatch::WildMatch;

use super::Policy;
use super::error::{Problems, suggestion};
use super::file::Text;
use super::patterns;
use crate::model::{Principal, parse_moment};
use crate::text::fold_key;

/// The role that every principal holds implicitly.
const EVERYONE: &str = "everyone";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RoleTable {
    #[serde(default)]
    tools: Vec<Text>,
    #[serde(default)]
    fields: Vec<Text>,
    agents: Option<Vec<String>>,
    until: Option<Spanned<toml::Value>>,
}

pub(crate) struct Role {
    pub(super) written_tools: Vec<Text>,
    pub(super) fields: Vec<Text>,
    tools: Vec<WildMatch>,
    agents: Option<Vec<WildMatch>>,
    until: Option<Timestamp>,
}

impl Role {
    pub fn shows(&self, field: &str) -> bool {
        let shown = self.fields.iter();
        shown
            .map(|shown| fold_key(shown.get_ref()))
            .any(|shown| shown == fold_key(field))
    }
}

pub(crate) struct Roles(pub(super) BTreeMap<String, Role>);

impl Roles {
    pub(super) fn build(tables: BTreeMap<String, RoleTable>, problems: &mut Problems) -> Self {
        let roles = tables.into_iter().map(|(name, table)| {
            let role = Role {
                tools: super::tool_patterns(&table.tools),
                written_tools: table.tools,
                fields: table.fields,
                agents: table.agents.as_deref().map(patterns),
                until: table.until.and_then(|until| moment(&until, problems)),
            };
            (name, role)
        });
        Self(roles.collect())
    }

    /// With no `[roles]` at all, tools are open to everybody and any name can be an approver's role.
    pub(super) fn check_name(&self, name: &Text, problems: &mut Problems) {
        if !self.is_empty() && !self.0.contains_key(name.get_ref()) {
            problems.error(
                name.span(),
                format!("there is no table `[roles.{name}]`"),
                suggestion(name.get_ref(), self.0.keys().map(String::as_str), "roles"),
            );
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The principal's roles that let its agent call `tool` now.
    pub fn covering(&self, principal: &Principal, tool: &str, now: Timestamp) -> Vec<&Role> {
        let matches = |patterns: &[WildMatch], name| patterns.iter().any(|one| one.matches(name));
        let held = principal.roles.iter().map(String::as_str).chain([EVERYONE]);
        held.filter_map(|name| self.0.get(name))
            .filter(|role| role.until.is_none_or(|until| now < until))
            .filter(|role| matches(&role.tools, tool))
            .filter(|role| {
                let agents = role.agents.as_deref();
                agents.is_none_or(|agents| matches(agents, &principal.agent))
            })
            .collect()
    }
}

fn moment(written: &Spanned<toml::Value>, problems: &mut Problems) -> Option<Timestamp> {
    let text = match written.get_ref() {
        toml::Value::String(text) => text.clone(),
        toml::Value::Datetime(datetime) => datetime.to_string(),
        _ => String::new(),
    };
    parse_moment(&text)
        .map_err(|hint| problems.error(written.span(), "`until` is not a date or a time", hint))
        .ok()
}

impl Policy {
    /// Whether any decision can depend on who holds which role.
    pub fn uses_roles(&self) -> bool {
        !self.roles.is_empty() || self.rules.read_principal
    }

    /// The names under `[roles]`.
    pub fn role_names(&self) -> impl Iterator<Item = &str> {
        self.roles.0.keys().map(String::as_str)
    }

    /// Whether the principal's roles let it call `tool`, which is written as `server.tool`.
    pub fn entitles(&self, principal: &Principal, tool: &str, now: Timestamp) -> bool {
        self.roles.is_empty() || !self.roles.covering(principal, tool, now).is_empty()
    }
}
