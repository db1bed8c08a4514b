//! What makes a coding agent call `sluicegate hook`: entries in its settings, or Pi's extension.

pub mod managed;
mod prefix;
mod settings;
mod switches;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use serde_json::json;
use sluicegate_runtime::Context;

pub use self::prefix::{is_prefixed, settings_of_prefix};
pub use self::settings::without_hooks;
use super::clients::change::Change;
use super::clients::document::Document;
use super::clients::{Client, gemini_folder, moved_folder};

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
pub struct Plan {
    /// Pi's extension, or Claude Code's shell prefix.
    pub file: Option<(PathBuf, String)>,
    pub settings: Option<Change>,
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

/// Whether this is the text of a file that `init` writes whole, for whichever paths and of whichever version.
pub fn is_extension(text: &str) -> bool {
    text.contains(MARK_IN_EXTENSION) || text.contains(prefix::MARK)
}

impl Hookable {
    /// `None` if the file is as it should be. The paths are absolute, so that no variable can move them.
    /// Unless `skips_prompts` says otherwise, the user's earlier choice about Claude Code's own prompts stands.
    pub fn plan(
        &self,
        context: &Context,
        program: &Path,
        skips_prompts: Option<bool>,
    ) -> Result<Option<Plan>> {
        let [program_text, config, state] =
            [program, &context.config, &context.state].map(|path| {
                path.to_str()
                    .with_context(|| format!("the path {} is not UTF-8", path.display()))
            });
        let (program_text, config, state) = (program_text?, config?, state?);
        let (wanted, settings) = if self.client == Client::Pi {
            let paths = json!({ "program": program_text, "config": config, "state": state });
            (
                Some((
                    self.file.clone(),
                    EXTENSION.replacen(PATHS_IN_EXTENSION, &paths.to_string(), 1),
                )),
                None,
            )
        } else {
            let document = Document::read_or_new(&self.file)?;
            let is_claude = self.client == Client::ClaudeCode;
            let script = is_claude
                .then(|| prefix::wanted(&self.file, &document, context, program))
                .transpose()?
                .flatten();
            let skips =
                is_claude && skips_prompts.unwrap_or_else(|| settings::skips_prompts(&document));
            let command = settings::command(self.client, program_text, config, state, skips)?;
            let more = script
                .iter()
                .flat_map(|(file, _)| prefix::edits(&document, file))
                .collect();
            (
                script.clone(),
                settings::with_hooks(self.client, &document, &command, more)?,
            )
        };
        let mut file = None;
        if let Some((path, wanted)) = wanted {
            match fs::read_to_string(&path) {
                Ok(text) => ensure!(
                    is_extension(&text),
                    "{} is some other file; rename it",
                    path.display()
                ),
                Err(error) => ensure!(error.kind() == ErrorKind::NotFound, error),
            }
            let is_current = fs::read_to_string(&path).is_ok_and(|text| text == wanted)
                && (self.client == Client::Pi || prefix::can_run(&path));
            file = (!is_current).then_some((path, wanted));
        }
        Ok((file.is_some() || settings.is_some()).then_some(Plan { file, settings }))
    }

    /// Whether the user has already been asked about Claude Code's own prompts. The `SessionEnd`
    /// hook shows it, since only an `init` that asks adds one.
    pub fn has_chosen(&self) -> bool {
        Document::read(&self.file)
            .is_ok_and(|document| settings::has_hook_for(self.client, &document, "SessionEnd"))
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
