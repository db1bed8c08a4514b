//! Signs that a result addresses the model. They inform people and rules; no promise rests on them.

use super::Output;
use crate::normalise::{Sought, any_view};
use crate::signs::PHRASES;
use crate::text::strings;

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

/// No pattern matches anything shorter.
const SHORTEST_SIGN: usize = 6;

impl Output {
    pub fn alerts(&self) -> Vec<Alert> {
        let mut raised = 0_u8;
        let texts = self.readable().into_iter().flat_map(strings);
        for text in texts.filter(|text| text.len() >= SHORTEST_SIGN) {
            any_view(text, Sought::Phrases, |view| {
                raised |= PHRASES.matches(view);
                raised.count_ones() as usize == Alert::ALL.len()
            });
        }
        let is_raised = |alert: &Alert| raised >> *alert as u8 & 1 == 1;
        Alert::ALL.iter().copied().filter(is_raised).collect()
    }
}
