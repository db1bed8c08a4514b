//! Standard error, written by a thread of its own: a client that never reads it must not stall calls.

use std::io::{self, Write};
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

use sluicegate_core::visible;

/// Past this many unwritten lines, new ones are dropped.
const MOST_LINES: usize = 1024;
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);

/// With no sender, lines go to the log of `sluicegate serve`.
pub struct Log(Option<SyncSender<Entry>>);

enum Entry {
    Line(String),
    Flush(SyncSender<()>),
}

impl Log {
    pub fn start() -> io::Result<Self> {
        let (sender, entries) = mpsc::sync_channel(MOST_LINES);
        std::thread::Builder::new().spawn(|| {
            for entry in entries {
                match entry {
                    Entry::Line(line) => {
                        let line = format!("{}\n", visible(&line));
                        io::stderr().write_all(line.as_bytes()).ok()
                    }
                    Entry::Flush(done) => done.send(()).ok(),
                };
            }
        })?;
        Ok(Self(Some(sender)))
    }

    pub fn of_server() -> Self {
        Self(None)
    }

    pub fn write(&self, line: String) {
        match &self.0 {
            Some(sender) => drop(sender.try_send(Entry::Line(line))),
            None => crate::serve::log::info("gateway", serde_json::json!({ "message": line })),
        }
    }

    pub fn flush(&self) {
        let Some(sender) = &self.0 else { return };
        let (done, flushed) = mpsc::sync_channel(1);
        sender.try_send(Entry::Flush(done)).ok();
        flushed.recv_timeout(FLUSH_PATIENCE).ok();
    }
}
