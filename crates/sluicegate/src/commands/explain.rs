//! `explain`: the story of one decision.

use std::process::ExitCode;

use clap::Args;
use sluicegate_monitor::Explanation;

use crate::context::Context;
use crate::terminal::{say, say_json};

#[derive(Args)]
pub struct Explain {
    /// The call's decision id
    id: String,
    #[arg(long)]
    json: bool,
}

impl Explain {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        let explanation = context.store()?.explain(&self.id)?;
        match self.json {
            true => say_json(&explanation)?,
            false => show(&explanation)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub fn show(explanation: &Explanation) -> std::io::Result<()> {
    say!(
        "{}  {}  in session {}",
        explanation.decision_id,
        explanation.action,
        explanation.session_id
    )?;
    for (answer, number) in explanation.answers.iter().zip(1..) {
        say!()?;
        say!("{number}. {}", answer.question)?;
        say!("   {}", answer.answer)?;
        for detail in &answer.details {
            say!("   - {detail}")?;
        }
    }
    Ok(())
}
