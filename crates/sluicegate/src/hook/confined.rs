//! The hook's side of the session's sandbox: works out what a call needs, holds its paths and issues its ticket.

use std::path::PathBuf;

use anyhow::Result;
use sluicegate_core::{Agent, Effect};
use sluicegate_monitor::ToolCall;

use super::door::{Door, key};
use super::event::Tool;
use super::needs::Forecast;
use crate::confine::Ticket;

impl Door<'_> {
    pub(super) fn has_sandbox(&self) -> bool {
        self.facts.hook.project.has_sandbox && self.enforces()
    }

    /// Returns the call with its needs, and the notes for its ticket. For a file tool it also holds the paths, so that
    /// no command can redirect them.
    pub(super) fn with_needs(
        &self,
        call: ToolCall,
        tool: &Tool,
    ) -> Result<(ToolCall, Vec<String>)> {
        let policy = self.monitor.policy();
        let folder = call.hook().map_or(&self.hook.folder, |hook| &hook.folder);
        let forecast = Forecast::new(self.monitor, self.context, &self.facts, folder);
        let forecast = match call.shell_command() {
            Some(command) if call.confined => forecast.command(command, self.files.lasting())?,
            Some(_) => forecast,
            None => {
                let paths = self.files_of(&call);
                if !paths.is_empty() {
                    self.files
                        .holds()?
                        .hold(&self.files.name, &key(tool), &paths)?;
                }
                let writes = call.is_agents_own()
                    && policy
                        .contract_of(&call)
                        .is_some_and(|it| it.effects().contains(&Effect::Write));
                let texts = call
                    .arguments
                    .as_object()
                    .into_iter()
                    .flatten()
                    .filter(|(name, _)| ["url", "uri", "prompt"].contains(&name.as_str()));
                let fetches = policy
                    .contract_of(&call)
                    .is_none_or(|it| it.effects() != [Effect::Read]);
                let words = texts
                    .filter_map(|(_, text)| text.as_str())
                    .filter(|_| fetches)
                    .flat_map(str::split_whitespace);
                let urls: Vec<String> = words
                    .filter(|word| word.starts_with("http"))
                    .map(str::to_owned)
                    .collect();
                forecast.tool(if writes { &paths } else { &[] }, &urls)
            }
        };
        Ok((call.needing(forecast.needs), forecast.notes))
    }

    pub(super) fn release(&self, call: &ToolCall, tool: &Tool) -> Result<()> {
        if self.has_sandbox() && !self.files_of(call).is_empty() {
            self.files
                .holds()?
                .release(&self.files.name, Some(&key(tool)))?;
        }
        Ok(())
    }

    /// Clears the tickets and holds that declined calls left behind, so that they do not outlast the user's request.
    pub(super) fn clear_declined(&self) -> Result<()> {
        if self.has_sandbox() {
            self.files.void(None)?;
            self.files.holds()?.release(&self.files.name, None)?;
        }
        Ok(())
    }

    /// Issues the ticket, and returns the command's text as it must run. A random comment is appended if the ticket
    /// could be confused with another command's.
    pub(super) fn issue(&self, command: &str, ticket: &Ticket) -> Result<String> {
        let mut command = command.to_owned();
        if self.hook.agent != Agent::ClaudeCode {
            // Other agents' tickets are issued only after approval, and their calls are identified by their text, which
            // must not change.
            self.files.void(Some(&command))?;
        } else if self.files.conflicts(&command, ticket) {
            command += &format!("\n# {:x}", getrandom::u64().map_err(std::io::Error::other)?);
        }
        self.files.issue(&command, ticket)?;
        Ok(command)
    }

    pub(super) fn files_of(&self, call: &ToolCall) -> Vec<PathBuf> {
        call.file_paths(self.monitor.policy().host())
    }
}
