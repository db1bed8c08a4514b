//! Whether this principal may make this call at all: its time, action, resource and fields.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::Case;
use crate::model::{Decision, Holder, Reason, Resource, Scope, is_field_character, resource_key};
use crate::policy::Role;
use crate::session::HistoryError;
use crate::text::{digest, fold_key, scalar, strings};

impl<'a> Case<'a> {
    pub(super) fn check_scope(&mut self, now: Timestamp) {
        if let Some(end) = self.session.rights.ends_at.filter(|end| *end <= now) {
            self.deny(
                Reason::SessionEnded,
                format!("the session ended at {end:.0}"),
            );
        }
        let roles = self.check_action(now);
        let Some(contract) = self.contract else {
            return;
        };
        for scope in &contract.reach.scope {
            self.check_holder(scope);
        }
        if contract.reach.has_resource {
            self.note_resource();
        }
        self.check_fields(&roles);
    }

    /// Checks that roles and delegation allow the tool. Returns the roles that allow it.
    fn check_action(&mut self, now: Timestamp) -> Vec<&'a Role> {
        let (principal, delegated) = (self.session.principal, &self.session.rights.tools);
        // A request through the sandbox's proxy is part of a call that was judged already.
        if (self.policy.roles.is_empty() && delegated.is_none()) || self.call.route().is_some() {
            return Vec::new();
        }
        let tool = self.call.name();
        let roles = self.policy.roles.covering(principal, &tool, now);
        if roles.is_empty() && !self.policy.roles.is_empty() {
            let held = principal.roles.join("`, `");
            let evidence = match held.is_empty() {
                true => format!("{} holds no role in {}", principal.user, principal.tenant),
                false => format!(
                    "no role among `{held}` lets {} call it now",
                    principal.agent
                ),
            };
            self.deny(Reason::OutOfScope, evidence);
        }
        if delegated
            .as_ref()
            .is_some_and(|tools| !tools.contains(&tool))
        {
            self.deny(
                Reason::OutOfScope,
                "this tool was not delegated to the session",
            );
        }
        roles
    }

    fn check_holder(&mut self, scope: &Scope) {
        let principal = self.session.principal;
        let (name, reason) = match (scope.holder, self.session.customer) {
            (Holder::Tenant, _) => (principal.tenant.as_str(), Reason::OtherTenant),
            (Holder::User, _) => (principal.user.as_str(), Reason::NotTheirs),
            (Holder::Customer, Some(customer)) => (customer, Reason::NotTheirs),
            (Holder::Customer, None) => return,
        };
        let picked = scope.path.pick(&self.call.arguments);
        // A tool may take an absent argument to mean "everybody's".
        let is_inside = !picked.is_empty()
            && picked.iter().all(|found| {
                found.fits && scalar(found.value).is_some_and(|value| scope.admits(name, &value))
            });
        if !is_inside {
            let (path, pattern) = (scope.path.as_str(), scope.pattern_for(name));
            self.deny(reason, format!("`{path}` is absent or outside `{pattern}`"))
                .advise(format!("Here `{path}` must be `{pattern}`."));
        }
    }

    fn note_resource(&mut self) {
        let Some(target) = self.contract.and_then(|contract| contract.targets.first()) else {
            return;
        };
        let value = match target.path.pick(&self.call.arguments).as_slice() {
            [only] if only.fits => target.kind.canonical(only.value),
            _ => None,
        };
        let Some(value) = value else {
            self.deny(
                Reason::InvalidArguments,
                "the call does not name one resource",
            )
            .advise(format!(
                "Give one {} in `{}`.",
                target.kind.name(),
                target.path.as_str()
            ));
            return;
        };
        let key = resource_key(&self.vouching.scoped(&target.kind), &value);
        // A customer can open sessions at will, so their calls are grouped by customer and not by intent.
        let asker = match self.session.customer {
            Some(customer) => format!("customer {customer}"),
            None => self.session.intent.to_owned(),
        };
        let tenant = &self.session.principal.tenant;
        let matter = digest(&[tenant, &asker, &self.call.name(), &key]);
        self.verdict.resource = Some(Resource { key, matter });
    }

    fn check_fields(&mut self, roles: &[&Role]) {
        let Some(reach) = self.contract.map(|contract| &contract.reach) else {
            return;
        };
        let delegated = self.session.rights.fields.as_deref();
        let is_shown = |field: &str| {
            roles.iter().any(|role| role.shows(field))
                && delegated
                    .is_none_or(|kept| kept.iter().any(|one| fold_key(one) == fold_key(field)))
        };
        let hidden = reach.sensitive.iter().filter(|field| !is_shown(field));
        self.verdict.remove_fields = hidden.cloned().collect();

        // Sorting or filtering by a field tells as much as showing it, so any mention counts.
        let named: BTreeSet<String> = (reach.fields_named_in.iter())
            .flat_map(|path| path.pick(&self.call.arguments))
            .flat_map(|found| strings(found.value))
            .flat_map(|text| text.split(|c| !is_field_character(c)))
            .map(|word| fold_key(word.trim_matches('-')))
            .collect();
        let hidden = self.verdict.remove_fields.iter();
        let asked_for: Vec<String> = hidden
            .filter(|field| named.contains(&fold_key(field)))
            .cloned()
            .collect();
        if !asked_for.is_empty() {
            let list = asked_for.join("`, `");
            self.deny(
                Reason::SensitiveField,
                format!("the call asks for `{list}`"),
            )
            .advise(format!("Drop `{list}` and call again."));
            self.verdict.drop_fields = asked_for;
        }
    }

    /// Stops a call if an earlier one to this tool and resource was stopped, so splitting or rewording gains nothing.
    pub(super) fn check_earlier_stop(&mut self) -> Result<(), HistoryError> {
        let Some(Resource { matter, .. }) = self.verdict.resource.clone() else {
            return Ok(());
        };
        let Some(earlier) = self.session.history.earlier_stop(&matter)? else {
            return Ok(());
        };
        let id = &earlier.decision_id;
        let (decision, reason, what) = match earlier.is_denied {
            true => (Decision::Deny, Reason::ApprovalDenied, "was refused"),
            false => (Decision::Ask, Reason::SplitCall, "needs approval"),
        };
        let evidence = format!("{id}, a call to this tool about the same resource, {what}");
        let finding = self.find(decision, reason, &matter, evidence);
        finding.risk = earlier.risk;
        finding.advise(format!(
            "It is about the same thing as {id}, which {what}. Splitting or rewording does not change that."
        ));
        Ok(())
    }
}
