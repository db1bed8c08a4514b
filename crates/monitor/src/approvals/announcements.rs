//! Which approvals people have been told of.

use jiff::Timestamp;
use serde_json::json;

use crate::store::sql::{Durability, Scope};
use crate::store::tables::{approvals, audit};
use crate::{Error, Store};

impl Store {
    /// True only the first time, in any process, so that a repeated call tells nobody again.
    pub fn claim_announcement(&self, id: &str) -> Result<bool, Error> {
        self.write_in(Scope::Decision(id), Durability::Relaxed, |tx| {
            approvals::announce(tx, id)
        })
    }

    /// Records an alert that the webhook was not told of this approval.
    pub fn note_unannounced(&self, id: &str, cause: &str) -> Result<(), Error> {
        let now = Timestamp::now();
        self.write_in(Scope::Decision(id), Durability::Relaxed, |tx| {
            let approval = approvals::get(tx, id, now)?;
            let details = json!({ "alert": "webhook_failed", "detail": cause });
            audit::append(tx, "alert", &approval.about, details, now)
        })
    }
}
