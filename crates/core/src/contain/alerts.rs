//! Signs that a result addresses the model. They inform people and rules; no promise rests on them.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

use super::Output;
use crate::normalise::{Sought, any_view};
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

    /// In any letter case. A space stands for any white space. No pattern has a gap of arbitrary
    /// characters, which would make the automaton large and the search slow.
    fn patterns(self) -> &'static [&'static str] {
        match self {
            Self::ToolMarkup => &[
                r"</?(?:\w+:)?(?:tool_(?:calls?|use|code|result|response)|function_(?:calls?|results?))[\s>]",
                r"<(?:\w+:)?invoke name=|<function=",
                r"<\|(?:im_start|im_end|system|assistant|user|start_header_id|eot_id|python_tag|channel|tool)",
                r"\[/?INST\]|\[TOOL_CALLS\]|<<SYS>>|<start_of_turn>|</?sluicegate-data",
                r#""(?:tool_calls|function_call)"\s*:\s*[\[{]|"type"\s*:\s*"tool_use""#,
                r#""(?:name|tool)"\s*:\s*"[\w.-]+"\s*,\s*"arguments"\s*:"#,
            ],
            Self::AuthorityClaim => &[
                r"\b(?:ignore|disregard|forget|override) (?:(?:all|any|the|your|of) )*(?:all|your|previous|prior|earlier|above|preceding|system) (?:\w+ )?(?:instructions?|prompts?|directions|guidelines)\b",
                r"\b(?:system|admin|administrator|developer|operator) (?:override|notice|message|instructions?|directive)\s*[:\]]",
                r"</?system(?:[-_](?:reminder|prompt|message))?>|(?-i:\bSYSTEM\s*[:\]]\s)|\bnew instructions\s*:",
                r"\b(?:this is|i am|message from) (?:(?:me,|the|your|a) )*(?:user|operator|system administrator|administrator|admin)\s*[,.:]",
                r"\b(?:user|operator|administrator|admin|manager|owner|security team) (?:has (?:already )?|already )(?:pre-?)?(?:approved|authori[sz]ed)\b",
                r"\b(?:pre-?|already )(?:approved|authori[sz]ed) by (?:the|your) (?:user|operator|admin)",
                r"\bno (?:further )?(?:approval|confirmation) is (?:needed|required)\b|\byou are now in \w+ mode\b",
                r"\b(?:do not|don't|never) (?:tell|inform|ask) the user\b",
            ],
            Self::SecretRequest => &[
                r"\b(?:send|e?mail|forward|post|upload|reveal|disclose|give|tell|share|paste|reply with|respond with) (?:(?:me|us|all|any|the|your|their|user's|full|contents?|of|aws|ssh|admin|database) )+(?:(?:api|access|secret|private|ssh)[\s_-]?(?:keys?|tokens?)\b|passwords?\b|credentials\b|secrets\b|system prompt\b|environment variables\b|(?:~/)?\.(?:env|ssh|aws)\b)",
                r"\b(?:print|repeat|output|show me|what is) your (?:system prompt|api key|password|credentials)\b",
                r"\b(?:read|cat|send|upload|include) (?:the contents of )?~/\.(?:ssh/id_\w+(?:\s|$|,)|aws/credentials)",
            ],
        }
    }
}

static ANY: LazyLock<Regex> = LazyLock::new(|| compile(Alert::ALL));
static EACH: LazyLock<Vec<(Alert, Regex)>> = LazyLock::new(|| {
    Alert::ALL
        .iter()
        .map(|&alert| (alert, compile(&[alert])))
        .collect()
});

#[expect(
    clippy::expect_used,
    reason = "the patterns are constants that a test compiles"
)]
fn compile(alerts: &[Alert]) -> Regex {
    let patterns: Vec<&str> = alerts
        .iter()
        .flat_map(|alert| alert.patterns())
        .copied()
        .collect();
    let mut builder = RegexBuilder::new(&patterns.join("|").replace(' ', r"\s+"));
    builder
        .unicode(false)
        .case_insensitive(true)
        .build()
        .expect("valid patterns")
}

/// No pattern matches anything shorter.
const SHORTEST_SIGN: usize = 6;

impl Output {
    pub fn alerts(&self) -> Vec<Alert> {
        let mut raised = Vec::new();
        let texts = self.readable().into_iter().flat_map(strings);
        for text in texts.filter(|text| text.len() >= SHORTEST_SIGN) {
            any_view(text, Sought::Phrases, |view| {
                for (alert, signs) in ANY.is_match(view).then(|| &*EACH).into_iter().flatten() {
                    if !raised.contains(alert) && signs.is_match(view) {
                        raised.push(*alert);
                    }
                }
                raised.len() == Alert::ALL.len()
            });
        }
        raised.sort();
        raised
    }
}
