//! One server in a client's file, and the edits that put the gateway in front of it.
//!
//! The entry keeps its name and its other settings, so the client's own permission rules, tool
//! filters and secrets go on working. Only what it starts changes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};

use super::change::Edit;
use super::document::Document;
use super::variables::Syntax;
use super::{Client, Location};

/// Other settings of the entry that change. `None` removes one that has moved to the config.
pub type Replaced = Vec<(&'static str, Option<Value>)>;

pub struct Entry {
    pub location: Location,
    pub name: String,
    /// The entry's place in its file.
    pub at: Vec<String>,
    /// The project that the entry is for, if it is not for all.
    pub folder: Option<PathBuf>,
    /// The entry [in the usual form](in_usual_form).
    pub settings: Value,
    pub written: Value,
}

/// An entry with `command`, `args` and `env`. OpenCode has one list for the first two, and another name for the last.
pub fn in_usual_form(client: Client, written: &Value) -> Value {
    let mut usual = written.clone();
    if let (Client::OpenCode, Some(fields)) = (client, usual.as_object_mut()) {
        if let Some([command, args @ ..]) = written["command"].as_array().map(Vec::as_slice) {
            fields.insert("command".into(), command.clone());
            fields.insert("args".into(), args.into());
        }
        fields.remove("env");
        if let Some(variables) = fields.remove("environment") {
            fields.insert("env".into(), variables);
        }
    }
    usual
}

/// The entries of one file, in its order.
pub fn entries(location: &Location, document: &Document) -> Vec<Entry> {
    let keys = Vec::from_iter(location.client.servers_path().iter().map(|&key| key.into()));
    let mut tables = vec![(keys.clone(), location.project.clone())];
    if location.client == Client::ClaudeCode && location.project.is_none() {
        let projects = document
            .get(&["projects".into()])
            .and_then(Value::as_object);
        for folder in projects.into_iter().flat_map(Map::keys) {
            tables.push((
                [vec!["projects".into(), folder.clone()], keys.clone()].concat(),
                Some(folder.into()),
            ));
        }
    }
    let mut found = Vec::new();
    for (table, folder) in tables {
        for (name, settings) in document
            .get(&table)
            .and_then(Value::as_object)
            .into_iter()
            .flatten()
        {
            found.push(Entry {
                location: location.clone(),
                name: name.clone(),
                at: [&table[..], std::slice::from_ref(name)].concat(),
                folder: folder.clone(),
                settings: in_usual_form(location.client, settings),
                written: settings.clone(),
            });
        }
    }
    found
}

/// Whether `real` is the installed `program`, or the one that is running.
fn is_this_program(real: &Path, program: &Path) -> bool {
    let both = [program.canonicalize(), std::env::current_exe()];
    both.into_iter().flatten().any(|own| own == real)
}

impl Entry {
    pub fn syntax<'a>(&'a self, home: &'a Path) -> Syntax<'a> {
        Syntax {
            client: self.location.client,
            home,
            folder: self.folder.as_deref(),
        }
    }

    /// Whether the entry already starts our gateway. It is an error if it starts another copy or
    /// config.
    pub fn is_guarded(&self, program: &Path, config: &Path) -> Result<bool> {
        let command = Path::new(self.settings["command"].as_str().unwrap_or_default());
        let args = self.settings["args"]
            .as_array()
            .map_or(&[][..], Vec::as_slice);
        let is_namesake = command.file_stem().is_some_and(|stem| stem == "sluicegate");
        if !(command == program || is_namesake) || !args.contains(&json!("mcp")) {
            return Ok(false);
        }
        ensure!(
            command == Path::new("sluicegate")
                || command == program
                || (command.canonicalize()).is_ok_and(|real| is_this_program(&real, program)),
            "it starts {}, which is not this program; make it start {}",
            command.display(),
            program.display()
        );
        let mut words = args
            .iter()
            .filter_map(Value::as_str)
            .flat_map(|arg| {
                arg.strip_prefix("--config=")
                    .map_or([arg, ""], |file| ["--config", file])
            })
            .filter(|word| !word.is_empty());
        let named = words
            .find(|word| *word == "--config")
            .and_then(|_| words.next());
        ensure!(
            named.is_none_or(|file| Path::new(file) == config),
            "it starts Sluicegate with another config, which was not looked at"
        );
        Ok(true)
    }

    /// The edits that make the entry start `command`, with `env` added to its variables.
    pub fn edits(
        &self,
        command: &str,
        args: &[String],
        env: &BTreeMap<String, String>,
        replaced: &Replaced,
    ) -> Vec<Edit> {
        let edit = |keys: &[&str], after: Option<Value>| Edit {
            path: self
                .at
                .iter()
                .cloned()
                .chain(keys.iter().map(|key| (*key).to_owned()))
                .collect(),
            before: keys
                .iter()
                .try_fold(&self.written, |value, key| value.get(key))
                .cloned(),
            after,
        };
        let (mut edits, variables) = if self.location.client == Client::OpenCode {
            let words = [&[command.to_owned()], args].concat();
            (vec![edit(&["command"], Some(json!(words)))], "environment")
        } else {
            let command = edit(&["command"], Some(json!(command)));
            (vec![command, edit(&["args"], Some(json!(args)))], "env")
        };
        edits.extend(
            replaced
                .iter()
                .map(|(key, after)| edit(&[key], after.clone())),
        );
        if !env.is_empty() && self.settings.get("env").is_none() {
            edits.push(edit(&[variables], Some(json!({}))));
        }
        edits.extend(
            env.iter()
                .map(|(name, value)| edit(&[variables, name], Some(json!(value)))),
        );
        edits
    }
}
