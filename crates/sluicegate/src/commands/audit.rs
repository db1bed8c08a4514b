//! `audit tail`, `export`, `checkpoint` and `prune`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context as _;
use clap::Subcommand;
use serde_json::Value;
use sluicegate_monitor::Store;
use sluicegate_runtime::{Context, user};

use crate::terminal::{confirm, say, say_json};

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
    Verify(super::verify::Verify),
    /// Sign where each chain ends, and print that for you to keep elsewhere
    Checkpoint,
    /// Erase the content of old events, and all other stored text of that age. Hashes stay
    Prune {
        /// Such as 90d [default: `keep` under [audit] in the config]
        #[arg(long, value_name = "AGE", value_parser = age)]
        older_than: Option<Duration>,
        /// Do not ask for confirmation
        #[arg(long, short)]
        yes: bool,
    },
}

impl Audit {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        match self {
            Self::Export => drop(print_after(&context.store()?, 0, true)?),
            Self::Tail {
                lines,
                follow,
                json,
            } => {
                let store = context.store()?;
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
            Self::Verify(verify) => verify.run(context)?,
            Self::Checkpoint => {
                for token in context
                    .store()?
                    .checkpoint(checkpoint_copy(context).as_deref())?
                {
                    say!("{token}")?;
                }
            }
            Self::Prune { older_than, yes } => return prune(context, older_than, yes),
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The checkpoint file that the config names. A broken config is no error, so that the log stays
/// readable.
pub fn checkpoint_copy(context: &Context) -> Option<PathBuf> {
    let policy = context.config.exists().then(|| context.policy())?;
    let warning =
        "warning: the config cannot be read, so any `audit.checkpoints` in it is not used";
    let policy = policy.inspect_err(|_| drop(writeln!(std::io::stderr(), "{warning}")));
    policy.ok()?.audit().checkpoints.clone()
}

/// As in the config, `M` is a minute.
pub fn age(text: &str) -> Result<Duration, humantime::DurationError> {
    humantime::parse_duration(&text.to_lowercase())
}

fn prune(context: &Context, older_than: Option<Duration>, yes: bool) -> anyhow::Result<ExitCode> {
    let age = match older_than {
        Some(age) => age,
        None => (context.policy()?.audit().keep)
            .context("no age was given\nhint: pass --older-than, or set `keep` under [audit]")?,
    };
    let shown = humantime::format_duration(age);
    if !yes && !confirm(&format!("Erase for good all that is older than {shown}?"))? {
        say!("Nothing was erased.")?;
        return Ok(ExitCode::FAILURE);
    }
    let pruned = context.store()?.prune(age, &user())?;
    say!(
        "Erased the content of {} events, and {} other records.",
        pruned.events,
        pruned.records
    )?;
    Ok(ExitCode::SUCCESS)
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
        "/approval/approver",
        "/execution",
        "/reference",
        "/resolved_as",
        "/remaining",
        "/speaker",
        "/change",
        "/role",
        "/resource",
    ];
    let details: Vec<&str> = details.into_iter().filter_map(text).collect();
    let tenant = sluicegate_runtime::wording::in_tenant(text("/tenant").unwrap_or_default());
    let whose = text("/user").filter(|_| !tenant.is_empty() || event["event"] == "role");
    format!(
        "{}  {:<12}  {}{}",
        time.unwrap_or_default(),
        text("/event").unwrap_or_default(),
        details.join("  "),
        whose.map_or_else(String::new, |user| format!("  ({user}{tenant})"))
    )
}
