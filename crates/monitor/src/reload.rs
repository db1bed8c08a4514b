//! Going on under another policy.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;
use sluicegate_core::{Policy, Principal};

use crate::store::audit::{self, About};
use crate::store::{Durability, Scope};
use crate::{Error, Monitor};

impl Monitor {
    /// A monitor over the same store, which can settle this one's permits and poll its waiting
    /// calls. It also masks this one's credentials, since running servers still hold them.
    pub fn with_policy(&self, mut policy: Policy) -> Result<Self, Error> {
        policy.keep_masking(&self.policy).map_err(Error::Invalid)?;
        Ok(Self {
            policy,
            models: Default::default(),
            store: Arc::clone(&self.store),
            owner: Arc::clone(&self.owner),
        })
    }

    /// Records that this policy took over in `user`'s process or, with `refused`, why another did not.
    pub fn note_reload(&self, user: &str, refused: Option<&str>) -> Result<(), Error> {
        let about = About {
            policy_version: Some(self.policy.version().to_owned()),
            ..About::outside_sessions(Principal::new(user, "sluicegate"))
        };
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
}
