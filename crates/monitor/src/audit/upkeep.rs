//! Periodic checkpoints, pruning and tidying, done by whichever process finds them due.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::checkpoint::{Checkpoint, Pruning};
use super::verify::broken;
use crate::signing::keys::Signer;
use crate::store::ago;
use crate::store::sql::{Connection, Durability, Scope};
use crate::store::tables::audit::Event;
use crate::store::tables::{audit, retention, settings};
use crate::{Error, Monitor, Store};

/// How many events are pruned in one transaction, for which calls have to wait.
const BATCH: u32 = 1000;
const HOUR: Duration = Duration::from_secs(3600);
const CLOCKS: [&str; 3] = ["latest checkpoints", "latest pruning", "latest tidying"];

#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Pruned {
    /// Events that have only their hashes left.
    pub events: u64,
    /// Requests, approvals, vouched values, receipts and the like.
    pub records: usize,
}

impl Monitor {
    /// Signs checkpoints and prunes as `[audit]` says, and tidies, if that is due; otherwise it costs next to nothing.
    /// The end of every call does this, so only a program that may sit idle need call it. A
    /// failure stops no call, and [`Store::verify`] reports it.
    pub fn upkeep(&self) {
        let (store, audit, runs) = (&self.store, self.policy.audit(), &self.last_runs);
        store.flush_pending_outcomes();
        if store.journal_is_overdue() {
            store.empty_journal().ok();
        }
        // A new process, such as a hook, learns by one read that nothing is due.
        if runs.checkpoints.load(Relaxed) == 0
            && let Ok(times) = store.peek(|db| settings::numbers(db, CLOCKS))
        {
            let lasts = [&runs.checkpoints, &runs.pruning, &runs.tidying];
            for (last, time) in lasts.into_iter().zip(times) {
                last.store(time.unwrap_or(0), Relaxed);
            }
        }
        let every = audit.checkpoint_every;
        store.run_if_due("checkpoints", &runs.checkpoints, every, || {
            store.sign_heads(false, audit.checkpoints.as_deref())?;
            Ok(true)
        });
        let every = audit.keep.map_or(HOUR, |keep| keep.min(HOUR));
        store.run_if_due("pruning", &runs.pruning, every, || match audit.keep {
            Some(keep) => {
                let pruned = store.prune_batch(ago(keep), "retention")?;
                if pruned.events > 0 || pruned.records > 0 {
                    store.try_scrub()?;
                }
                Ok(pruned.events < BATCH.into())
            }
            None => Ok(true),
        });
        store.run_if_due("tidying", &runs.tidying, HOUR, || {
            store.tidy_some(self.policy.idle_limit())
        });
    }
}

impl Store {
    /// Erases the content of events, and all other stored text, that is older than `age`. The
    /// events' hashes stay, so the log and every checkpoint still verify.
    pub fn prune(&self, age: Duration, by: &str) -> Result<Pruned, Error> {
        let (cutoff, mut events) = (ago(age), 0);
        loop {
            let batch = self.prune_batch(cutoff, by)?;
            events += batch.events;
            if batch.events < BATCH.into() {
                self.erase_unused_parts(cutoff)?;
                while !self.shrink()? {}
                self.scrub()?;
                return Ok(Pruned { events, ..batch });
            }
        }
    }

    /// Prunes one batch of events. The other records are erased with the last batch.
    fn prune_batch(&self, cutoff: Timestamp, by: &str) -> Result<Pruned, Error> {
        self.write(Durability::Relaxed, |tx| {
            let events = prune_events(tx, cutoff, BATCH, by, || self.signer())?;
            let records = if events < BATCH {
                retention::erase_text(tx, cutoff)?
            } else {
                0
            };
            Ok(Pruned {
                events: events.into(),
                records,
            })
        })
    }

    /// Runs `chore` unless some process has run it within `every`. If it returns false (unfinished), it stays due.
    fn run_if_due(
        &self,
        name: &str,
        last: &AtomicI64,
        every: Duration,
        chore: impl FnOnce() -> Result<bool, Error>,
    ) {
        if is_recent(last.load(Relaxed), every) {
            return;
        }
        let (now, clock) = (Timestamp::now().as_millisecond(), format!("latest {name}"));
        let taken = self.write_in(Scope::CHORES, Durability::Relaxed, |tx| {
            let done_at = settings::number(tx, &clock)?;
            if let Some(done_at) = done_at.filter(|time| is_recent(*time, every)) {
                last.store(done_at, Relaxed);
                return Ok(false);
            }
            last.store(now, Relaxed);
            settings::set(tx, &clock, now)?;
            // A new store only starts the timer, so that the first call does not wait for a new key or a sync.
            Ok(done_at.is_some())
        });
        let ended = match taken {
            Ok(false) => return,
            Ok(true) => chore(),
            Err(error) => Err(error),
        };
        // Ignore a failure here: a store that cannot be written refuses every call, which is noticed anyway.
        let _ = self.write_in(Scope::CHORES, Durability::Relaxed, |tx| {
            if matches!(ended, Ok(false)) {
                last.store(0, Relaxed);
                settings::set(tx, &clock, 0)?;
            }
            let error = ended.err().map(|error| error.to_string());
            settings::set(tx, &format!("error in {name}"), error.unwrap_or_default())
        });
    }
}

/// Whether a chore that last ran at `time` need not run yet. A time in the future means that the clock went back.
fn is_recent(time: i64, every: Duration) -> bool {
    (ago(every).as_millisecond() + 1..=Timestamp::now().as_millisecond()).contains(&time)
}

/// Erases the content of at most `most` of the oldest events, if they are from before `cutoff`.
fn prune_events(
    tx: &Connection,
    cutoff: Timestamp,
    most: u32,
    by: &str,
    signer: impl FnOnce() -> Result<Signer, Error>,
) -> Result<u32, Error> {
    let (now, from) = (
        Timestamp::now(),
        settings::number(tx, "pruned through")?.unwrap_or(0),
    );
    let oldest = audit::between(tx, from, i64::MAX, most)?;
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
    retention::erase_events(tx, from, through)?;
    settings::set(tx, "pruned through", through)?;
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
