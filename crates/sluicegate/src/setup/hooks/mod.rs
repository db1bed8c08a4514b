//! What makes a coding agent call `sluicegate hook`: entries in its settings, or a plugin.

pub mod managed;
mod openclaw;
mod plugins;
mod prefix;
mod settings;
mod switches;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use serde_json::json;
use sluicegate_core::Agent;
use sluicegate_runtime::Context;

pub use self::plugins::OWN_FOLDER;
pub use self::prefix::{is_prefixed, settings_of_prefix};
use super::clients::change::Change;
use super::clients::document::Document;
use super::clients::{Client, gemini_folder, moved_folder, openclaw_files, opencode_folder};

/// Where else an agent at work in a project finds hooks, or is told to run none.
const PROJECT_FILES: [(Client, &str); 10] = [
    (Client::ClaudeCode, ".claude/settings.json"),
    (Client::ClaudeCode, ".claude/settings.local.json"),
    (Client::Codex, ".codex/hooks.json"),
    (Client::Codex, ".codex/config.toml"),
    (Client::Gemini, ".gemini/settings.json"),
    (Client::Pi, ".pi/settings.json"),
    (Client::Copilot, ".claude/settings.json"),
    (Client::Copilot, ".claude/settings.local.json"),
    (Client::Copilot, ".github/copilot/settings.json"),
    (Client::Copilot, ".github/copilot/settings.local.json"),
];

/// A coding agent that this user has run, and the file that `init` puts its hooks in.
pub struct Hookable {
    pub client: Client,
    pub file: PathBuf,
    /// The agent's own folder.
    folder: PathBuf,
}

/// What is still to be written.
pub struct Plan {
    /// A plugin's files, or Claude Code's shell prefix.
    pub files: Vec<(PathBuf, String)>,
    pub settings: Vec<Change>,
}

pub fn find(home: &Path) -> Vec<Hookable> {
    let moved = |variable, folder| moved_folder(home, variable, folder);
    let claude = moved("CLAUDE_CONFIG_DIR", ".claude");
    let pi = moved("PI_CODING_AGENT_DIR", ".pi/agent");
    let copilot = moved("COPILOT_HOME", ".copilot");
    let (openclaw, openclaws_config) = openclaw_files(home);
    let files: [(Client, PathBuf, PathBuf); _] = [
        (Client::ClaudeCode, claude, "settings.json".into()),
        (
            Client::Codex,
            moved("CODEX_HOME", ".codex"),
            "hooks.json".into(),
        ),
        (Client::Gemini, gemini_folder(home), "settings.json".into()),
        (Client::Pi, pi, "extensions/sluicegate.ts".into()),
        (Client::Copilot, copilot, "hooks/sluicegate.json".into()),
        (Client::Cursor, home.join(".cursor"), "hooks.json".into()),
        (Client::OpenClaw, openclaw, openclaws_config),
        (
            Client::OpenCode,
            opencode_folder(home),
            "plugins/sluicegate.js".into(),
        ),
    ];
    let found = files.into_iter().filter_map(|(client, folder, file)| {
        let has_run =
            folder.is_dir() || client == Client::ClaudeCode && home.join(".claude.json").is_file();
        has_run.then(|| Hookable {
            client,
            file: folder.join(file),
            folder,
        })
    });
    found.collect()
}

/// Whether this is the text of a file that `init` writes whole, for whichever paths and of whichever version.
pub fn is_extension(text: &str) -> bool {
    plugins::is_ours(text) || text.contains(prefix::MARK)
}

/// Whether the user's or the managed settings of `agent` call its hook.
pub fn has_own_hooks(agent: Agent) -> bool {
    let mut found = std::env::home_dir()
        .into_iter()
        .flat_map(|home| find(&home));
    found.any(|it| {
        it.client.id() == agent.as_str()
            && (managed::installed(it.client.id()).is_some()
                || Document::read(&it.file).is_ok_and(|own| settings::has_hooks(it.client, &own)))
            && it.hindrance(&it.folder).is_none()
    })
}

/// The settings without what `init` added to them for its hooks.
pub fn without_hooks(client: Client, document: &Document) -> Result<Document> {
    match client {
        Client::OpenClaw => openclaw::without_plugin(document),
        _ => settings::without_hooks(client, document),
    }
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
        let paths = json!({ "program": program_text, "config": config, "state": state });
        let plugin = plugins::files(self, &paths);
        let is_plugin = !plugin.is_empty();
        let (wanted, settings) = if self.client == Client::OpenClaw {
            let document = Document::read_or_new(&self.file)?;
            (plugin, openclaw::with_plugin(&document)?)
        } else if is_plugin {
            (plugin, Vec::new())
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
                Vec::from_iter(script.clone()),
                Vec::from_iter(settings::with_hooks(
                    self.client,
                    &document,
                    &command,
                    more,
                )?),
            )
        };
        let mut files = Vec::new();
        for (path, wanted) in wanted {
            match fs::read_to_string(&path) {
                Ok(text) => ensure!(
                    is_extension(&text),
                    "{} is some other file; rename it",
                    path.display()
                ),
                Err(error) => ensure!(error.kind() == ErrorKind::NotFound, error),
            }
            let is_current = fs::read_to_string(&path).is_ok_and(|text| text == wanted)
                && (is_plugin || prefix::can_run(&path));
            files.extend((!is_current).then_some((path, wanted)));
        }
        Ok((!files.is_empty() || !settings.is_empty()).then_some(Plan { files, settings }))
    }

    /// What the agent's own settings leave open, though its hooks run.
    pub fn gap(&self) -> Option<&'static str> {
        let is_open = self.client == Client::OpenClaw
            && Document::read(&self.file).is_ok_and(|it| openclaw::attaches_any_file(&it));
        is_open.then_some(
            "an answer can attach any file of yours, unless `tools.fs.workspaceOnly` is true for every agent",
        )
    }

    /// Whether the user has already been asked about Claude Code's own prompts. The `SessionEnd`
    /// hook shows it, since only an `init` that asks adds one.
    pub fn has_chosen(&self) -> bool {
        Document::read(&self.file)
            .is_ok_and(|document| settings::has_hook_for(self.client, &document, "SessionEnd"))
    }

    /// Whether the agent asks Sluicegate before each tool, when it works in `folder`.
    pub fn is_hooked(&self, folder: &Path) -> bool {
        let plugin = plugins::files(self, &json!({}));
        if plugin.is_empty() {
            return (self.layers(folder)).any(|(_, it)| settings::has_hooks(self.client, &it));
        }
        (plugin.iter()).all(|(file, _)| fs::read_to_string(file).is_ok_and(|it| is_extension(&it)))
    }

    /// The settings that can be read. Later ones override earlier ones.
    fn layers(&self, folder: &Path) -> impl Iterator<Item = (PathBuf, Document)> {
        let mut files = vec![self.file.clone()];
        files.extend(match self.client {
            Client::Codex => Some(self.file.with_file_name("config.toml")),
            Client::Copilot | Client::Pi => Some(self.folder.join("settings.json")),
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
