//! `sluicegate replay`: which recorded decisions would this config change?

use std::collections::BTreeMap;
use std::io::Write;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use sluicegate_monitor::{Decision, EventQuery, Replayed, Ruled, SessionId, Store};
use sluicegate_runtime::Context;

use super::scenario::save;
use crate::terminal::{say, say_json};

#[derive(clap::Args)]
pub struct Replay {
    /// List only this session's calls
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Exit with 1 if any decision changes
    #[arg(long)]
    check: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Instead, print a session as a scenario for `sluicegate test`. ID is its id, or a decision's
    #[arg(long, value_name = "ID", conflicts_with_all = ["session", "check", "json"])]
    save: Option<String>,
}

impl Replay {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let store = context.store()?;
        if let Some(id) = &self.save {
            let file = save::as_file(&store.case(&session_of(&store, id)?)?);
            std::io::stdout().write_all(file.as_bytes())?;
            return Ok(ExitCode::SUCCESS);
        }
        let (mut changes, mut totals) = (Vec::new(), [BTreeMap::new(), BTreeMap::new()]);
        store.replay(context.policy()?, tempfile::tempdir()?.path(), |call| {
            if self
                .session
                .as_ref()
                .is_some_and(|id| id != call.session_id.as_str())
            {
                return;
            }
            for (total, ruled) in totals.iter_mut().zip([&call.before, &call.after]) {
                *total.entry(ruled.decision).or_default() += 1;
            }
            if call.before.decision != call.after.decision {
                changes.push(call);
            }
        })?;
        ensure!(
            !totals[0].is_empty(),
            "no call is recorded{}\nhint: add `[recording]` with `keep = \"7d\"` to the config that your agents run with",
            if self.session.is_some() {
                " in this session"
            } else {
                ""
            }
        );
        match self.json {
            true => say_json(&changes)?,
            false => show(&changes, &totals)?,
        }
        Ok(ExitCode::from(u8::from(self.check && !changes.is_empty())))
    }
}

fn session_of(store: &Store, id: &str) -> Result<SessionId> {
    let mut query = EventQuery::default();
    query.decision_id = Some(id.to_owned()).filter(|id| !id.is_empty());
    let found = match query.decision_id {
        Some(_) => store.search_events(&query, 1)?.pop(),
        None => None,
    };
    let of_decision = found
        .as_ref()
        .and_then(|(_, event)| event["session_id"].as_str());
    Ok(of_decision.unwrap_or(id).into())
}

fn show(changes: &[Replayed], [before, after]: &[BTreeMap<Decision, usize>; 2]) -> Result<()> {
    for change in changes {
        let mark = if change.after_gap { " *" } else { "" };
        say!(
            "{:.0}  {}  {}{mark}",
            change.time,
            change.decision_id,
            change.action
        )?;
        say!(
            "    {} -> {}",
            describe(&change.before),
            describe(&change.after)
        )?;
    }
    if changes.iter().any(|change| change.after_gap) {
        say!(
            "* An earlier step of this session is not in the recording, which may explain the change."
        )?;
    }
    say!(
        "{} of {} decisions change.",
        changes.len(),
        before.values().sum::<usize>()
    )?;
    for decision in Decision::ALL {
        let count = |totals: &BTreeMap<_, usize>| totals.get(decision).copied().unwrap_or(0);
        say!("  {decision:5}  {} -> {}", count(before), count(after))?;
    }
    Ok(())
}

fn describe(ruled: &Ruled) -> String {
    let reasons: Vec<&str> = ruled.reasons.iter().map(|reason| reason.as_str()).collect();
    match reasons.is_empty() {
        true => ruled.decision.to_string(),
        false => format!("{} ({})", ruled.decision, reasons.join(", ")),
    }
}
