//! The hooks in an agent's managed settings, which hold for every user and which a project cannot switch off.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{Hookable, plugins, prefix, settings};
use crate::setup::clients::Client;
use crate::setup::clients::change::{Change, Edit};
use crate::setup::clients::document::Document;
use crate::setup::program::{MANAGED_FOLDER, Program, open_to_users};

/// Where an agent looks for its administrator's settings.
pub struct Managed {
    pub client: Client,
    linux: &'static str,
    macos: &'static str,
    hooks: &'static str,
    /// The file, table and key of a switch that must be on, since a project could otherwise turn it off.
    switch: Option<[&'static str; 3]>,
    /// A variable with which a user can name another file than `hooks`.
    moved_by: Option<&'static str>,
}

pub static ALL: [Managed; 6] = [
    Managed {
        client: Client::ClaudeCode,
        linux: "/etc/claude-code",
        macos: "/Library/Application Support/ClaudeCode",
        hooks: "managed-settings.d/sluicegate.json",
        switch: None,
        moved_by: None,
    },
    Managed {
        client: Client::Codex,
        linux: "/etc/codex",
        macos: "/etc/codex",
        hooks: "hooks.json",
        switch: Some(["requirements.toml", "features", "hooks"]),
        moved_by: None,
    },
    Managed {
        client: Client::Gemini,
        linux: "/etc/gemini-cli",
        macos: "/Library/Application Support/GeminiCli",
        hooks: "settings.json",
        switch: Some(["settings.json", "hooksConfig", "enabled"]),
        moved_by: Some("GEMINI_CLI_SYSTEM_SETTINGS_PATH"),
    },
    Managed {
        client: Client::Copilot,
        linux: "/etc/github-copilot",
        macos: "/etc/github-copilot",
        hooks: "policy.d/sluicegate.json",
        switch: None,
        moved_by: None,
    },
    Managed {
        client: Client::Cursor,
        linux: "/etc/cursor",
        macos: "/Library/Application Support/Cursor",
        hooks: "hooks.json",
        switch: None,
        moved_by: None,
    },
    Managed {
        client: Client::OpenCode,
        linux: "/etc/opencode",
        macos: "/Library/Application Support/opencode",
        hooks: "opencode.json",
        switch: None,
        moved_by: None,
    },
];

/// The agents that read no settings of an administrator's.
pub const NONE: [Client; 2] = [Client::OpenClaw, Client::Pi];

/// The agent's managed settings, if they hold our hooks and only root can change them.
pub fn installed(agent: &str) -> Option<&'static Managed> {
    let managed = ALL.iter().find(|it| it.client.id() == agent)?;
    let file = managed.file_in_use();
    let document = Document::read(&file).ok()?;
    let has_hooks = match managed.client {
        Client::OpenCode => plugins_in(&document).contains(&json!(plugin().0)),
        client => settings::has_hooks(client, &document),
    };
    (has_hooks && open_to_users(&file).is_none()).then_some(managed)
}

/// Claude Code's shell prefix for all users, and its text.
pub fn shell_prefix() -> Option<(PathBuf, String)> {
    let start = format!("exec {} --managed", program().display());
    cfg!(target_os = "linux").then(|| {
        let file = Path::new(MANAGED_FOLDER).join(prefix::NAME);
        (file, prefix::script_that_runs(&start))
    })
}

/// OpenCode's plugin for all users, and its text.
fn plugin() -> (PathBuf, String) {
    let file = Path::new(MANAGED_FOLDER).join("opencode.js");
    (file, plugins::managed(&program()))
}

fn plugins_in(document: &Document) -> &[Value] {
    (document.get(&["plugin".into()]).and_then(Value::as_array)).map_or(&[], Vec::as_slice)
}

pub fn program() -> PathBuf {
    Program::managed(Path::new(MANAGED_FOLDER)).file
}

/// Whether the user told `init` that Claude Code should go on asking about confined commands.
pub fn user_keeps_prompts(home: &Path) -> bool {
    let is_claude = |agent: &&Hookable| agent.client == Client::ClaudeCode;
    let own = (super::find(home).iter().find(is_claude)).map(|it| Document::read(&it.file));
    own.and_then(Result::ok).is_some_and(|own| {
        settings::has_hooks(Client::ClaudeCode, &own) && !settings::skips_prompts(&own)
    })
}

