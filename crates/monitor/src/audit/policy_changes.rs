//! Records that the policy has changed.

use jiff::Timestamp;
use serde_json::json;
use sluicegate_core::Principal;

use crate::store::sql::{Connection, Durability, Scope};
use crate::store::tables::audit::About;
use crate::store::tables::{audit, settings};
use crate::{Error, Monitor};

impl Monitor {
    /// Records that this policy took over in `user`'s process or, with `refused`, why another did not.
    pub fn note_reload(&self, user: &str, refused: Option<&str>) -> Result<(), Error> {
        let about = self.about_policy(Principal::new(user, "sluicegate"));
        let (event, details) = match refused {
            Some(cause) => (
                "alert",
                json!({ "alert": "policy_refused", "detail": cause }),
            ),
            None => ("policy", json!({})),
        };
        self.store
            .write_in(Scope::Tenant(&about.tenant), Durability::Relaxed, |tx| {
                audit::append(tx, event, &about, details, Timestamp::now())
            })
    }

    /// Logs a policy change if the user's previous hook ran under another policy. Each hook is a separate process, so
    /// the previous version is kept in the store.
    pub(crate) fn note_policy_met(&self, principal: &Principal) -> Result<(), Error> {
        let whose = self.store.digest(&[&principal.tenant, &principal.user]);
        let (name, version) = (format!("hooks' policy {whose}"), self.policy.version());
        let last = |db: &Connection| settings::text(db, &name);
        if self.store.peek(last)?.as_deref() == Some(version) {
            return Ok(());
        }
        let about = self.about_policy(principal.clone());
        self.store
            .write_in(Scope::Tenant(&about.tenant), Durability::Relaxed, |tx| {
                // A parallel hook may have come first.
                if last(tx)?.is_some_and(|last| last != version) {
                    audit::append(tx, "policy", &about, json!({}), Timestamp::now())?;
                }
                settings::set(tx, &name, version)
            })
    }

    fn about_policy(&self, principal: Principal) -> About {
        About {
            policy_version: Some(self.policy.version().to_owned()),
            ..About::outside_sessions(principal)
        }
    }
}
