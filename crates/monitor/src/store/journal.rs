//! The file in which calls are recorded that change nothing that a decision reads. SQLite takes them later, in batches.
//!
//! Any process appends whole lines, under a shared lock. A fold stores the lines that are new, and how far it got, in
//! one transaction. The file is emptied under an exclusive lock, once all of it is stored.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering::Relaxed};
use std::sync::{PoisonError, RwLock, RwLockWriteGuard};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use sha2::{Digest, Sha256};
use sluicegate_core::Principal;

use super::sql::{Connection, Entry};
use super::sqlite::LOCK_POLL;
use super::tables::audit::About;
use super::tables::{audit, entries, settings};
use crate::Error;

pub(super) const FILE: &str = "reads.journal";
/// The setting that says how far the file is stored: a length, and a digest of the bytes that end there.
const FOLDED: &str = "journal folded";
const LONGEST_WAIT: Duration = Duration::from_millis(100);
const MARK_LENGTH: u64 = 96;
/// How much a process appends before it folds, which bounds the wait of whoever writes next.
const BATCH: usize = 256 << 10;

pub(super) struct Journal {
    path: PathBuf,
    /// Stands for the file's lock within this process, whose threads can then sleep until it is free.
    turn: RwLock<()>,
    /// What this process has appended since it last began a fold.
    unfolded: AtomicUsize,
    /// Whether the database has yet to take a decision, or has failed since. Nothing is then appended that it may never take.
    is_stuck: AtomicBool,
    /// When this process first appended since it last emptied the file, in milliseconds since 1970, or 0.
    first_append: AtomicI64,
}

impl Journal {
    pub fn in_folder(folder: &Path) -> Self {
        Self {
            path: folder.join(FILE),
            turn: RwLock::default(),
            unfolded: AtomicUsize::new(0),
            is_stuck: AtomicBool::new(true),
            first_append: AtomicI64::new(0),
        }
    }

    /// On Windows, a shared lock forbids writing.
    pub fn is_usable(&self) -> bool {
        cfg!(unix) && !self.is_stuck.load(Relaxed)
    }

    pub fn set_stuck(&self, is_stuck: bool) {
        self.is_stuck.store(is_stuck, Relaxed);
    }

    /// Whether this process appended a line at least `age` ago. It says so once.
    pub fn take_older_than(&self, age: SignedDuration) -> bool {
        let is_old = |since: i64| {
            since != 0
                && (Timestamp::now().as_millisecond() - since).abs() >= age.as_millis() as i64
        };
        (self.first_append)
            .fetch_update(Relaxed, Relaxed, |since| is_old(since).then_some(0))
            .is_ok()
    }

    pub fn length(&self) -> u64 {
        self.path.metadata().map_or(0, |file| file.len())
    }

    /// Returns whether a fold is due. It opens the file each time, so that it never writes to a deleted one.
    pub fn append(&self, entry: &Entry) -> io::Result<bool> {
        // The first line break ends whatever a killed process left unfinished.
        let mut line = Vec::with_capacity(4096);
        line.push(b'\n');
        entry.write(&mut line)?;
        line.push(b'\n');
        let start = Instant::now();
        let _turn = self.turn.read().unwrap_or_else(PoisonError::into_inner);
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file = options.append(true).create(true).open(&self.path)?;
        wait_for(|| file.try_lock_shared())?;
        // What the entry was judged on may have been revoked meanwhile.
        if start.elapsed() > LONGEST_WAIT {
            return Err(ErrorKind::TimedOut.into());
        }
        // A second write could come after another process's line, whose first line break would also end this one.
        if file.write(&line)? < line.len() - 1 {
            return Err(ErrorKind::StorageFull.into());
        }
        (self
            .first_append
            .compare_exchange(0, entry.at, Relaxed, Relaxed))
        .ok();
        let is_due = self.unfolded.fetch_add(line.len(), Relaxed) + line.len() >= BATCH;
        Ok(is_due && self.unfolded.swap(0, Relaxed) >= BATCH)
    }

    pub fn has_news(&self, db: &Connection) -> Result<bool, Error> {
        Ok(self.news(db)?.is_some())
    }

