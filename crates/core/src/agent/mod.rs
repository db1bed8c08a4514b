//! Coding agents, whose hooks report the calls to their own tools and to MCP servers.

mod env_files;
pub(crate) mod file_paths;
mod globs;
mod needs;
pub(crate) mod places;
mod variables;

use std::path::Path;

use serde_json::Value;

pub use self::needs::NEEDS;
pub use self::places::{agent_folders, hook_settings, is_private, persistent_places};
pub use self::variables::Variable;
use crate::model::{Effect, Hook, Host, Project, ToolCall};
use crate::shell::Script;
use crate::values::protected::{Protected, protection};

/// A command that starts with this asks to run outside the sandbox.
pub const UNCONFINED: &str = "SLUICEGATE_UNCONFINED=1";

/// Kinds of target, in the agents' packs only, whose text holds the real targets.
pub(crate) const SHELL: &str = "shell";
pub(crate) const PATCH: &str = "patch";
pub(crate) const GLOB: &str = "glob";
pub(crate) const TEXT_WITH_URLS: &str = "text_with_urls";
/// The target kind of a message's recipient, which may be a subagent or the parent in the same conversation.
pub(crate) const RECIPIENT: &str = "recipient";

impl Project {
    /// The folders from which an agent loads instruction and memory files without calling any tool.
    pub fn loaded_places(&self, host: &Host) -> Vec<String> {
        let folders = places::agent_folders(host).chain([self.root.clone()]);
        folders
            .map(|folder| folder.to_string_lossy().into_owned())
            .collect()
    }
}

impl ToolCall {
    /// A call to a tool that runs in the agent itself. It is named `AGENT.TOOL`, and described by the
    /// agent's pack or under `[tools]`. If it is a shell command, `confined` says where it is to run.
    pub fn of_agent(
        _policy: &crate::policy::Policy,
        hook: Hook,
        tool: &str,
        arguments: Value,
    ) -> Self {
        let has_sandbox = hook.project.has_sandbox;
        let mut call = Self::new(hook.agent.as_str(), tool, arguments).through(hook);
        call.is_agents_own = true;
        if let Some(script) = call.shell_command().map(Script::read) {
            call.confined = has_sandbox && !call.asks_to_leave();
            call.prints_pages = !call.confined && script.prints_one_page();
        }
        call
    }

    /// Why a write to `path` by this call would persist, if it would.
    pub(crate) fn protection(&self, path: &Path) -> Option<Protected> {
        let is_note = || self.hook().is_some_and(|hook| hook.is_own_note(path));
        protection(path).or_else(|| is_note().then_some(Protected::Instructs))
    }

    /// The words that this call has the agent send to itself later, as a prompt.
    pub fn scheduled_prompt(&self) -> Option<&str> {
        let persists = self.pack_contract()?.effects.contains(&Effect::Persist);
        self.arguments["prompt"].as_str().filter(|_| persists)
    }

    /// The command without any [`UNCONFINED`] prefix, if this is a call to an agent's shell.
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

    /// The shell command as written, including any [`UNCONFINED`] prefix.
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
