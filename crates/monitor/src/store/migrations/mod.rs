//! The steps from one version of the schema to the next.
//!
//! A step is one transaction, so one that is interrupted leaves nothing behind. Each step after the
//! first also raises a fence: a program of an earlier version that still runs can then neither
//! record a decision nor change a session, and is told to restart.

#[cfg(test)]
#[cfg(unix)]
mod tests;

use rusqlite::TransactionBehavior;
use rusqlite::functions::FunctionFlags;

use super::sql::{Connection, Link, RESTART};
use crate::Error;
use crate::ids::random_hex;

#[derive(Clone, Copy)]
pub(super) struct Migration {
    sqlite: &'static str,
    postgres: &'static [&'static str],
}

/// Step N takes the schema from version N to N + 1. A released step never changes.
pub(super) const MIGRATIONS: &[Migration] = &[
    Migration {
        sqlite: include_str!("../schema_1.sql"),
        postgres: &[
            include_str!("../postgres/tables_1.sql"),
            include_str!("../postgres/schema_1.sql"),
        ],
    },
    Migration {
        sqlite: include_str!("../schema_2.sql"),
        postgres: &[include_str!("../postgres/schema_2.sql")],
    },
];

const FENCED: [(&str, &str); 3] = [
    ("INSERT", "events"),
    ("INSERT", "sessions"),
    ("UPDATE", "sessions"),
];
const SALT: &str = "INSERT INTO settings VALUES ('salt', ?) ON CONFLICT DO NOTHING";

/// Each step that is missing, with the version that it makes.
pub(super) fn missing(steps: &[Migration], version: u32) -> Result<Vec<(Migration, u32)>, Error> {
    let rest = steps.get(version as usize..).ok_or_else(|| {
        Error::Store("it was written by a newer Sluicegate; upgrade this one".into())
    })?;
    Ok(rest.iter().copied().zip(version + 1..).collect())
}

/// No other process may be migrating meanwhile.
pub(super) fn migrate_sqlite(
    db: &mut rusqlite::Connection,
    steps: &[Migration],
) -> Result<(), Error> {
    let own = steps.len() as i64;
    db.create_scalar_function(RESTART, 0, FunctionFlags::SQLITE_INNOCUOUS, move |_| {
        Ok(own)
    })?;
    let found = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    for (step, version) in missing(steps, found)? {
        let tx = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        tx.execute_batch(step.sqlite)?;
        for (change, table) in FENCED.iter().filter(|_| version > 1) {
            tx.execute_batch(&format!(
                "DROP TRIGGER IF EXISTS fence_{change}_{table};
                CREATE TRIGGER fence_{change}_{table} BEFORE {change} ON {table} WHEN \"{RESTART}\"() < {version}
                BEGIN SELECT RAISE(ABORT, '{RESTART}'); END"
            ))?;
        }
        Connection::Sqlite(&tx).run(SALT, [random_hex::<32>()?])?;
        tx.pragma_update(None, "user_version", version)?;
        tx.commit()?;
    }
    Ok(())
}

/// What a connection to PostgreSQL runs first, so that the fence knows its version.
pub(super) fn greeting(steps: &[Migration]) -> String {
    format!("SET sluicegate.version = {}", steps.len())
}

pub(super) fn postgres_version(db: &Connection) -> Result<u32, Error> {
    let exists =
        "SELECT 1 FROM pg_tables WHERE schemaname = 'sluicegate' AND tablename = 'settings'";
    if db.one(exists, [], |_| Ok(()))?.is_none() {
        return Ok(0);
    }
    let sql = "SELECT CAST(value AS BIGINT) FROM sluicegate.settings WHERE name = 'version'";
    Ok(db.one(sql, [], |row| row.get(0))?.unwrap_or(0))
}

/// Runs in a transaction that has the store's lock. Another replica may have done it while this one waited.
pub(super) fn migrate_postgres(
    tx: &Connection,
    link: &Link,
    steps: &[Migration],
) -> Result<(), Error> {
    let found = postgres_version(tx)?;
    if found == 0 {
        prepare_postgres(tx, link)?;
    }
    for (step, version) in missing(steps, found)? {
        link.batch(&step.postgres.concat())?;
        for (change, table) in FENCED.iter().filter(|_| version > 1) {
            link.batch(&format!(
                "CREATE OR REPLACE FUNCTION fence() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE '{RESTART}'; END $$;
                CREATE OR REPLACE TRIGGER fence_{change} BEFORE {change} ON {table}
                WHEN (coalesce(current_setting('sluicegate.version', true), '1')::int < {version}) EXECUTE FUNCTION fence()"
            ))?;
        }
        tx.run(SALT, [random_hex::<32>()?])?;
        tx.run(
            "INSERT INTO settings VALUES ('version', ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
            [version.to_string()],
        )?;
    }
    Ok(())
}

fn prepare_postgres(tx: &Connection, link: &Link) -> Result<(), Error> {
    let fits = "SELECT current_setting('server_encoding') = 'UTF8' AND current_setting('server_version_num')::int >= 140000";
    if tx.one(fits, [], |row| row.get(0))? != Some(true) {
        return Err(Error::Invalid(
            "the database must have the encoding UTF8, on PostgreSQL 14 or later".into(),
        ));
    }
    // Create the schema only if it is missing, since that takes a privilege which using it does not.
    let schema = "SELECT 1 FROM pg_namespace WHERE nspname = 'sluicegate'";
    match tx.one(schema, [], |_| Ok(()))? {
        Some(()) => Ok(()),
        None => link.batch("CREATE SCHEMA sluicegate"),
    }
}
