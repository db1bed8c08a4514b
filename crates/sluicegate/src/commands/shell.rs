//! `shell`: one command of a coding agent, as its hook or Claude Code's shell prefix hands it over.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context as _, Result};
use clap::Args;
use sluicegate_core::{Agent, Script, agent_folders};
use sluicegate_monitor::Policy;
use sluicegate_sandbox::{Backend, Finished};

use super::run;
use crate::confine::{self, AgentRun, Facts, Job, SessionFiles};
use crate::context::Context;

/// How Claude Code ends each script, before the file in which it learns the last folder.
const RECORD_FOLDER: &str = " && pwd -P >| ";

#[derive(Args)]
pub struct Shell {
    /// The name of the session's files. With none, the text is a whole script of Claude Code's
    #[arg(long)]
    session: Option<String>,
    text: String,
}

/// What runs inside, and where its caller wants to learn the folder that it ends in.
struct Line {
    shell: String,
    script: String,
    /// The model's own words.
    command: String,
    report_to: Option<PathBuf>,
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
            return exec(Command::new(&line.shell).args(["-c", &self.text]));
        }
        let ticket = ticket.unwrap_or_default();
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
    let policy = context.policy()?;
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

/// Landlock cannot put a folder at `/tmp`, so the words that name a path there are pointed at the session's.
fn without_tmp(command: &str, policy: &Policy, agent: &AgentRun) -> String {
    let is_landlock = || match confine::backend(policy.sandbox()) {
        None => {
            sluicegate_sandbox::available(None).is_ok_and(|backend| backend == Backend::Landlock)
        }
        chosen => chosen == Some(Backend::Landlock),
    };
    if !command.contains("/tmp") || !is_landlock() {
        return command.to_owned();
    }
    let is_own = |path: &Path, _: &Path| !agent.ticket.opens(path);
    agent
        .facts
        .with_real_temporary(command, &policy.host().home, is_own)
}

impl Line {
    fn plain(command: &str) -> Self {
        Self {
            shell: "bash".into(),
            script: String::new(),
            command: command.to_owned(),
            report_to: None,
        }
    }

    /// A script of any other shape runs as it is, confined, and with no ticket.
    fn of_claude(text: &str) -> Self {
        let shell = match std::env::var("CLAUDE_CODE_SHELL").or_else(|_| std::env::var("SHELL")) {
            Ok(shell) if shell.ends_with("bash") || shell.ends_with("zsh") => shell,
            _ => "bash".into(),
        };
        let parsed = || {
            let (start, rest) = text.split_at(text.find(" && eval ")? + " && ".len());
            let words = shlex::split(rest)?;
            let words: Vec<&str> = words.iter().map(String::as_str).collect();
            let ([
                "eval",
                command,
                "<",
                "/dev/null",
                "&&",
                "pwd",
                "-P",
                ">|",
                file,
            ]
            | ["eval", command, "&&", "pwd", "-P", ">|", file]) = words[..]
            else {
                return None;
            };
            // The script's start sets `PATH` anew.
            let script =
                format!("{start}PATH=\"${{SLUICEGATE_HELPERS:+$SLUICEGATE_HELPERS:}}$PATH\" && ");
            Some(Self {
                shell: shell.clone(),
                script,
                command: command.to_owned(),
                report_to: Some(file.into()),
            })
        };
        parsed().unwrap_or_else(|| Self {
            shell: shell.clone(),
            ..Self::plain(text)
        })
    }
}

/// Carries the folder in which a command ended out of the sandbox.
struct LastFolder {
    is_wanted: bool,
    is_reported: AtomicBool,
    inside: PathBuf,
    link: PathBuf,
    file: Option<PathBuf>,
    start: PathBuf,
    facts: Facts,
    state: PathBuf,
}

impl LastFolder {
    fn new(facts: &Facts, line: &Line, state: &Path) -> Self {
        Self {
            is_wanted: facts.hook.agent == Agent::ClaudeCode
                && (line.report_to.is_some() || Script::read(&line.command).may_change_folder()),
            is_reported: AtomicBool::new(false),
            inside: facts
                .temporary()
                .join(format!(".cwd-{}", std::process::id())),
            link: facts.last_folder(&line.command),
            file: line.report_to.clone(),
            start: std::env::current_dir().unwrap_or_default(),
            facts: facts.clone(),
            state: state.canonicalize().unwrap_or_else(|_| state.to_owned()),
        }
    }

    fn report(&self) {
        if !self.is_wanted || self.is_reported.swap(true, Ordering::Relaxed) {
            return;
        }
        let is_plain = self
            .inside
            .symlink_metadata()
            .is_ok_and(|found| found.is_file() && found.len() <= 4096);
        let said = is_plain
            .then(|| fs::read_to_string(&self.inside).ok())
            .flatten();
        fs::remove_file(&self.inside).ok();
        let said = said
            .map(|text| PathBuf::from(text.trim_end_matches('\n')))
            .filter(|folder| folder.is_absolute());
        let home = std::env::home_dir().unwrap_or_default();
        // The host runs git in its current folder, and nothing guards a repository among the temporary files or the caches.
        let is_real = |folder: &PathBuf| {
            folder
                .canonicalize()
                .is_ok_and(|real| real == *folder && real.is_dir())
                && self.facts.in_temporary(folder, &home).is_none()
                && !folder.starts_with(&self.facts.scratch)
                && !folder.starts_with(&self.state)
        };
        if let Some(folder) = said.as_ref().filter(|folder| !is_real(folder)) {
            confine::note(&format!(
                "{} is only in Sluicegate's sandbox, so the next command starts in {} again",
                folder.display(),
                self.start.display()
            ));
        }
        let folder = said.filter(is_real).unwrap_or_else(|| self.start.clone());
        match &self.file {
            Some(file) => fs::write(file, format!("{}\n", folder.display())).ok(),
            None => {
                fs::remove_file(&self.link).ok();
                link(&folder, &self.link).ok()
            }
        };
    }
}

#[cfg(unix)]
fn link(target: &Path, link: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

#[cfg(not(unix))]
fn link(_: &Path, _: &Path) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}

fn exec(command: &mut Command) -> Result<ExitCode> {
    #[cfg(unix)]
    return Err(std::os::unix::process::CommandExt::exec(command).into());
    #[cfg(not(unix))]
    Ok(ExitCode::from(command.status()?.code().unwrap_or(1) as u8))
}
