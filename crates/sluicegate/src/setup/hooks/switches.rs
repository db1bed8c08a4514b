//! The settings and variables that keep an agent from running hooks that are installed.

use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::Value;

use super::Hookable;
use super::settings::runs_our_hook;
use crate::setup::clients::Client;
use crate::setup::clients::document::Document;

const OFF: &str = "switches hooks off";
/// Each variable, and the values with which the agent runs no hooks.
const VARIABLES: [(Client, &str, &[&str]); 5] = [
    (Client::ClaudeCode, "CLAUDE_CODE_SAFE_MODE", YES),
    (Client::ClaudeCode, "CLAUDE_CODE_SIMPLE", YES),
    (Client::Gemini, "GEMINI_CLI_TRUST_WORKSPACE", &["false"]),
    (Client::Gemini, "GEMINI_RESTRICTED_MODE", &["true"]),
    (Client::OpenCode, "OPENCODE_PURE", &["1", "true"]),
];
const YES: &[&str] = &["1", "on", "true", "yes"];

type Layer = (PathBuf, Document);

impl Hookable {
    /// The file or variable that keeps the agent from running the hooks in `folder`, and how it does.
    pub fn hindrance(&self, folder: &Path) -> Option<(PathBuf, &'static str)> {
        let client = self.client;
        // If the administrator has installed our hooks, only what stops those counts.
        let ours = super::managed::installed(client.id());
        let takes_only_plain_json =
            matches!(client, Client::ClaudeCode | Client::Codex | Client::Copilot);
        if takes_only_plain_json
            && ours.is_none()
            && Document::read(&self.file).is_ok_and(|document| !document.is_plain_json())
        {
            let how = "is not plain JSON, so the agent skips all of it; take out any comment or trailing comma";
            return Some((self.file.clone(), how));
        }
        if client == Client::Cursor
            && ours.is_none()
            && (self.file.is_symlink() || self.folder.is_symlink())
        {
            return Some((
                self.file.clone(),
                "is behind a symbolic link, which Cursor is reported not to follow",
            ));
        }
        if let Some(name) = variable_that_stops(client, |name| env::var(name).ok()) {
            return Some((format!("${name}").into(), OFF));
        }
        if client == Client::Gemini
            && let Some(file) = env_file_that_stops_gemini(folder)
        {
            return Some((file, OFF));
        }
        let (defaults, managed) = system_files(client);
        let [defaults, managed] = [defaults, managed].map(read);
        if let Some((file, _)) = managed.iter().find(|(_, it)| allows_only_its_own(it))
            && ours.is_none()
        {
            return Some((file.clone(), "allows only an administrator's hooks"));
        }
        let counted = ours.map_or(usize::MAX, |_| managed.len());
        let layers: Vec<Layer> = (defaults.into_iter().chain(self.layers(folder)))
            .chain(managed)
            .collect();
        let mut switches = (layers.iter().rev().take(counted))
            .filter_map(|(file, it)| Some((file, runs_hooks(client, it)?)));
        if let Some((file, false)) = switches.next() {
            return Some((file.clone(), OFF));
        }
        let singles_out =
            |it| ours.map_or_else(|| self.is_singled_out(it), |ours| ours.is_singled_out(it));
        if let Some((file, _)) = layers.iter().find(|(_, it)| singles_out(it)) {
            return Some((file.clone(), "switches Sluicegate's hook off"));
        }
        let file = self.distrust(folder, &layers)?;
        Some((file, "does not trust this folder, so no hooks run here"))
    }

    fn is_singled_out(&self, document: &Document) -> bool {
        match self.client {
            Client::ClaudeCode => {
                let set = |name: &str| at(document, "env")?[name].as_str().map(str::to_owned);
                variable_that_stops(self.client, set).is_some()
            }
            Client::Codex => self.is_disabled_in_codex(document),
            Client::Gemini => texts(at(document, "hooksConfig.disabled"))
                .any(|command| runs_our_hook(self.client, command)),
            Client::OpenClaw => super::openclaw::is_switched_off(document),
            _ => texts(at(document, "extensions"))
                .filter_map(|entry| entry.strip_prefix(['-', '!']))
                .any(|entry| entry.contains("sluicegate") || excludes_all(entry)),
        }
    }

