//! The store's side of checkpoints and retention: whose turn it is, what to sign, and what to erase.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::audit::{self, EVENTS, Event};
use super::sql::{Connection, params};
use super::verify::broken;
use crate::Error;
use crate::checkpoint::Checkpoint;
use crate::signing::{Claims, Signer};

/// That the content of a chain's events was erased on purpose, up to and including this one.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Pruning(pub Checkpoint);

impl Claims for Pruning {
    const TYPE: &'static str = "sluicegate-pruning+jwt";
}

/// Each erases one kind of stored text that is older than its parameter. Labels and sums are kept,
/// and so are standing grants and unresolved outcomes: forgetting those would change decisions.
const ERASURES: &[&str] = &[
    "DELETE FROM requests WHERE made_at < ?",
    "DELETE FROM handles WHERE session IN (SELECT id FROM sessions WHERE active_at < ?)",
    "DELETE FROM passages WHERE seen_at < ?",
    "DELETE FROM steps WHERE made_at < ?",
    "DELETE FROM announced WHERE id IN (SELECT id FROM approvals WHERE created_at < ?)",
    "DELETE FROM records WHERE session IN (SELECT id FROM sessions WHERE active_at < ?)",
    "DELETE FROM name_tails WHERE session IN (SELECT id FROM sessions WHERE active_at < ?)",
    "UPDATE approvals SET state = 'expired', call_json = NULL WHERE state IN ('pending', 'approved') AND created_at < ?",
    "DELETE FROM approvals WHERE created_at < ? AND id NOT IN (SELECT id FROM grants) AND id NOT IN (SELECT decision_id FROM calls WHERE state = 'running')",
    "DELETE FROM calls WHERE started_at < ? AND state NOT IN ('waiting', 'running') AND NOT (state = 'unknown' AND needs_resolving <> 0)",
    "DELETE FROM receipts WHERE made_at < ? AND decision_id NOT IN (SELECT decision_id FROM calls WHERE decision_id IS NOT NULL)",
];

pub(crate) fn setting(db: &Connection, name: &str) -> Result<Option<i64>, Error> {
    Ok(text_setting(db, name)?.and_then(|value| value.parse().ok()))
}

pub(crate) fn text_setting(db: &Connection, name: &str) -> Result<Option<String>, Error> {
    let sql = "SELECT value FROM settings WHERE name = ?";
    db.one(sql, [name], |row| row.get(0))
}

pub(crate) fn set(tx: &Connection, name: &str, value: impl ToString) -> Result<(), Error> {
    let sql = "INSERT INTO settings VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value";
    tx.run(sql, [name, &value.to_string()]).map(drop)
}

pub(super) fn errors(db: &Connection) -> Result<Vec<String>, Error> {
    let sql =
        "SELECT value FROM settings WHERE name LIKE 'error in %' AND value <> '' ORDER BY name";
    db.all(sql, [], |row| row.get(0))
}

pub(crate) fn heads_to_sign(
    tx: &Connection,
    all: bool,
    now: Timestamp,
) -> Result<Vec<Checkpoint>, Error> {
    // A transaction that changes nothing is not synced.
    set(tx, "synced at", now)?;
    let sql = "SELECT id, chains.sequence, hash, signed.sequence FROM chains LEFT JOIN signed ON signed.chain = id ORDER BY id";
    let heads = tx.all(sql, [], |row| {
        let head = Checkpoint {
            chain: row.get(0)?,
            sequence: row.get(1)?,
            hash: row.get(2)?,
            iat: now.as_second(),
        };
        let signed: Option<i64> = row.get(3)?;
        Ok((all || signed != Some(head.sequence)).then_some(head))
    })?;
    Ok(heads.into_iter().flatten().collect())
}

pub(crate) fn note_signed(tx: &Connection, heads: &[Checkpoint]) -> Result<(), Error> {
    let sql = "INSERT INTO signed VALUES (?, ?) ON CONFLICT (chain) DO UPDATE SET sequence = excluded.sequence";
    (heads.iter()).try_for_each(|head| tx.run(sql, params![head.chain, head.sequence]).map(drop))
}

/// The signed statement of each `pruning` event that has not itself been pruned.
pub(super) fn prunings(db: &Connection) -> Result<Vec<String>, Error> {
    let sql = "SELECT payload FROM events WHERE event = 'pruning'";
    let payloads: Vec<String> = db.all(sql, [], |row| row.get(0))?;
    let statement = |payload: &String| {
        let event: Value = serde_json::from_str(payload).ok()?;
        event["statement"].as_str().map(str::to_owned)
    };
    Ok(payloads.iter().filter_map(statement).collect())
}

/// Erases the content of at most `most` of the oldest events, if they are from before `cutoff`.
pub(crate) fn prune_events(
    tx: &Connection,
    cutoff: Timestamp,
    most: u32,
    by: &str,
    signer: impl FnOnce() -> Result<Signer, Error>,
) -> Result<u32, Error> {
    let (now, from) = (
        Timestamp::now(),
        setting(tx, "pruned through")?.unwrap_or(0),
    );
    let sql = format!("{EVENTS} WHERE position > ? ORDER BY position LIMIT ?");
    let oldest = tx.all(&sql, params![from, most], |row| {
        Ok((row.get::<_, i64>("position")?, Event::read(row)?))
    })?;
    let (mut ends, mut through, mut count) = (BTreeMap::new(), from, 0);
    for (
        position,
        Event {
            envelope,
            hash,
            payload,
        },
    ) in oldest
    {
        // Pruning an edited or emptied event would wipe out the proof of that.
        let intact = payload.filter(|text| audit::sha256(text) == envelope.payload_hash);
        let payload = intact.ok_or_else(|| {
            broken(
                &envelope.chain,
                envelope.sequence,
                "its content was changed",
            )
        })?;
        let time = serde_json::from_str::<Value>(&payload)?["time"].take();
        if serde_json::from_value::<Timestamp>(time)? >= cutoff {
            break;
        }
        ends.insert(envelope.chain, (envelope.sequence, hash));
        (through, count) = (position, count + 1);
    }
    if count == 0 {
        return Ok(0);
    }
    let signer = signer()?;
    tx.run(
        "UPDATE events SET payload = NULL WHERE position > ? AND position <= ?",
        [from, through],
    )?;
    set(tx, "pruned through", through)?;
    for (chain, (sequence, hash)) in ends {
        let statement = signer.sign(&Pruning(Checkpoint {
            chain: chain.clone(),
            sequence,
            hash,
            iat: now.as_second(),
        }));
        let details =
            json!({ "tenant": chain, "through": sequence, "by": by, "statement": statement });
        audit::append_to(tx, &chain, "pruning", None, details, now)?;
    }
    Ok(count)
}

/// Returns how many records were erased.
pub(crate) fn erase_text(tx: &Connection, cutoff: Timestamp) -> Result<usize, Error> {
    let erase = |sql: &&str| tx.run(sql, [cutoff.as_millisecond()]);
    ERASURES.iter().map(erase).sum()
}

pub(crate) fn scrub(store: &super::Store) -> Result<(), Error> {
    store.database.scrub()
}