/// A path of the machine, as it is named below the folder that stands for `/`.
pub fn below(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

impl Managed {
    /// The file of ours that the settings name beside the program, and its text.
    pub fn script(&self) -> Option<(PathBuf, String)> {
        match self.client {
            Client::ClaudeCode => shell_prefix(),
            Client::OpenCode => Some(plugin()),
            _ => None,
        }
    }

    /// What is still to be changed in each file below `root`. Unless `skips_prompts` says otherwise, an earlier choice
    /// about Claude Code's own prompts stands.
    pub fn plan(
        &self,
        root: &Path,
        skips_prompts: Option<bool>,
    ) -> Result<Vec<(PathBuf, Vec<Change>)>> {
        let (client, folder) = (self.client, below(root, self.folder()));
        let file = folder.join(self.hooks);
        let document = Document::read_or_new(&file)?;
        if client == Client::OpenCode {
            let (listed, ours) = (plugins_in(&document), json!(plugin().0));
            ensure!(
                document.get(&["plugin".into()]).is_none_or(Value::is_array),
                "`plugin` is not a list"
            );
            let all = (!listed.contains(&ours)).then(|| [listed, &[ours]].concat());
            let change = all.and_then(|all| Change::setting(&document, &["plugin"], all.into()));
            return Ok(Vec::from_iter(change.map(|it| (file, vec![it]))));
        }
        ensure!(
            client == Client::Gemini || document.is_plain_json(),
            "{} is not plain JSON, so the agent skips it; take out any comment or trailing comma",
            self.hooks
        );
        let earlier = !settings::has_hooks(client, &document) || settings::skips_prompts(&document);
        let skips = client == Client::ClaudeCode && skips_prompts.unwrap_or(earlier);
        let start = format!("{} --managed", program().display());
        let command = settings::command_that_runs(&start, client, skips);
        let mut hooks = settings::with_hooks(client, &document, &command, Vec::new())?;
        if client == Client::Gemini {
            hooks = named(hooks, &document)?;
        }
        let mut changes = Vec::from_iter(hooks);
        // Managed hooks do not see a project's own prefix, so it must not take effect for commands either.
        if client == Client::ClaudeCode && !has_other_prefix(&folder, &file) {
            let script = shell_prefix().map(|(file, _)| file).unwrap_or_default();
            changes.extend(Change::setting(
                &document,
                &["env", prefix::VARIABLE],
                json!(script),
            ));
        }
        let mut plan = vec![(file, changes)];
        if let Some([name, table, key]) = self.switch {
            let document = Document::read_or_new(&folder.join(name))?;
            ensure!(
                document.get(&[table.into(), key.into()]) != Some(&json!(false)),
                "{name} switches all hooks off; take out `{table}.{key}`"
            );
            let change = Vec::from_iter(Change::setting(&document, &[table, key], json!(true)));
            match plan.iter_mut().find(|(file, _)| *file == folder.join(name)) {
                Some((_, changes)) => changes.extend(change),
                None => plan.push((folder.join(name), change)),
            }
        }
        plan.retain(|(_, changes)| !changes.is_empty());
        Ok(plan)
    }

    /// What keeps the installed settings from being those that this program would write.
    pub fn problem(&self) -> Option<String> {
        let has_script = self.script().is_none_or(|(file, text)| {
            std::fs::read_to_string(&file).is_ok_and(|found| found == text)
                && prefix::can_run(&file)
        });
        let what = match (open_to_users(&program()), self.plan(Path::new("/"), None)) {
            (Some(path), _) => format!("others than root can change {}", path.display()),
            (_, Err(error)) => format!("{error:#}"),
            (_, Ok(plan)) if plan.is_empty() && has_script => return None,
            _ => "they are not those of this program".into(),
        };
        Some(format!(
            "managed settings: {what} (your administrator must run `sluicegate init --managed`)"
        ))
    }

    /// Whether `layer` switches our hook off by its name, as only Gemini CLI lets it.
    pub fn is_singled_out(&self, layer: &Document) -> bool {
        let disabled = layer.get(&["hooksConfig".into(), "disabled".into()]);
        let own = Document::read(&self.file_in_use()).ok();
        (own.as_ref().and_then(name_in))
            .zip(disabled.and_then(Value::as_array))
            .is_some_and(|(name, disabled)| disabled.contains(name))
    }

    pub fn folder(&self) -> &'static Path {
        Path::new(match cfg!(target_os = "macos") {
            true => self.macos,
            false => self.linux,
        })
    }

    fn file_in_use(&self) -> PathBuf {
        let moved = (self.moved_by.and_then(env::var_os)).filter(|path| !path.is_empty());
        moved.map_or_else(|| self.folder().join(self.hooks), PathBuf::from)
    }
}

/// Whether the administrator has a shell prefix of their own, in another file than `ours`.
fn has_other_prefix(folder: &Path, ours: &Path) -> bool {
    let parts = folder.join("managed-settings.d").read_dir();
    let parts = parts.into_iter().flatten().flatten().map(|it| it.path());
    (parts.chain([folder.join("managed-settings.json")]))
        .filter(|file| file != ours && file.extension().is_some_and(|end| end == "json"))
        .filter_map(|file| Document::read(&file).ok())
        .any(|it| it.get(&["env".into(), prefix::VARIABLE.into()]).is_some())
}

/// Gemini CLI lets a project switch off any hook whose name it knows, or whose command if it has no name. So ours
/// get a name that cannot be guessed.
fn named(hooks: Option<Change>, document: &Document) -> Result<Option<Change>> {
    let Some(mut change) = hooks else {
        return Ok(None);
    };
    let name = match name_in(document) {
        Some(name) => name.clone(),
        None => {
            let random = getrandom::u64().map_err(std::io::Error::other)?;
            json!(format!("sluicegate-{random:016x}"))
        }
    };
    for edit in &mut change.edits {
        let groups = edit.after.as_mut().and_then(Value::as_array_mut);
        let ours = groups.and_then(|groups| groups.last_mut()?.pointer_mut("/hooks/0"));
        if let Some(handler) = ours {
            handler["name"] = name.clone();
        }
    }
    // The order of the groups does not matter.
    let is_reordered = |edit: &Edit| match (&edit.before, &edit.after) {
        (Some(Value::Array(before)), Some(Value::Array(after))) => {
            before.len() == after.len() && after.iter().all(|group| before.contains(group))
        }
        _ => false,
    };
    change.edits.retain(|edit| !is_reordered(edit));
    Ok((!change.edits.is_empty()).then_some(change))
}

fn name_in(document: &Document) -> Option<&Value> {
    let groups = document.get(&["hooks".into(), "BeforeTool".into()])?;
    let mut handlers = groups.as_array()?.iter().map(|group| &group["hooks"][0]);
    let is_ours = |command: &str| settings::runs_our_hook(Client::Gemini, command);
    handlers.find_map(|it| {
        it.get("name")
            .filter(|_| it["command"].as_str().is_some_and(is_ours))
    })
}
