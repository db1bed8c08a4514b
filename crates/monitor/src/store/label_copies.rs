//! Keeps the second copy of the labels of files and memories, which the [traces](super::traces) hold.

use std::collections::HashSet;

use super::Store;
use super::sql::{Durability, Scope};
use super::tables::stored_labels::{self, Row};
use crate::Error;

impl Store {
    /// Call it in the transaction that stores them.
    pub(crate) fn copy_labels(&self, rows: &[Row]) {
        if !self.is_shared() && !rows.is_empty() {
            self.traces.leave(&self.labels_key());
            self.traces.add_labels(rows);
        }
    }

    /// Makes the copy the same as the table.
    pub(crate) fn recopy_labels(&self) -> Result<(), Error> {
        if self.is_shared() {
            return Ok(());
        }
        let rows = self.read(stored_labels::rows)?;
        self.traces.leave(&self.labels_key());
        self.traces.set_labels(&rows);
        // A writer may have added to the file that was just replaced, and has committed once the lock is free.
        self.write_in(Scope::CHORES, Durability::Relaxed, |_| Ok(()))?;
        let (copied, mut latest) = (
            HashSet::<Row>::from_iter(rows),
            self.read(stored_labels::rows)?,
        );
        latest.retain(|row| !copied.contains(row));
        self.traces.add_labels(&latest);
        Ok(())
    }

    /// Takes over the copy that an earlier database of this folder left in the temporary folder. Whoever made this
    /// database may have had another temporary folder, so each is looked at once.
    pub(super) fn inherit_labels(&self) -> Result<(), Error> {
        let key = self.labels_key();
        if self.is_shared() || !self.traces.lacks_outside(&key) {
            return Ok(());
        }
        let rows = self.traces.labels();
        if !rows.is_empty() {
            self.write(Durability::OnDisk, |tx| stored_labels::keep(tx, &rows))?;
        }
        self.traces.leave(&key);
        Ok(())
    }

    /// The trace which shows that this database has all the labels beside it.
    fn labels_key(&self) -> String {
        self.digest(&["labels"])
    }
}
