//! `sluicegate tools`: what the servers offer, what has changed, and what each tool does.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use sluicegate_core::{Contract, Effect, Label, visible_lines};
use sluicegate_runtime::Context;

use super::classify;
use crate::setup::drift::Drift;
use crate::setup::inventory::{Inventory, Listings};
use crate::terminal::{confirm, say, say_json};

#[derive(clap::Subcommand)]
pub enum Tools {
    /// List each server's tools with their contracts
    List {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Show how the servers' tools differ from those that were pinned
    Review {
        /// Only these servers
        #[arg(value_name = "SERVER")]
        servers: Vec<String>,
    },
    /// Show the differences, and pin the tools as they are now
    Accept {
        /// Only these servers
        #[arg(value_name = "SERVER")]
        servers: Vec<String>,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Draft contracts for tools that have none
    Classify {
        /// The tool, or just SERVER for all of its tools that have no contract
        #[arg(value_name = "SERVER.TOOL", required_unless_present = "schemas")]
        tool: Option<String>,
        /// Instead, function tools: a JSON list of their names and schemas
        #[arg(long, value_name = "FILE", conflicts_with = "tool")]
        schemas: Option<std::path::PathBuf>,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
}

impl Tools {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let inventory = Inventory::load(context)?;
        match self {
            Self::List { json } => list(&inventory, json),
            Self::Review { servers } => review(&inventory, &servers),
            Self::Accept { servers, yes } => accept(context, &inventory, &servers, yes),
            Self::Classify { tool, schemas, yes } => match schemas {
                Some(file) => classify::of_functions(context, &inventory, &file, yes),
                None => classify::of_server(context, &inventory, &tool.unwrap_or_default(), yes),
            },
        }
    }
}

#[derive(Serialize)]
struct Row<'a> {
    server: &'a str,
    tool: &'a str,
    group: &'a str,
    /// False if the profile, `include` or `exclude` hides it.
    offered: bool,
    pinned: bool,
    /// `None` if it has no contract.
    effects: Option<&'a [Effect]>,
    returns: Label,
}

fn list(inventory: &Inventory, json: bool) -> Result<ExitCode> {
    let policy = &inventory.policy;
    let listings = inventory.known(&inventory.choose(&[])?);
    let mut rows = Vec::new();
    for (server, listing) in &listings {
        for tool in listing.iter().flat_map(|listing| listing.tools.keys()) {
            let contract = policy.contract(server, tool);
            rows.push(Row {
                server,
                tool,
                group: policy.group(server, tool),
                offered: policy.offers(server, tool),
                pinned: inventory.pinned(server).is_some(),
                effects: contract.map(Contract::effects),
                returns: contract.map_or(Label::UNKNOWN, Contract::returns),
            });
        }
    }
    if json {
        say_json(&rows)?;
        return report_failures(&listings);
    }
    let width = rows
        .iter()
        .map(|row| row.server.len() + 1 + row.tool.len())
        .max()
        .unwrap_or(4)
        .min(64);
    say!("{:width$}  {:9} {:22} RETURNS", "TOOL", "GROUP", "EFFECTS")?;
    for row in rows {
        let words = |effects: &[Effect]| {
            effects
                .iter()
                .map(|effect| effect.as_str())
                .collect::<Vec<_>>()
                .join(", ")
        };
        let effects = row.effects.map_or("no contract: asks".into(), words);
        let Label { trust, secrecy } = row.returns;
        let hidden = if row.offered { "" } else { " (hidden)" };
        let name = format!("{}.{}", row.server, row.tool);
        say!(
            "{name:width$}  {:9} {effects:22} {trust}, {secrecy}{hidden}",
            row.group
        )?;
    }
    report_failures(&listings)
}

fn review(inventory: &Inventory, servers: &[String]) -> Result<ExitCode> {
    let live = inventory.live(&inventory.choose(servers)?);
    if !Drift::show(inventory, &live)?.0.is_empty() {
        say!(
            "A description is text that the model obeys. If these are harmless, run `sluicegate tools accept`."
        )?;
    } else if live.values().all(Result::is_ok) {
        say!("The tools match their pins.")?;
    }
    report_failures(&live)
}

fn accept(
    context: &Context,
    inventory: &Inventory,
    servers: &[String],
    yes: bool,
) -> Result<ExitCode> {
    let live = inventory.live(&inventory.choose(servers)?);
    let drift = Drift::show(inventory, &live)?;
    let status = report_failures(&live)?;
    if drift.0.is_empty() && (inventory.lock.is_some() || !live.is_empty()) {
        say!("Nothing to accept.")?;
    } else if yes || confirm("Pin the tools as shown?")? {
        // What was shown is what is pinned: the servers are not asked again.
        drift.accept(context)?;
        say!("Updated {}.", context.pins().path().display())?;
    } else {
        say!("Nothing was changed.")?;
        return Ok(ExitCode::FAILURE);
    }
    Ok(status)
}

fn report_failures(listings: &Listings) -> Result<ExitCode> {
    let mut status = ExitCode::SUCCESS;
    for (server, listing) in listings {
        if let Err(cause) = listing {
            writeln!(
                io::stderr(),
                "error: server `{server}` cannot start: {}",
                visible_lines(&cause.to_string())
            )?;
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}
