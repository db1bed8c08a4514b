//! `resolve`: a person says how a call ended whose outcome is unknown.

use std::process::ExitCode;

use clap::{Args, ValueEnum};
use sluicegate_runtime::{Context, user};

use crate::terminal::{say, say_json};

#[derive(Args)]
pub struct Resolve {
    /// The call's decision id. Without it, the unknown outcomes are listed
    #[arg(requires = "outcome")]
    id: Option<String>,
    /// What you found when you checked
    outcome: Option<Found>,
    /// Print JSON
    #[arg(long, conflicts_with = "id")]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Found {
    /// It took effect
    Committed,
    /// It did not
    Failed,
}

impl Resolve {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        let store = context.store()?;
        if let Some((id, found)) = self.id.zip(self.outcome) {
            store.resolve(&id, found == Found::Committed, &user())?;
            say!("Resolved. The same call is now decided like any other.")?;
            return Ok(ExitCode::SUCCESS);
        }
        let unknown = store.unknown_outcomes()?;
        if self.json {
            say_json(&unknown)?;
        } else if unknown.is_empty() {
            say!("No outcome is unknown.")?;
        } else {
            for call in &unknown {
                say!(
                    "{}  {:.0}  {}  {}{}",
                    call.decision_id,
                    call.started_at,
                    call.action,
                    call.resource.as_deref().unwrap_or_default(),
                    sluicegate_runtime::wording::in_tenant(&call.tenant)
                )?;
            }
            say!(
                "Check whether each took effect, then run `sluicegate resolve ID committed` or `sluicegate resolve ID failed`."
            )?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
