//! `audit tail`, `export`, `checkpoint` and `prune`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context as _;
use clap::Subcommand;
use jiff::Timestamp;
use serde_json::Value;
use sluicegate_monitor::{EventQuery, Store};
use sluicegate_runtime::{Context, files, user};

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
    /// Print the events as JSON Lines
    Export {
        /// Only those since this time, date or age, such as 7d
        #[arg(long, value_name = "WHEN", value_parser = moment)]
        since: Option<Timestamp>,
        /// Go on from where this file says the last export ended, and keep it up to date
        #[arg(long, value_name = "FILE")]
        cursor: Option<PathBuf>,
        /// Go on printing events as they happen
        #[arg(short, long)]
        follow: bool,
    },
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
            Self::Export {
                since,
                cursor,
                follow,
            } => export(&context.store()?, since, cursor.as_deref(), follow)?,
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
    if let Some(keep) = crate::confine::defaults(context)?.audit().keep {
        anyhow::ensure!(
            age >= keep,
            "your organisation's file keeps the log for {}\nhint: give at least that age",
            humantime::format_duration(keep)
        );
    }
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

/// A time, a date, or so long ago.
pub fn moment(text: &str) -> Result<Timestamp, String> {
    let ago = age(text)
        .ok()
        .and_then(|it| Timestamp::now().checked_sub(it).ok());
    ago.map_or_else(|| sluicegate_core::parse_moment(text), Ok)
        .map_err(|hint| format!("{hint}, or an age such as 7d"))
}

/// The position of the last event before `since`.
fn position_before(store: &Store, since: Timestamp) -> anyhow::Result<i64> {
    let mut query = EventQuery::default();
    query.until = since
        .checked_sub(Duration::from_millis(1))
        .ok()
        .or(Some(since));
    Ok(store.search_events(&query, 1)?.first().map_or(0, |it| it.0))
}

/// The cursor is saved after the events are printed, so an interrupted export repeats some and loses none.
fn export(
    store: &Store,
    since: Option<Timestamp>,
    cursor: Option<&Path>,
    follow: bool,
) -> anyhow::Result<()> {
    let mark = |position: i64| {
        let event = store.events_after(position.saturating_sub(1), 1)?.pop();
        anyhow::Ok(format!(
            "{position} {}",
            event
                .as_ref()
                .and_then(|it| it.1["hash"].as_str())
                .unwrap_or_default()
        ))
    };
    let mut position = since.map_or(Ok(0), |it| position_before(store, it))?;
    if let Some(file) = cursor.filter(|it| it.exists()) {
        let saved = std::fs::read_to_string(file)
            .with_context(|| format!("cannot read {}", file.display()))?;
        position = saved
            .split(' ')
            .next()
            .and_then(|it| it.parse().ok())
            .unwrap_or(0);
        anyhow::ensure!(
            mark(position)? == saved.trim(),
            "{} is not a cursor, or is one of another log\nhint: delete it to export from the start",
            file.display()
        );
    }
    loop {
        let reached = print_after(store, position, true)?;
        if let Some(file) = cursor.filter(|_| reached != position) {
            files::replace(file, &mark(reached)?)?;
        }
        if !follow {
            return Ok(());
        }
        position = reached;
        std::thread::sleep(FOLLOW_INTERVAL);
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
            match json {
                true => say_json(event)?,
                false => say!("{}", summary(event))?,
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
        "/cause",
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
