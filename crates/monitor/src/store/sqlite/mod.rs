//! The default store: one SQLite file, with one writer at a time.
//!
//! Threads that queue to write share one commit, each in a savepoint of its own, and none of them
//! returns before that commit. So a busy server writes a page once for many calls.

pub(super) mod copies;
mod errors;
mod locks;
mod mark;
mod readers;
mod space;
#[cfg(test)]
mod tests;
mod watch;

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rusqlite::Connection;
use rusqlite::config::DbConfig;

pub use self::locks::lock_by_open_file;
pub(super) use self::mark::NAME as MARK;
use self::readers::Readers;
use self::watch::Watch;
use super::migrations::{Migration, migrate_sqlite};
use super::sql::{self, Durability, LONGEST_LOCK_WAIT};
use super::tables::gaps::{self, Cause};
use super::traces::{self, Traces};
use crate::Error;

/// The database, its write-ahead log and that log's index.
pub(super) const FILES: [&str; 3] = ["sluicegate.db", "sluicegate.db-wal", "sluicegate.db-shm"];

/// Bounds how long the first writer of a group, and other processes, wait for its commit.
const LARGEST_GROUP: usize = 32;
/// The largest write-ahead log left in place on closing, since the next process to open the database reads it all.
const LONGEST_KEPT_JOURNAL: u64 = 512 << 10;

/// How often a process that waits for the write lock tries for it.
pub(super) const LOCK_POLL: Duration = Duration::from_micros(500);

pub(super) struct Sqlite {
    /// First, so that the last connection to close is the one that may checkpoint.
    readers: Readers,
    database: Mutex<Database>,
    /// How many writers wait for `database`. A group stays uncommitted only if one of them will take it over.
    queued: AtomicUsize,
    journal: PathBuf,
    keeps_short_journal: AtomicBool,
    watch: Arc<Watch>,
}

struct Database {
    connection: Connection,
    durability: Durability,
    /// The writes in the open transaction.
    group: Option<Group>,
    watch: Arc<Watch>,
    /// How many rows the connection had changed at its last commit.
    changes: u64,
}

struct Group {
    size: usize,
    ending: Arc<Ending>,
}

type Ending = OnceLock<Result<(), String>>;

impl Sqlite {
    pub fn open(folder: &Path, steps: &[Migration]) -> Result<Self, Error> {
        let path = folder.join(FILES[0]);
        let (connection, watch) = connect(folder, &path, steps)
            .map_err(|error| Error::Store(format!("{}: {error}", path.display())))?;
        Ok(Self {
            readers: Readers::of(path.clone()),
            database: Mutex::new(Database {
                changes: connection.total_changes(),
                watch: Arc::clone(&watch),
                connection,
                durability: Durability::Relaxed,
                group: None,
            }),
            queued: AtomicUsize::new(0),
            journal: path.with_extension("db-wal"),
            keeps_short_journal: AtomicBool::new(false),
            watch,
        })
    }

    /// Fails if the files are no longer those that were opened. Call it before a record is written, and after one that
    /// an effect relies on.
    pub fn check_files(&self) -> Result<(), Error> {
        self.watch.check().inspect_err(|_| {
            let mut database = self.database();
            database.commit();
            self.watch.let_go(&database.connection);
        })
    }

    /// Runs `work` outside any transaction.
    fn alone<T>(&self, work: impl FnOnce(&Connection) -> Result<T, Error>) -> Result<T, Error> {
        self.check_files()?;
        let mut database = self.database();
        database.commit();
        work(&database.connection)
    }

