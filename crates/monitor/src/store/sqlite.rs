//! The default store: one SQLite file, with one writer at a time.

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rusqlite::{Connection, TransactionBehavior};

use super::{Durability, LONGEST_LOCK_WAIT, missing_steps, random_hex, sql};
use crate::Error;

pub(super) struct Sqlite(Mutex<Database>);

struct Database {
    connection: Connection,
    durability: Durability,
}

impl Sqlite {
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let path = folder.join("sluicegate.db");
        let connection =
            connect(&path).map_err(|error| Error::Store(format!("{}: {error}", path.display())))?;
        Ok(Self(Mutex::new(Database {
            connection,
            durability: Durability::Relaxed,
        })))
    }

    pub fn read<T>(
        &self,
        work: impl FnOnce(&sql::Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        work(&sql::Connection::Sqlite(
            &*self.database().connection.transaction()?,
        ))
    }

    pub fn write<T>(
        &self,
        durability: Durability,
        work: impl FnOnce(&sql::Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut database = self.database();
        if database.durability != durability {
            database.connection.pragma_update(
                None,
                "synchronous",
                if durability == Durability::OnDisk {
                    "FULL"
                } else {
                    "NORMAL"
                },
            )?;
            database.durability = durability;
        }
        let transaction = database
            .connection
            .transaction_with_behavior(TransactionBehavior::Immediate)?;
        let answer = work(&sql::Connection::Sqlite(&transaction))?;
        transaction.commit()?;
        Ok(answer)
    }

    /// The journal still holds pages that were erased, until they are written over.
    pub fn scrub(&self) -> Result<(), Error> {
        let connection = &self.database().connection;
        Ok(connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }

    /// A panic rolls its transaction back, so the connection is still sound afterwards.
    fn database(&self) -> MutexGuard<'_, Database> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The connection to a database of the current schema.
fn connect(path: &Path) -> Result<Connection, Error> {
    let failed = |error: std::io::Error| {
        Error::Store(format!(
            "{error}; make the state folder writable, or name another in SLUICEGATE_STATE"
        ))
    };
    // SQLite does not wait for its turn to switch to WAL, so processes that start together queue here.
    let guard = std::fs::File::create(path.with_extension("guard")).map_err(failed)?;
    guard.lock().map_err(failed)?;
    let mut private = std::fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut private, 0o600);
    // Only a new file is opened: closing one that is in use would drop this process's SQLite locks.
    match private.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => {
            return Err(failed(error));
        }
        _ => {}
    }
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(LONGEST_LOCK_WAIT)?;
    connection.set_prepared_statement_cache_capacity(128);
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;")?;
    migrate(&mut connection)?;
    Ok(connection)
}

fn migrate(connection: &mut Connection) -> Result<(), Error> {
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    for (step, next_version) in missing_steps(version)?.iter().zip(version + 1..) {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute_batch(step)?;
        transaction.execute(
            "INSERT OR IGNORE INTO settings VALUES ('salt', ?)",
            [random_hex::<32>()?],
        )?;
        transaction.pragma_update(None, "user_version", next_version)?;
        transaction.commit()?;
    }
    Ok(())
}
