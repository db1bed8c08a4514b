//! Standard error, written by a thread of its own: a reader that stalls must not stall calls.

use std::io::{self, Write};
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

/// Past this many unwritten lines, new ones are dropped.
const MOST_LINES: usize = 2048;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Stderr(SyncSender<Entry>);

enum Entry {
    Line(String),
    Flush(SyncSender<()>),
}

impl Stderr {
    pub fn start() -> io::Result<Self> {
        let (sender, entries) = mpsc::sync_channel(MOST_LINES);
        std::thread::Builder::new().spawn(|| {
            for entry in entries {
                match entry {
                    Entry::Line(line) => io::stderr().write_all((line + "\n").as_bytes()).ok(),
                    Entry::Flush(done) => done.send(()).ok(),
                };
            }
        })?;
        Ok(Self(sender))
    }

    /// False if the line was dropped.
    pub fn write(&self, line: String) -> bool {
        self.0.try_send(Entry::Line(line)).is_ok()
    }

    pub fn flush(&self) {
        let (done, flushed) = mpsc::sync_channel(1);
        self.0.try_send(Entry::Flush(done)).ok();
        flushed.recv_timeout(FLUSH_TIMEOUT).ok();
    }
}
