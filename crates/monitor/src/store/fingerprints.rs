//! What recognises the credentials that a session has read. The credentials are never stored.

use sluicegate_core::Fingerprints;

use super::sessions::{SessionId, SessionRow};
use super::sql::{Connection, Json, json, params};
use crate::Error;

/// Every outgoing call loads them all.
const MOST: usize = 10_000;

pub(crate) fn add(
    tx: &Connection,
    session: &SessionRow,
    credentials: &[String],
) -> Result<(), Error> {
    let known = of(tx, session)?;
    let room = MOST.saturating_sub(known.all.len());
    for print in Fingerprints::of(credentials, known.salt)
        .all
        .iter()
        .take(room)
    {
        tx.run(
            "INSERT INTO fingerprints VALUES (?, ?) ON CONFLICT DO NOTHING",
            params![keeper(session), Json(print)],
        )?;
    }
    Ok(())
}

pub(super) fn of(db: &Connection, session: &SessionRow) -> Result<Fingerprints, Error> {
    let sql = "SELECT print_json FROM fingerprints WHERE session = ?";
    Ok(Fingerprints {
        salt: keeper(session).to_owned(),
        all: db.all(sql, [keeper(session)], |row| json(row, "print_json"))?,
    })
}

pub(super) fn forget(tx: &Connection, session: &SessionId) -> Result<(), Error> {
    tx.run(
        "DELETE FROM fingerprints WHERE session = ?",
        [session.as_str()],
    )
    .map(drop)
}

/// A session shares them with all its subagents, since any of them may tell another.
fn keeper(session: &SessionRow) -> &str {
    session.ancestors.first().unwrap_or(&session.id).as_str()
}