    /// Codex keys a hook's state by `FILE:EVENT:GROUP:HANDLER`.
    fn is_disabled_in_codex(&self, config: &Document) -> bool {
        let Ok(hooks) = Document::read(&self.file) else {
            return false;
        };
        let is_ours = |key: &str| {
            let place = key.strip_prefix(self.file.to_str()?)?;
            let [_, event, group, handler] = place.split(':').collect::<Vec<_>>()[..] else {
                return None;
            };
            let mut events = at(&hooks, "hooks")?.as_object()?.iter();
            let (_, groups) =
                events.find(|(name, _)| name.eq_ignore_ascii_case(&event.replace('_', "")))?;
            let command = groups.pointer(&format!("/{group}/hooks/{handler}/command"))?;
            Some(runs_our_hook(self.client, command.as_str()?))
        };
        let states = at(config, "hooks.state").and_then(Value::as_object);
        (states.into_iter().flatten())
            .any(|(key, state)| state["enabled"] == false && is_ours(key) == Some(true))
    }

    /// In a folder that it does not trust, Gemini CLI skips the user's own hooks too.
    fn distrust(&self, folder: &Path, layers: &[Layer]) -> Option<PathBuf> {
        let mut checks = layers
            .iter()
            .filter_map(|(_, document)| at(document, "security.folderTrust.enabled")?.as_bool());
        if self.client != Client::Gemini
            || checks.next_back() == Some(false)
            || env::var("GEMINI_CLI_TRUST_WORKSPACE").is_ok_and(|value| value == "true")
        {
            return None;
        }
        let file = named("GEMINI_CLI_TRUSTED_FOLDERS_PATH")
            .unwrap_or_else(|| self.file.with_file_name("trustedFolders.json"));
        let rules = Document::read(&file).ok()?;
        let nearest = (folder.ancestors())
            .find_map(|above| rules.get(&[above.to_string_lossy().into_owned()]))?;
        (nearest == "DO_NOT_TRUST").then_some(file)
    }
}

fn variable_that_stops(
    client: Client,
    value_of: impl Fn(&str) -> Option<String>,
) -> Option<&'static str> {
    let found = VARIABLES.iter().find(|(owner, name, values)| {
        *owner == client && value_of(name).is_some_and(|it| values.contains(&&*it.to_lowercase()))
    });
    found.map(|(_, name, _)| *name)
}

/// Gemini CLI loads the nearest of these files, and a variable there can make it distrust the folder.
fn env_file_that_stops_gemini(folder: &Path) -> Option<PathBuf> {
    let names = |above: &Path| [".gemini/.env", ".env"].map(|name| above.join(name));
    let file = folder.ancestors().flat_map(names).find(|it| it.is_file())?;
    let text = fs::read_to_string(&file).ok()?;
    let set = |name: &str| {
        let line = text.lines().rev().find_map(|line| {
            let line = line.trim_start_matches(['\u{feff}', ' ', '\t']);
            let line = line.strip_prefix("export ").unwrap_or(line).trim_start();
            line.strip_prefix(name)?
                .trim_start()
                .strip_prefix(['=', ':'])
        })?;
        let value = line
            .split('#')
            .next()?
            .trim()
            .trim_matches(['"', '\'', '`']);
        env::var_os(name).is_none().then(|| value.to_owned())
    };
    variable_that_stops(Client::Gemini, set).map(|_| file)
}

