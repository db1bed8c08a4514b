//! What vouches for values in a session: its requests, the records it has seen, and what it has spent.

use jiff::Timestamp;
use sha2::{Digest, Sha256};
use sluicegate_core::{Record, Verdict};

use super::sessions::SessionId;
use super::sql::{Connection, Key, json, params};
use crate::Error;

/// Older requests stop vouching, so that a decision's cost does not grow with the conversation.
const MOST_REQUESTS: u32 = 100;

pub(crate) fn add_request(
    tx: &Connection,
    session: &SessionId,
    intent: &str,
    text: &str,
    now: Timestamp,
) -> Result<(), Error> {
    tx.run(
        "INSERT INTO requests (session, intent, text, made_at) VALUES (?, ?, ?, ?)",
        params![session.as_str(), intent, text, now.as_millisecond()],
    )?;
    let older = "DELETE FROM requests WHERE number IN (SELECT number FROM requests WHERE session = ? ORDER BY number DESC LIMIT 1000 OFFSET ?)";
    tx.run(older, params![session.as_str(), MOST_REQUESTS])
        .map(drop)
}

/// Each request's intent and text, the latest first.
pub(crate) fn requests(
    db: &Connection,
    session: &SessionId,
) -> Result<Vec<(String, String)>, Error> {
    db.all(
        "SELECT intent, text FROM requests WHERE session = ? ORDER BY number DESC",
        [session.as_str()],
        |row| row.pair(),
    )
}

pub(crate) fn latest_request(
    db: &Connection,
    session: &SessionId,
) -> Result<Option<String>, Error> {
    db.one(
        "SELECT text FROM requests WHERE session = ? ORDER BY number DESC LIMIT 1",
        [session.as_str()],
        |row| row.get(0),
    )
}

/// Leaves out values that the model itself supplied earlier, which would otherwise vouch themselves.
pub(crate) fn add_records<'a>(
    tx: &Connection,
    session: &SessionId,
    records: impl Iterator<Item = &'a Record>,
) -> Result<(), Error> {
    for record in records {
        let supplied = "SELECT 1 FROM supplied WHERE session = ? AND kind = ? AND digest = ?";
        if tx
            .one(
                supplied,
                params![session.as_str(), record.kind, digest(&record.value)],
                |_| Ok(()),
            )?
            .is_none()
        {
            add_creations(tx, session, std::slice::from_ref(record))?;
        }
    }
    Ok(())
}

pub(crate) fn add_creations(
    tx: &Connection,
    session: &SessionId,
    records: &[Record],
) -> Result<(), Error> {
    for record in records {
        let text = serde_json::to_string(record)?;
        tx.run(
            "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            params![
                session.as_str(),
                record.kind,
                Key(&record.value),
                text,
                record.name.as_ref().map(Key),
                digest(&text)
            ],
        )?;
    }
    Ok(())
}

pub(super) fn records(
    db: &Connection,
    session: &SessionId,
    kind: &str,
    value: &str,
) -> Result<Vec<Record>, Error> {
    db.all(
        "SELECT record_json FROM records WHERE session = ? AND kind = ? AND value = ?",
        params![session.as_str(), kind, Key(value)],
        |row| json(row, "record_json"),
    )
}

pub(super) fn namesakes(
    db: &Connection,
    session: &SessionId,
    kind: &str,
    name: &str,
) -> Result<Vec<Record>, Error> {
    // The index alone is searched. It has only the start of a long name, so those are all read.
    let sql = "SELECT record_json FROM records WHERE session = ?1 AND kind = ?2 AND (value, record_key) IN
        (SELECT value, record_key FROM records WHERE session = ?1 AND kind = ?2 AND name IS NOT NULL
            AND (instr(name, ?3) > 0 OR octet_length(name) > ?4))";
    let kept = Key::<&str>::KEPT as i64;
    let mut found: Vec<Record> =
        db.all(sql, params![session.as_str(), kind, name, kept], |row| {
            json(row, "record_json")
        })?;
    found.retain(|record| record.name.as_ref().is_some_and(|it| it.contains(name)));
    Ok(found)
}

pub(super) fn all_records(db: &Connection, session: &SessionId) -> Result<Vec<Record>, Error> {
    db.all(
        "SELECT record_json FROM records WHERE session = ?",
        [session.as_str()],
        |row| json(row, "record_json"),
    )
}

pub(crate) fn note_dispatch(
    tx: &Connection,
    session: &SessionId,
    verdict: &Verdict,
) -> Result<(), Error> {
    for (kind, value) in &verdict.supplied {
        tx.run(
            "INSERT INTO supplied VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            params![session.as_str(), kind, digest(value)],
        )?;
    }
    Ok(())
}

/// What the model supplied and spent is kept: forgetting it could only loosen.
pub(super) fn forget_vouches(tx: &Connection, session: &SessionId) -> Result<(), Error> {
    tx.run("DELETE FROM requests WHERE session = ?", [session.as_str()])?;
    tx.run("DELETE FROM records WHERE session = ?", [session.as_str()])
        .map(drop)
}

/// A supplied value may be a password, and is only ever compared.
fn digest(value: &str) -> String {
    hex::encode(Sha256::digest(value))
}
