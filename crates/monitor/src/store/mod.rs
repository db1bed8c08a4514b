//! The state that the doors and the command line share: one SQLite file, or a PostgreSQL database. It holds SQL
//! and stored forms, and decides nothing.

mod backup;
mod database;
mod forms;
mod health;
mod journal;
mod label_copies;
mod migrations;
mod owners;
mod postgres;
mod recovery;
pub(crate) mod sql;
mod sqlite;
mod steps;
pub(crate) mod tables;
mod tidying;
mod traces;
mod unlocked;

pub use self::backup::Restored;
pub use self::health::{Backlog, Size};
pub(crate) use self::owners::Owner;
pub use self::sqlite::lock_by_open_file;
pub(crate) use self::tidying::ago;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use self::database::Database;
use self::journal::Journal;
use self::recovery::PendingOutcome;
use self::sql::{Connection, Durability, Scope};
use self::tables::{gaps, settings};
use self::traces::Traces;
use crate::Error;

/// What an operator can see and do without a policy: approvals, grants, sessions and the audit log.
pub struct Store {
    database: Database,
    journal: Journal,
    folder: PathBuf,
    /// The id under which this process dispatches calls, once it has one.
    owner: OnceLock<String>,
    pending_outcomes: Mutex<Vec<PendingOutcome>>,
    salted: Hmac<Sha256>,
    pub(crate) traces: Traces,
}

impl Store {
    /// Opens or creates the state in `folder`, and ends the calls of processes that have died.
    /// If the folder has a file `database.url`, the state is in the database that it names.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let store = Self::open_untidied(None, folder)?;
        store.tidy().map(|()| store)
    }

    /// Opens or creates the state in the PostgreSQL database at `url`, which replicas can share.
    /// The signing key and the checkpoints stay in `folder`, out of the database's reach.
    pub fn connect(url: &str, folder: &Path) -> Result<Self, Error> {
        let store = Self::open_untidied(Some(url), folder)?;
        store.tidy().map(|()| store)
    }

    /// [`open`](Self::open) or [`connect`](Self::connect) for one of many short processes, such as a hook. Calls of dead
    /// processes are then ended before the next effect, and by [`Monitor::upkeep`](crate::Monitor::upkeep).
    #[doc(hidden)]
    pub fn open_untidied(url: Option<&str>, folder: &Path) -> Result<Self, Error> {
        create_private_folder(folder)?;
        let database = url.map_or_else(|| Database::in_folder(folder), Database::at)?;
        let (salt, gap) =
            database.read(|db| Ok((settings::text(db, "salt")?, gaps::pending(db)?)))?;
        let salt = salt.ok_or_else(|| {
            Error::Store("the state database has lost its salt; restore it from a backup".into())
        })?;
        let salted = Hmac::new_from_slice(salt.as_bytes())
            .map_err(|error| Error::Store(error.to_string()))?;
        let store = Self {
            database,
            journal: Journal::in_folder(folder),
            folder: folder.to_owned(),
            owner: OnceLock::new(),
            pending_outcomes: Mutex::default(),
            salted,
            traces: Traces::of(folder),
        };
        if gap.is_some() {
            store.close_pending_gap()?;
        }
        store.inherit_labels().map(|()| store)
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// The forms in which the database's password may appear, for masking.
    pub(crate) fn credentials(&self) -> &[String] {
        self.database
            .postgres()
            .map_or(&[], |postgres| postgres.credentials())
    }

    /// Salted, so that whoever reads an exported log cannot test guesses at the arguments.
    pub(crate) fn digest(&self, parts: &[&str]) -> String {
        let mut mac = self.salted.clone();
        for part in parts {
            mac.update(&(part.len() as u64).to_be_bytes());
            mac.update(part.as_bytes());
        }
        format!("v1:{}", hex::encode(mac.finalize().into_bytes()))
    }

    /// Reads from one snapshot, which has all that was journalled.
    pub(crate) fn read<T>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        // A state that cannot be written must still be read. What promises the whole log folds first, and fails.
        self.fold().ok();
        self.database.read(work)
    }

    /// A cheaper [`read`](Self::read), for what no journal entry changes, on the way to a write.
    pub(crate) fn peek<T>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.database.peek(work)
    }

    /// Tunes the store for a short-lived process that is one of many in a row, such as a hook.
    pub(crate) fn tune_for_short_process(&self) {
        if let Database::Sqlite(sqlite) = &self.database {
            sqlite.keep_short_journal();
        }
    }

    /// Whether this is the SQLite state that a new process would open.
    #[doc(hidden)]
    pub fn is_in_place(&self) -> bool {
        matches!(&self.database, Database::Sqlite(sqlite) if sqlite.is_in_place())
            && (self.folder.join(database::URL_FILE).symlink_metadata()).is_err()
    }

    /// Returns when each write that other replicas have under way has ended.
    pub(crate) fn wait_for_writers(&self) -> Result<(), Error> {
        self.database
            .postgres()
            .map_or(Ok(()), |postgres| postgres.outwait_writers())
    }

    /// Leaves no copy of erased text in the database's files.
    pub(crate) fn scrub(&self) -> Result<(), Error> {
        self.empty_journal()?;
        self.database.scrub()
    }

    /// [`scrub`](Self::scrub) for a chore, which must hold nobody up. While others read, it leaves the text to be overwritten.
    pub(crate) fn try_scrub(&self) -> Result<(), Error> {
        match &self.database {
            Database::Sqlite(sqlite) => sqlite.try_scrub(),
            Database::Postgres(_) => Ok(()),
        }
    }

    /// Runs `work` while nobody else writes, and keeps all of it or none. It holds up every tenant.
    pub(crate) fn write<T>(
        &self,
        durability: Durability,
        work: impl FnOnce(&Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.write_after_fold(None, durability, work)
    }

    /// [`write`](Self::write) for work on one tenant's state, which need not wait for other tenants.
    pub(crate) fn write_in<'a, T>(
        &self,
        scope: impl Into<Scope<'a>>,
        durability: Durability,
        work: impl FnOnce(&Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.write_after_fold(Some(scope.into()), durability, work)
    }

    /// Each write comes after what was journalled before it, so the log keeps the order of events.
    fn write_after_fold<T>(
        &self,
        scope: Option<Scope>,
        durability: Durability,
        work: impl FnOnce(&Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let work = |tx: &Connection| self.fold_into(tx).and_then(|()| work(tx));
        let written = self.database.write(scope, durability, work);
        if matches!(written, Err(Error::Store(_))) {
            self.journal.set_stuck(true);
        }
        written
    }

    fn fold_into(&self, tx: &Connection) -> Result<(), Error> {
        match self.is_shared() {
            true => Ok(()),
            false => self.journal.fold(tx),
        }
    }
}

pub(crate) fn create_private_folder(folder: &Path) -> Result<(), Error> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).map_err(|error| {
        Error::Store(format!(
            "cannot create the state folder {}: {error}; name a writable one in SLUICEGATE_STATE",
            folder.display()
        ))
    })
}
