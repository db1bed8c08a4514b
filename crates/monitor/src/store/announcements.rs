//! Which approvals people have been told of.

use jiff::Timestamp;
use serde_json::json;

use super::{Durability, Scope, Store, approvals, audit};
use crate::Error;

impl Store {
    /// True only the first time, in any process, so that a repeated call tells nobody again.
    pub fn claim_announcement(&self, id: &str) -> Result<bool, Error> {
        self.write_in(Scope::Decision(id), Durability::Relaxed, |tx| {
            Ok(tx.run(
                "INSERT INTO announced VALUES (?) ON CONFLICT DO NOTHING",
                [id],
            )? > 0)
        })
    }

    /// Records an alert that the webhook was not told of this approval.
    pub fn note_unannounced(&self, id: &str, cause: &str) -> Result<(), Error> {
        let now = Timestamp::now();
        self.write_in(Scope::Decision(id), Durability::Relaxed, |tx| {
            let approval = approvals::find(tx, id, now)?.ok_or_else(|| approvals::missing(id))?;
            let details = json!({ "alert": "webhook_failed", "detail": cause });
            audit::append(tx, "alert", &approval.about, details, now)
        })
    }
}
