//! What a recording keeps of a verdict.

use std::collections::BTreeSet;

use serde::Serialize;
use sluicegate_core::{Decision, Reason, Verdict};

/// The reasons that come from people, the judge or a crash, and not from the policy.
const CIRCUMSTANCES: [Reason; 5] = [
    Reason::ApprovalDenied,
    Reason::JudgeRefused,
    Reason::ResourceUnread,
    Reason::SplitCall,
    Reason::UnknownOutcome,
];

/// What a policy says of a call by itself, before any grant, approval or judge.
#[derive(Clone, Debug, Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Ruled {
    pub decision: Decision,
    pub reasons: Vec<Reason>,
}

impl Ruled {
    pub(crate) fn by(verdict: &Verdict) -> Self {
        let standing = verdict.findings.iter().map(|it| (it.decision, it.reason));
        let granted = verdict.lifted.iter().filter(|it| it.is_by_grant());
        let mut all: Vec<_> = standing
            .chain(granted.map(|it| (Decision::Ask, it.reason)))
            .filter(|(_, reason)| !CIRCUMSTANCES.contains(reason))
            .collect();
        all.sort_by_key(|&(decision, reason)| (std::cmp::Reverse(decision), reason));
        // Keep each reason once: strict mode can both deny and ask for the same reason.
        let mut seen = BTreeSet::new();
        all.retain(|(_, reason)| seen.insert(*reason));
        Self {
            decision: all.first().map_or(Decision::Allow, |first| first.0),
            reasons: all.into_iter().map(|(_, reason)| reason).collect(),
        }
    }
}
