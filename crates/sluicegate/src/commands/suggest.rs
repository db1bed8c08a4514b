//! `sluicegate suggest`: the settings that would remove the questions that people keep saying yes to.

use std::io::{self, IsTerminal};
use std::process::{Command, ExitCode};

use anyhow::{Context as _, Result};
use jiff::Timestamp;
use sluicegate_runtime::{Context, files};

use super::questions::{Question, Setting, repeated};
use crate::setup::inventory;
use crate::setup::text::config::with_known;
use crate::terminal::{confirm, say, say_json};

#[derive(clap::Args)]
pub struct Suggest {
    /// Only questions since this time, date or age, such as 7d
    #[arg(long, value_name = "WHEN", value_parser = super::audit::moment, default_value = "30d")]
    since: Timestamp,
    /// Print a JSON array, and change nothing
    #[arg(long)]
    json: bool,
}

impl Suggest {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let questions = repeated(&context.store()?, &context.policy()?, self.since)?;
        if self.json {
            say_json(&questions)?;
            return Ok(ExitCode::SUCCESS);
        }
        if questions.is_empty() {
            say!("No question has come twice that a setting would remove.")?;
        }
        for question in &questions {
            show(question)?;
            // There is no `--yes`: each of these widens what an injection can do.
            if question.is_proposed && io::stdin().is_terminal() && confirm("  Apply this?")? {
                apply(context, &question.setting)?;
            }
            say!()?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn show(question: &Question) -> io::Result<()> {
    let Question {
        setting,
        asked,
        approved,
        denied,
        observed,
        ..
    } = question;
    let list = |names: &std::collections::BTreeSet<String>| {
        Vec::from_iter(names.iter().take(5).cloned()).join(", ")
    };
    say!(
        "{asked} questions about {}, from {}",
        setting.subject(),
        list(&question.tools)
    )?;
    say!(
        "  Chosen by the model of {}, and by no request.",
        list(&question.chosen_for)
    )?;
    let by = Some(list(&question.approvers))
        .filter(|it| !it.is_empty())
        .map(|it| format!(" by {it}"));
    say!(
        "  Approved {approved} times{}, denied {denied}, run unapproved under `observe` {observed}.",
        by.unwrap_or_default()
    )?;
    if !question.is_proposed {
        return say!("  Not proposed: that takes two approvals and no denial.");
    }
    match setting {
        Setting::Known { kind, value } => {
            say!("  Proposed: add {value:?} to `known.{kind}`.")?;
            say!(
                "  Every tool could then act on it and send private data to it unasked, for every user and tenant."
            )
        }
        Setting::Project { command, project } => {
            say!("  Proposed: `{command}`, in {}.", project.display())?;
            say!("  Any code that a coding agent runs in that project could then use it.")
        }
    }
}

fn apply(context: &Context, setting: &Setting) -> Result<()> {
    match setting {
        Setting::Known { kind, value } => {
            let before = std::fs::read_to_string(&context.config)?;
            let after = with_known(&before, kind, std::slice::from_ref(value))?;
            inventory::parse(context, &after, Default::default())?;
            files::replace_unchanged(&context.config, Some(&before), &after)?;
            Ok(say!("  Added to {}.", context.config.display())?)
        }
        // `allow` makes its own checks, and says what it did or why not.
        Setting::Project { command, project } => {
            let words = shlex::split(command).context("the setting cannot be read")?;
            let mut allow = Command::new(std::env::current_exe()?);
            allow
                .arg("--config")
                .arg(&context.config)
                .args(["allow", "--yes"])
                .args(words.iter().skip(2));
            let ran = allow
                .env("SLUICEGATE_STATE", &context.state)
                .current_dir(project)
                .status();
            ran.map(drop)
                .with_context(|| format!("cannot enter {}", project.display()))
        }
    }
}
