//! `run`: a command, or one of the config's servers, in the sandbox.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use sluicegate_core::visible_lines;
use sluicegate_runtime::Context;
use sluicegate_sandbox::{Caller, Error, Finished};

use crate::confine::{self, Job};

// The codes of `timeout` and `env`, so that a script can tell ours from the command's.
const LIMIT_PASSED: u8 = 124;
const REFUSED: u8 = 125;
const NO_COMMAND: u8 = 127;

#[derive(Args)]
pub struct Run {
    /// The folder that is writable [default: the current one]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// The session in which network requests are judged [default: one for the workspace]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// How the gateway starts a server that names a sandbox
    #[arg(long, hide = true, conflicts_with_all = ["workspace", "command"])]
    server: Option<String>,
    /// The program and its arguments, after --
    #[arg(required_unless_present = "server", trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Run {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        let mut caller = None;
        let code = exit_code(&self.confine(context, &mut caller));
        caller.inspect(|caller| caller.leave(code));
        Ok(code.into())
    }

    fn confine(self, context: &Context, caller: &mut Option<Caller>) -> anyhow::Result<Finished> {
        let policy = confine::policy(context)?;
        let job = match &self.server {
            Some(server) => Job::server(&policy, context, server)?,
            None => Job::command(
                &policy,
                context,
                self.workspace,
                self.session.is_some(),
                self.command,
            )?,
        };
        // Only what exists can be hidden, and a gateway may make this folder while the command runs.
        context.make_state_folder()?;
        // New protected files are taken away afterwards, which must happen even if this process is killed.
        if confine::is_runtime(job.profile.backend) {
            *caller = Some(sluicegate_sandbox::detach()?);
        }
        job.run(policy, context, self.session, None, Box::new(|_| {}))
    }
}

/// Says what went wrong, if anything did.
pub fn exit_code(ending: &anyhow::Result<Finished>) -> u8 {
    let finished = match ending {
        Ok(finished) => finished,
        Err(error) => {
            writeln!(
                std::io::stderr(),
                "error: {}",
                visible_lines(&format!("{error:#}"))
            )
            .ok();
            return if matches!(error.downcast_ref(), Some(Error::Command(_))) {
                NO_COMMAND
            } else {
                REFUSED
            };
        }
    };
    let Some(limit) = finished.exceeded else {
        return finished.code;
    };
    sluicegate_runtime::log::note(&format!(
        "the command passed the sandbox's `limits.{limit}`, and was ended"
    ));
    LIMIT_PASSED
}
