//! The latest known version of each resource, shared by a tenant's sessions.

use jiff::Timestamp;
use sluicegate_core::Verdict;

use crate::Error;
use crate::store::sql::{Connection, Key, params};

#[derive(Default)]
pub(crate) struct Version {
    pub seen: Option<String>,
    /// How many changes to it were dispatched, whether or not any result told a new version.
    changes: i64,
}

impl std::fmt::Display for Version {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let seen = self.seen.as_deref().unwrap_or_default();
        write!(formatter, "{} {seen}", self.changes)
    }
}

pub(crate) fn of(db: &Connection, tenant: &str, resource: &str) -> Result<Version, Error> {
    let sql = "SELECT version, changes FROM versions WHERE tenant = ? AND resource = ?";
    let found = db.one(sql, params![tenant, Key(resource)], |row| row.pair())?;
    let (seen, changes) = found.unwrap_or_default();
    Ok(Version { seen, changes })
}

/// `as_of` is when the call began, so that a slow read cannot bring an older version back.
pub(crate) fn note(
    tx: &Connection,
    tenant: &str,
    versions: &[(String, String)],
    as_of: Timestamp,
) -> Result<(), Error> {
    let sql = "INSERT INTO versions VALUES (?, ?, ?, 0, ?) ON CONFLICT (tenant, resource)
        DO UPDATE SET version = excluded.version, as_of = excluded.as_of WHERE excluded.as_of >= versions.as_of";
    for (resource, version) in versions {
        tx.run(
            sql,
            params![tenant, Key(resource), version, as_of.as_millisecond()],
        )?;
    }
    Ok(())
}

pub(crate) fn note_dispatch(
    tx: &Connection,
    tenant: &str,
    verdict: &Verdict,
    now: Timestamp,
) -> Result<(), Error> {
    if let Some(resource) = verdict
        .resource
        .as_ref()
        .filter(|_| verdict.is_unsafe_to_repeat())
    {
        tx.run(
            "UPDATE versions SET version = NULL, changes = changes + 1, as_of = ? WHERE tenant = ? AND resource = ?",
            params![now.as_millisecond(), tenant, Key(&resource.key)],
        )?;
    }
    Ok(())
}
