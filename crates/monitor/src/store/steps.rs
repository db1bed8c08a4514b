//! Work that grows with its input, done with no lock or in short turns of it.

use jiff::Timestamp;

use super::Store;
use super::sql::{Connection, Durability, Json, Observed, Scope, Stored};
use super::sqlite::LOCK_POLL;
use super::tables::{parts, retention};
use crate::Error;
use crate::ids::new_id;
use crate::types::SessionId;

/// The bytes that one step of a long write takes. Each item counts as at least [`LEAST_ITEM`].
const STEP: usize = parts::LONGEST;
const LEAST_ITEM: usize = STEP / 256;

impl Store {
    /// Reads with no lock. The result tells a later transaction whether what was read still stands.
    pub(crate) fn observe<T>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, Error>,
    ) -> Result<(T, Observed), Error> {
        let observed = Observed::default();
        let answer =
            (self.database).read_aside(|db| work(&Connection::Observing(db, &observed)))?;
        Ok((answer, observed))
    }

    /// Writes `items` in short transactions, between which others get the lock. A failure keeps the earlier ones.
    pub(crate) fn write_in_steps<T>(
        &self,
        scope: Scope,
        mut items: &[T],
        size: impl Fn(&T) -> usize,
        work: impl Fn(&Connection, &[T]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        while !items.is_empty() {
            let mut taken = 0;
            let fitting = items.iter().take_while(|item| {
                taken += size(item).max(LEAST_ITEM);
                taken <= STEP
            });
            let step;
            (step, items) = items.split_at(fitting.count().max(1));
            self.write_in(scope, Durability::Bulk, |tx| work(tx, step))?;
            if !items.is_empty() {
                self.let_others_write();
            }
        }
        Ok(())
    }

    /// Forgets the session's records if it was last active before `cutoff`, so that the transaction that goes on to
    /// wake or reset it has few left to delete.
    pub(crate) fn forget_vouches_in_steps(
        &self,
        id: &SessionId,
        cutoff: Timestamp,
    ) -> Result<(), Error> {
        if !self.peek(|db| retention::is_idle(db, id.as_str(), cutoff))? {
            return Ok(());
        }
        let most = STEP / LEAST_ITEM;
        let step =
            |tx: &Connection| retention::forget_vouches(tx, id.as_str(), cutoff, most as u32);
        while self.write_in(id, Durability::Bulk, step)? >= most {
            self.let_others_write();
        }
        Ok(())
    }

    fn let_others_write(&self) {
        if !self.is_shared() {
            std::thread::sleep(2 * LOCK_POLL);
        }
    }

    /// What a column is to hold for `value`: its JSON or, if that is long, the name of its parts, which this writes.
    pub(crate) fn put_aside(
        &self,
        session: &SessionId,
        value: &impl Stored,
    ) -> Result<String, Error> {
        let text = Json(value).text()?;
        if text.len() <= parts::LONGEST {
            return Ok(text);
        }
        let name = new_id(parts::MARK)?;
        let numbered = Vec::from_iter(parts::split(&text).enumerate());
        self.write_in_steps(
            session.into(),
            &numbered,
            |(_, part)| part.len(),
            |tx, step| {
                (step.iter()).try_for_each(|(number, part)| parts::insert(tx, &name, *number, part))
            },
        )?;
        Ok(name)
    }

    /// Erases the parts of long texts whose rows are gone.
    pub(crate) fn erase_unused_parts(&self, made_before: Timestamp) -> Result<(), Error> {
        let unused = self.peek(|db| parts::unused(db, made_before))?;
        self.write_in_steps(
            Scope::CHORES,
            &unused,
            |_| STEP,
            |tx, step| {
                (step.iter()).try_for_each(|(name, number)| parts::remove(tx, name, *number))
            },
        )
    }
}
