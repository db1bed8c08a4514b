//! Each client's way of writing a variable, read into one form.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::Client;
use super::entry::in_usual_form;

#[derive(Debug, PartialEq, Eq)]
pub enum Part {
    Text(String),
    Variable {
        name: String,
        default: Option<String>,
    },
    /// Something that only the client can work out, such as `${input:token}`.
    ClientOnly,
}

/// What a client takes the values of one entry to mean.
pub struct Syntax<'a> {
    pub client: Client,
    pub home: &'a Path,
    /// The project folder, if the entry belongs to one.
    pub folder: Option<&'a Path>,
}

impl Syntax<'_> {
    /// Reads a command, an argument or a working folder.
    pub fn argument(&self, text: &str) -> Vec<Part> {
        match (self.client, text.strip_prefix("~/")) {
            (Client::Pi, Some(rest)) => vec![path_part(&self.home.join(rest))],
            (Client::Pi, None) => vec![Part::Text(text.into())],
            _ => self.env_value(text),
        }
    }

    pub fn env_value(&self, text: &str) -> Vec<Part> {
        if self.client == Client::Pi && text.starts_with('!') {
            return vec![Part::ClientOnly];
        }
        let mut parts = Vec::new();
        let mut rest = text;
        while let Some(start) = self.next_reference(rest) {
            let written = leading_reference(&rest[start..]);
            parts.push(Part::Text(rest[..start].into()));
            parts.push(
                self.reference(written)
                    .unwrap_or(Part::Text(written.into())),
            );
            rest = &rest[start + written.len()..];
        }
        parts.push(Part::Text(rest.into()));
        parts
    }

    fn next_reference(&self, text: &str) -> Option<usize> {
        let marks: &[&str] = match self.client {
            Client::OpenCode => &["{env:", "{file:"],
            _ => &["$"],
        };
        marks.iter().filter_map(|mark| text.find(mark)).min()
    }

    /// The variables that the client would set for `entry`, as far as they can be known here.
    pub fn environment(&self, entry: &Value) -> BTreeMap<String, String> {
        let entry = in_usual_form(self.client, entry);
        let written = entry["env"].as_object().into_iter().flatten();
        let known = |(name, value): (&String, &Value)| {
            Some((name.clone(), evaluate(&self.env_value(&text(value)?))?))
        };
        written.filter_map(known).collect()
    }

    /// How this client is told to hand one of its own variables on.
    pub fn forward(&self, name: &str, default: Option<&str>) -> String {
        match (self.client, default) {
            (Client::Cursor | Client::VsCode, _) => format!("${{env:{name}}}"),
            (Client::OpenCode, _) => format!("{{env:{name}}}"),
            _ => reference(name, default),
        }
    }

    fn reference(&self, written: &str) -> Option<Part> {
        let braced = written
            .strip_prefix("${")
            .and_then(|rest| rest.strip_suffix('}'));
        match (self.client, braced) {
            (Client::ClaudeDesktop | Client::Codex, _) => None,
            (Client::OpenCode, _) => {
                let inner = written.strip_suffix('}')?.strip_prefix("{env:");
                Some((inner.and_then(|name| self.variable(name, None))).unwrap_or(Part::ClientOnly))
            }
            (Client::Cursor | Client::VsCode, Some(inner)) => {
                Some(self.editor_variable(inner).unwrap_or(Part::ClientOnly))
            }
            // VS Code reads Claude Code's project file too.
            (Client::ClaudeCode | Client::Copilot, Some(inner)) if inner.starts_with("input:") => {
                Some(Part::ClientOnly)
            }
            (_, Some(inner)) => match inner.split_once(":-") {
                Some((name, default)) => self.variable(name, Some(default)),
                None => self.variable(inner, None),
            },
            (Client::Gemini | Client::Pi, None) => self.variable(&written[1..], None),
            (_, None) => None,
        }
    }

    fn editor_variable(&self, name: &str) -> Option<Part> {
        match name {
            "userHome" => Some(path_part(self.home)),
            "workspaceFolder" | "workspaceRoot" => self.folder.map(path_part),
            "workspaceFolderBasename" => Some(path_part(self.folder?.file_name()?.as_ref())),
            "pathSeparator" | "/" => Some(Part::Text(std::path::MAIN_SEPARATOR_STR.into())),
            _ => self.variable(name.strip_prefix("env:")?, None),
        }
    }

    fn variable(&self, name: &str, default: Option<&str>) -> Option<Part> {
        // Folders are written out, so that `check` and `tools` find them from anywhere.
        match (name, self.folder) {
            ("HOME" | "USERPROFILE", _) => Some(path_part(self.home)),
            ("PWD" | "CLAUDE_PROJECT_DIR", Some(folder)) => Some(path_part(folder)),
            _ => is_name(name).then(|| Part::Variable {
                name: name.into(),
                default: default.map(Into::into),
            }),
        }
    }
}

/// A variable as `sluicegate.toml` writes it.
pub fn reference(name: &str, default: Option<&str>) -> String {
    match default {
        Some(default) => format!("${{{name}:-{default}}}"),
        None => format!("${{{name}}}"),
    }
}

/// Text as `sluicegate.toml` writes it, so that none of it is taken for a variable.
pub fn escape(text: &str) -> String {
    text.replace("${", "$${")
}

/// The text of a value that has no variables.
pub fn constant(parts: &[Part]) -> Option<String> {
    let texts = parts.iter().map(|part| match part {
        Part::Text(text) => Some(text.as_str()),
        _ => None,
    });
    texts.collect()
}

/// The value that the client would produce here and now, if that can be known.
fn evaluate(parts: &[Part]) -> Option<String> {
    let values = parts.iter().map(|part| match part {
        Part::Text(text) => Some(text.clone()),
        Part::Variable { name, default } => std::env::var(name).ok().or_else(|| default.clone()),
        Part::ClientOnly => None,
    });
    values.collect()
}

/// The value as text. Clients accept a number or a boolean in place of a string.
pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn path_part(path: &Path) -> Part {
    Part::Text(path.to_string_lossy().into())
}

/// The `${...}`, `{...}` or `$NAME` that `text` begins with.
fn leading_reference(text: &str) -> &str {
    let end = if text.starts_with("${") || text.starts_with('{') {
        text.find('}').map_or(text.len(), |brace| brace + 1)
    } else {
        let name_end = text[1..].find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        name_end.map_or(text.len(), |end| end + 1)
    };
    &text[..end]
}
