//! `explain`: who asked for a call, how it was decided, and what came of it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context as _;
use clap::Args;
use sluicegate_monitor::Explanation;
use sluicegate_runtime::Context;

use super::audit::checkpoint_copy;
use crate::terminal::{say, say_json};

#[derive(Args)]
pub struct Explain {
    /// The call's decision id
    id: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also write a bundle of evidence that verifies offline [default: ID.bundle.json]
    #[arg(long, value_name = "FILE")]
    bundle: Option<Option<PathBuf>>,
}

impl Explain {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        let store = context.store()?;
        let explanation = store.explain(&self.id)?;
        let usual = || format!("{}.bundle.json", explanation.decision_id).into();
        let file = self.bundle.map(|file| file.unwrap_or_else(usual));
        if let Some(file) = &file {
            let bundle = store.bundle(&self.id, checkpoint_copy(context).as_deref())?;
            save(file, &serde_json::to_vec_pretty(&bundle)?).with_context(|| {
                format!(
                    "cannot write {}; name a new file in a folder that exists",
                    file.display()
                )
            })?;
        }
        match self.json {
            true => say_json(&explanation)?,
            false => show(&explanation)?,
        }
        if let Some(file) = file.filter(|_| !self.json) {
            say!()?;
            say!(
                "Wrote {0}. `sluicegate audit verify --bundle {0}` checks it anywhere.",
                file.display()
            )?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Creates an owner-only file, since a bundle holds users' requests, and never overwrites one.
fn save(file: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let mut private = std::fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut private, 0o600);
    private
        .write(true)
        .create_new(true)
        .open(file)?
        .write_all(bytes)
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
