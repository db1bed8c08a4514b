//! Records that a person has accepted changed tools.

use jiff::Timestamp;
use serde_json::{Value, json};
use sluicegate_core::{Definition, Principal};

use crate::config::pins::Change;
use crate::store::sql::{Durability, Scope};
use crate::store::tables::audit::{self, About};
use crate::{Error, Store};

/// A server chooses its tools' names, and an event holds no free text.
const LONGEST_NAME: usize = 128;

impl Store {
    /// Writes a `pin` event for each change, which comes with its server's name. Call it before the lock file is written.
    #[doc(hidden)]
    pub fn note_accepted(&self, changes: &[(String, Change)], by: &str) -> Result<(), Error> {
        let hash = |tool: &Option<Value>| Some(Definition::new(tool.clone()?).hash().to_owned());
        let about = About::outside_sessions(Principal::new(by, "sluicegate"));
        self.write_in(Scope::Tenant(&about.tenant), Durability::OnDisk, |tx| {
            for (server, Change { tool, pinned, live }) in changes {
                let about = About {
                    action: Some(format!("{server}.{tool:.LONGEST_NAME$}")),
                    ..about.clone()
                };
                let change = match (pinned, live) {
                    (None, _) => "added",
                    (_, None) => "removed",
                    _ => "changed",
                };
                let details = json!({ "change": change, "old_hash": hash(pinned), "new_hash": hash(live), "by": by });
                audit::append(tx, "pin", &about, details, Timestamp::now())?;
            }
            Ok(())
        })
    }
}
