//! MCP clients' own files: where they are, and what they mean.

pub mod change;
pub mod document;
pub mod entry;
pub mod variables;

use std::env;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sluicegate_core::Agent;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Client {
    ClaudeDesktop,
    ClaudeCode,
    Cursor,
    VsCode,
    Copilot,
    Codex,
    Gemini,
    Pi,
    OpenClaw,
    OpenCode,
}

impl Client {
    /// The name that the gateway keys this client's sessions on.
    pub fn id(self) -> &'static str {
        match self {
            Self::ClaudeDesktop => "claude-desktop",
            Self::ClaudeCode => "claude-code",
            Self::Cursor => "cursor",
            Self::VsCode => "vscode",
            Self::Copilot => "copilot",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Pi => "pi",
            Self::OpenClaw => "openclaw",
            Self::OpenCode => "opencode",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::ClaudeDesktop => "Claude Desktop",
            Self::ClaudeCode => "Claude Code",
            Self::Cursor => "Cursor",
            Self::VsCode => "VS Code",
            Self::Copilot => "Copilot",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Pi => "Pi",
            Self::OpenClaw => "OpenClaw",
            Self::OpenCode => "OpenCode",
        }
    }

    /// The keys that lead to the table of servers.
    pub fn servers_path(self) -> &'static [&'static str] {
        match self {
            Self::VsCode => &["servers"],
            Self::Codex => &["mcp_servers"],
            Self::OpenClaw => &["mcp", "servers"],
            Self::OpenCode => &["mcp"],
            _ => &["mcpServers"],
        }
    }
}

/// A file in which a client may keep servers.
#[derive(Clone, Debug)]
pub struct Location {
    pub client: Client,
    pub file: PathBuf,
    /// The project that the file came with. Anyone may have written such a file.
    pub project: Option<PathBuf>,
}

impl Location {
    pub fn is_read_by(&self, agent: Agent) -> bool {
        self.client.id() == agent.as_str()
            || agent == Agent::Copilot && self.file.ends_with(".mcp.json")
    }
}

/// The client files that exist: the user's own, then those of the project in `folder`.
pub fn find(home: &Path, folder: &Path) -> Vec<Location> {
    let own = user_files(home).into_iter().chain(packaged_desktop(home));
    let own = own.map(|(client, file)| (client, file, None));
    let project = PROJECT_FILES.map(|(client, file)| (client, folder.join(file), Some(folder)));
    let mut found = Vec::new();
    let mut seen = Vec::new();
    for (client, file, project) in own.chain(project) {
        // In the home folder, a project's files are the user's own.
        let Ok(real) = file.canonicalize() else {
            continue;
        };
        if real.is_file() && !seen.contains(&real) {
            seen.push(real);
            let project = project.map(Path::to_owned);
            found.push(Location {
                client,
                file,
                project,
            });
        }
    }
    found
}

/// Client files that exist but belong to an administrator.
pub fn managed() -> Vec<PathBuf> {
    let files = if cfg!(target_os = "macos") {
        [
            "/Library/Application Support/ClaudeCode/managed-mcp.json",
            "/Library/Application Support/GeminiCli/settings.json",
        ]
    } else if cfg!(windows) {
        [
            r"C:\Program Files\ClaudeCode\managed-mcp.json",
            r"C:\ProgramData\gemini-cli\settings.json",
        ]
    } else {
        [
            "/etc/claude-code/managed-mcp.json",
            "/etc/gemini-cli/settings.json",
        ]
    };
    files
        .into_iter()
        .map(PathBuf::from)
        .filter(|file| file.is_file())
        .collect()
}

const PROJECT_FILES: [(Client, &str); 11] = [
    (Client::ClaudeCode, ".mcp.json"),
    (Client::Cursor, ".cursor/mcp.json"),
    (Client::VsCode, ".vscode/mcp.json"),
    (Client::Codex, ".codex/config.toml"),
    (Client::Gemini, ".gemini/settings.json"),
    (Client::Pi, ".pi/mcp.json"),
    (Client::Copilot, ".github/mcp.json"),
    (Client::OpenCode, "opencode.json"),
    (Client::OpenCode, "opencode.jsonc"),
    (Client::OpenCode, ".opencode/opencode.json"),
    (Client::OpenCode, ".opencode/opencode.jsonc"),
];

