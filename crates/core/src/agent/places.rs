//! The files that matter to a coding agent's guard.

use std::path::{Path, PathBuf};

use crate::model::{Agent, Hook, Host};
use crate::values::path::absolute;
use crate::values::protected::{PERSISTENT_PATHS, leads_to_any};

/// The files and folders that register or disable a hook, in the home folder or in any project.
const HOOK_SETTINGS: &[&str] = &[
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/sluicegate-shell",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".config/opencode/config.json",
    ".config/opencode/opencode.json",
    ".config/opencode/opencode.jsonc",
    ".config/opencode/plugin",
    ".config/opencode/plugins",
    ".copilot/config.json",
    ".copilot/hooks",
    ".copilot/settings.json",
    ".cursor/hooks.json",
    ".gemini/settings.json",
    ".gemini/trustedFolders.json",
    ".github/copilot/settings.json",
    ".github/copilot/settings.local.json",
    ".github/hooks",
    ".openclaw/.env",
    ".openclaw/extensions",
    ".openclaw/openclaw.json",
    ".opencode/plugin",
    ".opencode/plugins",
    ".pi/agent/extensions",
    ".pi/agent/settings.json",
    ".pi/extensions",
    ".pi/settings.json",
    "opencode.json",
    "opencode.jsonc",
];
const MANAGED_SETTINGS: &[&str] = &[
    "/etc/claude-code",
    "/etc/codex",
    "/etc/cursor",
    "/etc/gemini-cli",
    "/etc/github-copilot",
    "/etc/opencode",
    "/Library/Application Support/ClaudeCode",
    "/Library/Application Support/Cursor",
    "/Library/Application Support/GeminiCli",
    "/Library/Application Support/opencode",
];
/// Variables that name a file of settings, which then counts as managed.
const MOVED_SETTINGS: &[&str] = &[
    "GEMINI_CLI_SYSTEM_DEFAULTS_PATH",
    "GEMINI_CLI_SYSTEM_SETTINGS_PATH",
    "GEMINI_CLI_TRUSTED_FOLDERS_PATH",
    "OPENCLAW_CONFIG_PATH",
    "OPENCODE_CONFIG",
    "OPENCODE_CONFIG_DIR",
    "OPENCODE_TUI_CONFIG",
];
/// Each agent's folder under the home folder, the variable that relocates it, and its path relative
/// to that variable's value.
const AGENT_FOLDERS: &[(&str, &str, &str)] = &[
    (".claude", "CLAUDE_CONFIG_DIR", ""),
    (".codex", "CODEX_HOME", ""),
    (".gemini", "GEMINI_CLI_HOME", ".gemini"),
    (".pi/agent", "PI_CODING_AGENT_DIR", ""),
    (".copilot", "COPILOT_HOME", ""),
    (".config/opencode", "XDG_CONFIG_HOME", "opencode"),
];
/// Likewise for OpenClaw, whose folder holds its projects too. The first variable that is set counts.
const OPENCLAW_FOLDERS: &[(&str, &str, &str)] = &[
    (".openclaw", "OPENCLAW_STATE_DIR", ""),
    (".openclaw", "OPENCLAW_HOME", ".openclaw"),
];
/// What OpenClaw loads from the top of its workspace. In other agents' projects these are ordinary names.
const OPENCLAW_NOTES: &[&str] = &[
    "BOOT.md",
    "BOOTSTRAP.md",
    "DREAMS.md",
    "HEARTBEAT.md",
    "IDENTITY.md",
    "MEMORY.md",
    "SOUL.md",
    "TOOLS.md",
    "USER.md",
    "memory",
];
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
/// Where the agents keep the plans of the task in hand, as `plan.md` or in folders called `plans`.
const SCRATCH: &[&str] = &[".claude/plans", ".copilot/session-state", ".gemini/tmp"];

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
    ".config/opencode/AGENTS.md",
    ".config/opencode/skills",
    ".copilot/session-state",
    ".copilot/skills",
    ".cursor/skills",
    ".gemini/GEMINI.md",
    ".gemini/skills",
    ".gemini/tmp",
    ".local/lib",
    ".local/share/opencode/tool-output",
    ".local/share/uv/python",
    ".m2/repository",
    ".npm-global",
    ".nvm",
    ".openclaw/skills",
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
    ".copilot/config.json",
    ".docker",
    ".gemini/oauth_creds.json",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
    ".local/share/opencode/auth.json",
    ".netrc",
    ".npmrc",
    ".openclaw/.env",
    ".openclaw/credentials",
    ".openclaw/openclaw.json",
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

impl Hook {
    /// The names of the files and folders that instruct this agent alone, at the top of its project.
    pub fn own_notes(&self) -> &'static [&'static str] {
        match self.agent {
            Agent::OpenClaw => OPENCLAW_NOTES,
            _ => &[],
        }
    }

    pub(crate) fn is_own_note(&self, path: &Path) -> bool {
        let top = (path.strip_prefix(&self.project.root).ok()).and_then(|it| it.iter().next());
        top.is_some_and(|top| (self.own_notes().iter()).any(|name| top.eq_ignore_ascii_case(name)))
    }
}

/// Each agent's configuration folder, with Claude Code's first.
pub fn agent_folders(host: &Host) -> impl Iterator<Item = PathBuf> {
    AGENT_FOLDERS.iter().map(|(name, ..)| in_home(host, name))
}

/// Only Markdown in a `plans` folder, or a session's `plan.md`, counts: memory and programs are kept alongside.
pub(crate) fn is_named_like_plan(path: &Path) -> bool {
    let is_in = |up: usize, name| {
        path.ancestors()
            .nth(up)
            .is_some_and(|it| it.ends_with(name))
    };
    path.extension().is_some_and(|end| end == "md") && is_in(1, "plans")
        || path.ends_with("plan.md") && is_in(2, "session-state")
}

pub(crate) fn scratch_folders(host: &Host) -> impl Iterator<Item = PathBuf> {
    SCRATCH.iter().map(|name| in_home(host, name))
}

fn in_home(host: &Host, name: &str) -> PathBuf {
    let mut folders = AGENT_FOLDERS.iter().chain(OPENCLAW_FOLDERS);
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
