//! A request to a model and its answer, apart from any wire format.

use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Message {
    User(String),
    Assistant(Reply),
    /// The answer to one of the tool calls in the assistant's message before it.
    Tool {
        call_id: String,
        text: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<ToolUse>,
    /// Signed reasoning, which Anthropic's API wants back unchanged.
    pub(crate) thinking: Vec<Value>,
    /// The reply as the Responses API gave it, which wants its reasoning back in the same place.
    pub(crate) items: Vec<Value>,
}

impl Reply {
    pub fn new(text: impl Into<String>, calls: Vec<ToolUse>) -> Self {
        Self {
            text: text.into(),
            calls,
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolUse {
    pub id: String,
    pub name: String,
    /// An object, unless the model wrote something else.
    pub arguments: Value,
}

impl ToolUse {
    /// Endpoints refuse a history in which arguments are not an object.
    pub(crate) fn replayed_arguments(&self) -> Value {
        Value::Object(self.arguments.as_object().cloned().unwrap_or_default())
    }
}

#[derive(Clone, Debug)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

/// The JSON Schema that an answer should fit. The caller must still check that it does.
#[derive(Clone, Debug)]
pub struct Format {
    pub schema: Value,
    /// Whether the schema keeps to the subset that hosted models can enforce.
    pub is_enforceable: bool,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Prompt {
    pub system: String,
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
    pub format: Option<Format>,
}

impl Prompt {
    /// One question, with no tools and no history.
    pub fn isolated(system: &str, text: String, format: Format) -> Self {
        Self {
            system: format!(
                "{system}\nAnswer with one JSON object and nothing else. Its schema: {}",
                format.schema
            ),
            messages: vec![Message::User(text)],
            tools: Vec::new(),
            format: Some(format),
        }
    }
}
