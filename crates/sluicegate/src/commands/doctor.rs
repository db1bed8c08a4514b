//! `doctor`: what this machine can enforce, whether the state works, and which agents are wired up.

mod proof;
mod state;

use std::path::Path;
use std::process::ExitCode;

use clap::Args;
use serde::Serialize;
use sluicegate_core::Policy;
use sluicegate_runtime::Context;
use sluicegate_sandbox::{Backend, Profile};

use self::proof::Proof;
use self::state::StateReport;
use crate::confine::{self, Job};
use crate::setup::clients::entry::entries;
use crate::setup::clients::{self, Client, document::Document};
use crate::setup::inventory::Inventory;
use crate::setup::journal::Journal;
use crate::setup::pinned;
use crate::setup::program::Program;
use crate::setup::{hooks, moved, user_files};
use crate::terminal::{say, say_json};

#[derive(Args)]
pub struct Doctor {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    config_problem: Option<String>,
    /// What the config leaves open, though it is valid.
    config_warning: Option<&'static str>,
    /// Why the copy that hooks and gateways start is not this program.
    program_problem: Option<String>,
    organisation: Option<OrganisationReport>,
    backends: Vec<BackendReport>,
    sandboxes: Vec<SandboxReport>,
    /// What was tried under the back end that commands get, if there is one.
    proof: Option<Proof>,
    state: StateReport,
    agents: Vec<Agent>,
}

#[derive(Serialize)]
struct OrganisationReport {
    file: String,
    version: String,
}

#[derive(Serialize)]
struct BackendReport {
    name: String,
    problem: Option<String>,
    /// What this back end cannot enforce, even when it works.
    gaps: Vec<String>,
}

#[derive(Serialize)]
struct SandboxReport {
    /// `None` for `sluicegate run` in the current folder.
    server: Option<String>,
    backend: Option<String>,
    problem: Option<String>,
}

#[derive(Serialize)]
struct Agent {
    client: Client,
    guarded_servers: Vec<String>,
    unguarded_servers: Vec<String>,
    hooks: bool,
    /// The hooks are in the administrator's settings.
    managed: bool,
    problems: Vec<String>,
}

impl Doctor {
    /// Fails if the config or the state is broken, if the sandbox fails a trial, or if a server names a sandbox that cannot be enforced.
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        let policy = confine::policy(context);
        let program = Program::of(&std::env::home_dir().unwrap_or_default());
        let report = Report {
            program_problem: program.problem(),
            state: StateReport::of(context, policy.as_ref().ok()),
            backends: Backend::ALL.iter().copied().map(try_backend).collect(),
            proof: (policy.as_ref().ok()).and_then(|policy| Proof::of(policy, context)),
            sandboxes: policy
                .iter()
                .flat_map(|policy| try_sandboxes(policy, context))
                .collect(),
            agents: agents(context, &program.file)?,
            organisation: policy
                .as_ref()
                .ok()
                .and_then(Policy::organisation)
                .map(|it| OrganisationReport {
                    file: it.file.display().to_string(),
                    version: it.version.clone(),
                }),
            config_warning: policy.as_ref().ok().and_then(Policy::irreversible_gap),
            config_problem: policy.err().map(|error| format!("{error:#}")),
        };
        if self.json {
            say_json(&report)?
        } else {
            report.show()?
        }
        let is_broken =
            |sandbox: &SandboxReport| sandbox.server.is_some() && sandbox.problem.is_some();
        let fails = report.config_problem.is_some()
            || report.state.problem.is_some()
            || report.proof.as_ref().is_some_and(Proof::has_failed)
            || report.sandboxes.iter().any(is_broken);
        Ok(if fails {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        })
    }
}

fn try_backend(backend: Backend) -> BackendReport {
    let problem = sluicegate_sandbox::available(Some(backend))
        .err()
        .map(|error| error.to_string());
    let mut gaps: Vec<String> = backend.gaps().iter().map(|&gap| gap.into()).collect();
    let listing = Profile {
        backend: Some(backend),
        executables: Some(Vec::new()),
        ..Profile::default()
    };
    if problem.is_none() {
        gaps.extend(
            sluicegate_sandbox::check(&listing)
                .err()
                .map(|error| error.to_string()),
        );
    }
    BackendReport {
        name: backend.to_string(),
        problem,
        gaps,
    }
}

