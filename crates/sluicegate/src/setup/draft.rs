//! Drafts a tool's contract from its name, annotations and schema.
//!
//! All three are the server's own claims, so a draft is only ever shown for confirmation. Where
//! they leave doubt it errs towards asking, and it never trusts a result.

use std::collections::BTreeMap;
use std::io;

use anyhow::Result;
use serde_json::Value;
use toml_edit::{Array, InlineTable, Table, value};

use super::config_text::with_tables;
use crate::terminal::say;

/// The drafts for some of one server's tools.
#[derive(Default)]
pub struct Drafts(BTreeMap<String, Option<Draft>>);

impl Drafts {
    pub fn of(tools: &BTreeMap<String, Value>) -> Self {
        Self(
            tools
                .iter()
                .map(|(name, tool)| (name.clone(), Draft::of(tool)))
                .collect(),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.0.values().all(Option::is_none)
    }

    pub fn show(&self) -> io::Result<()> {
        let Some(width) = self.0.keys().map(|tool| tool.len().min(40)).max() else {
            return Ok(());
        };
        say!("  Contracts drafted from what the server says of its tools (effects -> targets):")?;
        self.0.iter().try_for_each(|(tool, draft)| {
            say!(
                "    {tool:width$}  {}",
                draft
                    .as_ref()
                    .map_or("no draft: every call asks".into(), Draft::summary)
            )
        })
    }

    /// The config's `text`, with these contracts under `server`.
    pub fn added_to(&self, text: &str, server: &str) -> Result<String> {
        let tables = self
            .0
            .iter()
            .filter_map(|(tool, draft)| Some((tool.as_str(), draft.as_ref()?.table())));
        with_tables(text, &["servers", server, "tools"], tables)
    }
}

struct Draft {
    effects: Vec<&'static str>,
    /// Paths into the arguments, each with its kind.
    targets: Vec<(String, String)>,
}

impl Draft {
    /// `None` for a tool that changes something while no argument can be found to say what.
    fn of(tool: &Value) -> Option<Self> {
        let name = words(tool["name"].as_str()?);
        let hint = |name: &str| tool["annotations"][name].as_bool();
        let schema = &tool["inputSchema"];
        let mut arguments = Vec::new();
        collect_text_arguments(schema, "$", "", MAX_DEPTH, &mut arguments);
        if arguments
            .iter()
            .any(|argument| argument.name.contains(['\'', '"', '\\', ']']))
        {
            return None;
        }
        let mut targets: Vec<(String, String)> = arguments
            .iter()
            .filter_map(|argument| Some((argument.path.clone(), argument.kind()?)))
            .collect();
        let has_kind = |kind: &str| targets.iter().any(|target| target.1 == kind);
        let says = |verbs: &[&str]| name.iter().any(|word| verbs.contains(&word.as_str()));
        let takes_code = arguments
            .iter()
            .any(|argument| CODE.contains(&argument.name.as_str()));
        let closed = hint("openWorldHint") == Some(false);

        let changes = [EXECUTE, SEND, IRREVERSIBLE, PERSIST, WRITE]
            .into_iter()
            .any(says);
        if hint("readOnlyHint").unwrap_or(says(READ) && !changes && !takes_code) {
            let effect = if closed && !has_kind("url") {
                "read"
            } else {
                "fetch"
            };
            // A read's path never asks, but it keeps Sluicegate's own files out of reach.
            targets.retain(|target| target.1 == if effect == "read" { "path" } else { "url" });
            return Some(Self {
                effects: vec![effect],
                targets,
            });
        }

        let executes = takes_code || says(EXECUTE);
        let sends = says(SEND) || has_kind("address") || has_kind("url") || !closed;
        let irreversible =
            says(IRREVERSIBLE) || has_kind("amount") || hint("destructiveHint") == Some(true);
        let mut effects = vec![if sends { "send" } else { "write" }];
        let further = [
            (irreversible, "irreversible"),
            (says(PERSIST), "persist"),
            (executes, "execute"),
        ];
        effects.extend(
            further
                .into_iter()
                .filter_map(|(applies, effect)| applies.then_some(effect)),
        );
        if targets.is_empty() {
            targets.extend(
                arguments
                    .into_iter()
                    .map(|argument| (argument.path, "literal".into())),
            );
        }
        let takes_nothing = schema["properties"]
            .as_object()
            .is_none_or(|all| all.is_empty());
        (!targets.is_empty() || (takes_nothing && !sends)).then_some(Self { effects, targets })
    }

