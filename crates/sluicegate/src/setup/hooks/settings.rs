//! The `hooks` table, with a list for each event. Copilot and Cursor list handlers, and the others groups of them.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::setup::clients::Client;
use crate::setup::clients::change::{Change, Edit, Purpose};
use crate::setup::clients::document::Document;

const HOOKS: &str = "hooks";
const SKIP: &str = "--skip-prompts";
/// The hook gives up, and blocks, long before this.
const TIMEOUT_SECONDS: u64 = 60;
/// Copilot runs a call whose hook runs out of time, so that must not happen.
const COPILOTS_TIMEOUT_SECONDS: u64 = 86_400;
const IF_IT_CANNOT_RUN: &str = "Sluicegate did not let this through. If it has moved, the user must run sluicegate init again.";

/// The events to hook. The first is the one before a tool runs.
fn events(client: Client) -> &'static [&'static str] {
    match client {
        Client::ClaudeCode => &[
            "PreToolUse",
            "PermissionRequest",
            "PostToolUse",
            "PostToolUseFailure",
            "PreSkillShellCommand",
            "SessionStart",
            "SessionEnd",
            "UserPromptSubmit",
        ],
        Client::Codex => &[
            "PreToolUse",
            "PostToolUse",
            "SessionStart",
            "UserPromptSubmit",
        ],
        Client::Copilot => &[
            "preToolUse",
            "postToolUse",
            "postToolUseFailure",
            "sessionStart",
            "sessionEnd",
            "userPromptSubmitted",
        ],
        Client::Cursor => &[
            "preToolUse",
            "beforeMCPExecution",
            "beforeReadFile",
            "postToolUse",
            "postToolUseFailure",
            "sessionStart",
            "sessionEnd",
            "beforeSubmitPrompt",
        ],
        _ => &[
            "BeforeTool",
            "AfterTool",
            "SessionStart",
            "SessionEnd",
            "BeforeAgent",
        ],
    }
}

/// An agent runs the tool if its hook is missing or is killed, so the shell turns that into a block.
pub fn command(
    client: Client,
    program: &str,
    config: &str,
    state: &str,
    skips_prompts: bool,
) -> Result<String> {
    ensure!(
        !cfg!(windows) || client == Client::ClaudeCode,
        "on Windows it runs hooks in a shell that `init` cannot write for"
    );
    let (state, start) = (
        shlex::try_quote(state)?,
        shlex::try_join([program, "--config", config])?,
    );
    let start = format!("SLUICEGATE_STATE={state} {start}");
    Ok(command_that_runs(&start, client, skips_prompts))
}

/// `start` is all of the command line before `hook`.
pub fn command_that_runs(start: &str, client: Client, skips_prompts: bool) -> String {
    let hook = ["hook", client.id(), SKIP][..2 + usize::from(skips_prompts)].join(" ");
    format!("{start} {hook} || {{ echo '{IF_IT_CANNOT_RUN}' >&2; exit 2; }}")
}

/// The change that leaves `command` as Sluicegate's one hook for each event and makes the other `edits`, if any is needed.
pub fn with_hooks(
    client: Client,
    document: &Document,
    command: &str,
    mut edits: Vec<Edit>,
) -> Result<Option<Change>> {
    let group = group_for(client, command);
    let version = vec!["version".to_owned()];
    if matches!(client, Client::Copilot | Client::Cursor) && document.get(&version).is_none() {
        edits.push(Edit {
            path: version,
            before: None,
            after: Some(json!(1)),
        });
    }
    let at = vec![HOOKS.to_owned()];
    if document.get(&at).is_none() {
        edits.push(Edit {
            path: at.clone(),
            before: None,
            after: Some(json!({})),
        });
    }
    for event in events(client) {
        let path = path_of(event);
        let before = document.get(&path);
        ensure!(
            before.is_none_or(Value::is_array),
            "`hooks.{event}` is not a list"
        );
        let ours: Vec<&Value> = groups(before)
            .filter(|group| handlers(group).any(|handler| is_ours(client, handler)))
            .collect();
        if ours != [&group] {
            let after = others(client, before).chain([group.clone()]).collect();
            edits.push(Edit {
                path,
                before: before.cloned(),
                after: Some(after),
            });
        }
    }
    // Trying the edits now finds what would make them fail, such as a repeated key.
    document.with(
        edits
            .iter()
            .map(|edit| (&edit.path[..], edit.after.as_ref())),
    )?;
    Ok((!edits.is_empty()).then_some(Change {
        purpose: Purpose::Hooks { client },
        at,
        edits,
    }))
}

