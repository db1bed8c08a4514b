//! A client's settings file, read as JSON values and edited one value at a time.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, TableLike};

use crate::setup::text::line_endings::{BOM, keep_line_endings};

/// Claude Code keeps history beside its servers, so its file can be large.
const MAX_BYTES: u64 = 64 << 20;

#[derive(Clone)]
pub struct Document {
    is_toml: bool,
    text: String,
    root: Value,
}

impl Document {
    /// Errors give a position but never quote the file, which may hold secrets.
    pub fn read(file: &Path) -> Result<Self> {
        ensure!(
            fs::metadata(file)?.len() <= MAX_BYTES,
            "it is larger than 64 MiB"
        );
        let text = String::from_utf8(fs::read(file)?)
            .map_err(|_| anyhow!("it is not UTF-8 text; save it as UTF-8"))?;
        Self::parse(text, file.extension().is_some_and(|end| end == "toml"))
    }

    /// A file that is missing or empty counts as an empty table.
    pub fn read_or_new(file: &Path) -> Result<Self> {
        let existing = file.try_exists()?.then(|| Self::read(file)).transpose()?;
        match existing.filter(|document| !document.text.trim().is_empty()) {
            Some(document) => Ok(document),
            None if file.extension().is_some_and(|end| end == "toml") => {
                Self::parse(String::new(), true)
            }
            None => Self::parse("{\n}\n".into(), false),
        }
    }

    fn parse(text: String, is_toml: bool) -> Result<Self> {
        let body = text.trim_start_matches(BOM);
        let root = if is_toml {
            toml::from_str(body).map_err(|error: toml::de::Error| {
                let start = error.span().map_or(0, |span| span.start);
                let line = 1 + body
                    .bytes()
                    .take(start)
                    .filter(|byte| *byte == b'\n')
                    .count();
                anyhow!("it is not valid TOML: {} on line {line}", error.message())
            })?
        } else {
            jsonc_parser::parse_to_serde_value(body, &ParseOptions::default())
                .map_err(|error| anyhow!("it is not valid JSON: {error}"))?
        };
        Ok(Self {
            is_toml,
            text,
            root,
        })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether the file is strict JSON, with no comments or trailing commas.
    pub fn is_plain_json(&self) -> bool {
        serde_json::from_str::<serde::de::IgnoredAny>(self.text.trim_start_matches(BOM)).is_ok()
    }

    pub fn get(&self, path: &[String]) -> Option<&Value> {
        path.iter()
            .try_fold(&self.root, |value, key| value.get(key))
    }

    /// Sets or removes values, in order, and leaves the text around them as it is.
    pub fn with<'a>(
        &self,
        values: impl IntoIterator<Item = (&'a [String], Option<&'a Value>)>,
    ) -> Result<Self> {
        let values: Vec<_> = values.into_iter().collect();
        let body = self.text.trim_start_matches(BOM);
        let bom = self.text.strip_suffix(body).unwrap_or_default();
        let edited = if self.is_toml {
            edit_toml(body, &values)?
        } else {
            edit_json(body, &values)?
        };
        let edited = Self::parse(format!("{bom}{edited}"), self.is_toml)?;
        // Clients read the last of two equal keys, which need not be the one that was edited.
        for (path, value) in values {
            ensure!(
                value.is_some_and(Value::is_object) || edited.get(path) == value,
                "a key on the way to `{}` is written twice; remove one",
                path.join(".")
            );
        }
        Ok(edited)
    }
}

type Values<'a> = [(&'a [String], Option<&'a Value>)];

fn edit_json(text: &str, values: &Values) -> Result<String> {
    let root = CstRootNode::parse(text, &ParseOptions::default())?;
    for (path, value) in values {
        let (key, parents) = path.split_last().context("empty path")?;
        let object = parents
            .iter()
            .fold(root.object_value(), |object, key| object?.object_value(key))
            .with_context(|| not_a_table(parents))?;
        match (object.get(key), value) {
            (Some(property), Some(value)) => property.set_value(json_input(value)),
            (Some(property), None) => property.remove(),
            (None, Some(value)) => drop(object.append(key, json_input(value))),
            (None, None) => {}
        }
    }
    Ok(root.to_string())
}

fn json_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(json_input).collect()),
        Value::Object(map) => CstInputValue::Object(
            map.iter()
                .map(|(key, value)| (key.clone(), json_input(value)))
                .collect(),
        ),
    }
}

fn edit_toml(text: &str, values: &Values) -> Result<String> {
    let mut document: DocumentMut = text.parse().map_err(|_| anyhow!("it is not valid TOML"))?;
    for (path, value) in values {
        let (key, parents) = path.split_last().context("empty path")?;
        let root: &mut dyn TableLike = document.as_table_mut();
        let table = parents
            .iter()
            .try_fold(root, |table, key| table.get_mut(key)?.as_table_like_mut())
            .with_context(|| not_a_table(parents))?;
        match (table.get_mut(key).and_then(Item::as_value_mut), value) {
            (Some(old), Some(value)) => {
                let comments = old.decor().clone();
                *old = toml_input(value)?;
                *old.decor_mut() = comments;
            }
            (None, Some(value)) => drop(table.insert(key, Item::Value(toml_input(value)?))),
            (_, None) => drop(table.remove(key)),
        }
    }
    Ok(keep_line_endings(text, &document.to_string()))
}

fn toml_input(value: &Value) -> Result<toml_edit::Value> {
    Ok(match value {
        Value::String(text) => text.into(),
        Value::Bool(flag) => (*flag).into(),
        Value::Array(items) => items.iter().map(toml_input).collect::<Result<_>>()?,
        Value::Object(map) => {
            let members = map.iter().map(|(key, value)| Ok((key, toml_input(value)?)));
            members.collect::<Result<toml_edit::InlineTable>>()?.into()
        }
        _ => bail!("only text, flags, and lists and tables of them, can be edited in TOML"),
    })
}

fn not_a_table(path: &[String]) -> String {
    format!("`{}` is not a table, or is written twice", path.join("."))
}
