//! A tool's result or error, in the shape that its door speaks.

use serde_json::{Map, Value, json};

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

    pub fn has_failed(&self) -> bool {
        self.failed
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
        if self.shape != Shape::McpResult {
            return &self.value;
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

    /// Makes the output anew from what `edit` returns for each piece. Nothing else of the tool's is
    /// carried over. Where there is structured content it is the only piece, and the text is written
    /// from it, because a server's own text may hold the same data in any layout.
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
            Shape::McpResult => {
                let mut new = Map::new();
                let texts: Vec<String> = match take(&mut old, "structuredContent") {
                    Value::Null => {
                        let blocks = blocks(take(&mut old, "content")).into_iter();
                        blocks
                            .map(|block| as_text(edit(Piece::from_block(block))))
                            .collect()
                    }
                    structured => {
                        let edited = edit(Piece::from_value(structured));
                        if edited.is_object() || edited.is_array() {
                            new.insert("structuredContent".into(), edited.clone());
                        }
                        vec![as_text(edited)]
                    }
                };
                new.insert(
                    "content".into(),
                    texts.into_iter().map(text_block).collect(),
                );
                if self.failed {
                    new.insert("isError".into(), true.into());
                }
                if old["resultType"] == "complete" {
                    new.insert("resultType".into(), "complete".into());
                }
                new.into()
            }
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
