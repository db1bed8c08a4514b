//! The decision card.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sluicegate_core::{
    ApprovalRequest, Approvers, Changed, Decision, Finding, JudgedTarget, Label, Lifted, Origin,
    Reason, Risk,
};

use super::RaisedAlert;

/// A decision in full, for the host, the approver and the audit log.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Card {
    pub decision_id: String,
    /// The user on whose behalf the call is made.
    pub subject: String,
    pub tenant: String,
    /// The call's first target.
    pub resource: Option<String>,
    /// The tool, as `server.tool`.
    pub action: String,
    /// The resource's version when it was last seen, in any session of the tenant.
    pub resource_version: Option<String>,
    pub decision: Decision,
    /// The main reason. `None` for a call with no findings.
    pub reason_code: Option<Reason>,
    pub reasons: Vec<Reason>,
    pub obligations: Vec<Obligation>,
    /// The sensitive fields that are taken out of the result.
    pub remove_fields: Vec<String>,
    /// The fields among `remove_fields` that the call asks for, and must leave out.
    pub drop_fields: Vec<String>,
    pub risk: Risk,
    /// Who may approve the call, at that risk.
    pub approvers: Approvers,
    /// Who may turn the approval into a grant. That can be stricter, since a grant may later lift a riskier finding.
    pub grantors: Approvers,
    /// An earlier approval of the same call, which no longer counts.
    pub supersedes: Option<Supersession>,
    pub policy_version: String,
    /// When the chance to approve and run the call ends.
    pub expires_at: Option<Timestamp>,
    /// The tool by which `sluicegate undo` would compensate for the call.
    pub undo: Option<String>,
    pub evidence: Evidence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Obligation {
    /// The call is decided again when its approval is spent.
    RecheckBeforeDispatch,
    RunConfined,
    /// See [`Card::remove_fields`].
    RemoveFields,
    /// See [`Card::approvers`].
    ApproverRole,
    OtherThanRequester,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Supersession {
    pub decision_id: String,
    pub changed: Changed,
}

/// Never shown to the model, which could use it to find a way around the policy.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evidence {
    /// What the session had seen when the call was decided.
    pub session: Label,
    pub findings: Vec<Finding>,
    pub lifted: Vec<Lifted>,
    pub targets: Vec<JudgedTarget>,
    /// The alerts that earlier results in the session have raised, the latest first.
    pub alerts: Vec<RaisedAlert>,
}

impl Card {
    /// The site that [`Remember::Site`](crate::Remember::Site) would allow, if that settles the call.
    pub fn site_to_offer(&self) -> Option<&str> {
        let is_about_target =
            |reason: &Reason| matches!(reason, Reason::Trifecta | Reason::UnvouchedTarget);
        let mut unvouched = self
            .evidence
            .targets
            .iter()
            .filter(|target| target.origin == Origin::Unvouched);
        let only = unvouched.next().filter(|_| unvouched.next().is_none())?;
        self.reasons
            .iter()
            .all(is_about_target)
            .then_some(only.site_to_grant()?)
    }

    /// The unvouched target that a finding is about, if it is about one.
    #[doc(hidden)]
    pub fn target_of(&self, finding: &Finding) -> Option<&JudgedTarget> {
        self.target_finder()(finding)
    }

    /// [`target_of`](Self::target_of) for many findings, which reads the targets only once.
    #[doc(hidden)]
    pub fn target_finder<'a>(&'a self) -> impl Fn(&Finding) -> Option<&'a JudgedTarget> {
        let unvouched =
            (self.evidence.targets.iter().rev()).filter(|it| it.origin == Origin::Unvouched);
        let by_start: std::collections::HashMap<_, _> = unvouched
            .map(|it| (format!("{} `{}`", it.kind, it.summary), it))
            .collect();
        move |finding| {
            let is_about_target =
                matches!(finding.reason, Reason::Trifecta | Reason::UnvouchedTarget);
            let ends = (finding.evidence.match_indices('`')).take_while(|_| is_about_target);
            let found = ends.filter_map(|(at, _)| by_start.get(&finding.evidence[..=at]).copied());
            // They are in one list, so this is the first.
            found.min_by_key(|it| std::ptr::from_ref(*it))
        }
    }

    pub(crate) fn as_request(&self) -> ApprovalRequest<'_> {
        ApprovalRequest {
            id: &self.decision_id,
            tenant: &self.tenant,
            requester: &self.subject,
            risk: self.risk,
            approvers: &self.approvers,
            grantors: &self.grantors,
        }
    }

    /// The same card, denied for a reason that arose outside the policy.
    pub(crate) fn denied(mut self, reason: Reason) -> Self {
        self.decision = Decision::Deny;
        self.reason_code = Some(reason);
        self.reasons.insert(0, reason);
        self.obligations.clear();
        self.expires_at = None;
        self
    }
}
