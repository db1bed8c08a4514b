//! The state: one SQLite file that the gateway, the hooks and the command line share.

pub(crate) mod approvals;
pub(crate) mod audit;
pub(crate) mod calls;
pub(crate) mod grants;
pub(crate) mod history;
pub(crate) mod hooked;
pub(crate) mod memory;
pub(crate) mod owners;
pub(crate) mod search;
pub(crate) mod sessions;
mod sql;
pub(crate) mod stored;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use rusqlite::{Connection, TransactionBehavior};
use sha2::Sha256;

use self::sql::Sql;
use crate::Error;

/// Step N takes the schema from version N to N + 1. A released step never changes.
const MIGRATIONS: &[&str] = &[include_str!("schema_1.sql")];
const LONGEST_LOCK_WAIT: Duration = Duration::from_secs(10);

/// What an operator can see and do without a policy: approvals, grants, sessions and the audit log.
pub struct Store {
    database: Mutex<Database>,
    folder: PathBuf,
    salted: Hmac<Sha256>,
}

struct Database {
    connection: Connection,
    durability: Durability,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Durability {
    /// Survives a crash of the process.
    Relaxed,
    /// Survives a loss of power.
    OnDisk,
}

impl Store {
    /// Opens or creates the state in `folder`, and ends the calls of processes that have died.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        create_private_folder(folder)?;
        let path = folder.join("sluicegate.db");
        let opened =
            connect(&path).map_err(|error| Error::Store(format!("{}: {error}", path.display())));
        let (connection, salt) = opened?;
        let salted = Hmac::new_from_slice(salt.as_bytes())
            .map_err(|error| Error::Store(error.to_string()))?;
        let store = Self {
            database: Mutex::new(Database {
                connection,
                durability: Durability::Relaxed,
            }),
            folder: folder.to_owned(),
            salted,
        };
        store.tidy()?;
        Ok(store)
    }

    /// Takes the write lock only if there is something to do, so that a full disk can still be read.
    pub(crate) fn tidy(&self) -> Result<(), Error> {
        let now = Timestamp::now();
        if self.read(|db| {
            Ok(!calls::abandoned(db, &self.folder, now)?.is_empty()
                || approvals::any_overdue(db, now)?)
        })? {
            self.write(Durability::Relaxed, |tx| {
                calls::recover(tx, &self.folder, now).and_then(|()| approvals::expire(tx, now))
            })?;
        }
        Ok(())
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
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

    /// Reads from one snapshot.
    pub(crate) fn read<T>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        work(&*self.database().connection.transaction()?)
    }

    /// Runs `work` while no other process writes, and keeps all of it or none.
    pub(crate) fn write<T>(
        &self,
        durability: Durability,
        work: impl FnOnce(&Connection) -> Result<T, Error>,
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
        let answer = work(&transaction)?;
        transaction.commit()?;
        Ok(answer)
    }

    /// A panic rolls its transaction back, so the connection is still sound afterwards.
    fn database(&self) -> MutexGuard<'_, Database> {
        self.database.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The connection to a database of the current schema, and that database's salt.
fn connect(path: &Path) -> Result<(Connection, String), Error> {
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
    connection.set_prepared_statement_cache_capacity(64);
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;")?;
    migrate(&mut connection)?;
    let salt = connection.query_row(
        "SELECT value FROM settings WHERE name = 'salt'",
        [],
        |row| row.get(0),
    )?;
    Ok((connection, salt))
}

fn migrate(connection: &mut Connection) -> Result<(), Error> {
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let steps = MIGRATIONS.get(version as usize..).ok_or_else(|| {
        Error::Store("it was written by a newer Sluicegate; upgrade this one".into())
    })?;
    for (step, next_version) in steps.iter().zip(version + 1..) {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute_batch(step)?;
        transaction.run(
            "INSERT OR IGNORE INTO settings VALUES ('salt', ?)",
            [random_hex::<32>()?],
        )?;
        transaction.pragma_update(None, "user_version", next_version)?;
        transaction.commit()?;
    }
    Ok(())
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

/// Such as `d-3f9c0a1b2c4d5e6f`: short enough to type, and too long to guess.
pub(crate) fn new_id(prefix: &str) -> Result<String, Error> {
    Ok(format!("{prefix}-{}", random_hex::<8>()?))
}

fn random_hex<const BYTES: usize>() -> Result<String, Error> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::Store(format!("the system has no random numbers: {error}")))?;
    Ok(hex::encode(bytes))
}