    /// The contract as a table of the config.
    fn table(&self) -> Table {
        let mut table = Table::new();
        table["effects"] = value(self.effects.iter().copied().collect::<Array>());
        if !self.targets.is_empty() {
            table["targets"] = value(self.targets.iter().cloned().collect::<InlineTable>());
        } else if self.effects != ["read"] {
            table["fixed_target"] = value(true);
        }
        table
    }

    /// The contract on one line.
    fn summary(&self) -> String {
        let effects = self.effects.join(", ");
        let targets: Vec<String> = self
            .targets
            .iter()
            .map(|(path, kind)| format!("{path} ({kind})"))
            .collect();
        if targets.is_empty() {
            effects
        } else {
            format!("{effects} -> {}", targets.join(", "))
        }
    }
}

const MAX_DEPTH: usize = 5;
const READ: &[&str] = &[
    "get", "list", "read", "search", "find", "show", "describe", "view", "fetch", "lookup",
];
const WRITE: &[&str] = &[
    "create", "update", "set", "add", "write", "edit", "move", "put", "replace", "save", "mark",
];
const SEND: &[&str] = &[
    "send", "post", "reply", "forward", "publish", "share", "invite", "upload", "push",
];
const IRREVERSIBLE: &[&str] = &[
    "delete", "remove", "drop", "destroy", "purge", "pay", "refund", "transfer", "book", "cancel",
    "merge",
];
const PERSIST: &[&str] = &["remember", "memory", "memories", "schedule"];
const EXECUTE: &[&str] = &[
    "exec", "execute", "run", "eval", "evaluate", "shell", "bash", "sql",
];
const CODE: &[&str] = &["command", "cmd", "code", "script", "sql"];

/// A place in the arguments that holds text or a number.
struct Argument {
    path: String,
    name: String,
    is_number: bool,
}

impl Argument {
    fn kind(&self) -> Option<String> {
        let mut words = words(&self.name);
        // `channel_name` and `phone_number` are a channel and a phone.
        words.pop_if(|last| ["name", "names", "number", "list"].contains(&last.as_str()));
        let last = words.last()?;
        let singular = last
            .strip_suffix('s')
            .filter(|_| last != "address")
            .unwrap_or(last);
        let kind = match (singular, self.is_number) {
            ("amount" | "price", _) => "amount",
            ("id", _) => words.iter().rev().nth(1).map_or("record", String::as_str),
            (_, true) => return None,
            ("url" | "uri" | "href" | "endpoint" | "webhook", _) => "url",
            ("to" | "cc" | "bcc" | "recipient" | "email" | "attendee" | "address", _) => "address",
            (
                "path" | "file" | "filename" | "filepath" | "dir" | "directory" | "destination",
                _,
            ) => "path",
            ("channel" | "account" | "owner" | "repo" | "host" | "phone" | "user", _) => singular,
            _ => return None,
        };
        // An id is compared exactly, whatever it is the id of.
        let reserved =
            singular == "id" && ["url", "path", "address", "amount", "literal"].contains(&kind);
        Some(if reserved { "record" } else { kind }.to_owned())
    }
}

fn collect_text_arguments(
    schema: &Value,
    path: &str,
    name: &str,
    depth: usize,
    found: &mut Vec<Argument>,
) {
    let Some(depth) = depth.checked_sub(1) else {
        return;
    };
    let is = |kind: &str| match &schema["type"] {
        Value::Array(kinds) => kinds.iter().any(|each| each == kind),
        only => only == kind,
    };
    let is_number = is("number") || is("integer");
    let composite = ["properties", "items", "anyOf", "oneOf"]
        .iter()
        .any(|key| schema.get(key).is_some());
    // A value of no stated type may be text, so it counts: if it is not, the call asks.
    let untyped = schema.get("type").is_none() && !composite;
    if (is("string") || is_number || untyped)
        && path != "$"
        && found.iter().all(|old| old.path != path)
    {
        found.push(Argument {
            path: path.into(),
            name: name.into(),
            is_number,
        });
    }
    if is("array") {
        collect_text_arguments(&schema["items"], &format!("{path}[*]"), name, depth, found);
    }
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        let plain = key.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let step = if plain {
            format!(".{key}")
        } else {
            format!("['{key}']")
        };
        collect_text_arguments(property, &format!("{path}{step}"), key, depth, found);
    }
    for choice in ["anyOf", "oneOf"]
        .iter()
        .filter_map(|key| schema[key].as_array())
        .flatten()
    {
        collect_text_arguments(choice, path, name, depth, found);
    }
}

