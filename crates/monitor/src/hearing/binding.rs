//! What an approval asks of its approver, and whether it still fits the call.

use sluicegate_core::{Approvers, Decision, Reason, Risk};

use super::Hearing;
use crate::store::approvals::{self, ApprovalState, Stored};
use crate::store::approvers::holds_a_role;
use crate::store::audit::About;
use crate::store::new_id;
use crate::{Changed, Error, Obligation, Refusal, Supersession};

impl Hearing<'_> {
    /// All that an approval is good for, besides the reasons that its approver saw.
    pub(super) fn binding(&self) -> String {
        format!("{} {}", self.bound_call(), self.version)
    }

    fn bound_call(&self) -> String {
        let principal = &self.session.principal;
        let definition = self.call.definition.as_ref();
        self.monitor.store.digest(&[
            &principal.user,
            &principal.tenant,
            &principal.agent,
            self.session.id.as_str(),
            &self.digest,
            definition.map_or("", |definition| definition.hash()),
            self.monitor.policy.version(),
        ])
    }

    /// Closes an approval that no longer fits, and notes why for the card that replaces it.
    pub(super) fn keep_if_fitting(
        &mut self,
        approval: Option<Stored>,
        decision: Decision,
    ) -> Result<Option<Stored>, Error> {
        let Some(approval) = approval else {
            return Ok(None);
        };
        match self.change_since(&approval)? {
            None => return Ok(Some(approval)),
            // What denies the call may pass, as an hour's quota does, and the approval is then good.
            Some(Changed::Reasons | Changed::Resource) if decision == Decision::Deny => {}
            Some(changed) => {
                let decision_id = approval.card.decision_id;
                approvals::close(self.tx, &decision_id, ApprovalState::Superseded)?;
                self.supersedes = Some(Supersession {
                    decision_id,
                    changed,
                });
            }
        }
        Ok(None)
    }

    fn change_since(&self, approval: &Stored) -> Result<Option<Changed>, Error> {
        let card = &approval.card;
        Ok(if card.policy_version != self.monitor.policy.version() {
            Some(Changed::Policy)
        } else if !approval.binding.starts_with(&self.bound_call()) {
            Some(Changed::Definition)
        } else if approval.binding != self.binding() {
            Some(Changed::Resource)
        } else if !approval.covers(&self.verdict) {
            Some(Changed::Reasons)
        } else if let Some(approver) = &approval.decided_by
            && !holds_a_role(self.tx, approver, &card.tenant, &card.approvers, self.now)?
        {
            Some(Changed::ApproverRoles)
        } else {
            None
        })
    }

    /// Denies the call for a reason that arose outside the policy.
    pub fn refuse(self, reason: Reason) -> Result<Refusal, Error> {
        let refusal = Refusal::new(self.card(new_id("d")?).denied(reason), None);
        self.stop(refusal.clone()).map(|_| refusal)
    }

    /// For an event that comes before the call's decision.
    pub fn about_proposal(&self) -> About {
        About {
            call_id: None,
            decision_id: None,
            ..self.about(&self.card(String::new()))
        }
    }

    /// A grant for a target also lifts the trifecta, once the session has read private data.
    pub(super) fn grantors(&self) -> &Approvers {
        let mut findings = self.verdict.findings.iter();
        let risk = match findings.any(|finding| finding.reason == Reason::UnvouchedTarget) {
            true => Risk::High,
            false => self.verdict.risk(),
        };
        self.monitor.policy.approvers(risk)
    }

    pub(super) fn obligations(&self) -> Vec<Obligation> {
        let asks = self.verdict.decision() == Decision::Ask;
        let approvers = self.monitor.policy.approvers(self.verdict.risk());
        [
            (self.call.confined, Obligation::RunConfined),
            (
                !self.verdict.remove_fields.is_empty(),
                Obligation::RemoveFields,
            ),
            (
                asks && !approvers.roles.is_empty(),
                Obligation::ApproverRole,
            ),
            (
                asks && approvers.other_than_requester,
                Obligation::OtherThanRequester,
            ),
        ]
        .into_iter()
        .filter_map(|(applies, obligation)| applies.then_some(obligation))
        .collect()
    }
}
