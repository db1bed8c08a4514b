//! Records that the policy has changed.

use jiff::Timestamp;
use serde_json::json;
use sluicegate_core::Principal;

use crate::store::sql::{Durability, Scope};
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

    /// Logs a policy change if the user's previous hook ran under another policy. Hooks are separate processes, so
    /// the previous version is kept in the store.
    pub(crate) fn note_policy_met(&self, principal: &Principal) -> Result<(), Error> {
        if self.has_met_policy(principal)? {
            return Ok(());
        }
        let (name, version) = (self.hooks_setting(principal), self.policy.version());
        let about = self.about_policy(principal.clone());
        self.store
            .write_in(Scope::Tenant(&about.tenant), Durability::Relaxed, |tx| {
                // A parallel hook may have come first.
                if settings::text(tx, &name)?.is_some_and(|last| last != version) {
                    audit::append(tx, "policy", &about, json!({}), Timestamp::now())?;
                }
                settings::set(tx, &name, version)
            })
    }

    /// Whether the user's previous hook ran under this very policy.
    #[doc(hidden)]
    pub fn has_met_policy(&self, principal: &Principal) -> Result<bool, Error> {
        let name = self.hooks_setting(principal);
        let last = self.store.peek(|db| settings::text(db, &name))?;
        Ok(last.as_deref() == Some(self.policy.version()))
    }

    fn hooks_setting(&self, principal: &Principal) -> String {
        let whose = self.store.digest(&[&principal.tenant, &principal.user]);
        format!("hooks' policy {whose}")
    }

    fn about_policy(&self, principal: Principal) -> About {
        About {
            policy_version: Some(self.policy.version().to_owned()),
            ..About::outside_sessions(principal)
        }
    }
}
