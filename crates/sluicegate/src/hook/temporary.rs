//! Lets the agent's file tools see the session's temporary files.
//!
//! A tool's path is rewritten to the session's folder. But Claude Code checks an edit before any hook runs, at the path
//! that the model wrote. So its tools work on a copy at that path, which is refreshed before the call and copied back
//! after it.

use super::door::Door;
use super::event::{Tool, ToolResult};
use super::needs::real;
use anyhow::Result;
use serde_json::{Value, json};
use sluicegate_core::{Agent, persists};
use sluicegate_monitor::ToolCall;
use std::fs::{self, DirBuilder, File, Metadata};
use std::path::{Path, PathBuf};

const LARGEST_COPY: u64 = 16 << 20;

impl Door<'_> {
    /// Points a file tool's paths under `/tmp` at the session's own, unless only this machine has that file.
    pub(super) fn share_temporary_files(&self, tool: &mut Tool, call: &ToolCall) -> Result<()> {
        let argument = match self.hook.agent {
            Agent::OpenCode => "patchText",
            Agent::OpenClaw => "input",
            _ => "command",
        };
        let patch = call.arguments[argument]
            .as_str()
            .filter(|_| tool.name == "apply_patch");
        let mentions = std::cell::LazyCell::new(|| self.monitor.mentions(&self.facts.id));
        let moved = |path: &str| -> Result<Option<String>> {
            let own = self
                .facts
                .in_temporary(Path::new(path), &self.monitor.policy().host().home);
            let is_free = !Path::new(path).exists() || self.files.has_copy(Path::new(path));
            let own = own.filter(|own| own.exists() || is_free);
            let stays = own.as_ref().is_none_or(|own| !own.exists())
                && mentions
                    .as_ref()
                    .map_err(|it| anyhow::anyhow!("{it}"))?
                    .contains(path);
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
            tool.input[argument] = json!(lines.join("\n"));
        }
        Ok(())
    }

    /// The path that the model wrote and the session's file, if the tool is to work on a copy.
    pub(super) fn copy_for(&self, written: &Tool, moved: &Tool) -> Option<(PathBuf, PathBuf)> {
        let [copy, own] =
            [written, moved].map(|tool| tool.input["file_path"].as_str().map(PathBuf::from));
        let (copy, own) = (copy?, own?);
        let below = copy.strip_prefix("/tmp").ok()?;
        let top = Path::new("/tmp").join(below.iter().next()?);
        // Never copy dot files or `node_modules` into `/tmp`: other programs look for such names in the folders above
        // their own.
        let is_plain = !persists(&copy)
            && below
                .iter()
                .all(|name| !name.as_encoded_bytes().starts_with(b".") && name != "node_modules");
        let is_small = |found: Metadata| found.is_file() && found.len() <= LARGEST_COPY;
        let is_fit = self.facts.is_prefixed
            && ["Edit", "Read", "Write"].contains(&written.name.as_str())
            && copy != own
            && is_plain
            && real(&own) == own
            && real(&copy) == copy
            && own
                .symlink_metadata()
                .map_or(written.name == "Write", is_small)
            && (top.symlink_metadata().is_err() || self.files.has_copy(&top));
        is_fit.then_some((copy, own))
    }

    /// Refreshes `copy` from the session's file `own`. Call it before the tool runs, while the path is held.
    pub(super) fn copy_out(&self, copy: &Path, own: &Path) -> Result<()> {
        self.files.note_copy(copy)?;
        let mut folder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder
            .recursive(true)
            .create(copy.parent().unwrap_or(copy))?;
        if !own.exists() {
            fs::remove_file(copy).ok();
            return Ok(());
        }
        let mut draft = tempfile::NamedTempFile::new_in("/tmp")?;
        std::io::copy(&mut File::open(own)?, &mut draft)?;
        // Claude Code uses the modification time to tell whether the file has changed since the model read it.
        draft.as_file().set_modified(own.metadata()?.modified()?)?;
        Ok(draft.persist(copy).map(drop)?)
    }

    /// Copies an edited file back to the session's folder, and returns the call as it was judged. Call it after the
    /// tool has run, while the path is still held.
    pub(super) fn copy_back(&mut self, result: &ToolResult) -> Result<Tool> {
        let (written, mut moved) = (&result.tool, result.tool.clone());
        let path = written.input["file_path"].as_str().map(Path::new);
        if !path.is_some_and(|path| self.files.has_copy(path)) {
            return Ok(moved);
        }
        let call = self.tool_call(written)?;
        self.share_temporary_files(&mut moved, &call)?;
        let is_changed = written.name != "Read" && !result.has_failed;
        if let Some((copy, own)) = self.copy_for(written, &moved).filter(|_| is_changed) {
            fs::create_dir_all(own.parent().unwrap_or(&own))?;
            let mut file = File::create(own)?;
            std::io::copy(&mut File::open(&copy)?, &mut file)?;
            file.set_modified(copy.metadata()?.modified()?)?;
        }
        Ok(moved)
    }

    /// Whether a file tool touches only the session's temporary files. The agent would ask about those, as they are
    /// outside the project.
    pub(super) fn is_on_temporary_files(&self, call: &ToolCall) -> bool {
        let (files, own) = (self.files_of(call), self.facts.temporary());
        call.is_agents_own()
            && call.shell_command().is_none()
            && !files.is_empty()
            && files.iter().all(|file| real(file).starts_with(&own))
    }
}
