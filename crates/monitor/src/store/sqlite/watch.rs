//! Notices that the database was deleted, replaced, cut short or taken back in time.
//!
//! SQLite goes on writing to files that have lost their names, and lays a write-ahead log over whichever file it finds.
//! So a process keeps checking that the files are those that it opened, and holds them against the [mark](super::mark).

use std::fs::Metadata;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::UNIX_EPOCH;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode};

use super::errors::damaged;
use super::mark::{Count, FileState, Mark, Marked};
use super::{FILES, copies};
use crate::Error;

const OLDER: &str =
    "is older than it was: a copy was put in its place, or sluicegate.db-wal was deleted";

pub(super) struct Watch {
    /// In the order of [`FILES`].
    paths: [PathBuf; 3],
    opened: [Option<Identity>; 3],
    known: Mutex<Known>,
}

struct Known {
    mark: Mark,
    file: Option<FileState>,
    log_length: u64,
}

type Identity = (u64, u64);

impl Watch {
    /// Checks the database file before SQLite opens it, which would make a missing one, and delete an empty one's log.
    pub fn before_opening(folder: &Path) -> Result<(Self, Marked), Error> {
        let mut mark = Mark::open(folder);
        let (marked, paths) = (mark.read(), FILES.map(|name| folder.join(name)));
        let mut known = Known {
            mark,
            file: marked.file,
            log_length: 0,
        };
        let was_used = || marked.id.is_some() || paths[1].metadata().is_ok_and(|it| it.len() > 0);
        match paths[0].metadata() {
            Ok(file) if file.is_file() && file.len() > 0 => known.check_file(&paths[0], &file)?,
            // Release 0.1.0 kept no mark, but its checkpoints show use too.
            Ok(file) if file.is_file() && (was_used() || folder.join("checkpoints").exists()) => {
                return Err(damaged("was emptied"));
            }
            Err(error) if error.kind() == ErrorKind::NotFound && was_used() => {
                return Err(damaged("was deleted or moved"));
            }
            _ => {}
        }
        let watch = Self {
            paths,
            opened: [None; 3],
            known: Mutex::new(known),
        };
        Ok((watch, marked))
    }

    /// Refuses a database that lacks a synced commit. Returns whether it lacks others, as after a power cut.
    pub fn check_count(db: &Connection, marked: &Marked) -> Result<bool, Error> {
        let count = Count::of(db)?;
        match count.is_behind(marked.synced) {
            true => Err(damaged(OLDER)),
            false => Ok(count.is_behind(marked.latest)),
        }
    }

    /// From here on, the files must stay those that `db` has open.
    pub fn begin(&mut self, db: &Connection, marked: &Marked, lags: bool) -> Result<(), Error> {
        let id = copies::id_of(db)?;
        match marked.id {
            Some(own) if own != id => return Err(damaged("was replaced by another state's")),
            Some(_) => {}
            None => self.known().mark.set_id(id),
        }
        if lags {
            self.committed(Count::of(db)?, false);
        }
        let found = self.paths.each_ref().map(|path| path.metadata().ok());
        self.opened = found.each_ref().map(|it| it.as_ref().map(identity));
        self.known().log_length = found[1].as_ref().map_or(0, Metadata::len);
        Ok(())
    }

    /// Costs a `stat` of each file, and more only after a checkpoint.
    pub fn check(&self) -> Result<(), Error> {
        let mut known = self.known();
        let [file, log, _] = [self.same(0)?, self.same(1)?, self.same(2)?];
        known.check_file(&self.paths[0], &file)?;
        if log.len() < known.log_length {
            // This connection's cache would hide a log that was cut short. Every commit puts the count in the log.
            let (latest, fresh) = (known.mark.read().latest, copies::read_only(&self.paths[0])?);
            if Count::of(&fresh)?.is_behind(latest) {
                return Err(damaged(OLDER));
            }
        }
        known.log_length = log.len();
        Ok(())
    }

    /// Whether the mark that this process writes is still the one beside the database.
    pub fn has_mark(&self) -> bool {
        let named = self.paths[0].with_file_name(super::MARK).metadata().ok();
        let both = named.zip(self.known().mark.file());
        both.is_some_and(|(named, own)| identity(&named) == identity(&own))
    }

    fn same(&self, index: usize) -> Result<Metadata, Error> {
        let path = &self.paths[index];
        let how = match path.metadata() {
            Ok(found) if Some(identity(&found)) == self.opened[index] => return Ok(found),
            Ok(_) => "was replaced".to_owned(),
            Err(error) if error.kind() == ErrorKind::NotFound => "was deleted or moved".to_owned(),
            Err(error) => format!("went out of reach ({error})"),
        };
        Err(Error::Store(format!(
            "{} {how} while this Sluicegate was running, so it can record nothing; restart it",
            path.display()
        )))
    }

    /// Counts the open transaction, which is about to be committed.
    pub fn count_commit(&self, db: &Connection) -> Result<Count, Error> {
        let count = Count::of(db)?;
        if count.is_behind(self.known().mark.read().latest) {
            return Err(damaged(OLDER));
        }
        count.plus(1).keep_in(db)?;
        Ok(count.plus(1))
    }

    pub fn committed(&self, count: Count, is_synced: bool) {
        self.known().mark.set_commit(count, is_synced);
    }

    /// After a failed check. Closing must not copy the log into a file that it does not belong to. But if the log alone
    /// was deleted, this connection may have the last copy of it, and saves that.
    pub fn let_go(&self, db: &Connection) {
        let no_checkpoint = DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
        db.set_db_config(no_checkpoint, true).ok();
        let is_sound = |file: Metadata| self.known().check_file(&self.paths[0], &file).is_ok();
        let has_successor = self.paths[1].metadata().is_ok_and(|log| log.len() > 0);
        if self.same(1).is_err() && !has_successor && self.same(0).is_ok_and(is_sound) {
            db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").ok();
        }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Known {
    /// Only checkpoints write the file, and they never take its own count back.
    fn check_file(&mut self, path: &Path, file: &Metadata) -> Result<(), Error> {
        let (length, stamp) = (file.len(), stamp(file));
        if (self.file).is_some_and(|last| (last.length, last.stamp) == (length, stamp)) {
            return Ok(());
        }
        let last = self.mark.read().file.or(self.file);
        let count = match Count::of(&copies::without_log(path)?) {
            _ if length == 0 => return Err(damaged("was emptied")),
            Ok(count) => count,
            // The header counts more pages than there are, as it also does in the middle of a checkpoint.
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseCorrupt) => {
                let length = path.metadata().map_or(length, |file| file.len());
                return match last.is_some_and(|last| length < last.length) {
                    true => Err(damaged("was cut short")),
                    false => Ok(()),
                };
            }
            Err(error) => return Err(error.into()),
        };
        if count.is_behind(last.map(|last| last.count)) {
            return Err(damaged(OLDER));
        }
        let file = FileState {
            length,
            stamp,
            count,
        };
        self.mark.set_file(*self.file.insert(file));
        Ok(())
    }
}

fn stamp(file: &Metadata) -> u64 {
    let changed = file.modified().ok();
    let changed = changed.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    changed.unwrap_or_default().as_nanos() as u64 ^ identity(file).1.rotate_left(32)
}

#[cfg(unix)]
fn identity(file: &Metadata) -> Identity {
    use std::os::unix::fs::MetadataExt;
    (file.dev(), file.ino())
}

/// Windows lets nobody delete or rename a file that SQLite has open.
#[cfg(not(unix))]
fn identity(_: &Metadata) -> Identity {
    (0, 0)
}
