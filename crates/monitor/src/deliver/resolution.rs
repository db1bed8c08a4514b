//! Effects whose outcome a person must find out.

use jiff::Timestamp;
use serde_json::json;
use sluicegate_core::{ApprovalRequest, Approver, Reason};

use crate::store::sql::{Durability, Scope};
use crate::store::tables::calls::UnknownOutcome;
use crate::store::tables::{audit, calls, receipts, roles, search};
use crate::types::Execution;
use crate::{Error, Monitor, Store};

impl Monitor {
    /// [`Store::resolve`] for an approver. Settling lets the same call run again, so it takes whoever could approve that.
    #[doc(hidden)]
    pub fn resolve_as(
        &self,
        decision_id: &str,
        took_effect: bool,
        by: &Approver,
    ) -> Result<(), Error> {
        self.store.tidy()?;
        self.store.read(|db| {
            let about = calls::to_resolve(db, decision_id)?.filter(|it| by.can_see(&it.tenant));
            let about = about.ok_or_else(|| {
                Error::NotFound(
                    "no such outcome is unknown; it may have been settled already".into(),
                )
            })?;
            let risk = Reason::UnknownOutcome.risk();
            let approvers = self.policy.approvers(risk);
            let repeat = ApprovalRequest {
                id: decision_id,
                tenant: &about.tenant,
                requester: &about.user,
                risk,
                approvers,
                grantors: approvers,
            };
            let roles = roles::held(db, &about.tenant, by.name(), &[], Timestamp::now())?;
            repeat
                .may_be_approved_by(by, &roles, false)
                .map_err(|cause| {
                    let cause = Error::from(cause);
                    Error::Forbidden(format!(
                        "only who could approve a repeat may settle it: {cause}"
                    ))
                })
        })?;
        self.store.resolve(decision_id, took_effect, by.name())
    }
}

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
