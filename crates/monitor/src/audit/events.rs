//! Reading and searching the audit log.

use std::ops::ControlFlow;

use serde_json::Value;

use crate::store::tables::search::EventQuery;
use crate::store::tables::{audit, search};
use crate::{Error, Store};

impl Store {
    /// At most `most` events after `position`, each with its own position. The first is at 1.
    pub fn events_after(&self, position: i64, most: u32) -> Result<Vec<(i64, Value)>, Error> {
        self.fold()?;
        let up_to = |last: i64| self.read(|db| audit::between(db, position, last, most));
        let mut events = up_to(i64::MAX)?;
        // Tenants commit out of order, so a gap may yet be filled, and a reader must not pass it.
        if let Some(&(last, _)) = events.last()
            && last.abs_diff(position) > events.len() as u64
            && self.is_shared()
        {
            self.wait_for_writers()?;
            events = up_to(last)?;
        }
        events
            .into_iter()
            .map(|(position, event)| Ok((position, event.into_json()?)))
            .collect()
    }

    /// The position of the latest event, or 0.
    pub fn last_position(&self) -> Result<i64, Error> {
        self.read(audit::last_position)
    }

    /// At most `most` matching events, the latest first, each with its position in the log.
    pub fn search_events(&self, query: &EventQuery, most: u32) -> Result<Vec<(i64, Value)>, Error> {
        let (mut found, most) = (Vec::new(), most as usize);
        self.each_stretch(query, |above, top| {
            let room = most - found.len();
            found.extend(self.read(|db| search::matching(db, query, above, top, room))?);
            Ok(match found.len() < most {
                true => ControlFlow::Continue(()),
                false => ControlFlow::Break(()),
            })
        })?;
        Ok(found)
    }
}
