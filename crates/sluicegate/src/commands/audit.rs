//! `audit tail`, `export` and `verify`.

use std::process::ExitCode;
use std::time::Duration;

use clap::Subcommand;
use serde_json::Value;
use sluicegate_monitor::Store;

use crate::context::Context;
use crate::terminal::{say, say_json};

const PAGE: u32 = 1000;
const FOLLOW_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Subcommand)]
pub enum Audit {
    /// Show the latest events
    Tail {
        /// How many
        #[arg(short = 'n', long, default_value_t = 20)]
        lines: u32,
        /// Go on showing events as they happen
        #[arg(short, long)]
        follow: bool,
        /// Print JSON Lines
        #[arg(long)]
        json: bool,
    },
    /// Print every event as JSON Lines
    Export,
    /// Check the hash chain. Exits with 0 only if it is intact
    Verify {
        #[arg(long)]
        json: bool,
    },
}

impl Audit {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        let store = context.store()?;
        match self {
            Self::Export => drop(print_after(&store, 0, true)?),
            Self::Tail {
                lines,
                follow,
                json,
            } => {
                let mut position =
                    print_after(&store, store.last_position()? - i64::from(lines), json)?;
                #[expect(
                    clippy::while_immutable_condition,
                    reason = "following ends with an interrupt"
                )]
                while follow {
                    std::thread::sleep(FOLLOW_INTERVAL);
                    position = print_after(&store, position, json)?;
                }
            }
            Self::Verify { json: true } => say_json(&store.verify()?)?,
            Self::Verify { json: false } => {
                let verified = store.verify()?;
                say!("The audit log is intact: {} events.", verified.events)?;
                for (chain, hash) in &verified.heads {
                    say!("Chain {chain} ends at {hash}")?;
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Returns the position of the last event printed.
fn print_after(store: &Store, mut position: i64, json: bool) -> anyhow::Result<i64> {
    loop {
        let page = store.events_after(position, PAGE)?;
        let Some((last, _)) = page.last() else {
            return Ok(position);
        };
        position = *last;
        for (_, event) in &page {
            if json {
                say_json(event)?
            } else {
                say!("{}", summary(event))?
            }
        }
    }
}

fn summary(event: &Value) -> String {
    let text = |pointer: &str| event.pointer(pointer).and_then(Value::as_str);
    let time = text("/time")
        .and_then(|time| time.parse::<jiff::Timestamp>().ok())
        .map(|time| format!("{time:.0}"));
    let details = [
        "/decision_id",
        "/action",
        "/decision",
        "/reason_code",
        "/approval/answer",
        "/execution",
        "/resolved_as",
        "/speaker",
        "/resource",
    ];
    let details: Vec<&str> = details.into_iter().filter_map(text).collect();
    format!(
        "{}  {:<10}  {}",
        time.unwrap_or_default(),
        text("/event").unwrap_or_default(),
        details.join("  ")
    )
}
