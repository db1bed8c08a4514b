//! `key`: the public half of the key that signs grants, checkpoints and bundles.

use std::process::ExitCode;

use clap::Args;
use sluicegate_runtime::Context;

use crate::terminal::say_json;

#[derive(Args)]
pub struct Key {
    /// The output is JSON in any case
    #[arg(long, hide = true)]
    json: bool,
}

impl Key {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        say_json(&context.store()?.public_keys()?.to_json())?;
        Ok(ExitCode::SUCCESS)
    }
}