    pub fn read<T>(
        &self,
        work: impl FnOnce(&sql::Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if self.readers.are_used() {
            return self.readers.read(work);
        }
        let mut database = self.database();
        database.commit();
        work(&sql::Connection::Sqlite(
            &*database.connection.transaction()?,
        ))
    }

    /// A [`read`](Self::read) that is sure to share no connection with the writers.
    pub fn read_aside<T>(
        &self,
        work: impl FnOnce(&sql::Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.readers.read(work)
    }

    pub fn write<T>(
        &self,
        durability: Durability,
        work: impl FnOnce(&sql::Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.queued.fetch_add(1, SeqCst);
        let mut turn = WriteGuard {
            database: self.database(),
            queued: &self.queued,
            is_unfinished: false,
        };
        self.queued.fetch_sub(1, SeqCst);
        turn.begin(durability)?;
        let answer = work(&sql::Connection::Sqlite(&turn.database.connection))?;
        let ending = turn.finish()?;
        ending.wait().clone().map_err(Error::Store)?;
        Ok(answer)
    }

    /// Truncates the write-ahead log, which would otherwise hold erased pages until they are overwritten.
    pub fn scrub(&self) -> Result<(), Error> {
        let mut database = self.database();
        database.commit();
        let connection = &database.connection;
        match connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
            false => Ok(()),
            true => Err(Error::Store(
                "another process is reading the state, so its journal may still hold erased text; prune again".into(),
            )),
        }
    }

    /// [`scrub`](Self::scrub), unless it would have to wait for anybody.
    pub fn try_scrub(&self) -> Result<(), Error> {
        let mut database = self.database();
        database.commit();
        let connection = &mut database.connection;
        connection.busy_handler(Some(|_| false))?;
        let done = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
        Ok(connection.busy_handler(Some(wait_for_lock)).and(done)?)
    }

    /// Skips the checkpoint on closing if the write-ahead log is then short. A checkpoint takes two syncs, and
    /// starting the next log two more.
    pub fn keep_short_journal(&self) {
        self.keeps_short_journal.store(true, SeqCst);
    }

    /// Whether a new process would find the same files, the mark included.
    pub fn is_in_place(&self) -> bool {
        self.check_files().is_ok() && self.watch.has_mark()
    }

    /// A panic rolls its own work back, so the connection is still sound afterwards.
    fn database(&self) -> MutexGuard<'_, Database> {
        self.database.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Sqlite {
    fn drop(&mut self) {
        let is_short = || (self.journal.metadata()).is_ok_and(|it| it.len() < LONGEST_KEPT_JOURNAL);
        if self.keeps_short_journal.load(SeqCst) && is_short() {
            let no_checkpoint = DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
            (self
                .database()
                .connection
                .set_db_config(no_checkpoint, true))
            .ok();
        }
        self.check_files().ok();
    }
}

/// One writer's lock on the database. On drop, its group is committed or left to the next writer.
struct WriteGuard<'a> {
    database: MutexGuard<'a, Database>,
    queued: &'a AtomicUsize,
    is_unfinished: bool,
}

impl WriteGuard<'_> {
    fn begin(&mut self, mut durability: Durability) -> Result<(), Error> {
        let database = &mut *self.database;
        if durability == Durability::Bulk {
            database.commit();
            durability = Durability::Relaxed;
        }
        // How a transaction is synced cannot change while it is open.
        if durability == Durability::OnDisk && database.durability != durability {
            database.commit();
        }
        if database.group.is_some() {
            database.run("SAVEPOINT turn")?;
        } else {
            if database.durability != durability {
                let level = match durability {
                    Durability::OnDisk => "PRAGMA synchronous = FULL",
                    Durability::Relaxed | Durability::Bulk => "PRAGMA synchronous = NORMAL",
                };
                database.connection.execute_batch(level)?;
                database.durability = durability;
            }
            database.run("BEGIN IMMEDIATE")?;
        }
        self.is_unfinished = true;
        Ok(())
    }

    fn finish(mut self) -> Result<Arc<Ending>, Error> {
        if self.database.group.is_some() {
            self.database.run("RELEASE turn")?;
        }
        self.is_unfinished = false;
        let group = self.database.group.get_or_insert_with(|| Group {
            size: 0,
            ending: Arc::default(),
        });
        group.size += 1;
        Ok(Arc::clone(&group.ending))
    }
}

impl Drop for WriteGuard<'_> {
    fn drop(&mut self) {
        let database = &mut *self.database;
        if self.is_unfinished {
            let others_stay = database.group.is_some()
                && database.run("ROLLBACK TO turn").is_ok()
                && database.run("RELEASE turn").is_ok();
            if !others_stay {
                database.run("ROLLBACK").ok();
            }
        }
        let is_full = |group: &Group| group.size >= LARGEST_GROUP;
        if self.queued.load(SeqCst) == 0
            || database.group.as_ref().is_some_and(is_full)
            || database.connection.is_autocommit()
        {
            database.commit();
        }
    }
}