fn try_sandboxes(policy: &Policy, context: &Context) -> Vec<SandboxReport> {
    let report = |server: Option<&String>, job: anyhow::Result<Job>| {
        let checked = job.and_then(|job| {
            Ok(sluicegate_sandbox::check(&Profile {
                cache: None,
                ..job.profile
            })?)
        });
        SandboxReport {
            server: server.cloned(),
            backend: checked.as_ref().ok().map(Backend::to_string),
            problem: checked
                .err()
                .map(|error| policy.secrets().mask(&format!("{error:#}")).into_owned()),
        }
    };
    let job_of = |server: &str| {
        Job::server(
            &Inventory::load(context)?.policy_for(server)?,
            context,
            server,
        )
    };
    let confined = policy
        .servers()
        .keys()
        .filter(|server| policy.sandbox_of(server).is_some());
    let servers = confined.map(|server| report(Some(server), job_of(server)));
    [report(
        None,
        Job::command(policy, context, None, false, Vec::new()),
    )]
    .into_iter()
    .chain(servers)
    .collect()
}

fn agents(context: &Context, program: &Path) -> anyhow::Result<Vec<Agent>> {
    let (home, folder) = (
        std::env::home_dir().unwrap_or_default(),
        std::env::current_dir()?,
    );
    let mut agents = Vec::new();
    for location in clients::find(&home, &folder) {
        let agent = agent(&mut agents, location.client);
        match Document::read(&location.file) {
            Ok(document) => {
                for entry in entries(&location, &document) {
                    let list = if entry.is_guarded(program, &context.config).unwrap_or(false) {
                        &mut agent.guarded_servers
                    } else {
                        &mut agent.unguarded_servers
                    };
                    list.push(entry.name);
                }
            }
            Err(error) => agent.problems.push(format!(
                "cannot read {}: {error:#}",
                location.file.display()
            )),
        }
    }
    if let Ok(journal) = Journal::open(&context.state) {
        for it in moved::find(&home, &folder, &journal, &context.config, program) {
            let (name, file) = (&it.entry.name, it.entry.location.file.display());
            let problems = &mut agent(&mut agents, it.entry.location.client).problems;
            problems.push(format!(
                "`{name}` in {file} still starts {} (run `sluicegate init`)",
                it.from.display()
            ));
        }
    }
    for hookable in hooks::find(&home) {
        let agent = agent(&mut agents, hookable.client);
        let managed = hooks::managed::installed(hookable.client.id());
        let has_own = hookable.is_hooked(&folder);
        (agent.hooks, agent.managed) = (has_own || managed.is_some(), managed.is_some());
        agent.problems.extend(managed.and_then(|it| it.problem()));
        if agent.managed && !user_files::are(context) {
            let problem = "the managed hooks use another config or state than this command (run `sluicegate init`)";
            agent.problems.push(problem.into());
        }
        if agent.hooks {
            agent.problems.extend(hookable.gap().map(str::to_owned));
        }
        if let Some((file, how)) = hookable.hindrance(&folder).filter(|_| agent.hooks) {
            agent.hooks = false;
            agent.problems.push(format!("{} {how}", file.display()));
        }
        match hookable.plan(context, program, None) {
            Ok(Some(_)) if agent.hooks && has_own => agent.problems.push(
                "the hooks are not those of this program and config (run `sluicegate init`)".into(),
            ),
            Ok(_) => {}
            Err(error) => agent
                .problems
                .push(format!("cannot use {}: {error:#}", hookable.file.display())),
        }
    }
    let variables = match pinned::differing(&context.state) {
        Ok(names) if names.is_empty() => return Ok(agents),
        Ok(names) => format!(
            "hooks and gateways have {} as `init` had it, which is not as here (run `sluicegate init`)",
            names.join(" and ")
        ),
        Err(error) => format!("{error:#}"),
    };
    for agent in &mut agents {
        if agent.hooks || !agent.guarded_servers.is_empty() {
            agent.problems.push(variables.clone());
        }
    }
    Ok(agents)
}