/// Without `onFailure` or `failClosed`, the tool runs if the hook's shell is killed or runs out of time.
fn group_for(client: Client, command: &str) -> Value {
    match client {
        Client::Copilot => {
            json!({ "type": "command", "command": command, "timeoutSec": COPILOTS_TIMEOUT_SECONDS })
        }
        Client::Cursor => {
            json!({ "command": command, "timeout": TIMEOUT_SECONDS, "failClosed": true })
        }
        Client::Gemini => {
            json!({ HOOKS: [{ "type": "command", "command": command, "timeout": TIMEOUT_SECONDS * 1000 }] })
        }
        _ => {
            json!({ HOOKS: [{ "type": "command", "command": command, "timeout": TIMEOUT_SECONDS, "onFailure": "block" }] })
        }
    }
}

/// Takes out Sluicegate's hooks, and the lists and the table that held nothing else.
pub fn without_hooks(client: Client, document: &Document) -> Result<Document> {
    let mut document = super::prefix::without_prefix(document)?;
    for path in events(client).iter().map(|event| path_of(event)) {
        if has_ours(client, document.get(&path)) {
            let rest: Vec<Value> = others(client, document.get(&path)).collect();
            let rest = (!rest.is_empty()).then(|| rest.into());
            document = document.with([(&path[..], rest.as_ref())])?;
        }
    }
    let at = [HOOKS.to_owned()];
    let is_emptied = document.get(&at) == Some(&json!({}));
    document.with(is_emptied.then_some((&at[..], None)))
}

pub fn skips_prompts(document: &Document) -> bool {
    let mut handlers = groups(document.get(&path_of("PreToolUse"))).flat_map(handlers);
    handlers.any(|handler| {
        is_ours(Client::ClaudeCode, handler)
            && handler["command"]
                .as_str()
                .is_some_and(|it| it.contains(SKIP))
    })
}

pub fn has_hooks(client: Client, document: &Document) -> bool {
    has_hook_for(client, document, events(client)[0])
}

pub fn has_hook_for(client: Client, document: &Document, event: &str) -> bool {
    has_ours(client, document.get(&path_of(event)))
}

fn path_of(event: &str) -> Vec<String> {
    vec![HOOKS.to_owned(), event.to_owned()]
}

fn groups(list: Option<&Value>) -> impl Iterator<Item = &Value> {
    list.and_then(Value::as_array).into_iter().flatten()
}

fn handlers(group: &Value) -> impl Iterator<Item = &Value> {
    groups(group.get(HOOKS)).chain(group.get(HOOKS).is_none().then_some(group))
}

fn has_ours(client: Client, list: Option<&Value>) -> bool {
    groups(list)
        .flat_map(handlers)
        .any(|handler| is_ours(client, handler))
}

fn is_ours(client: Client, handler: &Value) -> bool {
    runs_our_hook(client, handler["command"].as_str().unwrap_or_default())
}

pub fn runs_our_hook(client: Client, command: &str) -> bool {
    let command = command.to_lowercase();
    command.contains("sluicegate") && command.contains(&format!(" hook {}", client.id()))
}

/// The groups of a list, less Sluicegate's handlers.
fn others(client: Client, list: Option<&Value>) -> impl Iterator<Item = Value> {
    groups(list).filter_map(move |group| {
        let mut group = group.clone();
        if let Some(Value::Array(handlers)) =
            group.get_mut(HOOKS).filter(|list| list != &&json!([]))
        {
            handlers.retain(|handler| !is_ours(client, handler));
            if handlers.is_empty() {
                return None;
            }
        }
        (!is_ours(client, &group)).then_some(group)
    })
}
