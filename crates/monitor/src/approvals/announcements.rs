//! Which approvals people have been told of.

use jiff::Timestamp;
use serde_json::json;

use crate::store::sql::{Durability, Scope};
use crate::store::tables::{approvals, audit, settings};
use crate::{Error, Store};

const CONSOLE: &str = "address of the console";

impl Store {
    /// True only the first time, in any process, so that a repeated call tells nobody again.
    pub fn claim_announcement(&self, id: &str) -> Result<bool, Error> {
        self.write_in(Scope::Decision(id), Durability::Relaxed, |tx| {
            approvals::announce(tx, id)
        })
    }

    /// Where `sluicegate serve` last had its console, so that a notice from any process can link to it.
    #[doc(hidden)]
    pub fn console_address(&self) -> Result<Option<String>, Error> {
        let address = self.read(|db| settings::text(db, CONSOLE))?;
        Ok(address.filter(|it| !it.is_empty()))
    }

    #[doc(hidden)]
    pub fn set_console_address(&self, address: Option<&str>) -> Result<(), Error> {
        self.write_in(Scope::CHORES, Durability::Relaxed, |tx| {
            settings::set(tx, CONSOLE, address.unwrap_or_default())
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
