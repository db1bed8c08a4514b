//! `sluicegate check`: is the config valid, and are the servers still what was reviewed?

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use sluicegate_core::{Contract, Definition, Effect, Label, Mode, Policy, Severity, visible_lines};
use sluicegate_runtime::Context;

use super::classify::read_functions;
use crate::setup::drift::Drift;
use crate::setup::inventory::{Inventory, Listings};
use crate::terminal::say;

#[derive(clap::Args)]
pub struct Check {
    /// Also start every server, and fail if its tools differ from sluicegate.lock
    #[arg(long)]
    locked: bool,
    /// Also fail if these function tools, a JSON list of names and schemas, differ from their contracts
    #[arg(long, value_name = "FILE")]
    schemas: Option<PathBuf>,
}

impl Check {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let inventory = Inventory::load(context)?;
        let servers = inventory.choose(&[])?;
        let listings = if self.locked {
            inventory.live(&servers)
        } else {
            inventory.known(&servers)
        };
        let mut report = Report::default();

        let answered = listings.iter().filter_map(|(server, listing)| {
            Some((server.clone(), listing.as_ref().ok()?.definitions()))
        });
        let mut definitions: BTreeMap<_, _> = answered.collect();
        let all_answered = definitions.len() == listings.len();
        if let Some(list) = &self.schemas {
            let functions = definitions.entry(String::new()).or_default();
            for (name, tool) in read_functions(list)? {
                if inventory.policy.contract("", &name).is_none() {
                    let list = list.display();
                    report.add(Severity::Error, &format!("`{name}` has no contract, so each call of it asks\nhint: run `sluicegate tools classify --schemas {list}`"))?;
                }
                functions.insert(name, Arc::new(Definition::new(tool)));
            }
        }
        let file = context.config.display().to_string();
        for problem in inventory.policy.check_against(&definitions) {
            report.add(problem.severity, &problem.describe(&file))?;
        }
        if let Some(gap) = inventory.policy.irreversible_gap() {
            report.add(Severity::Warning, gap)?;
        }
        let severity = if self.locked {
            Severity::Error
        } else {
            Severity::Warning
        };
        for (server, listing) in &listings {
            // A pinned server is not started, but an unset variable can be found without that.
            match (listing, &inventory.lost_variables(server)) {
                (Err(cause), _) | (_, Err(cause)) => report.add(
                    severity,
                    &format!("server `{server}` cannot start: {cause}"),
                )?,
                (_, Ok(lost)) if lost.is_empty() => {}
                (_, Ok(lost)) => {
                    let names = lost.join("`, `");
                    report.add(Severity::Warning, &format!("server `{server}` does not get the value that its client sets for `{names}`\nhint: set it in `env` under [servers.{server}], or pass it on there as \"${{NAME}}\""))?;
                }
            }
        }
        if self.locked {
            let lock = context.pins().path().display().to_string();
            if inventory.lock.is_none() {
                report.add(Severity::Error, &format!("{lock} does not exist\nhint: run `sluicegate tools accept` to review and pin the tools"))?;
            } else if !Drift::show(&inventory, &listings)?.0.is_empty() {
                report.add(Severity::Error, &format!("the servers' tools differ from {lock}\nhint: if the differences are harmless, run `sluicegate tools accept`"))?;
            }
            // Without some server's tools, the lists would look safer than the config is.
            if all_answered {
                show_trifecta(&inventory.policy, &listings)?;
            }
        }
        if report.failed {
            return Ok(ExitCode::FAILURE);
        }
        if let Some(under) = inventory.policy.organisation() {
            let (file, version) = (under.file.display(), &under.version);
            say!("Your organisation's file {file} applies, at version {version}.")?;
        }
        say!(
            "{file} is valid{}.",
            if self.locked {
                ", and every tool is as it was pinned"
            } else {
                ""
            }
        )?;
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(Default)]
struct Report {
    failed: bool,
}

impl Report {
    fn add(&mut self, severity: Severity, text: &str) -> io::Result<()> {
        self.failed |= severity == Severity::Error;
        let word = if severity == Severity::Error {
            "error"
        } else {
            "warning"
        };
        writeln!(io::stderr(), "{word}: {}", visible_lines(text))
    }
}

/// Lists the tools for each of the three risks. Any one from each list can leak data together, and
/// a tool with no contract is in all three.
fn show_trifecta(policy: &Policy, listings: &Listings) -> Result<()> {
    type Test = fn(Option<&Contract>) -> bool;
    fn returns(contract: Option<&Contract>) -> Label {
        contract.map_or(Label::UNKNOWN, Contract::returns)
    }
    let legs: [(&str, Test); 3] = [
        ("untrusted content", |contract| {
            returns(contract).is_exposed()
        }),
        ("private data", |contract| returns(contract).is_private()),
        ("a way out", |contract| {
            let leaves =
                |effect: &Effect| matches!(effect, Effect::Send | Effect::Fetch | Effect::Execute);
            contract.is_none_or(|contract| contract.effects().iter().any(leaves))
        }),
    ];
    let mut lines = Vec::new();
    let mut combinations = 1_usize;
    for (leg, test) in legs {
        lines.push(format!("  {leg}"));
        let mut count = 0;
        for (server, listing) in listings {
            let tools = listing.iter().flat_map(|listing| listing.tools.keys());
            let tools: Vec<&str> = tools
                .filter(|tool| policy.offers(server, tool) && test(policy.contract(server, tool)))
                .map(String::as_str)
                .collect();
            if !tools.is_empty() {
                lines.push(format!("    {server}: {}", tools.join(", ")));
            }
            count += tools.len();
        }
        if count == 0 {
            return Ok(say!(
                "No trifecta among these servers' tools: none of them gives {leg}."
            )?);
        }
        combinations = combinations.saturating_mul(count);
    }
    say!("The trifecta: one tool from each list is enough to leak data ({combinations} in all).")?;
    lines.iter().try_for_each(|line| say!("{line}"))?;
    let answer = match policy.mode() {
        Mode::Observe => "In observe mode nothing stops them.",
        Mode::Balanced => "In balanced mode, a way out asks when its destination is not vouched.",
        Mode::Strict => {
            "In strict mode, a send or fetch is denied unless its destination is in [known]."
        }
    };
    Ok(say!("{answer}")?)
}
