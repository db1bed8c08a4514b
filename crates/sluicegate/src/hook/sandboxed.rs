//! Rewrites a shell command so that it runs in the sandbox.

use std::path::Path;

use anyhow::{Context as _, Result};
use sluicegate_core::{Agent, Hook, Script, UNCONFINED};
use sluicegate_monitor::SessionId;

use crate::context::Context;

/// Linux passes no argument of more than 128 KiB, so the echo of a long word is cut.
const LONGEST_ECHO: usize = 500;

pub struct Wrapper {
    agent: Agent,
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
            start: shlex::try_join(words)?,
        })
    }

    pub fn wrap(&self, command: &str) -> Result<String> {
        let script = Script::read(command);
        let mut line = format!(
            "{}{} {}",
            self.echo(&script),
            self.start,
            shlex::try_quote(command).context("the command holds a NUL")?
        );
        // Only Claude Code's shell keeps its folder from one command to the next.
        for folder in script
            .folders_entered()
            .into_iter()
            .filter(|_| self.agent == Agent::ClaudeCode)
        {
            let (home, rest) = folder
                .strip_prefix("~/")
                .map_or(("", folder), |rest| ("~/", rest));
            let folder = if folder == "~" {
                folder.into()
            } else {
                shlex::try_quote(rest)?
            };
            line.push_str(&format!(" && {{ cd {home}{folder} || true; }}"));
        }
        Ok(line)
    }

    /// The original, if `line` is exactly what [`wrap`](Self::wrap) makes of it.
    pub fn unwrap(&self, line: &str) -> Option<String> {
        let (_, rest) = line.split_once(&self.start)?;
        let command = shlex::Shlex::new(rest).next()?;
        (self.wrap(&command).ok()? == line).then_some(command)
    }

    /// An agent matches its own deny and ask rules against the rewritten command. So that they still
    /// apply, it is shown each simple command again, quoted, in a branch that never runs.
    fn echo(&self, script: &Script) -> String {
        let commands: Vec<String> = script
            .commands()
            .filter(|words| {
                self.agent != Agent::Pi && words.first().is_some_and(|program| program != "cd")
            })
            .map(|words| {
                words
                    .iter()
                    .map(|word| self.echo_word(word))
                    .collect::<Vec<_>>()
                    .join(" ")
            })
            .collect();
        match self.agent {
            _ if commands.is_empty() => String::new(),
            // Codex reads only flat lists.
            Agent::Codex => format!("true || {} && ", commands.join(" || ")),
            _ => format!("true || {{ {}; }} && ", commands.join("; ")),
        }
    }

    /// Outside braces every word is quoted, so that no alias can end the branch.
    fn echo_word(&self, word: &str) -> String {
        const KEYWORDS: &[&str] = &[
            "case", "coproc", "do", "done", "elif", "else", "end", "esac", "fi", "for", "foreach",
            "function", "if", "repeat", "select", "then", "until", "while",
        ];
        let word: String = word
            .chars()
            .take(LONGEST_ECHO)
            .map(|c| if c.is_control() || c == '\'' { ' ' } else { c })
            .collect();
        let is_bare = self.agent != Agent::Codex
            && !word.is_empty()
            && !KEYWORDS.contains(&word.as_str())
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_./:@+,".contains(c));
        if is_bare { word } else { format!("'{word}'") }
    }
}
