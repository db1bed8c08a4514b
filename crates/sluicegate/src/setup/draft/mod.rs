//! Drafts tools' contracts from their names, annotations and schemas.
//!
//! All three are the server's own claims, so a draft errs towards asking about effects, and never trusts a result.

mod arguments;
mod contract;
mod reach;
mod roles;
#[cfg(test)]
mod tests;
mod words;

use std::collections::BTreeMap;
use std::io;

use anyhow::{Context as _, Result};
use serde_json::Value;
use sluicegate_core::Policy;
use sluicegate_monitor::pack_path;
use sluicegate_runtime::{Context, files};
use toml_edit::{Array, InlineTable, Item};

use self::contract::Draft;
use super::text::config::{edited, table_at};
use crate::terminal::say;

const HEADING: &str = "# Drafted from what the server says of its tools. Correct it as you see fit, and run `sluicegate check`.\n";

/// The drafts for some of one server's tools.
#[derive(Default)]
pub struct Drafts(BTreeMap<String, Draft>);

impl Drafts {
    /// A tool whose draft would not load gets none, and so asks.
    pub fn of(tools: &BTreeMap<String, Value>) -> Self {
        let account = account_argument(tools);
        let drafts = tools
            .iter()
            .map(|(name, tool)| (name.clone(), Draft::of(tool, account)));
        let loads = |(_, draft): &(String, Draft)| {
            let text = format!(
                "version = 2\ntools.draft = {}",
                toml_value(&draft.contract())
            );
            Policy::parse(&text, Default::default()).is_ok()
        };
        Self(drafts.filter(loads).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_sql(&self) -> bool {
        self.0.values().any(Draft::has_sql)
    }

    pub fn show(&self, place: &str) -> io::Result<()> {
        let count = |test: fn(&Draft) -> bool| self.0.values().filter(|it| test(it)).count();
        let (all, reading, asking) = (
            self.0.len(),
            count(Draft::only_reads),
            count(Draft::always_asks),
        );
        if all > 0 {
            say!("  Drafted from what it says of its tools, into {place}:")?;
            say!(
                "  {reading} read, {} act on what you name, and {asking} always ask.",
                all - reading - asking
            )?;
        }
        let doubtful = Vec::from_iter(
            self.0
                .iter()
                .filter(|it| it.1.doubt.is_some())
                .map(|it| format!("{:.40}", it.0)),
        );
        match doubtful.split_at(doubtful.len().min(4)) {
            ([], _) => Ok(()),
            (all, []) => say!("  Marked as doubtful: {}.", all.join(", ")),
            (first, rest) => say!(
                "  Marked as doubtful: {} and {} more.",
                first.join(", "),
                rest.len()
            ),
        }
    }

    /// `text` with these contracts under `[tools]`. One that it has already is kept.
    pub fn added_to(&self, text: &str) -> Result<String> {
        edited(text, |top| {
            let tools = table_at(top, &["tools"])?;
            for (name, draft) in self.0.iter() {
                if !tools.contains_key(name) {
                    tools.insert(name, Item::Value(toml_value(&draft.contract())));
                    if let (Some(mut key), Some(doubt)) = (tools.key_mut(name), draft.doubt) {
                        key.leaf_decor_mut()
                            .set_prefix(format!("# Doubtful: {doubt}.\n"));
                    }
                }
            }
            Ok(())
        })
    }

    /// Adds these contracts to the pack file that the config calls `name`.
    pub fn save(&self, context: &Context, name: &str) -> Result<()> {
        let file = pack_path(&context.config, name);
        let before = file
            .try_exists()?
            .then(|| std::fs::read_to_string(&file))
            .transpose();
        let before = before.with_context(|| format!("cannot read {}", file.display()))?;
        let after = self.added_to(before.as_deref().unwrap_or(&format!("{HEADING}[tools]\n")));
        let after = after.with_context(|| format!("cannot add to {}", file.display()))?;
        files::replace_unchanged(&file, before.as_deref(), &after)
    }
}

/// What the config calls the file of a server's drafts.
pub fn pack_file(server: &str) -> String {
    format!("packs/{server}.toml")
}

/// An address that most tools take, reads too, says which of the user's own accounts to use.
fn account_argument(tools: &BTreeMap<String, Value>) -> Option<&str> {
    let names = tools
        .values()
        .filter_map(|it| it["inputSchema"]["properties"].as_object());
    let mut counts = BTreeMap::<&str, usize>::new();
    for name in names.flat_map(|it| it.keys()) {
        if matches!(&words::words(name)[..], [first, .., last] if ["user", "account", "my"].contains(&&**first) && last == "email")
        {
            *counts.entry(name).or_default() += 1;
        }
    }
    let (name, count) = counts.into_iter().max_by_key(|it| it.1)?;
    (count >= 3 && count * 5 >= tools.len() * 4).then_some(name)
}

fn toml_value(json: &Value) -> toml_edit::Value {
    match json {
        Value::Bool(flag) => (*flag).into(),
        Value::Array(items) => Array::from_iter(items.iter().map(toml_value)).into(),
        Value::Object(fields) => {
            InlineTable::from_iter(fields.iter().map(|it| (it.0, toml_value(it.1)))).into()
        }
        // On one line, whatever it holds.
        _ => (json.to_string().parse().ok())
            .unwrap_or_else(|| json.as_str().unwrap_or_default().into()),
    }
}
