//! Health checks of the store, for a server and for `doctor`.

use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;

use super::Store;
use super::database::{Database, URL_FILE};
use super::sql::{Durability, Scope};
use super::sqlite::{FILES, MARK};
use super::tables::{audit, damage, gaps, settings};
use crate::Error;
use crate::error::WAY_BACK;

/// What waits for people, in all tenants.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Backlog {
    /// Calls that wait for approval.
    pub waiting: u64,
    /// Effects whose outcome is unknown.
    pub unresolved: u64,
}

/// The room that the database takes.
#[derive(Clone, Copy, Debug, Serialize)]
#[doc(hidden)]
#[non_exhaustive]
pub struct Size {
    pub bytes: u64,
    /// How many of them are in pages that hold nothing. PostgreSQL does not say.
    pub unused_bytes: u64,
    /// Audit events, pruned ones included.
    pub events: u64,
}

impl Store {
    /// Whether `folder` has held a state, so that opening it makes none.
    #[doc(hidden)]
    pub fn is_in(folder: &Path) -> bool {
        let mut names = FILES.iter().chain(&[MARK, URL_FILE]);
        names.any(|name| folder.join(name).symlink_metadata().is_ok())
    }

    /// Looks for damage, and then tries a write. With SQLite it reads the whole file. Returns why the latest automatic
    /// checkpoint, pruning or tidying failed.
    #[doc(hidden)]
    pub fn examine(&self) -> Result<Vec<String>, Error> {
        if let Database::Sqlite(sqlite) = &self.database {
            sqlite.check_pages()?;
        }
        self.read(|db| {
            gaps::each_session(db, |id, session| {
                session.map(drop).ok_or_else(|| {
                    Error::Store(format!("the record of session {id} is damaged; {WAY_BACK}"))
                })
            })
        })?;
        if let Some(what) = self.read(damage::first)? {
            return Err(Error::Store(format!("{what} is damaged; {WAY_BACK}")));
        }
        self.check_health()?;
        self.read(settings::upkeep_errors)
    }

    #[doc(hidden)]
    pub fn size(&self) -> Result<Size, Error> {
        let (bytes, unused_bytes) = match &self.database {
            Database::Sqlite(sqlite) => sqlite.size()?,
            Database::Postgres(_) => {
                let sql = "SELECT CAST(coalesce(sum(pg_total_relation_size(oid)), 0) AS BIGINT) FROM pg_class
                    WHERE relkind = 'r' AND relnamespace = to_regnamespace('sluicegate')";
                let bytes = self.read(|db| db.one(sql, [], |row| row.get(0)))?;
                (bytes.unwrap_or_default(), 0)
            }
        };
        let ends = self.read(audit::chain_ends)?;
        Ok(Size {
            bytes,
            unused_bytes,
            events: ends.iter().map(|end| end.sequence.unsigned_abs()).sum(),
        })
    }

    /// Gives all unused room back to the disk. It rewrites the file, and calls wait meanwhile.
    #[doc(hidden)]
    pub fn compact(&self) -> Result<(), Error> {
        match &self.database {
            Database::Sqlite(sqlite) => sqlite.compact(),
            Database::Postgres(_) => Err(Error::Invalid(
                "the state is in PostgreSQL, which reuses unused room by itself; its `VACUUM FULL` gives it back".into(),
            )),
        }
    }

    /// Gives a little unused room back. Returns whether there is no more to give.
    pub(crate) fn shrink(&self) -> Result<bool, Error> {
        match &self.database {
            Database::Sqlite(sqlite) => sqlite.shrink(),
            Database::Postgres(_) => Ok(true),
        }
    }

    /// Fails unless the state can be read and written.
    pub fn check_health(&self) -> Result<Backlog, Error> {
        let now = Timestamp::now().as_millisecond();
        self.write_in(Scope::CHORES, Durability::Relaxed, |tx| {
            settings::set(tx, "checked at", now)
        })?;
        let sql = "SELECT
            (SELECT count(*) FROM approvals WHERE state IN ('pending', 'approved') AND state = 'pending' AND expires_at > ?),
            (SELECT count(*) FROM calls WHERE state = 'unknown' AND needs_resolving = 1)";
        let counts = self.read(|db| {
            self.check_presence(db)?;
            db.one(sql, [now], |row| row.pair())
        })?;
        let (waiting, unresolved) = counts.unwrap_or_default();
        Ok(Backlog {
            waiting,
            unresolved,
        })
    }

    /// Whether processes on other machines may have the same state.
    pub fn is_shared(&self) -> bool {
        self.database.postgres().is_some()
    }

    /// Whether `value` is what was given for `what` the last time, if ever. Only a digest is kept.
    pub fn agrees_with_last_replica(&self, what: &str, value: &str) -> Result<bool, Error> {
        let (name, digest) = (
            format!("replicas share {what}"),
            self.digest(&[what, value]),
        );
        self.write_in(Scope::CHORES, Durability::Relaxed, |tx| {
            let last = settings::text(tx, &name)?;
            settings::set(tx, &name, &digest)?;
            Ok(last.is_none_or(|last| last == digest))
        })
    }
}
