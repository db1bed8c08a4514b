//! Records a call's start or end as a journal entry, with no lock, and folds such entries into the database.

use std::time::{Duration, Instant};

use jiff::SignedDuration;

use super::Store;
use super::database::Database;
use super::migrations::MIGRATIONS;
use super::postgres::Recorded;
use super::sql::{Connection, Draft, Durability, Entry, Scope};
use super::sqlite::LOCK_POLL;
use crate::Error;

/// The journal's file is emptied when a line has been in it for this long.
const LONGEST_STAY: SignedDuration = SignedDuration::from_secs(1);
/// How often an entry is made while its tenant is locked. Its call then queues for that lock.
const MOST_DRAFTS: usize = 6;
/// A store that took longer than this to fail is not tried a second time.
const QUICK_FAILURE: Duration = Duration::from_secs(1);

impl Store {
    /// Runs `work` with no lock, and records its writes as one journal entry. `None` if it wrote more than an entry
    /// can hold, or failed: nothing is then recorded, and it must run again in a transaction.
    pub(crate) fn write_unlocked<T>(
        &self,
        mut work: impl FnMut(&Connection) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        if !self.is_shared() && !self.journal.is_usable() {
            return Ok(None);
        }
        for _ in 0..MOST_DRAFTS {
            let Some((answer, entry)) = self.draft(&mut work)? else {
                break;
            };
            let recorded = match &self.database {
                Database::Postgres(postgres) => {
                    postgres.record(entry, &|db| self.check_presence(db))?
                }
                Database::Sqlite(_) => match self.journal.append(&entry) {
                    Ok(is_fold_due) => {
                        is_fold_due.then(|| self.fold_now());
                        Recorded::Yes
                    }
                    Err(_) => Recorded::No,
                },
            };
            match recorded {
                Recorded::Yes => return Ok(Some(answer)),
                Recorded::No => break,
                // Whoever has the lock may be revoking something.
                Recorded::TenantWasLocked => std::thread::sleep(2 * LOCK_POLL),
            }
        }
        Ok(None)
    }

    fn draft<T>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, Error>,
    ) -> Result<Option<(T, Entry)>, Error> {
        let (draft, start) = (Draft::default(), Instant::now());
        let answer = self.database.glance(|db| {
            // The fence against older programs guards only the tables.
            let version = || db.one("PRAGMA user_version", [], |row| row.get(0));
            if !self.is_shared() && version()? != Some(MIGRATIONS.len()) {
                return Ok(None);
            }
            work(&Connection::Drafting(db, &draft)).map(Some)
        });
        match answer {
            Err(error) if self.is_shared() && start.elapsed() > QUICK_FAILURE => Err(error),
            answer => Ok(answer.ok().flatten().zip(draft.finish())),
        }
    }

    /// The database has recorded a decision, so it can be expected to take the journal's entries too.
    pub(crate) fn trust_journal(&self) {
        self.journal.set_stuck(false);
    }

    /// Stores what the journal holds, if anything.
    pub(crate) fn fold(&self) -> Result<(), Error> {
        let has_news = |db: &Connection| self.journal.has_news(db);
        match self.is_journal_empty() || !self.database.read(has_news)? {
            true => Ok(()),
            false => self.fold_now(),
        }
    }

    fn fold_now(&self) -> Result<(), Error> {
        self.write_in(Scope::CHORES, Durability::Bulk, |_| Ok(()))
    }

    fn is_journal_empty(&self) -> bool {
        self.is_shared() || self.journal.length() == 0
    }

    pub(crate) fn journal_is_overdue(&self) -> bool {
        self.journal.take_older_than(LONGEST_STAY)
    }

    /// Stores all that the journal holds, and leaves nothing in its file.
    pub(crate) fn empty_journal(&self) -> Result<(), Error> {
        if self.is_journal_empty() {
            return Ok(());
        }
        // Most is stored before the file is closed, since calls wait for that.
        self.fold()?;
        let closed = self.journal.close()?;
        self.fold()?;
        self.write_in(Scope::CHORES, Durability::Bulk, |tx| closed.empty(tx))
    }
}

impl Drop for Store {
    /// So that a copy of the database's file, made after the program has ended, is whole.
    fn drop(&mut self) {
        if self.journal.take_older_than(SignedDuration::ZERO) {
            self.empty_journal().ok();
        }
    }
}