/// The folder `default` under `home`, unless `variable` names another.
pub fn moved_folder(home: &Path, variable: &str, default: &str) -> PathBuf {
    env::var_os(variable)
        .filter(|value| !value.is_empty())
        .map_or_else(|| home.join(default), PathBuf::from)
}

/// Gemini CLI's variable names a folder that stands in for the home folder.
pub fn gemini_folder(home: &Path) -> PathBuf {
    moved_folder(home, "GEMINI_CLI_HOME", "").join(".gemini")
}

/// OpenCode uses this folder on every system.
pub fn opencode_folder(home: &Path) -> PathBuf {
    moved_folder(home, "XDG_CONFIG_HOME", ".config").join("opencode")
}

/// OpenClaw's folder, and its config.
pub fn openclaw_files(home: &Path) -> (PathBuf, PathBuf) {
    let home = moved_folder(home, "OPENCLAW_HOME", "");
    let folder = moved_folder(&home, "OPENCLAW_STATE_DIR", ".openclaw");
    let config = moved_folder(&folder, "OPENCLAW_CONFIG_PATH", "openclaw.json");
    (folder, config)
}

fn user_files(home: &Path) -> [(Client, PathBuf); 14] {
    let opencode = |name: &str| (Client::OpenCode, opencode_folder(home).join(name));
    let folder = |variable: &str, default: &str| moved_folder(home, variable, default);
    let apps = if cfg!(target_os = "macos") {
        home.join("Library/Application Support")
    } else if cfg!(windows) {
        folder("APPDATA", "AppData/Roaming")
    } else {
        folder("XDG_CONFIG_HOME", ".config")
    };
    [
        (
            Client::ClaudeDesktop,
            apps.join("Claude/claude_desktop_config.json"),
        ),
        (
            Client::ClaudeCode,
            folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"),
        ),
        (Client::Cursor, home.join(".cursor/mcp.json")),
        (Client::VsCode, apps.join("Code/User/mcp.json")),
        (Client::VsCode, apps.join("Code - Insiders/User/mcp.json")),
        (
            Client::Copilot,
            folder("COPILOT_HOME", ".copilot").join("mcp-config.json"),
        ),
        (
            Client::Codex,
            folder("CODEX_HOME", ".codex").join("config.toml"),
        ),
        (Client::Gemini, gemini_folder(home).join("settings.json")),
        (
            Client::Pi,
            folder("PI_CODING_AGENT_DIR", ".pi/agent").join("mcp.json"),
        ),
        (Client::OpenClaw, openclaw_files(home).1),
        opencode("config.json"),
        opencode("opencode.json"),
        opencode("opencode.jsonc"),
        (Client::OpenCode, folder("OPENCODE_CONFIG", "")),
    ]
}

/// Windows gives an MSIX package an `AppData` of its own, in a folder that is named after the package and its publisher.
fn packaged_desktop(home: &Path) -> Vec<(Client, PathBuf)> {
    let local = moved_folder(home, "LOCALAPPDATA", "AppData/Local");
    let mut files = Vec::new();
    for (packages, below) in [
        ("Packages", "LocalCache/Roaming/Claude"),
        ("Claude-Data", ""),
    ] {
        for package in local
            .join(packages)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
        {
            let name = package.file_name().to_string_lossy().to_lowercase();
            if name.starts_with("claude_") || name.starts_with("anthropic") {
                files.push(
                    package
                        .path()
                        .join(below)
                        .join("claude_desktop_config.json"),
                );
            }
        }
    }
    files.sort();
    (files.into_iter().map(|file| (Client::ClaudeDesktop, file))).collect()
}