impl Database {
    /// Commits the open group, if there is one, and passes the result to its writers.
    fn commit(&mut self) {
        let Some(group) = self.group.take() else {
            return;
        };
        let ending = match self.connection.is_autocommit() {
            true => Err("the state database undid this write along with one that failed; check its disk's free space".to_owned()),
            false => self.commit_counted().map_err(|error| error.to_string()),
        };
        if ending.is_err() {
            self.run("ROLLBACK").ok();
        }
        group.ending.get_or_init(|| ending);
    }

    /// Commits, and moves the mark on if anything has changed.
    fn commit_counted(&mut self) -> Result<(), Error> {
        let changes = self.connection.total_changes();
        let has_changed = std::mem::replace(&mut self.changes, changes) != changes;
        let count = has_changed.then(|| self.watch.count_commit(&self.connection));
        let count = count.transpose()?;
        self.run("COMMIT")?;
        if let Some(count) = count {
            let is_synced = self.durability == Durability::OnDisk;
            self.watch.committed(count, is_synced);
        }
        Ok(())
    }

    fn run(&self, sql: &str) -> rusqlite::Result<()> {
        self.connection.prepare_cached(sql)?.raw_execute().map(drop)
    }
}

/// SQLite's own waits grow to 100 ms, and so would miss the short gaps between another process's writes.
fn wait_for_lock(earlier_tries: i32) -> bool {
    thread_local!(static SINCE: Cell<Instant> = Cell::new(Instant::now()));
    if earlier_tries == 0 {
        SINCE.set(Instant::now());
    }
    let waited = SINCE.get().elapsed();
    std::thread::sleep(LOCK_POLL.max(waited / 100));
    waited < LONGEST_LOCK_WAIT
}

fn private() -> std::fs::OpenOptions {
    let mut options = std::fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

fn unwritable(error: std::io::Error) -> Error {
    use std::io::ErrorKind::{QuotaExceeded, StorageFull};
    Error::Store(match error.kind() {
        StorageFull | QuotaExceeded => format!("{error}; free some space on the state's disk"),
        _ => {
            format!("{error}; make the state folder writable, or name another in SLUICEGATE_STATE")
        }
    })
}

/// No other process opens the database while this is held. SQLite ignores its busy time-out when switching to WAL, so
/// processes that start together queue here.
pub(super) fn guard(folder: &Path) -> Result<std::fs::File, Error> {
    let guard = private()
        .append(true)
        .read(true)
        .create(true)
        .open(folder.join("sluicegate.guard"));
    let guard = guard.map_err(unwritable)?;
    guard.lock().map_err(unwritable)?;
    Ok(guard)
}

/// The connection to a database of the current schema.
fn connect(
    folder: &Path,
    path: &Path,
    steps: &[Migration],
) -> Result<(Connection, Arc<Watch>), Error> {
    let _guard = guard(folder)?;
    let (mut watch, marked) = Watch::before_opening(folder)?;
    // Only a new file is opened: closing one that is in use would drop this process's SQLite locks.
    let is_new = match private().write(true).create_new(true).open(path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => {
            return Err(unwritable(error));
        }
        made => made.is_ok(),
    };
    let mut connection = Connection::open(path)?;
    connection.busy_handler(Some(wait_for_lock))?;
    connection.set_prepared_statement_cache_capacity(128);
    // Without this, a query is planned again whenever a parameter that might change its plan is bound.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    // Small pages, since a call changes a little of some twenty, and each is checksummed and written whole.
    connection.execute_batch("PRAGMA page_size = 2048")?;
    if is_new {
        connection.execute_batch(space::SHRINKS)?;
    }
    let lags = Watch::check_count(&connection, &marked)?;
    // Checkpoint only after 16 MB, since every writer waits for a checkpoint's two syncs.
    connection.execute_batch("PRAGMA wal_autocheckpoint = 8000")?;
    connection.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;")?;
    migrate_sqlite(&mut connection, steps)?;
    let tx = sql::Connection::Sqlite(&connection);
    if is_new && Traces::of(folder).find(traces::DATABASE).is_some() {
        gaps::set_pending(&tx, Cause::Deleted)?;
    } else if lags && marked.id == copies::id_of(&connection).ok() && gaps::pending(&tx)?.is_none()
    {
        gaps::set_pending(&tx, Cause::Unsynced)?;
    }
    watch.begin(&connection, &marked, lags)?;
    Ok((connection, Arc::new(watch)))
}
