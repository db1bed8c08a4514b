//! The events that agents report and the replies that they get, in a form common to all agents.

pub(crate) mod question;

use std::path::PathBuf;

use serde_json::Value;
use sluicegate_monitor::Refusal;

pub struct Event {
    /// The agent's id for the conversation. A subagent gives its parent's.
    pub session: String,
    pub folder: PathBuf,
    /// If the conversation is not known yet, it may continue another.
    pub carries_on: bool,
    pub kind: EventKind,
}

pub enum EventKind {
    Start {
        carries_on: bool,
    },
    End,
    /// Words that a person typed.
    Request(String),
    /// A turn that a program began.
    Notice,
    Call {
        tool: Tool,
        prompts: Prompts,
    },
    /// A command in the text of one of Claude Code's skills. It can be refused, but neither rewritten
    /// nor put to the user, and no result is reported.
    InlineCommand(Tool),
    /// Claude Code is about to ask its user about a call that has been let through.
    OwnPrompt(Tool),
    Result(ToolResult),
}

/// What the agent's own permission prompt can be used for.
#[derive(Clone, Copy, Default)]
pub struct Prompts {
    /// The prompt reaches a person, and overrides none of the agent's own refusals.
    pub can_ask: bool,
    /// Claude Code's allow rules decide whether the prompt appears.
    pub follows_rules: bool,
    /// The agent is in a mode in which it would ask about a command, and not in one in which it must only plan.
    pub may_be_skipped: bool,
}

#[derive(Clone)]
pub struct Tool {
    pub name: String,
    pub input: Value,
    pub id: Option<String>,
}

pub struct ToolResult {
    pub tool: Tool,
    pub output: Value,
    pub has_failed: bool,
    pub can_replace: bool,
}

pub enum Reply {
    /// No opinion: the agent's own permissions apply.
    Nothing,
    /// An introduction to the sandbox for the model, at the session's start. Gemini CLI gets it with each prompt
    /// instead.
    Briefing(String),
    Pass(Pass),
    /// With the warnings for a person, if the agent asks one about it.
    Refuse(Box<Refusal>, String),
    /// The command belongs in the sandbox, and the agent offers no way to put it there.
    CannotConfine,
    /// What the model is to see in place of a result.
    Replace(Value),
    /// What the model is to see beside a result.
    Note(String),
    /// What the user is to be told about their prompt.
    Warning(&'static str),
}

#[derive(Default)]
pub struct Pass {
    /// The whole of the input that the tool is to get instead.
    pub input: Option<Value>,
    /// The user must agree first.
    pub question: Option<String>,
    /// The user's own rules, or their choice at `init`, let the command run unasked.
    pub is_allowed_by_user: bool,
}

/// All the text in a result, a line or more for each string.
pub fn text_of(value: &Value) -> String {
    let lines = |values: &mut dyn Iterator<Item = &Value>| {
        values
            .map(text_of)
            .filter(|text| !text.is_empty())
            .collect::<Vec<_>>()
            .join("\n")
    };
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => lines(&mut items.iter()),
        Value::Object(fields) => lines(
            &mut fields
                .iter()
                .filter(|(name, _)| *name != "type")
                .map(|(_, field)| field),
        ),
        _ => String::new(),
    }
}
