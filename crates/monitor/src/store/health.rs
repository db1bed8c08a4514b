//! Health checks of the store, for a server.

use jiff::Timestamp;

use super::Store;
use super::sql::{Durability, Scope};
use super::tables::settings;
use crate::Error;

/// What waits for people, in all tenants.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Backlog {
    /// Calls that wait for approval.
    pub waiting: u64,
    /// Effects whose outcome is unknown.
    pub unresolved: u64,
}

impl Store {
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
