//! Whether an approval still fits the call that it was given for.

use std::collections::HashSet;

use crate::model::{Changed, Finding, JudgedTarget, Reason};

/// Everything that an approval is bound to. A change to any of it invalidates the approval.
pub struct Binding<'a> {
    pub policy_version: &'a str,
    /// A digest of the principal, the session, the tool's definition and the arguments.
    pub call: &'a str,
    pub resource_version: &'a str,
    pub findings: &'a [Finding],
    pub targets: &'a [JudgedTarget],
}

impl Binding<'_> {
    /// The first difference from the binding that was `shown` to the approver.
    pub fn change_since(&self, shown: &Binding, approver_holds_role: bool) -> Option<Changed> {
        let seen: HashSet<_> = shown.findings.iter().map(identity).collect();
        let has_new_reason = self.findings.iter().any(|it| !seen.contains(&identity(it)))
            || !self.behind_links().eq(shown.behind_links());
        let changes = [
            (self.policy_version != shown.policy_version, Changed::Policy),
            (self.call != shown.call, Changed::Definition),
            (
                self.resource_version != shown.resource_version,
                Changed::Resource,
            ),
            (has_new_reason, Changed::Reasons),
            (!approver_holds_role, Changed::ApproverRoles),
        ];
        changes
            .into_iter()
            .find_map(|(is, what)| is.then_some(what))
    }

    fn behind_links(&self) -> impl Iterator<Item = &Option<String>> {
        let paths = self.targets.iter().filter(|target| target.kind == "path");
        paths.map(|target| &target.leads_to)
    }
}

fn identity(finding: &Finding) -> (Reason, &str) {
    (finding.reason, &finding.subject)
}
