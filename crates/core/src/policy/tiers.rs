//! Risk tiers: who may approve a stopped call, and for how long.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::Policy;
use super::error::Problems;
use super::file::{Span, Text};
use super::roles::Roles;
use crate::model::Risk;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TierTable {
    #[serde(default)]
    roles: Vec<Text>,
    #[serde(default)]
    other_than_requester: bool,
    elicitation: Option<Spanned<bool>>,
    expires: Option<Span>,
}

/// Who may approve a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Approvers {
    /// The approver needs one of these in the call's tenant. With none, anybody may approve.
    pub roles: Vec<String>,
    pub other_than_requester: bool,
    /// Whether the client's own word that its user agreed is enough.
    pub elicitation: bool,
}

impl Approvers {
    /// Whether it matters who approves.
    pub fn are_restricted(&self) -> bool {
        self.other_than_requester || !self.roles.is_empty()
    }

    /// Whether somebody who holds these roles meets the role requirement.
    #[doc(hidden)]
    pub fn are_among(&self, held: &std::collections::BTreeSet<String>) -> bool {
        self.roles.is_empty() || self.roles.iter().any(|role| held.contains(role))
    }
}

pub(crate) struct Tiers([(Approvers, Option<Duration>); 3]);

impl Tiers {
    pub(super) fn build(
        [low, medium, high]: [TierTable; 3],
        roles: &Roles,
        problems: &mut Problems,
    ) -> Self {
        let mut below = Approvers::default();
        let tiers = [(Risk::Low, low), (Risk::Medium, medium), (Risk::High, high)];
        Self(tiers.map(|(risk, table)| {
            for role in &table.roles {
                roles.check_name(role, problems);
            }
            // A higher risk must never be easier to approve because its table was left out.
            let mut approvers = Approvers {
                roles: table.roles.into_iter().map(Text::into_inner).collect(),
                other_than_requester: table.other_than_requester || below.other_than_requester,
                elicitation: false,
            };
            if approvers.roles.is_empty() {
                approvers.roles.clone_from(&below.roles);
            }
            approvers.elicitation = match table.elicitation {
                Some(stated) if *stated.get_ref() && approvers.other_than_requester => {
                    problems.error(
                        stated.span(),
                        format!("the {risk} tier needs somebody other than the requester, but a client speaks only for the requester"),
                        "remove `elicitation = true`, or `other_than_requester` here and in the tiers below",
                    );
                    false
                }
                Some(stated) => stated.into_inner(),
                None if approvers.are_restricted() => false,
                None => risk == Risk::Low || (risk == Risk::Medium && below.elicitation),
            };
            below = approvers.clone();
            (approvers, table.expires.map(|span| span.0))
        }))
    }

    fn of(&self, risk: Risk) -> &(Approvers, Option<Duration>) {
        let [low, medium, high] = &self.0;
        match risk {
            Risk::Low => low,
            Risk::Medium => medium,
            Risk::High => high,
        }
    }
}

impl Policy {
    pub fn approvers(&self, risk: Risk) -> &Approvers {
        &self.tiers.of(risk).0
    }

    /// How long after a call of this risk was stopped it can be approved and run.
    pub fn approval_lifetime_at(&self, risk: Risk) -> Duration {
        self.tiers.of(risk).1.unwrap_or(self.approval_lifetime)
    }
}
