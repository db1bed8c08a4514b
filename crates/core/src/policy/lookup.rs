//! What the policy says of one tool or call: its contract, its group, and whether it is offered.

use super::profile::UNGROUPED;
use super::{Policy, Server};
use crate::model::{BuiltIn, Contract, ToolCall, Vouch, qualified_name};
use crate::values::Kind;
use crate::values::link::Link;

impl Policy {
    /// An empty `server` means a function tool.
    pub fn contract(&self, server: &str, tool: &str) -> Option<&Contract> {
        if server.is_empty() {
            self.tools.get(tool)
        } else {
            self.servers.get(server)?.contract(tool)
        }
    }

    pub fn contract_of(&self, call: &ToolCall) -> Option<&Contract> {
        if call.own_hook().is_some() {
            return call.pack_contract().or_else(|| self.tools.get(&call.tool));
        }
        call.built_in
            .map(BuiltIn::contract)
            .or_else(|| self.contract(&call.server, &call.tool))
    }

    pub fn group(&self, server: &str, tool: &str) -> &str {
        let of_contract = self
            .contract(server, tool)
            .and_then(|contract| contract.group.as_deref());
        of_contract
            .or_else(|| self.servers.get(server)?.group.as_deref())
            .unwrap_or(UNGROUPED)
    }

    pub(crate) fn group_of(&self, call: &ToolCall) -> &str {
        match call.own_hook() {
            Some(_) => self
                .contract_of(call)
                .and_then(|contract| contract.group.as_deref())
                .unwrap_or(UNGROUPED),
            None => self.group(&call.server, &call.tool),
        }
    }

    pub(crate) fn offers_call(&self, call: &ToolCall) -> bool {
        match call.own_hook() {
            Some(_) => self.profile.as_ref().is_none_or(|profile| {
                profile.offers(&call.name(), self.group_of(call), self.contract_of(call))
            }),
            None => call.built_in.is_some() || self.offers(&call.server, &call.tool),
        }
    }

    /// Whether the server's entry and the profile let the agent see and call the tool.
    pub fn offers(&self, server: &str, tool: &str) -> bool {
        let in_entry = server.is_empty()
            || self
                .servers
                .get(server)
                .is_some_and(|server| server.includes(tool));
        in_entry
            && self.profile.as_ref().is_none_or(|profile| {
                profile.offers(
                    &qualified_name(server, tool),
                    self.group(server, tool),
                    self.contract(server, tool),
                )
            })
    }

    pub fn profile(&self) -> Option<&str> {
        self.profile.as_ref().map(|profile| profile.name.as_str())
    }

    /// Whether any link in a result may be fetched.
    pub(crate) fn follows_seen_links(&self, call: &ToolCall) -> bool {
        self.follow_seen_links || self.is_coding(call)
    }

    /// Whether the profile is `coding`, which is assumed for a hook's calls if the config names none.
    pub(crate) fn is_coding(&self, call: &ToolCall) -> bool {
        (self.profile()).map_or(call.hook.is_some(), |name| name == "coding")
    }

    /// All that the tools of `server`, and of those that share its ids, can vouch.
    pub(crate) fn vouches_of(&self, server: &str) -> impl Iterator<Item = &Vouch> {
        let sharing = self
            .servers
            .iter()
            .filter(move |it| self.scope(it.0) == self.scope(server));
        let served = sharing.flat_map(|it| it.1.contracts().into_values());
        (served.chain(self.tools.values().filter(|_| server.is_empty()))).flat_map(|it| &it.vouches)
    }

    /// Whether `[known]` has this address, URL or id.
    #[doc(hidden)]
    pub fn knows(&self, kind: &str, value: &str) -> bool {
        match Kind::parse(kind) {
            Kind::Url => Link::parse(value).is_some_and(|it| self.known.has_link(&it)),
            kind => self.known.has(&kind, value),
        }
    }

    /// Whether a tool of `server` has a target of this kind.
    #[doc(hidden)]
    pub fn has_target_of_kind(&self, server: &str, kind: &str) -> bool {
        let contracts = self
            .servers
            .get(server)
            .map(Server::contracts)
            .unwrap_or_default();
        (contracts.values().flat_map(|it| &it.targets)).any(|it| it.kind.name() == kind)
    }

    /// The namespace of a server's ids: its own name, or that of its `same_as`.
    pub(crate) fn scope<'a>(&'a self, server: &'a str) -> &'a str {
        self.servers
            .get(server)
            .and_then(|server| server.same_as.as_ref())
            .map_or(server, |other| other.get_ref())
    }
}