/// The administrator's files: those that the user's override, and those that override the user's.
fn system_files(client: Client) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let folder = |linux: &str, macos: &str, windows: &str| {
        PathBuf::from(match env::consts::OS {
            "macos" => format!("/Library/Application Support/{macos}"),
            "windows" => windows.to_owned(),
            _ => format!("/etc/{linux}"),
        })
    };
    match client {
        Client::ClaudeCode => {
            let folder = folder("claude-code", "ClaudeCode", r"C:\Program Files\ClaudeCode");
            let parts = fs::read_dir(folder.join("managed-settings.d"));
            let parts = parts.into_iter().flatten().flatten();
            let mut files: Vec<PathBuf> = parts.map(|part| part.path()).collect();
            files.retain(|file| file.extension().is_some_and(|end| end == "json"));
            files.sort();
            files.insert(0, folder.join("managed-settings.json"));
            (Vec::new(), files)
        }
        Client::Codex => {
            let file = |name| Path::new("/etc/codex").join(name);
            let managed = ["managed_config.toml", "requirements.toml"].map(file);
            (vec![file("config.toml")], managed.into())
        }
        Client::Gemini => {
            let folder = folder("gemini-cli", "GeminiCli", r"C:\ProgramData\gemini-cli");
            let managed = named("GEMINI_CLI_SYSTEM_SETTINGS_PATH")
                .unwrap_or_else(|| folder.join("settings.json"));
            let defaults = named("GEMINI_CLI_SYSTEM_DEFAULTS_PATH")
                .unwrap_or_else(|| managed.with_file_name("system-defaults.json"));
            (vec![defaults], vec![managed])
        }
        _ => Default::default(),
    }
}

fn allows_only_its_own(managed: &Document) -> bool {
    let locked = "strictPluginOnlyCustomization";
    ["allowManagedHooksOnly", "allow_managed_hooks_only", locked]
        .iter()
        .any(|name| at(managed, name) == Some(&Value::Bool(true)))
        || texts(at(managed, locked)).any(|kind| kind == "hooks")
}

/// `None` if the file does not say.
fn runs_hooks(client: Client, document: &Document) -> Option<bool> {
    let flag = |path: &str| at(document, path)?.as_bool();
    match client {
        Client::ClaudeCode | Client::Copilot => flag("disableAllHooks").map(|is_off| !is_off),
        Client::Codex => flag("features.hooks").or_else(|| flag("features.codex_hooks")),
        Client::Gemini => flag("hooksConfig.enabled"),
        Client::OpenClaw => flag("plugins.enabled"),
        _ => None,
    }
}

/// Whether one of Pi's patterns, such as `extensions/*.ts`, has no name in it.
fn excludes_all(pattern: &str) -> bool {
    let name = pattern.strip_prefix("extensions/").unwrap_or(pattern);
    let name = name.strip_suffix(".ts").unwrap_or(name);
    name.contains('*') && name.chars().all(|c| c == '*' || c == '/')
}

fn read(files: Vec<PathBuf>) -> Vec<Layer> {
    let read = |file: PathBuf| Document::read(&file).ok().map(|document| (file, document));
    files.into_iter().filter_map(read).collect()
}

fn named(variable: &str) -> Option<PathBuf> {
    let path = env::var_os(variable).filter(|path| !path.is_empty());
    path.map(PathBuf::from)
}

fn at<'a>(document: &'a Document, path: &str) -> Option<&'a Value> {
    document.get(&path.split('.').map(str::to_owned).collect::<Vec<_>>())
}

fn texts(list: Option<&Value>) -> impl Iterator<Item = &str> {
    let items = list.and_then(Value::as_array).into_iter().flatten();
    items.filter_map(Value::as_str)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_administrator_can_allow_only_managed_hooks() {
        let folder = tempfile::tempdir().unwrap();
        for (name, text, locks) in [
            ("a.json", r#"{"allowManagedHooksOnly": true}"#, true),
            ("a.json", r#"{"allowManagedHooksOnly": false}"#, false),
            (
                "a.json",
                r#"{"strictPluginOnlyCustomization": ["hooks"]}"#,
                true,
            ),
            (
                "a.json",
                r#"{"strictPluginOnlyCustomization": ["mcp"]}"#,
                false,
            ),
            ("a.toml", "allow_managed_hooks_only = true", true),
        ] {
            let file = folder.path().join(name);
            fs::write(&file, text).unwrap();
            let document = Document::read(&file).unwrap();
            assert_eq!(allows_only_its_own(&document), locks, "{text}");
        }
    }
}
