//! `endorse`: a person reads a hidden value once, in place of approving each use.

use std::process::ExitCode;

use clap::Args;
use sluicegate_runtime::{Context, user};

use crate::terminal::{confirm, say};

#[derive(Args)]
pub struct Endorse {
    /// The handle, as `sluicegate approvals` shows it
    handle: String,
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
    /// Take the endorsement back
    #[arg(long)]
    revoke: bool,
}

impl Endorse {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        let (store, id) = (context.store()?, self.handle.trim());
        if self.revoke {
            store.endorse(id, &user(), false)?;
            say!("Revoked. Calls that use this handle ask again.")?;
            return Ok(ExitCode::SUCCESS);
        }
        let handle = store.handle(id)?;
        say!("{id}  from {} ({})", handle.source, handle.label.secrecy)?;
        // As JSON, so that the value cannot pass itself off as another line.
        say!("  {}", handle.value)?;
        if !self.yes && !confirm("Let this session use the value as if you had written it?")? {
            say!("Not endorsed.")?;
            return Ok(ExitCode::FAILURE);
        }
        store.endorse(id, &user(), true)?;
        say!(
            "Endorsed for calls from now on; one that already waits runs when it is approved or repeated."
        )?;
        say!("`sluicegate endorse --revoke {id}` takes that back.")?;
        Ok(ExitCode::SUCCESS)
    }
}
