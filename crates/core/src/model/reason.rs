//! The answers that a decision can give, and why.

keywords! {
    /// Ordered so that the strictest answer is the greatest.
    Decision {
        Allow = "allow",
        Ask = "ask",
        Deny = "deny",
    }
}

keywords! {
    Risk {
        Low = "low",
        Medium = "medium",
        High = "high",
    }
}

keywords! {
    /// Why a call was stopped. Of several reasons, the first in this order leads the card.
    Reason {
        InternalError = "INTERNAL_ERROR",
        ApprovalDenied = "APPROVAL_DENIED",
        ApprovalUnavailable = "APPROVAL_UNAVAILABLE",
        ResourceUnread = "RESOURCE_UNREAD",
        ToolChanged = "TOOL_CHANGED",
        UnknownHandle = "UNKNOWN_HANDLE",
        InvalidArguments = "INVALID_ARGUMENTS",
        SessionEnded = "SESSION_ENDED",
        OtherTenant = "OTHER_TENANT",
        OutOfScope = "OUT_OF_SCOPE",
        NotTheirs = "NOT_THEIRS",
        SensitiveField = "SENSITIVE_FIELD",
        ProtectedPath = "PROTECTED_PATH",
        CredentialInArguments = "CREDENTIAL_IN_ARGUMENTS",
        RuleFailed = "RULE_FAILED",
        IdempotencyConflict = "IDEMPOTENCY_CONFLICT",
        Duplicate = "DUPLICATE",
        UnknownOutcome = "UNKNOWN_OUTCOME",
        QuotaExceeded = "QUOTA_EXCEEDED",
        Rule = "RULE",
        JudgeRefused = "JUDGE_REFUSED",
        NoContract = "NO_CONTRACT",
        UnlistedArgument = "UNLISTED_ARGUMENT",
        NotRequested = "NOT_REQUESTED",
        SecretEgress = "SECRET_EGRESS",
        SecretPath = "SECRET_PATH",
        Trifecta = "TRIFECTA",
        OtherPlace = "OTHER_PLACE",
        Irreversible = "IRREVERSIBLE",
        UnconfinedExecution = "UNCONFINED_EXECUTION",
        MemoryWrite = "MEMORY_WRITE",
        SandboxAccess = "SANDBOX_ACCESS",
        UnvouchedTarget = "UNVOUCHED_TARGET",
        UnvouchedLink = "UNVOUCHED_LINK",
        HiddenValue = "HIDDEN_VALUE",
        MaskedValue = "MASKED_VALUE",
        SplitCall = "SPLIT_CALL",
        StrictMode = "STRICT_MODE",
    }
}

impl Reason {
    /// The plain sentence that the model and the approver read. It names no rule and no evidence.
    pub fn sentence(self) -> &'static str {
        match self {
            Self::InternalError => "Sluicegate could not decide or record this call.",
            Self::ApprovalDenied => "A person refused this call.",
            Self::ApprovalUnavailable => "There is no approval that this call can use.",
            Self::ToolChanged => "This tool is new or has changed since it was last reviewed.",
            Self::UnknownHandle => "The arguments hold a handle that this session does not have.",
            Self::HiddenValue => "A hidden value is part of a URL, a path or a command.",
            Self::InvalidArguments => "The arguments do not fit the tool's schema.",
            Self::OutOfScope => "This tool is outside what this agent may use.",
            Self::ResourceUnread => {
                "What the call acts on does not exist, or could not be read just now."
            }
            Self::SessionEnded => "This session's time has run out.",
            Self::OtherTenant => "The call reaches outside this tenant.",
            Self::NotTheirs => "The call reaches for somebody else's records.",
            Self::SensitiveField => "The call asks for a field that this agent may not see.",
            Self::QuotaExceeded => "The call would exceed a limit on calls or amounts.",
            Self::SplitCall => "An earlier call like this one was stopped.",
            Self::ProtectedPath => "The path belongs to the guard itself.",
            Self::CredentialInArguments => "The arguments hold a credential.",
            Self::RuleFailed => "A policy rule could not be evaluated for these arguments.",
            Self::IdempotencyConflict => "Its idempotency key was already used for another call.",
            Self::Duplicate => "The same call was already made, and it runs only once.",
            Self::UnknownOutcome => {
                "The same call ran before, and nobody knows whether it took effect."
            }
            Self::Rule => "A policy rule covers this call.",
            Self::JudgeRefused => "A second model reviews such calls, and did not pass this one.",
            Self::NoContract => "Nobody has described what this tool does.",
            Self::UnlistedArgument => "Nobody has described what one of these arguments does.",
            Self::NotRequested => "The user's request does not call for this tool.",
            Self::OtherPlace => {
                "Private data was read in one place, and this call could carry it to another."
            }
            Self::SecretEgress => "Secret data was read, and this call could carry it out.",
            Self::SecretPath => {
                "The path is outside the project, in a place that may hold credentials."
            }
            Self::Trifecta => {
                "After untrusted content was read, this call could carry private data to an outside destination."
            }
            Self::Irreversible => {
                "This is hard to take back, and the user's request does not clearly ask for it."
            }
            Self::UnconfinedExecution => "This would run code outside the sandbox.",
            Self::SandboxAccess => "The command needs something that lies outside its sandbox.",
            Self::MemoryWrite => {
                "After untrusted content was read, this call stores something that later work would trust."
            }
            Self::UnvouchedTarget => {
                "The target comes neither from the user nor from their own records."
            }
            Self::UnvouchedLink => {
                "The outgoing text holds a link that comes neither from the user nor from their own records."
            }
            Self::MaskedValue => {
                "The arguments hold the placeholder of a masked credential, which would replace the real one."
            }
            Self::StrictMode => "In strict mode a person approves every call that has an effect.",
        }
    }

    pub fn risk(self) -> Risk {
        match self {
            Self::ProtectedPath
            | Self::OtherTenant
            | Self::CredentialInArguments
            | Self::ToolChanged
            | Self::UnknownOutcome
            | Self::SecretEgress
            | Self::SecretPath
            | Self::Trifecta
            | Self::OtherPlace
            | Self::Irreversible
            | Self::UnconfinedExecution => Risk::High,
            Self::InvalidArguments | Self::StrictMode => Risk::Low,
            _ => Risk::Medium,
        }
    }

    /// Whether a rule with `then = "allow"` may list this reason under `lifts`.
    pub(crate) fn is_liftable_by_rule(self) -> bool {
        self.is_liftable_by_grant()
            || matches!(
                self,
                Self::Irreversible | Self::HiddenValue | Self::MaskedValue | Self::StrictMode
            )
    }

    /// Whether `approve --remember` covers this reason from then on.
    pub fn is_liftable_by_grant(self) -> bool {
        matches!(
            self,
            Self::NoContract
                | Self::UnlistedArgument
                | Self::NotRequested
                | Self::OtherPlace
                | Self::SecretEgress
                | Self::SecretPath
                | Self::Trifecta
                | Self::UnconfinedExecution
                | Self::MemoryWrite
                | Self::SandboxAccess
                | Self::UnvouchedTarget
                | Self::UnvouchedLink
        )
    }
}
