//! What makes a coding agent call `sluicegate hook`: entries in its settings, or Pi's extension.

mod settings;
mod switches;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use serde_json::json;

pub use self::settings::without_hooks;
use super::clients::document::Document;
use super::clients::journal::{Change, Journal};
use super::clients::{Client, gemini_folder, moved_folder};
use crate::context::Context;

const EXTENSION: &str = include_str!("sluicegate.ts");
const PATHS_IN_EXTENSION: &str = r#"{ program: "", config: "", state: "" }"#;
const MARK_IN_EXTENSION: &str = "`sluicegate hook pi`";

/// Where else an agent at work in a project finds hooks, or is told to run none.
const PROJECT_FILES: [(Client, &str); 6] = [
    (Client::ClaudeCode, ".claude/settings.json"),
    (Client::ClaudeCode, ".claude/settings.local.json"),
    (Client::Codex, ".codex/hooks.json"),
    (Client::Codex, ".codex/config.toml"),
    (Client::Gemini, ".gemini/settings.json"),
    (Client::Pi, ".pi/settings.json"),
];

/// A coding agent that this user has run, and the file that `init` puts its hooks in.
pub struct Hookable {
    pub client: Client,
    pub file: PathBuf,
}

/// What is still to be written.
pub enum Plan {
    Settings(Change),
    Extension(String),
}

pub fn find(home: &Path) -> Vec<Hookable> {
    let moved = |variable, folder| moved_folder(home, variable, folder);
    let claude = moved("CLAUDE_CONFIG_DIR", ".claude");
    let pi = moved("PI_CODING_AGENT_DIR", ".pi/agent");
    let files = [
        (Client::ClaudeCode, claude, "settings.json"),
        (Client::Codex, moved("CODEX_HOME", ".codex"), "hooks.json"),
        (Client::Gemini, gemini_folder(home), "settings.json"),
        (Client::Pi, pi, "extensions/sluicegate.ts"),
    ];
    let found = files.into_iter().filter_map(|(client, folder, file)| {
        let has_run =
            folder.is_dir() || client == Client::ClaudeCode && home.join(".claude.json").is_file();
        has_run.then(|| Hookable {
            client,
            file: folder.join(file),
        })
    });
    found.collect()
}

/// Whether this is the text of the extension, for whichever paths and of whichever version.
pub fn is_extension(text: &str) -> bool {
    text.contains(MARK_IN_EXTENSION)
}

impl Hookable {
    /// `None` if the file is as it should be. The paths are absolute, so that no variable can move them.
    pub fn plan(&self, context: &Context, program: &Path) -> Result<Option<Plan>> {
        let [program, config, state] = [program, &context.config, &context.state].map(|path| {
            path.to_str()
                .with_context(|| format!("the path {} is not UTF-8", path.display()))
        });
        let (program, config, state) = (program?, config?, state?);
        if self.client != Client::Pi {
            let command = settings::command(self.client, program, config, state)?;
            let change =
                settings::with_hooks(self.client, &Document::read_or_new(&self.file)?, &command)?;
            return Ok(change.map(Plan::Settings));
        }
        let paths = json!({ "program": program, "config": config, "state": state });
        let wanted = EXTENSION.replacen(PATHS_IN_EXTENSION, &paths.to_string(), 1);
        match fs::read_to_string(&self.file) {
            Ok(text) if text == wanted => return Ok(None),
            Ok(text) => ensure!(is_extension(&text), "it is some other extension; rename it"),
            Err(error) => ensure!(error.kind() == ErrorKind::NotFound, error),
        }
        Ok(Some(Plan::Extension(wanted)))
    }

    pub fn install(&self, plan: Plan, journal: &mut Journal) -> Result<()> {
        match plan {
            Plan::Settings(change) => journal.apply(&self.file, vec![change]).map(drop),
            Plan::Extension(text) => journal.add_extension(&self.file, &text),
        }
    }

    /// Whether the agent asks Sluicegate before each tool, when it works in `folder`.
    pub fn is_hooked(&self, folder: &Path) -> bool {
        match self.client {
            Client::Pi => fs::read_to_string(&self.file).is_ok_and(|text| is_extension(&text)),
            client => self
                .layers(folder)
                .any(|(_, document)| settings::has_hooks(client, &document)),
        }
    }

    /// The settings that can be read. Later ones override earlier ones.
    fn layers(&self, folder: &Path) -> impl Iterator<Item = (PathBuf, Document)> {
        let mut files = vec![self.file.clone()];
        files.extend(match self.client {
            Client::Codex => Some(self.file.with_file_name("config.toml")),
            Client::Pi => (self.file.parent()).map(|it| it.with_file_name("settings.json")),
            _ => None,
        });
        let local = PROJECT_FILES
            .iter()
            .filter(|(client, _)| *client == self.client);
        files.extend(local.map(|(_, name)| folder.join(name)));
        files
            .into_iter()
            .filter_map(|file| Document::read(&file).ok().map(|document| (file, document)))
    }
}
