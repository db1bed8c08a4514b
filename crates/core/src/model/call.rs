//! A proposed call, and on whose behalf it is made.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{BuiltIn, Definition, Hook};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Principal {
    pub user: String,
    pub tenant: String,
    pub agent: String,
    pub roles: Vec<String>,
}

impl Principal {
    /// A user of the tenant `default`, with no roles.
    pub fn new(user: impl Into<String>, agent: impl Into<String>) -> Self {
        Self {
            user: user.into(),
            tenant: "default".into(),
            agent: agent.into(),
            roles: Vec::new(),
        }
    }
}

/// How a tool's live definition compares with the reviewed one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pin {
    #[default]
    Reviewed,
    Changed,
    New,
}

/// What a sandbox's own settings say of a request that would leave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    /// The settings list the request's host, which vouches for it as `[known]` would.
    Listed,
    /// The settings allow any host, so the URL must be vouched like any other.
    Open,
    Barred,
    /// The request was judged with its command, so only its content is still to be checked.
    Approved,
}

/// Which call is to be compensated for, and who asked for that.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Undoing {
    pub decision_id: String,
    pub by: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolCall {
    /// The server's name in the config. Empty for a function tool.
    pub server: String,
    /// The tool's name on that server, with no prefix.
    pub tool: String,
    pub arguments: Value,
    /// Supplies the schema, and the hash that an approval binds.
    #[serde(with = "super::definition::shared")]
    pub definition: Option<Arc<Definition>>,
    pub pin: Pin,
    /// Whether the door runs this call in the sandbox.
    pub confined: bool,
    /// Of the calls that a tenant makes under one key, at most one takes effect.
    pub idempotency_key: Option<String>,
    /// The call is decided and recorded, and neither sent nor put to a person.
    pub dry_run: bool,
    /// Set on a compensating call.
    pub undoes: Option<Undoing>,
    /// The roles in the caller's own token. They replace the session's roles, which may have come from another
    /// token of the same principal.
    pub stated_roles: Option<Vec<String>>,
    /// Set for a call with a built-in contract. Never derived from the name, which a server's tool could imitate.
    pub(crate) built_in: Option<BuiltIn>,
    /// Set if a coding agent's hook reported the call.
    pub(crate) hook: Option<Hook>,
    pub(crate) is_agents_own: bool,
    /// Set if the door supports handles.
    pub(crate) hiding: Option<crate::model::Hiding>,
    /// Whether this is a shell command that prints one fetched page and nothing else.
    pub(crate) prints_pages: bool,
    /// The sites of the call's URLs. Set only by [`outline_after`](Self::outline_after).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) sites: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) needs: Vec<crate::model::Need>,
    /// The verdict's [`words`](crate::Verdict::words). Set only by [`outline_after`](Self::outline_after).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) words: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_only_observed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) snapshot_of: Option<String>,
}

/// The private fields of a [`ToolCall`], exposed so that the store can save and restore them.
pub struct CallContext {
    pub built_in: Option<BuiltIn>,
    pub hook: Option<Hook>,
    pub is_agents_own: bool,
    pub hiding: Option<crate::model::Hiding>,
    pub prints_pages: bool,
    pub sites: Vec<String>,
    pub needs: Vec<crate::model::Need>,
    pub words: Vec<String>,
    pub is_only_observed: bool,
    pub snapshot_of: Option<String>,
}

impl CallContext {
    pub fn of(call: &ToolCall) -> Self {
        Self {
            built_in: call.built_in,
            hook: call.hook.clone(),
            is_agents_own: call.is_agents_own,
            hiding: call.hiding.clone(),
            prints_pages: call.prints_pages,
            sites: call.sites.clone(),
            needs: call.needs.clone(),
            words: call.words.clone(),
            is_only_observed: call.is_only_observed,
            snapshot_of: call.snapshot_of.clone(),
        }
    }

    pub fn onto(self, call: ToolCall) -> ToolCall {
        ToolCall {
            built_in: self.built_in,
            hook: self.hook,
            is_agents_own: self.is_agents_own,
            hiding: self.hiding,
            prints_pages: self.prints_pages,
            sites: self.sites,
            needs: self.needs,
            words: self.words,
            is_only_observed: self.is_only_observed,
            snapshot_of: self.snapshot_of,
            ..call
        }
    }
}

