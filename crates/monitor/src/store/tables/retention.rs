//! What retention erases.

use jiff::Timestamp;
use serde_json::Value;

use crate::Error;
use crate::store::sql::Connection;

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
    let sql = "UPDATE events SET payload = NULL WHERE position > ? AND position <= ?";
    tx.run(sql, [after, through]).map(drop)
}
