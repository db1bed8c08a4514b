//! What retention and tidying erase.

use jiff::Timestamp;
use serde_json::Value;

use super::audit::{self, Event};
use crate::Error;
use crate::store::sql::{Connection, params};

/// Each erases one kind of stored text that is older than its parameter. Labels and sums are kept,
/// and so are standing grants and unresolved outcomes: forgetting those would change decisions.
const ERASURES: &[&str] = &[
    "DELETE FROM requests WHERE made_at < ?",
    "DELETE FROM handles WHERE session IN (SELECT id FROM sessions WHERE active_at < ?)",
    "DELETE FROM passages WHERE seen_at < ?",
    "DELETE FROM pages WHERE seen_at < ?",
    "DELETE FROM steps WHERE made_at < ?",
    "DELETE FROM announced WHERE id IN (SELECT id FROM approvals WHERE created_at < ?)",
    "DELETE FROM messages WHERE id IN (SELECT id FROM approvals WHERE created_at < ?)",
    "DELETE FROM records WHERE session IN (SELECT id FROM sessions WHERE active_at < ?)",
    "DELETE FROM name_tails WHERE session IN (SELECT id FROM sessions WHERE active_at < ?)",
    "UPDATE approvals SET state = 'expired', call_json = NULL WHERE state IN ('pending', 'approved') AND created_at < ?",
    "DELETE FROM approvals WHERE created_at < ? AND id NOT IN (SELECT id FROM grants) AND id NOT IN (SELECT decision_id FROM calls WHERE state = 'running')",
    "DELETE FROM calls WHERE started_at < ? AND state NOT IN ('waiting', 'running') AND NOT (state = 'unknown' AND needs_resolving <> 0)",
    "DELETE FROM receipts WHERE made_at < ? AND decision_id NOT IN (SELECT decision_id FROM calls WHERE decision_id IS NOT NULL)",
];

/// The signed statement of each `pruning` event that has not itself been pruned.
pub(crate) fn prunings(db: &Connection) -> Result<Vec<String>, Error> {
    let sql = "SELECT payload FROM events WHERE event = 'pruning'";
    let payloads: Vec<String> = db.all(sql, [], |row| row.get(0))?;
    let statement = |payload: &String| {
        let event: Value = serde_json::from_str(payload).ok()?;
        event["statement"].as_str().map(str::to_owned)
    };
    Ok(payloads.iter().filter_map(statement).collect())
}

/// Returns how many records were erased.
pub(crate) fn erase_text(tx: &Connection, cutoff: Timestamp) -> Result<usize, Error> {
    let erase = |sql: &&str| tx.run(sql, [cutoff.as_millisecond()]);
    ERASURES.iter().map(erase).sum()
}

pub(crate) fn erase_events(tx: &Connection, after: i64, through: i64) -> Result<(), Error> {
    if matches!(tx, Connection::Postgres(..)) {
        let sql = "UPDATE events SET payload = NULL WHERE position > ? AND position <= ?";
        return tx.run(sql, [after, through]).map(drop);
    }
    // SQLite would leave each emptied row on its page, and so free none. Written anew, they are packed together.
    let events = audit::between(tx, after, through, u32::MAX)?;
    let sql = "DELETE FROM events WHERE position > ? AND position <= ?";
    tx.run(sql, [after, through])?;
    for (position, Event { envelope, hash, .. }) in events {
        let row = params![
            position,
            envelope.format,
            envelope.chain,
            envelope.sequence,
            envelope.previous,
            envelope.payload_hash,
            hash
        ];
        tx.run("INSERT INTO events (position, format, chain, sequence, previous, payload_hash, hash) VALUES (?, ?, ?, ?, ?, ?, ?)", row)?;
    }
    Ok(())
}

/// The calls from before a time of which only the audit log still has to tell.
const COLUMNS: &str =
    "SELECT decision_id FROM calls WHERE started_at < ? AND decision_id IS NOT NULL
    AND state NOT IN ('waiting', 'running') AND NOT (state = 'unknown' AND needs_resolving <> 0)
    AND NOT EXISTS (SELECT 1 FROM receipts WHERE receipts.decision_id = calls.decision_id)
    AND NOT EXISTS (SELECT 1 FROM approvals WHERE approvals.id = calls.decision_id)";

/// Counts up to `most`.
pub(crate) fn count_ended_calls(
    db: &Connection,
    cutoff: Timestamp,
    most: u32,
) -> Result<usize, Error> {
    let sql = format!("{COLUMNS} LIMIT ?");
    Ok(db
        .all(&sql, params![cutoff.as_millisecond(), most], |_| Ok(()))?
        .len())
}

/// The oldest rows come first, so with a `count` that is known to be there this reads no newer ones.
pub(crate) fn forget_ended_calls(
    tx: &Connection,
    cutoff: Timestamp,
    count: usize,
) -> Result<(), Error> {
    let skip = tx.unless_locked();
    for sql in [
        format!(
            "DELETE FROM hooked WHERE decision_id IN (SELECT decision_id FROM hooked WHERE decision_id IN ({COLUMNS} LIMIT ?) {skip})"
        ),
        format!("DELETE FROM calls WHERE decision_id IN ({COLUMNS} LIMIT ? {skip})"),
    ] {
        tx.run(&sql, params![cutoff.as_millisecond(), count])?;
    }
    Ok(())
}

/// The tenants and ids of sessions that have been idle since `cutoff`, and still have records or pages.
pub(crate) fn idle_with_vouches(
    db: &Connection,
    cutoff: Timestamp,
    most: u32,
) -> Result<Vec<(String, String)>, Error> {
    let sql = "SELECT tenant, id FROM sessions WHERE active_at < ?
        AND (EXISTS (SELECT 1 FROM records WHERE session = sessions.id) OR EXISTS (SELECT 1 FROM pages WHERE session = sessions.id)) LIMIT ?";
    db.all(sql, params![cutoff.as_millisecond(), most], |row| {
        row.pair()
    })
}

/// Deletes about `most` of them, unless the session has woken meanwhile. Returns how many.
pub(crate) fn forget_vouches(
    tx: &Connection,
    session: &str,
    cutoff: Timestamp,
    most: u32,
) -> Result<usize, Error> {
    if !is_idle(tx, session, cutoff)? {
        return Ok(0);
    }
    let mut gone = tx.run("DELETE FROM pages WHERE session = ?", [session])?;
    // Records go last, since they are how such a session is found.
    for sql in [
        "DELETE FROM name_tails WHERE (session, kind, tail, value, record_key) IN (SELECT session, kind, tail, value, record_key FROM name_tails WHERE session = ? LIMIT ?)",
        "DELETE FROM records WHERE (session, kind, value, record_key) IN (SELECT session, kind, value, record_key FROM records WHERE session = ? LIMIT ?)",
    ] {
        if gone < most as usize {
            gone += tx.run(sql, params![session, most])?;
        }
    }
    Ok(gone)
}

pub(crate) fn is_idle(db: &Connection, session: &str, cutoff: Timestamp) -> Result<bool, Error> {
    let sql = "SELECT 1 FROM sessions WHERE id = ? AND active_at < ?";
    Ok((db.one(sql, params![session, cutoff.as_millisecond()], |_| Ok(()))?).is_some())
}
