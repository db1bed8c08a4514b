//! Making, checking and reading copies of the database.

use std::fs::{self, File};
use std::path::Path;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags, OptionalExtension, params_from_iter};
use sha2::{Digest, Sha256};

use super::errors::{damaged, is_damage};
use super::mark::{Count, Mark};
use super::watch::Watch;
use super::{FILES, Sqlite};
use crate::Error;
use crate::ids::new_id;
use crate::store::sql;
use crate::store::tables::gaps::{self, Cause};

/// The rows that a state takes over from the one that it replaces, since losing them would allow more.
const CARRIED: [(&str, &str); 9] = [
    ("sessions", ""),
    ("sources", ""),
    ("projects", ""),
    ("env_files", ""),
    ("fingerprints", ""),
    ("supplied", ""),
    ("supplied_in_tenant", ""),
    ("stored", ""),
    ("settings", "WHERE name LIKE 'scheduled %'"),
];

/// A backup's count of commits is so far back that no log of the original is ever laid over it.
const BACKUPS_LAG: i32 = 1 << 30;

/// A database that is only read.
pub(crate) struct Source(Connection);

/// What could be taken over from a replaced state.
#[derive(Default)]
pub(crate) struct Carried {
    pub has_all_labels: bool,
    pub has_roles: bool,
}

pub(super) fn read_only(path: &Path) -> rusqlite::Result<Connection> {
    let db = Connection::open_with_flags(uri(path, ""), reading())?;
    db.busy_timeout(sql::LONGEST_LOCK_WAIT).map(|()| db)
}

/// Reads the file as it is, and takes no lock. It goes through SQLite, because closing the file in any other way would
/// drop this process's locks on it.
pub(super) fn without_log(path: &Path) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(uri(path, "?immutable=1"), reading())
}

fn reading() -> OpenFlags {
    OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI
}

fn uri(path: &Path, options: &str) -> String {
    let path = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    format!("file:{path}{options}")
}

fn salt_of(db: &Connection) -> Result<String, Error> {
    let sql = "SELECT value FROM settings WHERE name = 'salt'";
    let salt = db.query_row(sql, [], |row| row.get(0)).optional()?;
    salt.ok_or_else(|| damaged("has lost its salt"))
}

pub(super) fn id_of(db: &Connection) -> Result<u64, Error> {
    let digest = Sha256::digest(salt_of(db)?);
    Ok((digest.iter().take(8)).fold(0, |id, byte| id << 8 | u64::from(*byte)))
}

/// Reads every page, and returns the first fault.
pub(super) fn fault_in(db: &Connection) -> Result<Option<String>, Error> {
    match db.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0)) {
        Ok(answer) if answer == "ok" => Ok(None),
        Ok(fault) => Ok(Some(fault.lines().last().unwrap_or_default().to_owned())),
        Err(error) if is_damage(&error) => Ok(Some(error.to_string())),
        Err(error) => Err(error.into()),
    }
}

/// Writes one snapshot of `db` to a new file.
fn copy(db: &Connection, to: &Path) -> Result<(), Error> {
    let made = super::private().write(true).create_new(true).open(to);
    made.map_err(|error| cannot_write(to, &error))?;
    match db.execute("VACUUM INTO ?", [uri(to, "")]) {
        Err(error) if !is_damage(&error) => Err(cannot_write(to, &error)),
        copied => Ok(copied.map(drop)?),
    }
}

fn cannot_write(file: &Path, cause: &dyn std::fmt::Display) -> Error {
    let folder = file.parent().unwrap_or(file).display();
    Error::Store(format!("cannot write a copy in {folder}: {cause}"))
}

/// Counts `draft` as later than any copy of the database that it is to replace in `state`.
pub(crate) fn move_ahead(draft: &Path, state: &Path) -> Result<(), Error> {
    let db = Connection::open(draft)?;
    let unmarked = Count::of(&db)?.plus(BACKUPS_LAG);
    let latest = Mark::open(state).read().latest.unwrap_or(unmarked);
    Ok(latest.plus(1 << 26).keep_in(&db)?)
}

/// The position and the hash of the last event.
fn end_of(db: &Connection) -> rusqlite::Result<Option<(i64, String)>> {
    let sql = "SELECT position, hash FROM events ORDER BY position DESC LIMIT 1";
    (db.query_row(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))).optional()
}

/// Syncs `draft`, and gives it its name in one step.
pub(crate) fn publish(draft: &Path, to: &Path) -> Result<(), Error> {
    let synced = File::options().write(true).open(draft);
    let named = synced
        .and_then(|file| file.sync_all())
        .and_then(|()| fs::rename(draft, to));
    named.map_err(|error| cannot_write(to, &error))?;
    // Not every system can sync a folder.
    let folder = to.parent().and_then(|folder| File::open(folder).ok());
    folder.map(|folder| folder.sync_all());
    Ok(())
}

