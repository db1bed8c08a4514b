//! `invite`: a code that signs one person in to the console.

use std::process::ExitCode;

use clap::Args;
use sluicegate_monitor::Login;
use sluicegate_runtime::log::note;
use sluicegate_runtime::{Context, user};

use crate::terminal::say;

#[derive(Args)]
pub struct Invite {
    /// The approver's name [default: your login name]
    name: Option<String>,
    /// Show them only this tenant [default: all]
    #[arg(long, value_name = "NAME")]
    tenant: Option<String>,
}

impl Invite {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        let login = Login::new(&self.name.unwrap_or_else(user), self.tenant)?;
        say!("{}", sluicegate_serve::invite(&context.store()?, &login)?)?;
        note(
            "paste this code into the console of `sluicegate serve`. It works once, within ten minutes",
        );
        Ok(ExitCode::SUCCESS)
    }
}
