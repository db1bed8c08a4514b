//! A tool's result or error, in the format of the door that carries it.

use serde_json::{Map, Value, json};

use super::{Frame, fixed_shape};
use crate::model::ToolCall;

/// What a tool answered, on its way to the model.
#[derive(Clone, Debug)]
pub struct Output {
    value: Value,
    shape: Shape,
    failed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    Plain,
    McpResult,
    McpError,
    /// The consumer accepts only this structure, so its texts are edited in place.
    Fixed {
        is_mcp: bool,
    },
}

/// One part of an output.
#[derive(Debug)]
pub enum Piece {
    /// Structured content, a plain value, or text that is a JSON object or array.
    Data(Value),
    /// Any other text.
    Text(String),
    /// An MCP block with no text of its own: an image, a sound, a binary resource or a link.
    Media(Value),
}

impl Output {
    /// What a function returned.
    pub fn value(value: impl Into<Value>) -> Self {
        Self {
            value: value.into(),
            shape: Shape::Plain,
            failed: false,
        }
    }

    /// What a function said when it failed.
    pub fn error(value: impl Into<Value>) -> Self {
        Self {
            failed: true,
            ..Self::value(value)
        }
    }

    /// The `result` of an MCP response. Its `isError` says whether the tool failed.
    pub fn mcp_result(result: Value) -> Self {
        Self {
            failed: result["isError"] == true,
            value: result,
            shape: Shape::McpResult,
        }
    }

    /// The `error` of an MCP response.
    pub fn mcp_error(error: Value) -> Self {
        Self {
            value: error,
            shape: Shape::McpError,
            failed: true,
        }
    }

    /// What a coding agent reports of `call`, in a shape of its own.
    pub fn of_agent(call: &ToolCall, value: Value, failed: bool) -> Self {
        let is_mcp = !call.is_agents_own();
        let is_bare = is_mcp && !fixed_shape::has_blocks(&value);
        Self {
            failed: failed || value["isError"] == true,
            shape: if is_bare {
                Shape::Plain
            } else {
                Shape::Fixed { is_mcp }
            },
            value,
        }
    }

    /// The result of reading a resource or a prompt does not have the shape of a tool's.
    pub fn fit_to(&mut self, call: &ToolCall) {
        if self.shape == Shape::McpResult && call.built_in.is_some() {
            self.shape = Shape::Fixed { is_mcp: false };
        }
    }

    pub fn has_failed(&self) -> bool {
        self.failed
    }

    pub(crate) fn is_mcp_result(&self) -> bool {
        self.shape == Shape::McpResult
    }

    pub fn json(&self) -> &Value {
        &self.value
    }

    pub fn json_mut(&mut self) -> &mut Value {
        &mut self.value
    }

    pub fn into_json(self) -> Value {
        self.value
    }

    /// Where a contract's paths start. For MCP that is the structured content, or else the first text.
    pub fn data(&self) -> &Value {
        match self.shape {
            Shape::McpResult => {}
            Shape::Fixed { is_mcp: true } => return fixed_shape::mcp_data(&self.value),
            _ => return &self.value,
        }
        let blocks = self.value["content"].as_array().into_iter().flatten();
        let first_text = || {
            blocks
                .map(|block| &block["text"])
                .find(|text| text.is_string())
        };
        let structured = Some(&self.value["structuredContent"]).filter(|found| !found.is_null());
        structured.or_else(first_text).unwrap_or(&Value::Null)
    }

    /// All that a model could read as text.
    pub(super) fn readable(&self) -> Vec<&Value> {
        let blocks = self.value["content"]
            .as_array()
            .filter(|_| self.shape == Shape::McpResult);
        let Some(blocks) = blocks else {
            return vec![&self.value];
        };
        let with_text = blocks.iter().filter(|block| !is_binary(block));
        with_text
            .chain([&self.value["structuredContent"]])
            .collect()
    }

    /// Puts all the text into one frame. Structured content becomes text, since a client that is given both may show
    /// the model only the unframed structured content.
    pub fn frame(&mut self, frame: &Frame<'_>) {
        if self.shape != Shape::McpResult {
            return self.rebuild(|piece| frame.around(&piece.into_text()).into());
        }
        let all = blocks(take(&mut self.value, "content")).into_iter();
        let (binary, others): (Vec<_>, Vec<_>) = all.partition(is_binary);
        let text = |mut block: Value| {
            text_of(&mut block)
                .map(std::mem::take)
                .unwrap_or_else(|| block.to_string())
        };
        let mut texts: Vec<String> = others.into_iter().map(text).collect();
        let structured = take(&mut self.value, "structuredContent");
        let repeats = |text: &String| {
            json_in(text).is_some_and(|data| data == structured)
                || structured.as_object().is_some_and(|fields| {
                    fields.len() == 1 && fields.values().all(|field| field == text)
                })
        };
        if !structured.is_null() && !texts.iter().any(repeats) {
            texts.push(as_text(structured));
        }
        let framed = text_block(frame.around(&texts.join("\n")));
        self.value =
            self.mcp_result_of(&self.value, std::iter::once(framed).chain(binary).collect());
    }

