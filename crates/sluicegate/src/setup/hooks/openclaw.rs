//! The settings that let OpenClaw load our plugin, show it each prompt, and attach no file from outside the workspace.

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
/// OpenClaw reads a file that an answer names before any hook can refuse it. Only this setting limits which.
const WORKSPACE_ONLY: [&str; 3] = ["tools", "fs", "workspaceOnly"];

pub fn with_plugin(document: &Document) -> Result<Vec<Change>> {
    let mut wanted = Vec::from(FLAGS.map(|flag| (flag, json!(true))));
    if is_left_out(document) {
        let allowed = [list(document, ALLOWED), &[json!(ID)]].concat();
        wanted.push((ALLOWED, allowed.into()));
    }
    let mut edits: Vec<Edit> = Vec::new();
    for (dotted, value) in wanted {
        let mut more = Edit::setting(document, &Vec::from_iter(dotted.split('.')), value);
        more.retain(|new| edits.iter().all(|edit| edit.path != new.path));
        edits.extend(more);
    }
    let mut changes = Vec::from_iter((!edits.is_empty()).then_some(Change {
        purpose: Purpose::Hooks {
            client: Client::OpenClaw,
        },
        at: path_of(ENTRY),
        edits,
    }));
    // A user who has said otherwise is told what that leaves open.
    if document.get(&WORKSPACE_ONLY.map(str::to_owned)).is_none() {
        changes.extend(Change::setting(document, &WORKSPACE_ONLY, json!(true)));
    }
    // Trying the edits now finds what would make them fail.
    let edits = changes.iter().flat_map(|change| &change.edits);
    document.with(edits.map(|edit| (&edit.path[..], edit.after.as_ref())))?;
    Ok(changes)
}

/// Whether the settings, or those of one agent, let an answer attach a file from outside the workspace.
pub fn attaches_any_file(document: &Document) -> bool {
    let entries = document.get(&path_of("agents.entries"));
    let entries = entries.and_then(Value::as_object).into_iter().flatten();
    let mut agents = (entries.map(|(_, agent)| agent)).chain(list(document, "agents.list"));
    document.get(&WORKSPACE_ONLY.map(str::to_owned)) != Some(&json!(true))
        || agents.any(|agent| agent["tools"]["fs"]["workspaceOnly"] == false)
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
