//! The files that matter to a coding agent's guard.

use std::path::{Path, PathBuf};

use crate::model::Host;
use crate::values::path::absolute;
use crate::values::protected::{PERSISTENT_PATHS, leads_to_any};

/// The files and folders that register or disable a hook, in the home folder or in any project.
const HOOK_SETTINGS: &[&str] = &[
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/sluicegate-shell",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".gemini/settings.json",
    ".gemini/trustedFolders.json",
    ".pi/agent/extensions",
    ".pi/agent/settings.json",
    ".pi/extensions",
    ".pi/settings.json",
];
const MANAGED_SETTINGS: &[&str] = &[
    "/etc/claude-code",
    "/etc/codex",
    "/etc/gemini-cli",
    "/Library/Application Support/ClaudeCode",
    "/Library/Application Support/GeminiCli",
];
/// Variables that name a file of settings, which then counts as managed.
const MOVED_SETTINGS: &[&str] = &[
    "GEMINI_CLI_SYSTEM_DEFAULTS_PATH",
    "GEMINI_CLI_SYSTEM_SETTINGS_PATH",
    "GEMINI_CLI_TRUSTED_FOLDERS_PATH",
];
/// Each agent's folder under the home folder, the variable that relocates it, and its path relative
/// to that variable's value.
const AGENT_FOLDERS: &[(&str, &str, &str)] = &[
    (".claude", "CLAUDE_CONFIG_DIR", ""),
    (".codex", "CODEX_HOME", ""),
    (".gemini", "GEMINI_CLI_HOME", ".gemini"),
    (".pi/agent", "PI_CODING_AGENT_DIR", ""),
];
/// Likewise, for clients that get no hooks.
const CLIENT_FOLDERS: &[(&str, &str, &str)] = &[(".copilot", "COPILOT_HOME", "")];
/// Paths inside protected folders that are often symbolic links, such as into a repository of dot files.
const OFTEN_LINKED: &[&str] = &[
    ".agents/skills",
    ".claude/CLAUDE.md",
    ".claude/agents",
    ".claude/commands",
    ".claude/hooks",
    ".claude/rules",
    ".claude/skills",
    ".codex/AGENTS.md",
    ".codex/skills",
    ".config/fish/config.fish",
    ".config/git/config",
    ".cursor/mcp.json",
    ".cursor/rules",
    ".gemini/GEMINI.md",
    ".gemini/skills",
    ".git/hooks",
    ".git/hooks/commit-msg",
    ".git/hooks/pre-commit",
    ".git/hooks/pre-push",
    ".pi/agent/AGENTS.md",
    ".pi/agent/skills",
    ".ssh/config",
];
/// Where the agents keep the plans of the task in hand, in folders called `plans`.
const SCRATCH: &[&str] = &[".claude/plans", ".gemini/tmp"];

