//! Sluicegate's own read of a resource, so that an approval is checked against its current version. The result never
//! reaches the model, so it neither labels the session nor vouches anything.
#![allow(
    clippy::result_large_err,
    reason = "a refusal is an answer, as in `Admission`"
)]

use jiff::Timestamp;
use serde_json::json;
use sluicegate_core::{
    Action, Output, Reason, ToolCall, decide_fully, harvest, rule_on_version_check,
};

use super::history::StoredHistory;
use crate::Monitor;
use crate::store::sql::Durability;
use crate::store::tables::audit::About;
use crate::store::tables::{audit, versions};
use crate::types::{Refusal, SessionId};

/// Permission to make one read, to check a resource's version. It ends with [`Monitor::reread_gave`].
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
        self.reread_as(session, call, |read| read)
    }

    /// Like [`reread`](Self::reread), but `describe` can attach the tool's definition to the read.
    #[doc(hidden)]
    pub fn reread_as(
        &self,
        session: &SessionId,
        call: &ToolCall,
        describe: impl FnOnce(ToolCall) -> ToolCall,
    ) -> Result<Option<Reread>, Refusal> {
        let mut call = call.clone();
        self.convert(&mut call)
            .and_then(|()| self.fill(session, &mut call))
            .map_err(|error| self.failure(&call, &error))?;
        let Some(read) = self.policy.reread_for(&call).map(describe) else {
            return Ok(None);
        };
        let proposal = (self.propose(session, &call)).map_err(|it| self.failure(&call, &it))?;
        let recorded = self.with_decided(&proposal, Durability::Relaxed, |proposed| {
            let (tx, now) = (proposed.tx, proposed.now);
            let history = StoredHistory {
                db: tx,
                session: &proposed.session,
                digest: &self.digest_of(&read),
                under: self.policy.organisation(),
                now,
            };
            let reading = history.as_session(&self.policy, |seen| {
                decide_fully(&self.policy, seen, &read, now)
            })?;
            let action = rule_on_version_check(&self.policy, &proposed.verdict, &reading);
            let Some((action, resource)) = action.zip(proposed.verdict.resource.clone()) else {
                return Ok(Ok(None));
            };
            if call.dry_run || proposed.earlier()?.is_some() {
                return Ok(Ok(None));
            }
            if let Action::Refuse(reason) = action {
                let advice = format!(
                    "Tell the user that the policy stops `{}`, which reads it.",
                    read.name()
                );
                return proposed.deny(Some((reason, &advice))).map(Err);
            }
            let about = About {
                call_id: None,
                decision_id: None,
                ..proposed.about(&proposed.card(String::new()))
            };
            audit::append(tx, "reread", &about, json!({ "tool": read.name() }), now)?;
            Ok(Ok(Some((about.tenant, resource.key, now))))
        });
        let found = recorded.map_err(|error| self.failure(&call, &error))??;
        Ok(found.map(|(tenant, resource, began)| Reread {
            read,
            proposed: call,
            session: session.clone(),
            tenant,
            resource,
            began,
        }))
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
        let refusal = match found.is_empty() {
            false => self.store.write_in(session, Durability::Relaxed, |tx| {
                versions::note(tx, &reread.tenant, &found, reread.began).map(|()| None)
            }),
            true => self.propose(session, call).and_then(|proposal| {
                self.with_decided(&proposal, Durability::Relaxed, |decided| {
                    decided.deny(Some((Reason::ResourceUnread, ""))).map(Some)
                })
            }),
        };
        let refusal = refusal.map_err(|error| self.failure(call, &error))?;
        refusal.map_or(Ok(()), Err)
    }
}
