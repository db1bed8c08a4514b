//! Messages on standard error. After [`start`], as in `sluicegate serve`, each is one line of JSON.

use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::Serialize;
use serde_json::{Value, json};
use sluicegate_core::visible;

use crate::stderr::Stderr;

const LONGEST_TEXT: usize = 2000;

static LOG: OnceLock<(Level, Stderr)> = OnceLock::new();
static DROPPED: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Error,
    Warn,
    Info,
    Debug,
}

pub fn start(level: Level) -> std::io::Result<()> {
    let stderr = Stderr::start()?;
    LOG.get_or_init(|| (level, stderr));
    Ok(())
}

/// `fields` gives an object, and is called only if the line is wanted.
pub fn write(level: Level, event: &str, fields: impl FnOnce() -> Value) {
    let Some((_, stderr)) = LOG.get().filter(|(wanted, _)| level <= *wanted) else {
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
    if !stderr.write(line.to_string()) {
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

/// Tells the user something: in the JSON log if that has been started, and else as plain text.
pub fn note(text: &str) {
    if LOG.get().is_some() {
        return warn("note", json!({ "message": text }));
    }
    writeln!(std::io::stderr(), "sluicegate: {}", visible(text)).ok();
}

pub fn dropped() -> u64 {
    DROPPED.load(Relaxed)
}

pub fn flush() {
    if let Some((_, stderr)) = LOG.get() {
        stderr.flush();
    }
}