/// No list of secrets is complete, so all of the home folder's dot files are private except these, which hold
/// libraries' sources and files that agents are meant to read.
const OPEN_DOT_FILES: &[&str] = &[
    ".agents",
    ".cargo/git",
    ".cargo/registry",
    ".claude/CLAUDE.md",
    ".claude/agents",
    ".claude/commands",
    ".claude/plans",
    ".claude/plugins",
    ".claude/projects",
    ".claude/rules",
    ".claude/skills",
    ".codex/AGENTS.md",
    ".codex/skills",
    ".gemini/GEMINI.md",
    ".gemini/skills",
    ".gemini/tmp",
    ".local/lib",
    ".local/share/uv/python",
    ".m2/repository",
    ".npm-global",
    ".nvm",
    ".pi/agent/AGENTS.md",
    ".pi/agent/skills",
    ".pyenv",
    ".rustup",
];
/// The paths under the home folder that are known to hold credentials.
const KEYS: &[&str] = &[
    ".aws",
    ".azure",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".docker",
    ".gemini/oauth_creds.json",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
    ".netrc",
    ".npmrc",
    ".password-store",
    ".pi/agent/auth.json",
    ".pypirc",
    ".ssh",
    "Library/Keychains",
];
/// System paths that hold credentials. `/proc` shows every process's environment, and `/dev` links into it.
const SYSTEM_KEYS: &[&str] = &[
    "/dev",
    "/etc/shadow",
    "/etc/ssh",
    "/etc/ssl/private",
    "/private/etc/ssh",
    "/proc",
    "/run/secrets",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Privacy {
    Open,
    /// A program's own data, which may hold keys.
    Private,
    Keys,
}

pub(crate) fn is_named_like_hook_settings(path: &Path) -> bool {
    leads_to_any(path, HOOK_SETTINGS)
}

/// The settings that apply to an agent at work in `root`.
pub fn hook_settings(host: &Host, root: &Path) -> Vec<PathBuf> {
    let local = HOOK_SETTINGS
        .iter()
        .flat_map(|name| [root.join(name), in_home(host, name)]);
    let moved = MOVED_SETTINGS.iter().filter_map(|name| named(host, name));
    local
        .chain(MANAGED_SETTINGS.iter().map(PathBuf::from))
        .chain(moved)
        .collect()
}

/// The paths whose content later runs or instructs an agent, in the home folder and at the top of each project. Any of
/// them may be a symbolic link to a file with a harmless name.
pub fn persistent_places(host: &Host, projects: &[PathBuf]) -> Vec<PathBuf> {
    let names = [PERSISTENT_PATHS, HOOK_SETTINGS, OFTEN_LINKED].concat();
    // `.git` as a whole is left out, because every commit writes there.
    let names = names.into_iter().filter(|name| *name != ".git");
    names
        .flat_map(|name| {
            let local = projects.iter().map(move |root| root.join(name));
            local.chain([in_home(host, name)])
        })
        .collect()
}

/// Each agent's configuration folder, with Claude Code's first.
pub fn agent_folders(host: &Host) -> impl Iterator<Item = PathBuf> {
    AGENT_FOLDERS.iter().map(|(name, ..)| in_home(host, name))
}

/// Only Markdown in a `plans` folder counts: Gemini CLI keeps its memory, and programs that it runs, alongside.
pub(crate) fn is_named_like_plan(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == "md")
        && path
            .parent()
            .is_some_and(|folder| folder.ends_with("plans"))
}

pub(crate) fn scratch_folders(host: &Host) -> impl Iterator<Item = PathBuf> {
    SCRATCH.iter().map(|name| in_home(host, name))
}

fn in_home(host: &Host, name: &str) -> PathBuf {
    let mut folders = AGENT_FOLDERS.iter().chain(CLIENT_FOLDERS);
    let moved = folders.find_map(|(folder, variable, below)| {
        let rest = Path::new(name).strip_prefix(folder).ok()?;
        let moved = named(host, variable)?.join(below);
        Some(moved.iter().chain(rest).collect())
    });
    moved.unwrap_or_else(|| host.home.join(name))
}

fn named(host: &Host, variable: &str) -> Option<PathBuf> {
    let path = host.variable(variable).filter(|path| !path.is_empty())?;
    Some(absolute(&path, &host.folder, &host.home))
}

/// Whether `path` may hold credentials, or is a parent of a path that does.
pub fn is_private(path: &Path, home: &Path) -> bool {
    privacy(path, home) != Privacy::Open
}

/// How private `path` and whatever lies below it are. Letter case is ignored.
pub(crate) fn privacy(path: &Path, home: &Path) -> Privacy {
    let lower = |path: &Path| PathBuf::from(path.to_string_lossy().to_lowercase());
    let (path, home) = (lower(path), lower(home));
    let keys = || {
        KEYS.iter()
            .chain(SYSTEM_KEYS)
            .map(|name| home.join(name.to_lowercase()))
    };
    if keys().any(|key| path.starts_with(key)) {
        return Privacy::Keys;
    }
    if keys().any(|key| key.starts_with(&path)) {
        return Privacy::Private;
    }
    let Ok(below) = path.strip_prefix(&home) else {
        return Privacy::Open;
    };
    let is_programs_own = below.to_string_lossy().starts_with('.')
        || below.starts_with("appdata")
        || below.starts_with("library");
    match is_programs_own
        && !OPEN_DOT_FILES
            .iter()
            .any(|open| below.starts_with(open.to_lowercase()))
    {
        true => Privacy::Private,
        false => Privacy::Open,
    }
}
