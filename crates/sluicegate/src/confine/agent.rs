//! Runs a coding agent's command in its session's sandbox, with the extra access that its ticket grants.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use sluicegate_core::{Need, Variable};
use sluicegate_monitor::Policy;
use sluicegate_runtime::Context;
use sluicegate_sandbox::{HostPattern, Lent, Session};

use super::{Job, SessionFiles, SessionInfo, Ticket, programs};

/// One command of a coding agent, with its session and its ticket.
#[derive(Clone)]
pub struct AgentRun {
    pub files: SessionFiles,
    pub facts: SessionInfo,
    pub ticket: Ticket,
    pub command: String,
    /// Whether the hook issued the ticket. If not, `ticket` is the default.
    pub was_judged: bool,
}

impl Job {
    /// A job with the access that every command of the session gets.
    pub fn of_session(
        policy: &Policy,
        context: &Context,
        facts: &SessionInfo,
        command: Vec<OsString>,
    ) -> Result<Self> {
        let root = &facts.hook.project.root;
        let mut job = Self::command(policy, context, Some(root.clone()), true, command)?;
        let (profile, settings) = (&mut job.profile, policy.project(root));
        // Claude Code keeps worktrees in a folder that the sandbox protects.
        let worktrees = root
            .join(".claude/worktrees")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        let worktrees = worktrees
            .map(|entry| entry.path())
            .filter(|tree| tree.join(".git").is_file());
        let folders = settings
            .folders
            .iter()
            .chain(&facts.hook.folders)
            .cloned()
            .chain(worktrees);
        // Skip a folder that is gone or has become a symlink, which would otherwise stop every command.
        let is_there = |folder: &PathBuf| folder.canonicalize().is_ok_and(|real| real == *folder);
        profile.write.extend(
            folders
                .filter(|folder| !folder.starts_with(&facts.scratch))
                .filter(is_there),
        );
        let notes = facts.hook.own_notes().iter();
        profile
            .protect
            .extend(notes.map(|&name| match name.ends_with(".md") {
                true => name.to_owned(),
                false => format!("{name}/*.md"),
            }));
        profile.tools.extend(facts.readable.iter().cloned());
        profile.scratch = Some(facts.scratch.clone());
        profile.cwd = None;
        Ok(job)
    }

    pub fn widen(&mut self, policy: &Policy, run: &AgentRun) {
        let (profile, host) = (&mut self.profile, policy.host());
        let settings = policy.project(&run.facts.hook.project.root);
        let (mut variables, mut ports) = (settings.variables.clone(), settings.ports.clone());
        let mut names: Vec<&str> = programs::known(settings).collect();
        let mut is_private = false;
        for need in run.ticket.given() {
            is_private |= matches!(need, Need::Secret(_));
            match need {
                Need::Read(path) | Need::Secret(path) if is_real(path) => {
                    profile.read.push(path.clone())
                }
                Need::Write { path, is_folder } => profile.lent.push(Lent {
                    path: path.clone(),
                    is_folder: *is_folder,
                }),
                Need::Protected(path) => profile.open.push(path.clone()),
                Need::Port(port) => ports.push(*port),
                Need::Serve(port) => profile.network.served_ports.push(*port),
                Need::Variable(name) => variables.push(name.clone()),
                Need::Program { path, .. } => {
                    names.extend(path.file_name().and_then(|name| name.to_str()))
                }
                Need::Site(site) | Need::Remote(site) => {
                    let local = site
                        .parse()
                        .ok()
                        .and_then(|url| HostPattern::of(&url))
                        .filter(HostPattern::is_loopback);
                    profile
                        .network
                        .web_ports
                        .extend(local.iter().flat_map(HostPattern::ports));
                }
                _ => {}
            }
        }
        // What is writable is readable already, and a second grant would make a part of it read-only.
        let writable: Vec<PathBuf> = profile
            .write
            .iter()
            .chain(profile.lent.iter().map(|lent| &lent.path))
            .cloned()
            .collect();
        let is_named =
            |path: &PathBuf| run.ticket.given().any(|it| *it == Need::Read(path.clone()));
        profile.read.retain(|path| {
            !is_named(path) || !writable.iter().any(|folder| path.starts_with(folder))
        });

        let network = &mut profile.network;
        let own = sluicegate_sandbox::listeners(&[&ports[..], &network.web_ports].concat());
        let is_free = |port: &u16| {
            !own.iter()
                .any(|listener| listener.is_own && listener.port == *port)
        };
        network.open_ports = ports.into_iter().filter(is_free).collect();
        network.web_ports.retain(is_free);
        network.allow.push(HostPattern::EVERYWHERE);

        let passed =
            host.variables
                .iter()
                .filter(|(name, value)| match Variable::of(name, value) {
                    Variable::Harmless => true,
                    _ => variables.contains(name),
                });
        profile
            .env
            .splice(..0, passed.map(|(name, value)| (name.into(), value.into())));
        self.own_keys
            .extend(variables.iter().filter_map(|name| host.variable(name)));

        let is_installed = |name: &&str| {
            let path = host.variable("PATH").unwrap_or_default();
            std::env::split_paths(&path).any(|folder| folder.join(name).is_file())
                || settings
                    .programs
                    .iter()
                    .any(|(path, _)| path.ends_with(name))
        };
        profile.cwd = Some(host.folder.clone());
        // Inside an agent's own sandbox nothing can be shared or reached.
        if !self.is_nested {
            profile
                .helpers
                .extend(names.into_iter().filter(is_installed).map(str::to_owned));
            profile.session = Some(Session {
                folder: run.files.folder.clone(),
                holds: run.files.holds.clone(),
                idle_limit: policy.idle_limit(),
                is_private,
            });
        }
    }
}

fn is_real(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real == path)
}
