//! Holds a call to what the organisation's file alone would make of it, whatever the user's config adds.

use jiff::Timestamp;

use super::{Case, decide_until};
use crate::model::Reason;

impl Case<'_> {
    pub(super) fn apply_organisation(&mut self, stops_at_denial: bool, now: Timestamp) {
        if let Some(cause) = self.policy.withdrawal() {
            let evidence =
                format!("the organisation's file has changed, and cannot be applied: {cause}");
            self.deny(Reason::InternalError, evidence).advise(
                "The organisation's policy has changed. Ask the user to run `sluicegate check`.",
            );
        }
        let Some(alone) = self.policy.organisations_for(self.call) else {
            return;
        };
        let theirs = decide_until(stops_at_denial, alone, self.session, self.call, now);
        let own = &mut self.verdict;
        let had = own.findings.len();
        for mut finding in theirs.findings {
            let key = (finding.decision, finding.reason, &finding.subject);
            if !(own.findings.iter()).any(|it| (it.decision, it.reason, &it.subject) == key) {
                let evidence = self.policy.secrets().mask(&finding.evidence);
                finding.evidence = format!("{evidence}, by the organisation's file alone");
                own.lifted.retain(|it| it.reason != finding.reason);
                own.findings.push(finding);
            }
        }
        if own.findings.len() > had && !theirs.targets.is_empty() {
            own.targets = theirs.targets;
        }
        add_new(&mut own.questions, theirs.questions);
        add_new(&mut own.spends, theirs.spends);
        add_new(&mut own.remove_fields, theirs.remove_fields);
        add_new(&mut own.drop_fields, theirs.drop_fields);
    }
}

fn add_new<T: PartialEq>(list: &mut Vec<T>, mut more: Vec<T>) {
    more.retain(|it| !list.contains(it));
    list.extend(more);
}
