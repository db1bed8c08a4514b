//! Coding agents, whose hooks report the calls to their own tools and to MCP servers.

mod env_files;
pub(crate) mod file_paths;
mod globs;
mod named_values;
mod needs;
mod outside_programs;
pub(crate) mod places;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::env_files::{credentials_in_env_file, is_env_file};
pub(crate) use self::named_values::is_named_credential;
pub use self::needs::{NEEDS, Need, Push};
pub use self::outside_programs::{Form, OUTSIDE_PROGRAMS};
pub use self::places::{agent_folders, hook_settings, is_private, persistent_places};
pub use self::variables::Variable;
use crate::config::build_pack;
use crate::shell::Script;
use crate::{Contract, Effect, Host, ToolCall};

/// A command that starts with this asks to run outside the sandbox.
pub const UNCONFINED: &str = "SLUICEGATE_UNCONFINED=1";

/// Kinds of target, in the agents' packs only, whose text holds the real targets.
pub(crate) const SHELL: &str = "shell";
pub(crate) const PATCH: &str = "patch";
pub(crate) const GLOB: &str = "glob";
pub(crate) const TEXT_WITH_URLS: &str = "text_with_urls";
/// The kind of a message's recipient, which may be a part of the same conversation.
pub(crate) const RECIPIENT: &str = "recipient";

keywords! {
    Agent {
        ClaudeCode = "claude-code",
        Codex = "codex",
        Gemini = "gemini",
        Pi = "pi",
    }
}

impl Agent {
    /// Only the pack that is used is ever parsed. A broken one has no contracts, so all its tools ask.
    ///
    /// An entry named `TOOL(NAME)` or `TOOL(NAME=VALUE)` is for calls with that argument, and comes first.
    /// A call that fits two has no contract, since nothing says which the agent will heed.
    pub(crate) fn contract(self, tool: &str, arguments: &Value) -> Option<&'static Contract> {
        static PACKS: [OnceLock<BTreeMap<String, Contract>>; 4] = [const { OnceLock::new() }; 4];
        let pack = PACKS[self as usize].get_or_init(|| build_pack(self.pack()).unwrap_or_default());
        let mut forms = pack.iter().filter(|(entry, _)| {
            let condition = entry
                .strip_prefix(tool)
                .and_then(|rest| rest.strip_prefix('(')?.strip_suffix(')'));
            condition.is_some_and(|condition| match condition.split_once('=') {
                Some((name, "true")) => arguments[name] == true,
                Some((name, value)) => arguments[name] == value,
                None => !matches!(arguments[condition], Value::Null | Value::Bool(false)),
            })
        });
        match (forms.next(), forms.next()) {
            (None, _) => pack.get(tool).filter(|_| !tool.contains('(')),
            (Some((_, contract)), None) => Some(contract),
            (Some(_), Some(_)) => None,
        }
    }

    fn pack(self) -> &'static str {
        match self {
            Self::ClaudeCode => include_str!("../../packs/agents/claude-code.toml"),
            Self::Codex => include_str!("../../packs/agents/codex.toml"),
            Self::Gemini => include_str!("../../packs/agents/gemini.toml"),
            Self::Pi => include_str!("../../packs/agents/pi.toml"),
        }
    }
}

/// What was true when an agent's session began. Nothing that the agent does later changes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Project {
    /// With its links followed.
    pub root: PathBuf,
    /// The names and URLs of the git remotes. `None` if `root` is not the top of a repository.
    pub remotes: Option<BTreeSet<String>>,
    pub has_sandbox: bool,
}

impl Project {
    /// The folders from which an agent loads instruction and memory files without calling any tool.
    pub fn loaded_places(&self, host: &Host) -> Vec<String> {
        let folders = places::agent_folders(host).chain([self.root.clone()]);
        folders
            .map(|folder| folder.to_string_lossy().into_owned())
            .collect()
    }
}

/// Where a call that a hook reports is made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hook {
    pub agent: Agent,
    pub project: Project,
    /// The agent's current folder.
    pub folder: PathBuf,
    /// The further folders that are the agent's to write: its temporary one, and those that its host was given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folders: Vec<PathBuf>,
}

impl ToolCall {
    /// A call to a tool that runs in the agent itself. It is named `AGENT.TOOL`, and described by the
    /// agent's pack or under `[tools]`. If it is a shell command, `confined` says where it is to run.
    pub fn of_agent(hook: Hook, tool: &str, arguments: Value) -> Self {
        let has_sandbox = hook.project.has_sandbox;
        let mut call = Self::new(hook.agent.as_str(), tool, arguments).through(hook);
        call.is_agents_own = true;
        if let Some(script) = call.shell_command().map(Script::read) {
            call.confined = has_sandbox && !call.asks_to_leave();
            call.prints_pages = !call.confined && script.prints_one_page();
        }
        call
    }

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

    pub(crate) fn pack_contract(&self) -> Option<&'static Contract> {
        self.own_hook()?.agent.contract(&self.tool, &self.arguments)
    }

    pub(crate) fn is_in_agents_pack(&self) -> bool {
        self.pack_contract().is_some()
    }

    /// The words that this call has the agent send to itself later, as a prompt.
    pub fn scheduled_prompt(&self) -> Option<&str> {
        let persists = self.pack_contract()?.effects.contains(&Effect::Persist);
        self.arguments["prompt"].as_str().filter(|_| persists)
    }

    /// The command, if this is a call to an agent's shell.
    pub fn shell_command(&self) -> Option<&str> {
        let command = self.written_command()?.trim_start();
        Some(
            command
                .strip_prefix(UNCONFINED)
                .filter(|rest| rest.starts_with(' '))
                .unwrap_or(command),
        )
    }

    pub(crate) fn asks_to_leave(&self) -> bool {
        self.arguments["dangerouslyDisableSandbox"] == true
            || self.written_command().map(str::trim_start) != self.shell_command()
    }

    /// With the word by which it may ask to leave the sandbox.
    pub fn written_command(&self) -> Option<&str> {
        let contract = self.pack_contract()?;
        let target = contract
            .targets
            .iter()
            .find(|target| target.kind.name() == SHELL)?;
        self.arguments.get(target.path.argument()?)?.as_str()
    }
}

#[cfg(test)]
mod tests;
