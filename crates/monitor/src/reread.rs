//! Sluicegate's own look at a resource, so that an approval meets its current version. The result
//! never reaches the model, so it neither labels the session nor vouches anything.
#![allow(
    clippy::result_large_err,
    reason = "a refusal is an answer, as in `Admission`"
)]

use jiff::Timestamp;
use serde_json::json;
use sluicegate_core::{Decision, Mode, Output, Reason, ToolCall, harvest};

use crate::store::sessions::SessionId;
use crate::store::{Durability, audit, new_id, versions};
use crate::{Monitor, Refusal};

/// Leave to send one reading call, which is on record. It ends with [`Monitor::reread_gave`].
#[derive(Debug)]
#[must_use]
pub struct Reread {
    read: ToolCall,
    proposed: ToolCall,
    session: SessionId,
    tenant: String,
    resource: String,
    began: Timestamp,
}

impl Reread {
    pub fn call(&self) -> &ToolCall {
        &self.read
    }
}

impl Monitor {
    /// The read to make just before `call` is admitted, and again once its wait
    /// [is over](Self::has_news). `None` unless its contract has a `reread` and it needs a person.
    pub fn reread(&self, session: &SessionId, call: &ToolCall) -> Result<Option<Reread>, Refusal> {
        let mut filled = call.clone();
        self.fill(session, &mut filled)
            .map_err(|error| self.failure(call, &error))?;
        let call = &filled;
        let read = self.policy.reread_for(call);
        let Some(read) = read.filter(|_| self.policy.mode() != Mode::Observe) else {
            return Ok(None);
        };
        let recorded = self.store.write_in(session, Durability::Relaxed, |tx| {
            let now = Timestamp::now();
            let hearing = self.hear(tx, session, "", call, now)?;
            let verdict = hearing.verdict();
            let resource = verdict.resource.as_ref();
            let Some(resource) = resource.filter(|_| verdict.decision() == Decision::Ask) else {
                return Ok(None);
            };
            if call.dry_run || hearing.earlier()?.is_some() {
                return Ok(None);
            }
            let about = hearing.about_proposal();
            audit::append(tx, "reread", &about, json!({ "tool": read.name() }), now)?;
            Ok(Some(Reread {
                read,
                proposed: call.clone(),
                session: session.clone(),
                tenant: about.tenant,
                resource: resource.key.clone(),
                began: now,
            }))
        });
        recorded.map_err(|error| self.failure(call, &error))
    }

    /// Notes the version in the read's `output`. With none, the proposed call is denied.
    pub fn reread_gave(&self, reread: Reread, output: Option<Output>) -> Result<(), Refusal> {
        let mut found = Vec::new();
        if let Some(mut output) = output.filter(|output| !output.has_failed()) {
            self.contain(output.json_mut());
            found = harvest(&self.policy, &reread.read, output.data(), false).versions;
            found.retain(|(resource, _)| *resource == reread.resource);
        }
        let (session, call) = (&reread.session, &reread.proposed);
        let refusal = self.store.write_in(session, Durability::Relaxed, |tx| {
            if !found.is_empty() {
                return versions::note(tx, &reread.tenant, &found, reread.began).map(|()| None);
            }
            let call_id = new_id("c")?;
            let hearing = self.hear(tx, session, &call_id, call, Timestamp::now())?;
            hearing.refuse(Reason::ResourceUnread).map(Some)
        });
        let refusal = refusal.map_err(|error| self.failure(call, &error))?;
        refusal.map_or(Ok(()), Err)
    }
}
