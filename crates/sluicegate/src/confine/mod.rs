//! Joins the sandbox, which knows no policy, to the config and the monitor.

mod agent;
mod egress;
mod git;
mod job;
mod notes;
pub mod programs;
mod run;
mod session;

use std::ffi::OsString;

use sluicegate_core::{Host, Sandbox, SandboxBackend, Variable};
use sluicegate_monitor::{Monitor, Policy, machine, parse_config};
use sluicegate_runtime::Context;
use sluicegate_sandbox::{Backend, View};

pub use self::agent::AgentRun;
pub use self::egress::PLAIN_HEADERS;
pub use self::git::{GitSetup, Remotes, SUBMODULE, can_wait, runs_elsewhere};
pub use self::job::Job;
pub use self::notes::with_way_forward;
pub use self::session::{SessionFiles, SessionInfo, Ticket};

/// The user's policy or, before `init` has written one, the defaults, which grant the least.
pub fn policy(context: &Context) -> anyhow::Result<Policy> {
    let is_default = || Context::new(None).is_ok_and(|default| default.config == context.config);
    if context.config.symlink_metadata().is_ok() || !is_default() {
        return context.policy();
    }
    defaults(context)
}

/// The policy of an empty config: the organisation's, or else the defaults.
pub fn defaults(context: &Context) -> anyhow::Result<Policy> {
    let host = machine(&context.config, &context.state)?;
    parse_config(&context.config, "version = 2", host).map_err(|problems| {
        let problems = problems.iter().map(|it| it.describe("the default policy"));
        anyhow::anyhow!(Vec::from_iter(problems).join("\nerror: "))
    })
}

/// The back end that `sandbox` insists on, if any. Pass it to [`sluicegate_sandbox::available`].
pub fn backend(sandbox: &Sandbox) -> Option<Backend> {
    match sandbox.backend {
        SandboxBackend::Auto => None,
        SandboxBackend::Bubblewrap => Some(Backend::Bubblewrap),
        SandboxBackend::Landlock => Some(Backend::Landlock),
        SandboxBackend::Runtime => Some(Backend::Runtime),
    }
}

/// Whether `wanted` comes to sandbox-runtime, which is never a fallback.
pub fn is_runtime(wanted: Option<Backend>) -> bool {
    wanted.unwrap_or(Backend::ALL[0]) == Backend::Runtime
}

pub fn uses_runtime(policy: &Policy) -> bool {
    is_runtime(backend(policy.sandbox()))
}

pub fn is_landlock(policy: &Policy) -> bool {
    if uses_runtime(policy) {
        return false;
    }
    let backend = backend(policy.sandbox()).or_else(|| sluicegate_sandbox::available(None).ok());
    backend == Some(Backend::Landlock)
}

/// `PATH`, less the folders in which a command could put a program.
fn trusted_path(view: &View) -> OsString {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path)
        .filter(|folder| folder.is_absolute() && !view.is_plantable(folder));
    std::env::join_paths(folders).unwrap_or_default()
}

/// The user's environment variables that a command gets only with approval.
pub fn withheld_variables(host: &Host) -> impl Iterator<Item = (&String, &String)> {
    let is_withheld =
        |(name, value): &(&String, &String)| Variable::of(name, value) == Variable::Withheld;
    host.variables
        .iter()
        .filter(is_withheld)
        .filter(|(name, _)| !sluicegate_sandbox::always_passes(name))
}

/// Teaches the monitor the credentials among the withheld variables, so that they are masked and refused like those of
/// a `.env` file.
pub fn learn_withheld_variables(monitor: &mut Monitor) -> Result<(), sluicegate_monitor::Error> {
    let withheld = withheld_variables(monitor.policy().host());
    let settings: String = withheld
        .filter(|(_, value)| !value.starts_with('/'))
        .map(|(name, value)| format!("{name}={value}\n"))
        .collect();
    monitor.learn_env_text(&settings)
}