/// Splits `sendMail`, `send_mail` and `send-mail` alike, into lower case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for c in name.chars() {
        if c.is_ascii_uppercase() && after_lower {
            spaced.push(' ');
        }
        after_lower = c.is_ascii_lowercase();
        spaced.push(if c.is_ascii_alphanumeric() {
            c.to_ascii_lowercase()
        } else {
            ' '
        });
    }
    spaced.split_whitespace().map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn drafts_err_towards_asking() {
        let text = json!({"type": "string"});
        let list = json!({"type": "array", "items": text});
        let reads = json!({"readOnlyHint": true, "openWorldHint": false});
        let local = json!({"readOnlyHint": false, "openWorldHint": false});
        let none = json!({});
        let people = json!({"type": "array", "items": {"properties": {"email": text}}});
        let optional = json!({"anyOf": [text, {"type": "null"}]});
        for (name, hints, properties, want) in [
            ("lookup", &reads, json!({"id": text}), Some("read")),
            (
                "lookup",
                &reads,
                json!({"pageUrl": text}),
                Some("fetch -> $.pageUrl (url)"),
            ),
            ("search", &none, json!({"query": text}), Some("fetch")),
            (
                "sendMail",
                &none,
                json!({"to": list, "cc": optional, "body": text}),
                Some("send -> $.to[*] (address), $.cc (address)"),
            ),
            (
                "invite",
                &none,
                json!({"guests": people}),
                Some("send -> $.guests[*].email (address)"),
            ),
            (
                "save",
                &local,
                json!({"file-path": text}),
                Some("write -> $['file-path'] (path)"),
            ),
            (
                "get_and_delete",
                &none,
                json!({"note_id": text}),
                Some("send, irreversible -> $.note_id (note)"),
            ),
            (
                "tweet",
                &none,
                json!({"text": text}),
                Some("send -> $.text (literal)"),
            ),
            (
                "get_rows",
                &none,
                json!({"sql": text}),
                Some("send, execute -> $.sql (literal)"),
            ),
            (
                "remember",
                &local,
                json!({"fact": text}),
                Some("write, persist -> $.fact (literal)"),
            ),
            (
                "post",
                &none,
                json!({"channelName": text, "text": text}),
                Some("send -> $.channelName (channel)"),
            ),
            (
                "open",
                &reads,
                json!({"path": text}),
                Some("read -> $.path (path)"),
            ),
            ("refresh", &local, json!({}), Some("write")),
            ("launch", &none, json!({}), None),
            ("toggle", &local, json!({"on": {"type": "boolean"}}), None),
        ] {
            let tool = json!({"name": name, "annotations": hints, "inputSchema": {"properties": properties}});
            assert_eq!(
                Draft::of(&tool).map(|draft| draft.summary()).as_deref(),
                want,
                "{name}"
            );
        }
    }
}
