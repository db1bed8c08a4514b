//! Deletes what is neither evidence nor in force, in steps so short that no call waits long for one.

use std::time::Duration;

use jiff::Timestamp;

use super::Store;
use super::sql::{Durability, Scope};
use super::tables::{handles, parts, passages, receipts, recording, retention};
use crate::Error;

/// How long an ended call's row is kept, to tell a host that reports it again that it has ended. Also the least time
/// for which an idle session's vouched values are kept, since another config may let them last longer.
const GRACE: Duration = Duration::from_secs(7 * 24 * 3600);
/// Each of these may be as large as a result.
const MOST_TEXTS: u32 = 100;
const MOST_ROWS: u32 = 500;

impl Store {
    /// One step of all tidying. Returns whether nothing is left to do.
    pub(crate) fn tidy_some(&self, idle_limit: Duration) -> Result<bool, Error> {
        self.empty_journal()?;
        self.end_overdue()?;
        let is_done = self.expire_some_text()?
            && self.forget_some_calls()?
            && self.forget_some_vouches(idle_limit.max(GRACE))?
            && self.shrink()?;
        if is_done {
            self.recopy_labels()?;
            self.write_in(Scope::CHORES, Durability::Relaxed, |tx| {
                receipts::expire(tx, Timestamp::now())
            })?;
            self.try_scrub()?;
        }
        Ok(is_done)
    }

    pub(super) fn expire_some_text(&self) -> Result<bool, Error> {
        self.erase_unused_parts(ago(parts::SETTLING_TIME))?;
        let now = Timestamp::now();
        let has_any = self.read(|db| {
            Ok(passages::any_overdue(db, now)?
                || handles::any_overdue(db, now)?
                || recording::any_overdue(db, now)?)
        })?;
        if !has_any {
            return Ok(true);
        }
        self.write_in(Scope::CHORES, Durability::Relaxed, |tx| {
            let gone = recording::expire(tx, now, MOST_TEXTS)?
                + handles::expire(tx, now, MOST_TEXTS)?
                + passages::expire(tx, now, MOST_TEXTS)?;
            Ok(gone < MOST_TEXTS as usize)
        })
    }

    /// The search has no index, so it is first made without the lock.
    fn forget_some_calls(&self) -> Result<bool, Error> {
        let cutoff = ago(GRACE);
        let count = self.read(|db| retention::count_ended_calls(db, cutoff, MOST_ROWS))?;
        if count > 0 {
            self.write_in(Scope::CHORES, Durability::Relaxed, |tx| {
                retention::forget_ended_calls(tx, cutoff, count)
            })?;
        }
        Ok(count < MOST_ROWS as usize)
    }

    fn forget_some_vouches(&self, idle: Duration) -> Result<bool, Error> {
        let (cutoff, mut room) = (ago(idle), MOST_ROWS * 4);
        let sessions = self.read(|db| retention::idle_with_vouches(db, cutoff, MOST_TEXTS))?;
        for (tenant, id) in &sessions {
            let gone = self.write_in(Scope::Tenant(tenant), Durability::Relaxed, |tx| {
                retention::forget_vouches(tx, id, cutoff, room)
            })?;
            room = room.saturating_sub(gone as u32);
            if room == 0 {
                return Ok(false);
            }
        }
        Ok(sessions.len() < MOST_TEXTS as usize)
    }
}

pub(crate) fn ago(span: Duration) -> Timestamp {
    (Timestamp::now().checked_sub(span)).unwrap_or(Timestamp::MIN)
}
