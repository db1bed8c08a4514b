//! Connections that only read, and so neither wait for a writer nor hold one up.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::wait_for_lock;
use crate::Error;
use crate::store::sql;

/// Enough for a busy server's threads, since a new one must read the schema and prepare its statements again.
const MOST_IDLE: usize = 64;

pub(super) struct Readers {
    path: PathBuf,
    #[allow(
        clippy::vec_box,
        reason = "a connection is large, and moves twice for each read"
    )]
    idle: Mutex<Vec<Box<Connection>>>,
    is_used: AtomicBool,
}

impl Readers {
    pub fn of(path: PathBuf) -> Self {
        Self {
            path,
            idle: Mutex::default(),
            is_used: AtomicBool::new(false),
        }
    }

    /// False in a process that has had no need of a second connection, such as most hooks.
    pub fn are_used(&self) -> bool {
        self.is_used.load(Relaxed)
    }

    pub fn read<T>(
        &self,
        work: impl FnOnce(&sql::Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.is_used.store(true, Relaxed);
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = idle().pop();
        let connection = kept.map_or_else(|| self.open(), Ok)?;
        connection.prepare_cached("BEGIN")?.raw_execute()?;
        let answer = work(&sql::Connection::Sqlite(&connection));
        let ended = connection
            .prepare_cached("ROLLBACK")
            .and_then(|mut it| it.raw_execute());
        let mut idle = idle();
        if ended.is_ok() && idle.len() < MOST_IDLE {
            idle.push(connection);
        }
        answer
    }

    fn open(&self) -> Result<Box<Connection>, Error> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection = Connection::open_with_flags(&self.path, flags)?;
        connection.busy_handler(Some(wait_for_lock))?;
        connection.set_prepared_statement_cache_capacity(64);
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        // The cache is small, since every write by another connection empties it.
        connection.execute_batch(
            "PRAGMA temp_store = MEMORY; PRAGMA query_only = ON; PRAGMA cache_size = -256",
        )?;
        Ok(Box::new(connection))
    }
}
