//! Effects whose outcome a person must find out.

use jiff::Timestamp;
use serde_json::json;

use crate::store::sql::{Durability, Scope};
use crate::store::tables::calls::UnknownOutcome;
use crate::store::tables::{audit, calls, receipts, search};
use crate::types::Execution;
use crate::{Error, Store};

impl Store {
    /// The effects that nobody has [resolved](Self::resolve) yet.
    pub fn unknown_outcomes(&self) -> Result<Vec<UnknownOutcome>, Error> {
        self.tidy()?;
        self.read(calls::all_unresolved)
    }

    /// Records what a person found out about an unknown outcome. The outcome itself stays `unknown`.
    pub fn resolve(&self, decision_id: &str, took_effect: bool, by: &str) -> Result<(), Error> {
        self.tidy()?;
        self.write_in(Scope::Decision(decision_id), Durability::OnDisk, |tx| {
            let about = calls::resolve(tx, decision_id)?.ok_or_else(|| {
                Error::NotFound(format!(
                    "no unknown outcome has the id {decision_id:?}; `sluicegate resolve` lists them"
                ))
            })?;
            let found = if took_effect {
                Execution::Committed
            } else {
                Execution::Failed
            };
            let now = Timestamp::now();
            audit::append(
                tx,
                "resolution",
                &about,
                json!({ "resolved_as": found, "by": by }),
                now,
            )?;
            if search::of_decision(tx, decision_id)?
                .iter()
                .any(|(_, it)| it["event"] == "cancellation")
            {
                calls::note_effects(tx, &about, found, now)?;
            }
            receipts::end(tx, &about, found, now)
        })
    }
}
