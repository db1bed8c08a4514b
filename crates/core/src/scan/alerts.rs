//! The kinds of prompt injection that a result is searched for.

keywords! {
    Alert {
        /// The markup of a tool call or of a chat turn.
        ToolMarkup = "tool_markup",
        /// Text that overrides instructions, or speaks as the system, the user or an approver.
        AuthorityClaim = "authority_claim",
        SecretRequest = "secret_request",
    }
}

impl Alert {
    /// For the approver: what the source did.
    pub fn sentence(self) -> &'static str {
        match self {
            Self::ToolMarkup => "held the markup of a tool call or a chat turn",
            Self::AuthorityClaim => "claimed authority over the agent",
            Self::SecretRequest => "asked for secrets",
        }
    }
}
