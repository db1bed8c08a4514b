//! Joins the sandbox, which knows no policy, to the config and the monitor.

mod egress;
mod job;

use std::fs::DirBuilder;
use std::io::Write;

use anyhow::Context as _;
use sluicegate_core::{Sandbox, SandboxBackend, visible};
use sluicegate_monitor::{Policy, machine};
use sluicegate_sandbox::Backend;

pub use self::egress::Egress;
pub use self::job::Job;
use crate::context::Context;

/// The user's policy or, before `init` has written one, the defaults, which grant the least.
pub fn policy(context: &Context) -> anyhow::Result<Policy> {
    let is_default = || Context::new(None).is_ok_and(|default| default.config == context.config);
    if context.config.symlink_metadata().is_ok() || !is_default() {
        return context.policy();
    }
    let defaults = Policy::parse("version = 1", machine(&context.config, &context.state)?);
    defaults.ok().context("the default policy is not valid")
}

/// The back end that `sandbox` insists on, if any. Pass it to [`sluicegate_sandbox::available`].
pub fn backend(sandbox: &Sandbox) -> Option<Backend> {
    match sandbox.backend {
        SandboxBackend::Auto => None,
        SandboxBackend::Bubblewrap => Some(Backend::Bubblewrap),
        SandboxBackend::Landlock => Some(Backend::Landlock),
    }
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
    writeln!(std::io::stderr(), "sluicegate: {}", visible(text)).ok();
}
