//! `shell`: one command of a coding agent, as its hook or Claude Code's shell prefix hands it over.

mod last_folder;
mod line;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Arc;

use anyhow::{Context as _, Result};
use clap::Args;
use sluicegate_core::{Agent, agent_folders};
use sluicegate_monitor::Policy;
use sluicegate_runtime::{Context, given};
use sluicegate_sandbox::Finished;

use self::last_folder::LastFolder;
use self::line::Line;
use super::run;
use crate::confine::{self, AgentRun, Job, SessionFiles};

/// How Claude Code ends each script, before the file in which it learns the last folder.
const RECORD_FOLDER: &str = " && pwd -P >| ";

#[derive(Args)]
pub struct Shell {
    /// The name of the session's files. With none, the text is a whole script of Claude Code's
    #[arg(long)]
    session: Option<String>,
    text: String,
}

impl Shell {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let files = match &self.session {
            Some(name) => SessionFiles::named(&context.state, name.clone()),
            None => SessionFiles::of(
                &context.state,
                Agent::ClaudeCode,
                &std::env::var("CLAUDE_CODE_SESSION_ID").unwrap_or_default(),
            ),
        };
        let line = if self.session.is_some() {
            Line::plain(&self.text)
        } else {
            Line::of_claude(&self.text)
        };
        let facts = files.facts().transpose().unwrap_or_else(|| {
            anyhow::bail!("Sluicegate's hook has not seen this session, so it did not run the command. The user can find out why with `sluicegate doctor`")
        });
        let facts = match facts {
            Ok(facts) => facts,
            Err(error) => return Ok(run::exit_code(&Err(error)).into()),
        };
        let ticket = files.take(&line.command);
        // Where the hook has not counted on the prefix, it has confined the command by itself, or cannot.
        if self.session.is_none()
            && ticket
                .as_ref()
                .map_or(!facts.is_prefixed, |ticket| ticket.is_unconfined)
        {
            return exec(given::restore(
                Command::new(&line.shell).args(["-c", &self.text]),
            ));
        }
        let (was_judged, ticket) = (ticket.is_some(), ticket.unwrap_or_default());
        let caller = Arc::new(sluicegate_sandbox::detach()?);
        let folder = Arc::new(LastFolder::new(&facts, &line, &context.state));
        let (own_caller, own_folder) = (Arc::clone(&caller), Arc::clone(&folder));
        let leave = move |finished: &Finished| {
            own_folder.report();
            own_caller.leave(run::exit_code(&Ok(*finished)));
        };
        let finished = confine(
            context,
            &line,
            &folder,
            &AgentRun {
                files,
                facts,
                ticket,
                command: line.command.clone(),
                was_judged,
            },
            Box::new(leave),
        );
        folder.report();
        caller.leave(run::exit_code(
            &finished.context("Sluicegate could not run this in its sandbox"),
        ));
        Ok(ExitCode::SUCCESS)
    }
}

fn confine(
    context: &Context,
    line: &Line,
    folder: &LastFolder,
    agent: &AgentRun,
    on_exit: Box<dyn Fn(&Finished) + Send + Sync>,
) -> Result<Finished> {
    let policy = context.unchecked_policy()?;
    sluicegate_sandbox::make_scratch(&agent.facts.scratch)?;
    let mut script = line.script.clone();
    let command = without_tmp(&line.command, &policy, agent);
    match (&line.report_to, folder.is_wanted) {
        (None, false) => script = command,
        _ => {
            let record = shlex::try_quote(
                folder
                    .inside
                    .to_str()
                    .context("the temporary folder's path is not UTF-8")?,
            )?
            .into_owned();
            script += &format!(
                "eval {} </dev/null{RECORD_FOLDER}{record}",
                shlex::try_quote(&command)?
            );
        }
    }
    let words = [&line.shell, "-c", &script].map(OsString::from).into();
    let mut job = Job::of_session(&policy, context, &agent.facts, words)?;
    if line.report_to.is_some() {
        // The user's aliases and functions, and the searchers that are built into Claude Code.
        job.profile.tools.extend(
            agent_folders(policy.host())
                .take(1)
                .map(|own| own.join("shell-snapshots")),
        );
        job.profile
            .tools
            .extend(std::env::var_os("CLAUDE_CODE_EXECPATH").map(PathBuf::from));
    }
    job.widen(&policy, agent);
    job.run(
        policy,
        context,
        Some(agent.facts.id.as_str().to_owned()),
        Some(agent),
        on_exit,
    )
}

/// Only bubblewrap can put a folder at `/tmp`, so elsewhere the words that name a path there are pointed at the session's.
fn without_tmp(command: &str, policy: &Policy, agent: &AgentRun) -> String {
    if !command.contains("/tmp") || !(confine::uses_runtime(policy) || confine::is_landlock(policy))
    {
        return command.to_owned();
    }
    let is_own = |path: &Path, _: &Path| !agent.ticket.opens(path);
    agent
        .facts
        .with_real_temporary(command, &policy.host().home, is_own)
}

fn exec(command: &mut Command) -> Result<ExitCode> {
    #[cfg(unix)]
    return Err(std::os::unix::process::CommandExt::exec(command).into());
    #[cfg(not(unix))]
    Ok(ExitCode::from(command.status()?.code().unwrap_or(1) as u8))
}