impl ToolCall {
    /// A call to a tool of an MCP server.
    pub fn new(server: impl Into<String>, tool: impl Into<String>, arguments: Value) -> Self {
        Self {
            server: server.into(),
            tool: tool.into(),
            arguments,
            definition: None,
            pin: Pin::Reviewed,
            confined: false,
            idempotency_key: None,
            dry_run: false,
            undoes: None,
            stated_roles: None,
            built_in: None,
            hook: None,
            is_agents_own: false,
            hiding: None,
            prints_pages: false,
            sites: Vec::new(),
            needs: Vec::new(),
            words: Vec::new(),
            is_only_observed: false,
            snapshot_of: None,
        }
    }

    /// A call to a tool that the config describes under `[tools]`.
    pub fn function(tool: impl Into<String>, arguments: Value) -> Self {
        Self::new("", tool, arguments)
    }

    /// A `resources/read`. A network URI that the server has not `listed` is judged as a fetch.
    pub fn read_resource(server: impl Into<String>, uri: &str, listed: bool) -> Self {
        let leaves = url::Url::parse(uri)
            .is_ok_and(|url| matches!(url.scheme(), "http" | "https" | "ws" | "wss" | "ftp"));
        Self {
            built_in: Some(if leaves && !listed {
                BuiltIn::Fetch
            } else {
                BuiltIn::Read
            }),
            ..Self::new(server, "resources/read", json!({ "uri": uri }))
        }
    }

    /// A `prompts/get` with these parameters.
    pub fn get_prompt(server: impl Into<String>, parameters: Value) -> Self {
        Self {
            built_in: Some(BuiltIn::Read),
            ..Self::new(server, "prompts/get", parameters)
        }
    }

    /// A request through the sandbox's proxy to `arguments["url"]`: `sandbox.fetch` or `sandbox.send`.
    pub fn proxied(only_fetches: bool, route: Route, arguments: Value) -> Self {
        let (tool, built_in) = match only_fetches {
            true => ("fetch", BuiltIn::ProxiedFetch(route)),
            false => ("send", BuiltIn::ProxiedSend(route)),
        };
        Self {
            built_in: Some(built_in),
            ..Self::new("sandbox", tool, arguments)
        }
    }

    pub(crate) fn route(&self) -> Option<Route> {
        match self.built_in? {
            BuiltIn::ProxiedFetch(route) | BuiltIn::ProxiedSend(route) => Some(route),
            _ => None,
        }
    }

    #[must_use]
    pub fn defined_by(self, definition: Arc<Definition>, pin: Pin) -> Self {
        Self {
            definition: Some(definition),
            pin,
            ..self
        }
    }

    /// Just enough of the call to find its contract again.
    #[must_use]
    pub fn outline(&self) -> Self {
        Self {
            built_in: self.built_in,
            hook: self.hook.clone(),
            is_agents_own: self.is_agents_own,
            prints_pages: self.prints_pages,
            ..Self::new(&self.server, &self.tool, Value::Null)
        }
    }

    /// The [`outline`](Self::outline) plus what [`harvest`](crate::harvest) needs to know of the call.
    #[must_use]
    pub fn outline_after(&self, verdict: &crate::model::Verdict) -> Self {
        let urls = verdict.targets.iter().filter(|target| target.kind == "url");
        Self {
            sites: urls
                .map(|url| url.leads_to.clone().unwrap_or_default())
                .collect(),
            words: verdict.words.clone(),
            is_only_observed: verdict.is_only_observed,
            snapshot_of: verdict.snapshot_of.clone(),
            ..self.outline()
        }
    }

    /// Whether this [outline](Self::outline_after) was judged for other sites than `verdict` asks about, as when a
    /// browser has moved on since.
    pub(crate) fn was_for_other_sites(&self, verdict: &crate::model::Verdict) -> bool {
        let was_known = self.sites.iter().all(|it| !it.is_empty());
        was_known && !verdict.findings.is_empty() && self.outline_after(verdict).sites != self.sites
    }

    /// `server.tool`, or just the name of a function tool.
    pub fn name(&self) -> String {
        qualified_name(&self.server, &self.tool)
    }
}

pub(crate) fn qualified_name(server: &str, tool: &str) -> String {
    if server.is_empty() {
        tool.to_owned()
    } else {
        format!("{server}.{tool}")
    }
}
