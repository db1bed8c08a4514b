//! `report`: what ran, what went out and what asked, by project or agent.

use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use sluicegate_monitor::{Ending, Group, Handling, Ranked, ReportRow, Tally};
use sluicegate_runtime::{Context, wording};

use super::audit::moment;
use crate::terminal::{say, say_json};

/// How many rows of each list are printed as text.
const MOST_ROWS: usize = 15;

#[derive(clap::Args)]
pub struct Report {
    /// An age such as 24h, a date in UTC, or a time with its offset
    #[arg(long, value_name = "WHEN", default_value = "7d", value_parser = moment)]
    since: Timestamp,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Report {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let report = context.store()?.report(self.since, None)?;
        if self.json {
            say_json(&report)?;
            return Ok(ExitCode::SUCCESS);
        }
        say!("Since {:.0}: {}", report.since, summary(&report.total))?;
        report.groups.rows.iter().try_for_each(show_group)?;
        if report.groups.left_out > 0 {
            say!()?;
            say!(
                "{} more projects or agents had fewer calls.",
                report.groups.left_out
            )?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn show_group(group: &Group) -> Result<()> {
    let agents = Vec::from_iter(group.agents.iter().map(String::as_str)).join(", ");
    let name = match &group.project {
        Some(project) => format!("{project} ({agents})"),
        None => agents,
    };
    say!()?;
    say!(
        "{name}{}: {}",
        wording::in_tenant(&group.tenant),
        summary(&group.total)
    )?;
    show_list("Ran", &group.tools, |row| {
        let endings = [
            (Ending::Failed, "failed"),
            (Ending::Unknown, "with an unknown outcome"),
            (Ending::Running, "still running"),
        ];
        let endings = endings.into_iter().filter_map(|(ending, words)| {
            Some(format!(", {} {words}", row.tally.outcomes.get(&ending)?))
        });
        format!("{}{}", row.subject.action, String::from_iter(endings))
    })?;
    show_list("Went out", &group.sent, |row| {
        let to = row
            .subject
            .to
            .as_deref()
            .unwrap_or("(no destination is named)");
        format!("{to} by {}: {}", row.subject.action, handled(&row.tally))
    })?;
    show_list("Asked or stopped", &group.stops, |row| {
        let (reason, code) = (row.subject.reason, row.subject.reason_code);
        format!(
            "{}: {}. {} ({})",
            row.subject.action,
            handled(&row.tally),
            reason.unwrap_or_default(),
            code.unwrap_or_default()
        )
    })
}

fn show_list(title: &str, list: &Ranked<ReportRow>, line: fn(&ReportRow) -> String) -> Result<()> {
    say!(
        "  {title}{}",
        if list.rows.is_empty() {
            ": nothing"
        } else {
            ""
        }
    )?;
    for row in list.rows.iter().take(MOST_ROWS) {
        say!("  {:>7}  {}", row.tally.calls, line(row))?;
    }
    match list.rows.len().saturating_sub(MOST_ROWS) + list.left_out {
        0 => Ok(()),
        more => Ok(say!("           and {more} more; --json lists up to 200")?),
    }
}

fn summary(tally: &Tally) -> String {
    match tally.calls {
        0 => "no calls.".into(),
        calls => {
            let plural = if calls == 1 { "" } else { "s" };
            format!(
                "{calls} call{plural}, of which {} ran. {}.",
                tally.ran,
                handled(tally)
            )
        }
    }
}

fn handled(tally: &Tally) -> String {
    let parts = tally.handling.iter().map(|(handling, count)| {
        let words = match handling {
            Handling::Allowed => "allowed",
            Handling::Observed => "ran unasked under observe",
            Handling::Approved => "approved",
            Handling::Denied => "denied by a person",
            Handling::Waiting => "waiting",
            Handling::Unanswered => "with no answer on record",
            Handling::Refused => "refused by the policy",
            Handling::DryRun => "tried as a dry run",
            _ => "handled otherwise",
        };
        format!("{count} {words}")
    });
    Vec::from_iter(parts).join(", ")
}
