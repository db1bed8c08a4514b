//! The door's dealings with the session's sandbox: what a call needs of it, and what it is then told.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};
use sluicegate_core::{Agent, Effect};
use sluicegate_monitor::ToolCall;

use super::door::{Door, key, text_of};
use super::event::{Tool, ToolResult};
use super::needs::{Forecast, real};
use crate::confine::{self, Ticket};

const MOST_LINES: usize = 200;
const MOST_HINTS: usize = 3;

impl Door<'_> {
    pub(super) fn has_sandbox(&self) -> bool {
        self.facts.hook.project.has_sandbox && self.enforces()
    }

    /// Points a file tool's paths under `/tmp` at the session's own, unless only this machine has that file.
    pub(super) fn share_temporary_files(&self, tool: &mut Tool, call: &ToolCall) -> Result<()> {
        let patch = call.arguments["command"]
            .as_str()
            .filter(|_| tool.name == "apply_patch");
        let moved = |path: &str| -> Result<Option<String>> {
            let own = self
                .facts
                .in_temporary(Path::new(path), &self.monitor.policy().host().home);
            let own = own.filter(|own| own.exists() || !Path::new(path).exists());
            let stays = own.as_ref().is_none_or(|own| !own.exists())
                && self.monitor.was_mentioned(&self.facts.id, path)?;
            Ok(own
                .filter(|_| !stays)
                .map(|own| own.to_string_lossy().into_owned()))
        };
        for pointer in call.path_arguments() {
            let path = tool
                .input
                .pointer(&pointer)
                .and_then(Value::as_str)
                .filter(|path| path.starts_with("/tmp"));
            if let Some((own, value)) = path
                .map(&moved)
                .transpose()?
                .flatten()
                .zip(tool.input.pointer_mut(&pointer))
            {
                *value = json!(own);
            }
        }
        if let Some(patch) = patch.filter(|patch| patch.contains(": /tmp/")) {
            let mut lines = Vec::new();
            for line in patch.split('\n') {
                let header = line
                    .split_once(": ")
                    .filter(|(header, _)| header.starts_with("*** "));
                let own = header.map(|(header, path)| {
                    moved(path).map(|own| Some(format!("{header}: {}", own?)))
                });
                lines.push(
                    own.transpose()?
                        .flatten()
                        .unwrap_or_else(|| line.to_owned()),
                );
            }
            tool.input["command"] = json!(lines.join("\n"));
        }
        Ok(())
    }

    /// The call with its needs, and the notes for its ticket. From here on, no command can move its files' paths.
    pub(super) fn with_needs(
        &self,
        call: ToolCall,
        tool: &Tool,
    ) -> Result<(ToolCall, Vec<String>)> {
        let policy = self.monitor.policy();
        let folder = call.hook().map_or(&self.hook.folder, |hook| &hook.folder);
        let forecast = Forecast::new(&self.monitor, self.context, &self.facts, folder);
        let forecast = match call.shell_command() {
            Some(command) if call.confined => {
                forecast.command(command)?.again(self.files.lasting())
            }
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

    /// What a declined call left behind lasts no longer than the request.
    pub(super) fn clear_declined(&self) -> Result<()> {
        if self.has_sandbox() {
            self.files.void(None)?;
            self.files.holds()?.release(&self.files.name, None)?;
        }
        Ok(())
    }

    /// Gives the command's text as it must run, which differs only if the ticket could be taken for another's.
    pub(super) fn issue(&self, command: &str, ticket: &Ticket) -> Result<String> {
        let mut command = command.to_owned();
        if self.hook.agent != Agent::ClaudeCode {
            // Their tickets are issued only after a yes, and their calls are known by their text.
            self.files.void(Some(&command))?;
        } else if self.files.conflicts(&command, ticket) {
            command += &format!("\n# {:x}", getrandom::u64().map_err(std::io::Error::other)?);
        }
        self.files.issue(&command, ticket)?;
        Ok(command)
    }

    /// A file or a variable that the sandbox hides looks missing, which the output alone does not explain.
    pub(super) fn hints(&self, call: &ToolCall, result: &ToolResult) -> Vec<String> {
        if !call.confined || call.shell_command().is_none() || !self.has_sandbox() {
            return Vec::new();
        }
        let (text, host) = (text_of(&result.output), self.monitor.policy().host());
        let complains = |line: &&str| {
            let line = line.to_lowercase();
            [
                "no such file",
                "not found",
                "not exist",
                "cannot find",
                "enoent",
                "permission denied",
                "keyerror",
                "not set",
                "missing",
                "required",
                "unbound",
                "undefined",
            ]
            .iter()
            .any(|words| line.contains(words))
        };
        let lines = text.lines().rev().take(MOST_LINES).filter(complains);
        let words =
            lines.flat_map(|line| line.split([' ', '\'', '"', '`', ':', ',', '(', ')', '‘', '’']));
        let forecast = Forecast::new(&self.monitor, self.context, &self.facts, &self.hook.folder);
        let settings = self.monitor.policy().project(&self.hook.project.root);
        let hint = |word: &str| {
            if confine::withheld_variables(host).any(|(name, _)| name == word)
                && !settings.variables.iter().any(|name| name == word)
            {
                let is_named = call
                    .shell_command()
                    .is_some_and(|command| command.contains(word));
                return (!is_named).then(|| {
                    confine::with_way_forward(
                        &format!("the variable {word} is withheld"),
                        &format!("variable:{word}"),
                    )
                });
            }
            // Under Landlock the sandbox's home folder stands elsewhere than the user's.
            let meant = Path::new(word).strip_prefix(self.facts.scratch.join("home"));
            let meant = meant.map_or(self.hook.folder.join(word), |below| host.home.join(below));
            let path = (word.starts_with('/') || word.starts_with("../"))
                .then(|| meant.canonicalize().ok())??;
            let is_own = ["/dev", "/proc", "/sys"]
                .iter()
                .any(|own| path.starts_with(own))
                || path.starts_with(&self.facts.scratch)
                || path.iter().count() < 3;
            let is_hidden = !is_own
                && !forecast.view()?.can_read(&path)
                && !host.protected.iter().any(|own| path.starts_with(own));
            let need = format!("read:{}", path.display());
            (is_hidden && !text.contains(&need)).then(|| {
                confine::with_way_forward(
                    &format!(
                        "{} is outside the sandbox, unless this command was given it",
                        path.display()
                    ),
                    &need,
                )
            })
        };
        let mut hints: Vec<String> = words.filter_map(hint).take(MOST_HINTS).collect();
        hints.dedup();
        hints
    }

    /// Whether a file tool stays among the session's temporary files. The host takes those for foreign.
    pub(super) fn is_on_temporary_files(&self, call: &ToolCall) -> bool {
        let (files, own) = (self.files_of(call), self.facts.temporary());
        call.is_agents_own()
            && call.shell_command().is_none()
            && !files.is_empty()
            && files.iter().all(|file| real(file).starts_with(&own))
    }

    fn files_of(&self, call: &ToolCall) -> Vec<PathBuf> {
        call.file_paths(self.monitor.policy().host())
    }
}
