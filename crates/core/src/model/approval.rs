//! The states of an approval, and the changes that invalidate one.

use super::Reason;

keywords! {
    #[non_exhaustive]
    ApprovalState {
        Pending = "pending",
        Approved = "approved",
        Denied = "denied",
        Revoked = "revoked",
        Expired = "expired",
        /// The call has run.
        Spent = "spent",
        /// The call, its tool or the policy has changed, and the call was decided anew.
        Superseded = "superseded",
        /// The question was left to the coding agent's own permission prompt.
        Delegated = "delegated",
    }
}

impl ApprovalState {
    /// Whether the approval can still let its call run.
    #[doc(hidden)]
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Approved)
    }

    /// Why a call cannot run by an approval that is not open.
    #[doc(hidden)]
    pub fn reason_once_closed(self) -> Reason {
        match self {
            Self::Denied => Reason::ApprovalDenied,
            _ => Reason::ApprovalUnavailable,
        }
    }
}

keywords! {
    /// What has changed since the approver saw the call.
    #[non_exhaustive]
    Changed {
        Policy = "policy",
        Definition = "definition",
        Resource = "resource",
        Reasons = "reasons",
        ApproverRoles = "approver_roles",
    }
}

impl Changed {
    pub fn sentence(self) -> &'static str {
        match self {
            Self::Policy => "the policy has changed",
            Self::Definition => "the tool's definition has changed",
            Self::Resource => "the resource has changed",
            Self::Reasons => "a new reason stands against the call",
            Self::ApproverRoles => "its approver no longer holds the role that it takes",
        }
    }
}
