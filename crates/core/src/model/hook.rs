//! The coding agent whose hook reported a call, and the project that it works in.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::ToolCall;

keywords! {
    Agent {
        ClaudeCode = "claude-code",
        Codex = "codex",
        Gemini = "gemini",
        Pi = "pi",
        Copilot = "copilot",
        Cursor = "cursor",
        OpenClaw = "openclaw",
        OpenCode = "opencode",
    }
}

/// What was true when an agent's session began. Nothing that the agent does later changes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Project {
    /// The project's folder, with symbolic links resolved.
    pub root: PathBuf,
    /// The names and URLs of the git remotes. `None` if `root` is not the top of a repository.
    pub remotes: Option<BTreeSet<String>>,
    pub has_sandbox: bool,
}

/// Where a call that a hook reports is made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hook {
    pub agent: Agent,
    pub project: Project,
    /// The agent's current folder.
    pub folder: PathBuf,
    /// Further folders that the agent may write to: its temporary folder, and any that it was started with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folders: Vec<PathBuf>,
}

impl ToolCall {
    /// The same call, as an agent's hook saw it on its way to an MCP server.
    #[must_use]
    pub fn through(self, hook: Hook) -> Self {
        Self {
            hook: Some(hook),
            ..self
        }
    }

    pub fn hook(&self) -> Option<&Hook> {
        self.hook.as_ref()
    }

    /// Whether the tool runs in the agent, and so never reaches a gateway.
    pub fn is_agents_own(&self) -> bool {
        self.is_agents_own
    }

    /// The hook, if the tool is the agent's own.
    pub(crate) fn own_hook(&self) -> Option<&Hook> {
        self.hook.as_ref().filter(|_| self.is_agents_own)
    }
}