impl Sqlite {
    /// The copy says that it is one, so that it revives nothing however it is put back.
    pub fn back_up(&self, to: &Path) -> Result<(), Error> {
        let is_backup = |db: Connection| gaps::pending(&sql::Connection::Sqlite(&db));
        if to.metadata().is_ok_and(|it| it.len() > 0 || !it.is_file())
            && !(to.is_file()
                && without_log(to).is_ok_and(|db| matches!(is_backup(db), Ok(Some(_)))))
        {
            return Err(Error::Conflict(format!(
                "{} is there already, and is not an earlier backup; name another file",
                to.display()
            )));
        }
        if to.metadata().is_ok_and(|it| it.len() > 0) {
            let sql = "SELECT 1 FROM events WHERE position = ? AND hash = ?";
            let fault = match without_log(to).and_then(|db| end_of(&db)) {
                Ok(None) => None,
                Ok(Some(end)) => (!self.alone(|db| Ok(db.prepare(sql)?.exists(end)?))?).then_some(
                    "holds audit events that this state lacks, so it was kept; restore it",
                ),
                Err(_) => Some("has audit events that cannot be read, so it was kept; move it"),
            };
            if let Some(fault) = fault {
                return Err(Error::Conflict(format!(
                    "{} {fault}, or name another file",
                    to.display()
                )));
            }
        }
        let draft = to.with_added_extension(new_id("new")?);
        let written = self.alone(|db| copy(db, &draft)).and_then(|()| {
            let db = Connection::open(&draft)?;
            gaps::set_pending(&sql::Connection::Sqlite(&db), Cause::Restored)?;
            Count::of(&db)?.plus(-BACKUPS_LAG).keep_in(&db)?;
            drop(db);
            publish(&draft, to)
        });
        written.inspect_err(|_| drop(fs::remove_file(&draft)))
    }

    /// Takes over what can still be read of `old`. Its roles count only if it `is_latest`, and is the same state.
    /// A state that `is_new` takes the salt too, under which those rows were made.
    pub fn carry_over(
        &self,
        old: &Source,
        is_latest: bool,
        is_new: bool,
    ) -> Result<Carried, Error> {
        // Lets SQLite read what is left of a file that was cut short.
        old.0.execute_batch("PRAGMA writable_schema = ON")?;
        self.alone(|db| {
            let tx = db.unchecked_transaction()?;
            let salt = salt_of(&old.0).ok();
            if let Some(salt) = salt.as_ref().filter(|_| is_new) {
                tx.execute("UPDATE settings SET value = ? WHERE name = 'salt'", [salt])?;
            }
            let is_successor = is_latest && salt == Some(salt_of(&tx)?);
            let mut has_all_labels = is_successor;
            for (table, condition) in CARRIED {
                has_all_labels &= old.add_rows(&tx, table, condition)?;
            }
            let mut has_roles = is_successor;
            if has_roles {
                tx.execute_batch("SAVEPOINT roles; DELETE FROM roles")?;
                has_roles = old.add_rows(&tx, "roles", "")?;
                if !has_roles {
                    tx.execute_batch("ROLLBACK TO roles")?;
                }
            }
            tx.commit()?;
            Ok(Carried {
                has_all_labels,
                has_roles,
            })
        })
    }
}

impl Source {
    /// With the write-ahead log that lies beside it, if `with_log`. `None` if the file is missing or empty.
    pub fn open(file: &Path, with_log: bool) -> Result<Option<Self>, Error> {
        let has_content = |path: &Path| path.metadata().is_ok_and(|it| it.len() > 0);
        let mut log = file.as_os_str().to_owned();
        log.push("-wal");
        let open = match with_log && has_content(log.as_ref()) {
            true => read_only,
            false => without_log,
        };
        let is_there = file.is_file() && has_content(file);
        Ok(is_there.then(|| open(file)).transpose()?.map(Self))
    }

    /// Why this cannot be a state.
    pub fn fault(&self) -> Result<Option<String>, Error> {
        let foreign = || salt_of(&self.0).err().map(|_| "it holds no state".into());
        Ok(fault_in(&self.0)?.or_else(foreign))
    }

    pub fn copy_into(&self, folder: &Path) -> Result<(), Error> {
        copy(&self.0, &folder.join(FILES[0]))
    }

    /// Returns whether every row could be read.
    fn add_rows(&self, tx: &Connection, table: &str, condition: &str) -> Result<bool, Error> {
        let sql = format!("SELECT * FROM {table} {condition}");
        let Ok(mut query) = self.0.prepare(&sql) else {
            return Ok(false);
        };
        let width = query.column_count();
        let places = vec!["?"; width].join(", ");
        let Ok(mut add) = tx.prepare(&format!("INSERT OR IGNORE INTO {table} VALUES ({places})"))
        else {
            return Ok(false);
        };
        let (mut rows, mut is_whole) = (query.raw_query(), true);
        loop {
            let row = match rows.next() {
                Ok(Some(row)) => row,
                end => return Ok(is_whole && end.is_ok()),
            };
            let values: Result<Vec<Value>, _> = (0..width).map(|at| row.get(at)).collect();
            match values.and_then(|values| add.execute(params_from_iter(values))) {
                Err(error) if tx.is_autocommit() => return Err(error.into()),
                added => is_whole &= added.is_ok(),
            }
        }
    }
}

/// Whether the write-ahead log in `folder` belongs to its database, and whether the two hold the latest commit.
pub(crate) fn standing(folder: &Path) -> (bool, bool) {
    let Ok((_, marked)) = Watch::before_opening(folder) else {
        return (false, false);
    };
    let db = Source::open(&folder.join(FILES[0]), true).ok().flatten();
    let is_latest = db.is_some_and(|Source(db)| {
        matches!(Watch::check_count(&db, &marked), Ok(false)) && id_of(&db).ok() == marked.id
    });
    (true, is_latest)
}
