//! Sluicegate's own look at a resource, so that an approval meets its current version. The result
//! never reaches the model, so it neither labels the session nor vouches anything.

use jiff::Timestamp;
use serde_json::json;
use sluicegate_core::{Decision, Mode, Output, ToolCall, harvest};

use crate::store::audit;
use crate::store::sessions::SessionId;
use crate::store::{Durability, Scope, new_id, versions};
use crate::{Error, Monitor};

/// Leave to send one reading call, which is on record. It ends with [`Monitor::reread_gave`].
#[derive(Debug)]
#[must_use]
pub struct Reread {
    call: ToolCall,
    tenant: String,
    resource: String,
    began: Timestamp,
}

impl Reread {
    pub fn call(&self) -> &ToolCall {
        &self.call
    }
}

impl Monitor {
    /// The read to make just before `call` is admitted, and again before an approved one is polled.
    /// `None` unless its contract has a `reread` and it needs a person.
    pub fn reread(&self, session: &SessionId, call: &ToolCall) -> Result<Option<Reread>, Error> {
        let read = self.policy.reread_for(call);
        let Some(read) = read.filter(|_| self.policy.mode() != Mode::Observe) else {
            return Ok(None);
        };
        let call_id = new_id("c")?;
        self.store.write_in(session, Durability::Relaxed, |tx| {
            let now = Timestamp::now();
            let hearing = self.hear(tx, session, &call_id, call, now)?;
            let verdict = hearing.verdict();
            let resource = verdict.resource.as_ref();
            let Some(resource) = resource.filter(|_| verdict.decision() == Decision::Ask) else {
                return Ok(None);
            };
            let about = hearing.about_proposal();
            audit::append(tx, "reread", &about, json!({ "tool": read.name() }), now)?;
            Ok(Some(Reread {
                call: read,
                tenant: about.tenant,
                resource: resource.key.clone(),
                began: now,
            }))
        })
    }

    /// Notes the version in the read's `output`. If this fails, the call must not be admitted.
    pub fn reread_gave(&self, reread: Reread, mut output: Output) -> Result<(), Error> {
        self.contain(output.json_mut());
        let mut found = harvest(&self.policy, &reread.call, output.data(), false).versions;
        found.retain(|(resource, _)| *resource == reread.resource);
        if output.has_failed() || found.is_empty() {
            return Err(Error::NotFound(format!(
                "`{}` did not find the resource, or did not tell its version",
                reread.call.name()
            )));
        }
        self.store
            .write_in(Scope::Tenant(&reread.tenant), Durability::Relaxed, |tx| {
                versions::note(tx, &reread.tenant, &found, reread.began)
            })
    }
}