    /// Stores the lines that are new. `tx` must hold the write lock.
    pub fn fold(&self, tx: &Connection) -> Result<(), Error> {
        let Some((lines, folded)) = self.news(tx)? else {
            return Ok(());
        };
        self.unfolded.store(0, Relaxed);
        let (mut found, mut damaged) = (Vec::new(), 0);
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &lines) {
            let line = &lines[std::mem::replace(&mut start, end + 1)..end];
            if line.is_empty() {
                continue;
            }
            match Entry::read(line) {
                // After a loss of power, the file can be older than the database.
                Some(entry)
                    if entry.start.is_some() && entries::has_started(tx, &entry.decision_id)? => {}
                Some(entry) => found.push(entry),
                None => damaged += 1,
            }
        }
        let mut lone = 0;
        for ended in entries::store(tx, &found)? {
            lone += usize::from(!entries::has_started(tx, &ended)?);
        }
        for (count, what) in [
            (damaged, "were cut short or damaged"),
            (lone, "end calls whose start is lost, as after a restore"),
        ] {
            if count > 0 {
                let about = About::outside_sessions(Principal::new("sluicegate", "sluicegate"));
                let detail = format!("{count} lines of {FILE} {what}");
                let details = json!({ "alert": "journal_damaged", "detail": detail });
                audit::append(tx, "alert", &about, details, Timestamp::now())?;
            }
        }
        settings::set(tx, FOLDED, folded)
    }

    /// The whole lines that are not stored yet, and the value of [`FOLDED`] once they are.
    fn news(&self, db: &Connection) -> Result<Option<(Vec<u8>, String)>, Error> {
        if self.length() == 0 {
            return Ok(None);
        }
        let folded = settings::text(db, FOLDED)?.unwrap_or_default();
        let length = folded.split(' ').next().and_then(|it| it.parse().ok());
        let (mut length, mut start) = (length.unwrap_or(0_u64), 0);
        let mut text = self.read_from(length.saturating_sub(MARK_LENGTH))?;
        match text.get(..length.min(MARK_LENGTH) as usize) {
            Some(end) if mark(length, end) == folded => start = end.len(),
            // It is another file than the one that was folded.
            _ => (text, length) = (self.read_from(0)?, 0),
        }
        let end = text
            .iter()
            .rposition(|&byte| byte == b'\n')
            .map_or(0, |at| at + 1);
        if end <= start {
            return Ok(None);
        }
        text.truncate(end);
        let last = &text[end.saturating_sub(MARK_LENGTH as usize)..];
        let folded = mark(length + (end - start) as u64, last);
        Ok(Some((text.split_off(start), folded)))
    }

    fn read_from(&self, offset: u64) -> Result<Vec<u8>, Error> {
        let mut text = Vec::new();
        let read = File::open(&self.path).and_then(|mut file| {
            file.seek(SeekFrom::Start(offset))?;
            file.read_to_end(&mut text)
        });
        read.map_err(|error| self.failure(&error))?;
        Ok(text)
    }

    /// Keeps every process from appending, until the result is dropped.
    pub fn close(&self) -> Result<Closed<'_>, Error> {
        let turn = self.turn.write().unwrap_or_else(PoisonError::into_inner);
        let file = File::options().write(true).open(&self.path);
        let file = file.and_then(|file| wait_for(|| file.try_lock()).map(|()| file));
        Ok(Closed {
            journal: self,
            file: file.map_err(|error| self.failure(&error))?,
            _turn: turn,
        })
    }

    fn failure(&self, error: &io::Error) -> Error {
        Error::Store(format!("cannot use {}: {error}", self.path.display()))
    }
}

pub(super) struct Closed<'a> {
    journal: &'a Journal,
    file: File,
    _turn: RwLockWriteGuard<'a, ()>,
}

impl Closed<'_> {
    /// A fold must have been committed since the file was closed. `tx` keeps another from reading it meanwhile.
    pub fn empty(&self, tx: &Connection) -> Result<(), Error> {
        self.file
            .set_len(0)
            .map_err(|error| self.journal.failure(&error))?;
        settings::set(tx, FOLDED, "")
    }
}

fn mark(length: u64, last_bytes: &[u8]) -> String {
    format!("{length} {}", hex::encode(Sha256::digest(last_bytes)))
}

/// A stopped process may hold the lock, so the wait for it is bounded.
fn wait_for(lock: impl Fn() -> Result<(), std::fs::TryLockError>) -> io::Result<()> {
    let start = Instant::now();
    loop {
        match lock() {
            Err(std::fs::TryLockError::WouldBlock) if start.elapsed() < LONGEST_WAIT => {
                std::thread::sleep(LOCK_POLL / 5);
            }
            locked => return Ok(locked?),
        }
    }
}
