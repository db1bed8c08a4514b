//! The settings that let OpenClaw load our plugin, and show it each prompt.

use anyhow::Result;
use serde_json::{Value, json};

use crate::setup::clients::Client;
use crate::setup::clients::change::{Change, Edit, Purpose};
use crate::setup::clients::document::Document;

const ID: &str = "sluicegate";
const ENTRY: &str = "plugins.entries.sluicegate";
/// Unless this list is empty, only the plugins in it load.
const ALLOWED: &str = "plugins.allow";
const FLAGS: [&str; 2] = [
    "plugins.entries.sluicegate.enabled",
    "plugins.entries.sluicegate.hooks.allowConversationAccess",
];

pub fn with_plugin(document: &Document) -> Result<Option<Change>> {
    let mut edits: Vec<Edit> = Vec::new();
    let mut set = |path: &[String], after: Value| {
        let before = document.get(path).cloned();
        if before.as_ref() != Some(&after) && edits.iter().all(|edit| edit.path != path) {
            edits.push(Edit {
                path: path.into(),
                before,
                after: Some(after),
            });
        }
    };
    for flag in FLAGS.map(path_of) {
        let tables = (1..flag.len()).map(|length| &flag[..length]);
        for table in tables.filter(|table| document.get(table).is_none()) {
            set(table, json!({}));
        }
        set(&flag, json!(true));
    }
    if is_left_out(document) {
        set(
            &path_of(ALLOWED),
            json!([list(document, ALLOWED), &[json!(ID)]].concat()),
        );
    }
    // Trying the edits now finds what would make them fail.
    document.with((edits.iter()).map(|edit| (&edit.path[..], edit.after.as_ref())))?;
    Ok((!edits.is_empty()).then_some(Change {
        purpose: Purpose::Hooks {
            client: Client::OpenClaw,
        },
        at: path_of(ENTRY),
        edits,
    }))
}

pub fn without_plugin(document: &Document) -> Result<Document> {
    let mut document = document.clone();
    let allowed = list(&document, ALLOWED);
    // An emptied list would allow every plugin.
    if allowed.len() > 1 && allowed.contains(&json!(ID)) {
        let rest: Value = allowed.iter().filter(|id| *id != ID).cloned().collect();
        document = document.with([(&path_of(ALLOWED)[..], Some(&rest))])?;
    }
    let entry = path_of(ENTRY);
    for path in (1..=entry.len()).rev().map(|length| &entry[..length]) {
        if (document.get(path)).is_some_and(|found| path == entry || *found == json!({})) {
            document = document.with([(path, None)])?;
        }
    }
    Ok(document)
}

/// Whether the settings keep the plugin from loading, or from seeing prompts.
pub fn is_switched_off(document: &Document) -> bool {
    (FLAGS.iter()).any(|flag| document.get(&path_of(flag)) != Some(&json!(true)))
        || list(document, "plugins.deny").contains(&json!(ID))
        || is_left_out(document)
}

fn is_left_out(document: &Document) -> bool {
    let allowed = list(document, ALLOWED);
    !allowed.is_empty() && !allowed.contains(&json!(ID))
}

fn list<'a>(document: &'a Document, path: &str) -> &'a [Value] {
    (document.get(&path_of(path)).and_then(Value::as_array)).map_or(&[], Vec::as_slice)
}

fn path_of(dotted: &str) -> Vec<String> {
    dotted.split('.').map(str::to_owned).collect()
}
