//! Rewrites a shell command so that it runs in the sandbox, for agents that use no shell prefix.

use std::path::Path;

use anyhow::{Context as _, Result};
use sluicegate_core::{Agent, NEEDS, Policy, Script, UNCONFINED};
use sluicegate_runtime::Context;

use super::echo;
use crate::confine::{self, SessionInfo};

const MOST_NAMES: usize = 40;

pub struct Wrapper {
    facts: SessionInfo,
    /// All of the command line before the original command.
    start: String,
}

pub fn briefing(facts: &SessionInfo, policy: &Policy) -> String {
    let names: Vec<&str> = confine::withheld_variables(policy.host())
        .map(|(name, _)| name.as_str())
        .take(MOST_NAMES)
        .collect();
    let withheld = match names.join(", ") {
        names if names.is_empty() => names,
        names => format!(
            " These variables are withheld until a command names them and the user agrees: {names}."
        ),
    };
    let jobs = match confine::uses_runtime(policy) {
        true => format!(
            "Background jobs end with their command, and no other command or browser reaches a server. For one that \
             must last{}, put `{UNCONFINED}` in front.",
            if cfg!(target_os = "linux") {
                ""
            } else {
                ", or for any command that listens on a port"
            }
        ),
        false => format!(
            "Servers and background jobs last for the session, and your commands reach them. If the user's browser or \
             another tool must reach a server, start it with `{NEEDS}=serve:PORT` in front."
        ),
    };
    format!(
        "Shell commands run in Sluicegate's sandbox. Write them as usual: if one needs another folder, a local \
         port, a web page, a push, or a program such as gh or docker, the user is asked. If something is refused, \
         a note says how to ask for it (`{NEEDS}=…`, or as a last resort `{UNCONFINED}`). {jobs} /tmp is the \
         session's own, and is really {}.{withheld}",
        facts.temporary().display()
    )
}

impl Wrapper {
    pub fn new(context: &Context, program: &Path, facts: &SessionInfo) -> Result<Self> {
        let [state, program, config] = [&context.state, program, &context.config].map(|path| {
            path.to_str()
                .with_context(|| format!("the path {} is not UTF-8", path.display()))
        });
        let state = format!("SLUICEGATE_STATE={}", state?);
        let shell = [
            program?,
            "--config",
            config?,
            "shell",
            "--session",
            &facts.name,
            "--",
        ];
        // Not by PATH, on which a project's own `.venv/bin` often comes first.
        let words = ["/usr/bin/env", &state].into_iter().chain(shell);
        Ok(Self {
            facts: facts.clone(),
            start: shlex::try_join(words)?,
        })
    }

    pub fn wrap(&self, command: &str) -> Result<String> {
        let (script, agent) = (Script::read(command), self.facts.hook.agent);
        let quoted = shlex::try_quote(command).context("the command holds a NUL")?;
        let line = echo::around(agent, &script, &format!("{} {quoted}", self.start));
        // Only Claude Code's shell keeps its folder from one command to the next.
        if agent != Agent::ClaudeCode || !script.may_change_folder() {
            return Ok(line);
        }
        Ok(format!(
            "{line} && cd -P {}",
            shlex::try_quote(&self.facts.last_folder(command).to_string_lossy())?
        ))
    }

    /// The original, if `line` is exactly what [`wrap`](Self::wrap) makes of it.
    pub fn unwrap(&self, line: &str) -> Option<String> {
        let (_, rest) = line.split_once(&self.start)?;
        let command = shlex::Shlex::new(rest).next()?;
        (self.wrap(&command).ok()? == line).then_some(command)
    }
}
