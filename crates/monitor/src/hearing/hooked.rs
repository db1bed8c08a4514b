//! The two turns that a hearing takes only for a coding agent's calls.

use sluicegate_core::{Decision, Mode, Reason, Verdict};

use super::{Hearing, Ruling};
use crate::Error;
use crate::store::approvals::{self, ApprovalState};
use crate::store::new_id;

impl Hearing<'_> {
    pub fn verdict(&self) -> &Verdict {
        &self.verdict
    }

    /// Whether the call needs a person who has not answered yet.
    pub fn needs_answer(&self) -> Result<bool, Error> {
        let earlier = approvals::live(self.tx, &self.session, &self.digest, self.now)?;
        Ok(self.monitor.policy.mode() != Mode::Observe
            && self.verdict.decision() == Decision::Ask
            // An agent's prompt cannot tell who answers it.
            && !self.monitor.policy.approvers(self.verdict.risk()).are_restricted()
            && self.earlier()?.is_none()
            && earlier.is_none_or(|approval| approval.state == ApprovalState::Pending))
    }

    /// Leaves the question to the agent's own prompt. No hook runs between a yes and the tool, so
    /// the dispatch is recorded now, and the result's label joins now.
    pub fn delegate(self) -> Result<Ruling, Error> {
        if let Some(pending) = approvals::live(self.tx, &self.session, &self.digest, self.now)? {
            approvals::close(
                self.tx,
                &pending.card.decision_id,
                ApprovalState::Superseded,
            )?;
        }
        let card = self.card(new_id("d")?);
        let about = self.about(&card);
        approvals::insert(
            self.tx,
            &about,
            &card,
            &self.binding(),
            self.call,
            &self.verdict,
            self.now,
        )?;
        approvals::close(self.tx, &card.decision_id, ApprovalState::Delegated)?;
        let approver = format!("left to the prompt of {}", about.agent);
        self.dispatch(card, Some(approver))
    }

    /// The gateway knows the tool's definition, which the hook did not. `None` if that changes nothing.
    pub fn overrule(self) -> Result<Option<Ruling>, Error> {
        // The hook has counted this very call against the quotas.
        let mut findings = self.verdict.findings.iter();
        let is_denied = findings.any(|finding| {
            finding.decision == Decision::Deny && finding.reason != Reason::QuotaExceeded
        });
        if self.monitor.policy.mode() == Mode::Observe || !is_denied {
            return Ok(None);
        }
        let refusal = self.refusal(self.card(new_id("d")?));
        self.stop(refusal).map(Some)
    }

    /// The card of the decision that the hook recorded under this id.
    pub fn card_of_claim(&self, decision_id: &str) -> crate::Card {
        crate::Card {
            decision: Decision::Allow,
            ..self.card(decision_id.to_owned())
        }
    }
}
