//! The server's log: one JSON object a line on standard error. A thread of its own writes them, so
//! that a stalled reader loses lines and holds up no call.

use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};
use sluicegate_core::visible;

const MOST_QUEUED: usize = 4096;
const LONGEST_TEXT: usize = 2000;
const LONGEST_FLUSH: Duration = Duration::from_secs(1);

static LOG: OnceLock<(Level, SyncSender<Entry>)> = OnceLock::new();
static DROPPED: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Error,
    Warn,
    Info,
    Debug,
}

enum Entry {
    Line(String),
    Flush(SyncSender<()>),
}

pub fn start(level: Level) -> std::io::Result<()> {
    let (sender, entries) = mpsc::sync_channel(MOST_QUEUED);
    std::thread::Builder::new().spawn(move || {
        for entry in entries {
            match entry {
                Entry::Line(line) => drop(std::io::stderr().write_all(line.as_bytes())),
                Entry::Flush(done) => drop(done.send(())),
            }
        }
    })?;
    LOG.get_or_init(|| (level, sender));
    Ok(())
}

/// Whether this process is a server, whose standard error holds only such lines.
pub fn is_started() -> bool {
    LOG.get().is_some()
}

/// `fields` gives an object, and is called only if the line is wanted.
pub fn write(level: Level, event: &str, fields: impl FnOnce() -> Value) {
    let Some((_, sender)) = LOG.get().filter(|(wanted, _)| level <= *wanted) else {
        return;
    };
    let mut line = json!({ "time": jiff::Timestamp::now(), "level": level, "event": event });
    for (name, value) in fields().as_object().into_iter().flatten() {
        line[name] = match value {
            Value::Null => continue,
            Value::String(text) => json!(visible(&text[..text.floor_char_boundary(LONGEST_TEXT)])),
            other => other.clone(),
        };
    }
    if sender.try_send(Entry::Line(format!("{line}\n"))).is_err() {
        DROPPED.fetch_add(1, Relaxed);
    }
}

pub fn error(event: &str, fields: Value) {
    write(Level::Error, event, || fields);
}

pub fn warn(event: &str, fields: Value) {
    write(Level::Warn, event, || fields);
}

pub fn info(event: &str, fields: Value) {
    write(Level::Info, event, || fields);
}

pub fn dropped() -> u64 {
    DROPPED.load(Relaxed)
}

pub fn flush() {
    let (done, written) = mpsc::sync_channel(1);
    if let Some((_, sender)) = LOG.get()
        && sender.try_send(Entry::Flush(done)).is_ok()
    {
        let _ = written.recv_timeout(LONGEST_FLUSH);
    }
}
