//! Drafts a tool's contract from its name, annotations and schema.
//!
//! All three are the server's own claims, so a draft is only ever shown for confirmation. Where
//! they leave doubt it errs towards asking, and it never trusts a result.

mod arguments;

use std::collections::BTreeMap;
use std::io;

use anyhow::Result;
use serde_json::Value;
use toml_edit::{Array, InlineTable, Table, value};

use self::arguments::{text_arguments, words};
use super::text::config::with_tables;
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
        let arguments = text_arguments(schema);
        // A contract's argument path cannot express such a name.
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
            // A read's path needs no approval, but as a target it is checked against Sluicegate's
            // own files.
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