fn agent(agents: &mut Vec<Agent>, client: Client) -> &mut Agent {
    match agents.iter().position(|agent| agent.client == client) {
        Some(index) => &mut agents[index],
        None => agents.push_mut(Agent {
            client,
            guarded_servers: Vec::new(),
            unguarded_servers: Vec::new(),
            hooks: false,
            managed: false,
            problems: Vec::new(),
        }),
    }
}

impl Report {
    fn show(&self) -> std::io::Result<()> {
        self.config_problem
            .iter()
            .flat_map(|problem| problem.lines())
            .try_for_each(|line| say!("{line}"))?;
        if let Some(warning) = self.config_warning {
            format!("warning: {warning}")
                .lines()
                .try_for_each(|line| say!("{line}"))?;
        }
        if let Some(OrganisationReport { file, version }) = &self.organisation {
            say!("Organisation")?;
            say!("  {file} applies, at version {version}")?;
        }
        say!("Back ends")?;
        for BackendReport {
            name,
            problem,
            gaps,
        } in &self.backends
        {
            match problem {
                Some(problem) => say!("  {name}: unavailable: {problem}")?,
                None if gaps.is_empty() => say!("  {name}: works")?,
                None => {
                    say!("  {name}: works, but")?;
                    gaps.iter().try_for_each(|gap| say!("    - {gap}"))?;
                }
            }
        }
        say!("Sandboxes")?;
        for SandboxReport {
            server,
            backend,
            problem,
        } in &self.sandboxes
        {
            let what = server
                .as_ref()
                .map_or("commands in this folder".into(), |server| {
                    format!("server `{server}`")
                });
            backend
                .iter()
                .try_for_each(|backend| say!("  {what}: confined by {backend}"))?;
            problem
                .iter()
                .try_for_each(|problem| say!("  {what}: cannot be confined: {problem}"))?;
        }
        self.proof.iter().try_for_each(Proof::show)?;
        self.state.show()?;
        say!("Agents")?;
        if let Some(problem) = &self.program_problem {
            say!("  warning: {problem}")?;
        }
        self.agents.iter().try_for_each(Agent::show)?;
        if self.agents.is_empty() {
            say!("  none found")?;
        }
        let confines = self
            .sandboxes
            .first()
            .is_some_and(|commands| commands.problem.is_none());
        let has_free_shell =
            |agent: &Agent| agent.client != Client::ClaudeDesktop && !(agent.hooks && confines);
        if self.agents.iter().any(has_free_shell) {
            say!("An agent whose shell is not confined can run `sluicegate approve` itself.")?;
        }
        if self
            .agents
            .iter()
            .any(|agent| agent.client == Client::Pi && agent.hooks)
        {
            say!("Pi's other extensions run inside Pi, with all of your rights.")?;
        }
        Ok(())
    }
}

impl Agent {
    fn show(&self) -> std::io::Result<()> {
        let (guarded, unguarded) = (self.guarded_servers.len(), &self.unguarded_servers);
        let hooks = if self.hooks && self.managed {
            "managed hooks installed"
        } else if self.hooks {
            "hooks installed"
        } else {
            "no hooks"
        };
        say!(
            "  {}: {hooks}, {guarded} of {} MCP servers guarded",
            self.client.title(),
            guarded + unguarded.len()
        )?;
        if self.hooks && !self.managed && self.client == Client::Codex {
            say!("    - they run only once you have trusted them, with /hooks in Codex")?;
        }
        if self.hooks && self.client == Client::Gemini {
            say!("    - they run only in folders that you have told Gemini CLI to trust")?;
        }
        if self.hooks && self.client == Client::Cursor {
            say!("    - they follow Cursor's docs, and have not been tried with Cursor itself")?;
        }
        if !unguarded.is_empty() {
            say!(
                "    - not guarded: {} (run `sluicegate init`)",
                unguarded.join(", ")
            )?;
        }
        self.problems
            .iter()
            .try_for_each(|problem| say!("    - {problem}"))
    }
}
