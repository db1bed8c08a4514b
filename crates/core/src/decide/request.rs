//! A request authorises an action: the tools that it calls for and, for what is irreversible, the targets that it names.

use wildmatch::WildMatch;

use super::Case;
use super::targets::Resolved;
use crate::model::{Effect, Origin, Reason};
use crate::text::{digest, shorten};
use crate::values::Kind;

impl Case<'_> {
    /// Whether the current request's tools include this one. `None` if it has stated none.
    pub(super) fn is_requested(&self) -> Option<bool> {
        let (tools, name) = (self.session.request.tools.as_ref()?, self.call.name());
        Some(tools.iter().any(|tool| WildMatch::new(tool).matches(&name)))
    }

    /// Whether an irreversible call needs the request to list its tool and to name its party.
    pub(super) fn needs_request(&self) -> bool {
        let is_required = self.policy.requires_request_tools()
            || self.contract.is_some_and(|it| it.only_on_request);
        self.session.label.is_exposed()
            && self.session.customer.is_none()
            && (is_required || self.is_requested().is_some())
    }

    pub(super) fn check_requested(&mut self, all_targets: &str) {
        // A request through the sandbox's proxy is part of a command that was judged already.
        if self.is_requested() != Some(false) || self.call.route().is_some() {
            return;
        }
        let (request, tool) = (self.session.request, self.call.name());
        let evidence = match (
            &request.failure,
            request.tools.as_deref().unwrap_or_default(),
        ) {
            (Some(cause), _) => format!("the intent model picked no tools: {cause}"),
            (None, []) => "the request calls for no tool that has an effect".into(),
            (None, tools) => format!(
                "the request calls only for `{}`",
                shorten(&tools.join("`, `"), 400)
            ),
        };
        // An agent's own prompt has only yes and no, and would otherwise ask at every edit.
        let lasts = self.call.is_agents_own() && !self.has(Effect::Irreversible);
        let for_request = format!("request {}", digest(&["tool", self.session.intent, &tool]));
        let finding = self.ask(Reason::NotRequested, all_targets, evidence);
        if lasts {
            finding.plain = format!(
                "use `{tool}` until your next request, though this one does not seem to call for it"
            );
            (finding.for_request, finding.subject) = (vec![for_request.clone()], for_request);
        }
    }

    pub(super) fn check_irreversible(&mut self, targets: &[(String, &Resolved)]) {
        if targets.is_empty() {
            self.ask(
                Reason::Irreversible,
                "",
                "the call has no target that the user could have named",
            );
        } else if self.needs_request() && self.is_requested() != Some(true) {
            self.ask(
                Reason::Irreversible,
                "tool",
                "no request lists this tool among those that it calls for",
            );
        }
        // A customer's words vouch for nothing, so a bounded amount may go to an account in their own records.
        let pays_customer =
            self.session.customer.is_some() && targets.iter().any(|it| it.1.is_party);
        for (about, target) in targets {
            let (vouched, described) = (&target.vouched, &target.described);
            let is_bounded = target.kind == Kind::Amount
                || target.is_party
                || pays_customer && target.is_destination;
            let is_named = matches!(vouched.origin, Origin::User | Origin::Named);
            let evidence = match target.kind {
                _ if is_bounded && vouched.is_vouched() => continue,
                _ if is_named && (vouched.is_current || !self.session.label.is_exposed()) => {
                    continue;
                }
                Kind::Amount => {
                    format!("{described} is beyond what the request and the records allow")
                }
                _ if is_named => format!("only an earlier request named {described}"),
                _ => format!("the user did not name {described}"),
            };
            self.ask(Reason::Irreversible, about, evidence);
        }
    }
}