    fn mcp_result_of(&self, old: &Value, content: Vec<Value>) -> Value {
        let mut new = Map::from_iter([("content".into(), content.into())]);
        if self.failed {
            new.insert("isError".into(), true.into());
        }
        if old["resultType"] == "complete" {
            new.insert("resultType".into(), "complete".into());
        }
        new.into()
    }

    /// Makes the output anew from what `edit` returns for each piece. Nothing else of the tool's is
    /// carried over. Where there is structured content it is the only piece, and the text is written
    /// from it, because a server's own text may hold the same data in any layout. Media stay if `edit` returns them.
    pub fn rebuild(&mut self, mut edit: impl FnMut(Piece) -> Value) {
        let mut old = self.value.take();
        self.value = match self.shape {
            Shape::Plain => match old {
                Value::String(text) => as_text(edit(Piece::from_text(text))).into(),
                data => edit(Piece::Data(data)),
            },
            Shape::McpError => {
                let message = as_text(take(&mut old, "message"));
                let code = old["code"].as_i64().unwrap_or(INTERNAL_ERROR);
                json!({ "code": code, "message": as_text(edit(Piece::from_text(message))) })
            }
            Shape::Fixed { .. } => {
                fixed_shape::edit_texts(&mut old, &mut |text| {
                    as_text(edit(Piece::from_text(text)))
                });
                old
            }
            Shape::McpResult => match take(&mut old, "structuredContent") {
                Value::Null => {
                    let pieces = blocks(take(&mut old, "content"))
                        .into_iter()
                        .map(Piece::from_block);
                    let content = pieces.filter_map(|piece| {
                        match (matches!(piece, Piece::Media(_)), edit(piece)) {
                            (true, block @ Value::Object(_)) => Some(block),
                            (_, edited) => (edited != "").then(|| text_block(as_text(edited))),
                        }
                    });
                    self.mcp_result_of(&old, content.collect())
                }
                structured => {
                    let edited = edit(Piece::from_value(structured));
                    let mut new =
                        self.mcp_result_of(&old, vec![text_block(as_text(edited.clone()))]);
                    if edited.is_object() || edited.is_array() {
                        new["structuredContent"] = edited;
                    }
                    new
                }
            },
        };
    }
}

const INTERNAL_ERROR: i64 = -32603;

impl Piece {
    pub(super) fn from_value(value: Value) -> Self {
        match value {
            Value::String(text) => Self::from_text(text),
            data => Self::Data(data),
        }
    }

    fn into_text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Data(value) | Self::Media(value) => value.to_string(),
        }
    }

    fn from_text(text: String) -> Self {
        json_in(&text).map_or(Self::Text(text), Self::Data)
    }

    fn from_block(mut block: Value) -> Self {
        match text_of(&mut block) {
            Some(text) => Self::from_text(std::mem::take(text)),
            None => Self::Media(block),
        }
    }
}

/// How many levels of JSON in a string of JSON are read. Each has its own limit on nesting.
pub(super) const DEEPEST_JSON_IN_TEXT: usize = 4;

/// The object or array that `text` spells.
pub(super) fn json_in(text: &str) -> Option<Value> {
    let text = text.trim_start_matches('\u{feff}').trim_start();
    text.starts_with(['{', '['])
        .then(|| serde_json::from_str(text).ok())?
}

pub(super) fn as_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

fn is_binary(block: &Value) -> bool {
    block["type"] == "image" || block["type"] == "audio" || block["resource"]["blob"].is_string()
}

fn text_of(block: &mut Value) -> Option<&mut String> {
    let place = if block["type"] == "resource" {
        "/resource/text"
    } else {
        "/text"
    };
    match block.pointer_mut(place)? {
        Value::String(text) => Some(text),
        _ => None,
    }
}

fn text_block(text: String) -> Value {
    let mut block = json!({ "type": "text" });
    block["text"] = text.into();
    block
}

fn blocks(content: Value) -> Vec<Value> {
    match content {
        Value::Array(blocks) => blocks,
        _ => Vec::new(),
    }
}

fn take(object: &mut Value, key: &str) -> Value {
    object.get_mut(key).map(Value::take).unwrap_or_default()
}
