//! Joins the sandbox, which knows no policy, to the config and the monitor.

mod agent;
mod egress;
mod gate;
mod git;
mod job;
mod notes;
pub mod programs;
mod run;
mod session;

use std::ffi::OsString;
use std::fs::DirBuilder;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use sluicegate_core::{Host, Sandbox, SandboxBackend, Variable, visible};
use sluicegate_mcp::{Program, Remote, ServerSpec, Transport};
use sluicegate_monitor::{Monitor, Policy, SessionId, machine};
use sluicegate_sandbox::{Backend, View};

pub use self::agent::AgentRun;
pub use self::egress::PLAIN_HEADERS;
pub use self::git::{GitSetup, Remotes, SUBMODULE, runs_elsewhere};
pub use self::job::Job;
pub use self::notes::with_way_forward;
pub use self::session::{Facts, SessionFiles, Ticket};
use crate::context::Context;
use crate::oauth::Keeper;

const LONGEST_CONNECT: Duration = Duration::from_secs(10);

/// The user's policy or, before `init` has written one, the defaults, which grant the least.
pub fn policy(context: &Context) -> anyhow::Result<Policy> {
    let is_default = || Context::new(None).is_ok_and(|default| default.config == context.config);
    if context.config.symlink_metadata().is_ok() || !is_default() {
        return context.policy();
    }
    let defaults = Policy::parse("version = 1", machine(&context.config, &context.state)?);
    defaults.ok().context("the default policy is not valid")
}

/// How to reach a server: as its entry says or, if that names a sandbox, through `sluicegate run`, which judges
/// its requests in `session`.
pub fn server_spec(
    policy: &Policy,
    context: &Context,
    name: &str,
    session: Option<&SessionId>,
) -> anyhow::Result<ServerSpec> {
    let server = policy
        .servers()
        .get(name)
        .context("it is not in the config")?;
    let spec = |transport| ServerSpec {
        transport,
        startup_timeout: server.startup_timeout,
    };
    if let Some(address) = server.address(|variable| policy.host().variable(variable))? {
        // A call that never got a connection must fail as unsent, before it times out as unknown.
        let patience = LONGEST_CONNECT.min(server.timeout / 2);
        let keeper = Arc::new(Keeper::new(context, name, &address));
        let remote = Remote::new(&address.url, &address.headers, patience, keeper)?;
        return Ok(spec(Transport::Http(Arc::new(remote))));
    }
    let launch = server.launch(|variable| policy.host().variable(variable))?;
    if policy.sandbox_of(name).is_none() {
        let env = launch.env.into_iter().collect();
        return Ok(spec(Transport::Stdio(Program {
            command: launch.command,
            args: launch.args,
            env,
            cwd: launch.cwd,
        })));
    }
    let text = |path: &Path| {
        path.to_str()
            .map(str::to_owned)
            .with_context(|| format!("{} is not UTF-8", path.display()))
    };
    let mut args = vec![
        format!("--config={}", text(&context.config)?),
        "run".into(),
        format!("--server={name}"),
    ];
    args.extend(session.map(|session| format!("--session={}", session.as_str())));
    // `run` reads the config with the same variables, and passes on only the entry's own.
    let mut env = policy.host().variables.clone();
    env.insert("SLUICEGATE_STATE".into(), text(&context.state)?);
    Ok(spec(Transport::Stdio(Program {
        command: text(&std::env::current_exe()?)?,
        args,
        env: env.into_iter().collect(),
        cwd: None,
    })))
}

/// The back end that `sandbox` insists on, if any. Pass it to [`sluicegate_sandbox::available`].
pub fn backend(sandbox: &Sandbox) -> Option<Backend> {
    match sandbox.backend {
        SandboxBackend::Auto => None,
        SandboxBackend::Bubblewrap => Some(Backend::Bubblewrap),
        SandboxBackend::Landlock => Some(Backend::Landlock),
    }
}

pub fn is_landlock(policy: &Policy) -> bool {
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

/// The user's variables that a command gets only after a yes.
pub fn withheld_variables(host: &Host) -> impl Iterator<Item = (&String, &String)> {
    let is_withheld =
        |(name, value): &(&String, &String)| Variable::of(name, value) == Variable::Withheld;
    host.variables
        .iter()
        .filter(is_withheld)
        .filter(|(name, _)| !sluicegate_sandbox::always_passes(name))
}

/// The credentials among them are masked and refused like those of a `.env` file.
pub fn learn_withheld_variables(monitor: &mut Monitor) -> Result<(), sluicegate_monitor::Error> {
    let withheld = withheld_variables(monitor.policy().host());
    let settings: String = withheld
        .filter(|(_, value)| !value.starts_with('/'))
        .map(|(name, value)| format!("{name}={value}\n"))
        .collect();
    monitor.learn_env_text(&settings)
}

pub fn make_state_folder(context: &Context) -> anyhow::Result<()> {
    let mut folder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
    let made = folder.recursive(true).create(&context.state);
    made.with_context(|| format!("cannot make the state folder {}", context.state.display()))
}

/// Tells the user something, among the command's own errors.
pub fn note(text: &str) {
    if crate::serve::log::is_started() {
        return crate::serve::log::warn("note", serde_json::json!({ "message": text }));
    }
    writeln!(std::io::stderr(), "sluicegate: {}", visible(text)).ok();
}
