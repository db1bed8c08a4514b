//! Rewrites a shell command so that it runs in the sandbox.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use sluicegate_core::{Agent, Hook, Script, UNCONFINED};
use sluicegate_monitor::SessionId;

use super::echo;
use crate::context::Context;

pub struct Wrapper {
    agent: Agent,
    root: PathBuf,
    /// All of the command line before the original command.
    start: String,
}

pub fn briefing() -> String {
    format!(
        "Shell commands run in Sluicegate's sandbox. Only the project is writable, less its instruction, hook and CI files; the home folder is hidden; the network reaches only package registries; and /tmp, servers and background jobs last for one command. Git's push, pull and fetch, and a plain `curl -sL URL`, leave it by themselves. If another command really needs more, start it with `{UNCONFINED} `, and the user will be asked."
    )
}

impl Wrapper {
    pub fn new(
        context: &Context,
        program: &Path,
        session: &SessionId,
        hook: &Hook,
    ) -> Result<Self> {
        let root = &hook.project.root;
        // Claude Code keeps worktrees in a folder that the sandbox protects.
        let worktrees = root.join(".claude/worktrees");
        let worktree = hook
            .folder
            .ancestors()
            .find(|folder| folder.parent() == Some(&worktrees));
        let worktree =
            worktree.filter(|folder| folder.canonicalize().is_ok_and(|real| real == *folder));
        let [state, program, config, workspace] = [
            &context.state,
            program,
            &context.config,
            worktree.unwrap_or(root),
        ]
        .map(|path| {
            path.to_str()
                .with_context(|| format!("the path {} is not UTF-8", path.display()))
        });
        let state = format!("SLUICEGATE_STATE={}", state?);
        // Not by PATH, on which a project's own `.venv/bin` often comes first.
        let words = [
            "/usr/bin/env",
            &state,
            program?,
            "--config",
            config?,
            "run",
            "--workspace",
            workspace?,
            "--session",
            session.as_str(),
            "--",
            "bash",
            "-c",
        ];
        Ok(Self {
            agent: hook.agent,
            root: root.clone(),
            start: shlex::try_join(words)?,
        })
    }

    pub fn wrap(&self, command: &str) -> Result<String> {
        let script = Script::read(command);
        let quoted = shlex::try_quote(command).context("the command holds a NUL")?;
        let mut line = echo::around(self.agent, &script, &format!("{} {quoted}", self.start));
        // Only Claude Code's shell keeps its folder from one command to the next.
        let folders = script.folders_entered();
        let vanishes = |folder: &&str| {
            Path::new(folder).starts_with("/tmp") && !Path::new(folder).starts_with(&self.root)
        };
        if self.agent == Agent::ClaudeCode && !folders.iter().any(vanishes) {
            for folder in folders {
                let (home, rest) = folder
                    .strip_prefix("~/")
                    .map_or(("", folder), |rest| ("~/", rest));
                let folder = if folder == "~" {
                    folder.into()
                } else {
                    shlex::try_quote(rest)?
                };
                line.push_str(&format!(" && cd {home}{folder}"));
            }
        }
        Ok(line)
    }

    /// The original, if `line` is exactly what [`wrap`](Self::wrap) makes of it.
    pub fn unwrap(&self, line: &str) -> Option<String> {
        let (_, rest) = line.split_once(&self.start)?;
        let command = shlex::Shlex::new(rest).next()?;
        (self.wrap(&command).ok()? == line).then_some(command)
    }
}
