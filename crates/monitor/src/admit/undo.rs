//! Compensating calls. One is only ever proposed here; it is decided like any other call.

use sluicegate_core::{ToolCall, Undo, Undoing};

use crate::ids::check_name;
use crate::store::sql::Connection;
use crate::store::tables::{receipts, sessions};
use crate::types::{Execution, SessionId};
use crate::{Error, Monitor, Store};

/// The call that compensates for another, and the session in which it is to be admitted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compensation {
    pub session: SessionId,
    pub call: ToolCall,
}

impl Monitor {
    pub(crate) fn undo_of(&self, call: &ToolCall) -> Option<&Undo> {
        self.policy.contract_of(call)?.outcomes().undo()
    }
}

impl Store {
    /// What would undo the call that ran under `decision_id`. `by` is who wants that, for the log.
    /// With `within`, a call of another session is not found.
    pub fn compensation(
        &self,
        decision_id: &str,
        by: &str,
        within: Option<&SessionId>,
    ) -> Result<Compensation, Error> {
        check_name("person who undoes a call", by)?;
        self.tidy()?;
        let undoing = Undoing {
            decision_id: decision_id.to_owned(),
            by: by.to_owned(),
        };
        self.read(|db| {
            let compensation = plan_undo(db, undoing, within)?;
            let tenant = sessions::load(db, &compensation.session)?.0.principal.tenant;
            let Some(earlier) = receipts::under_key(db, &tenant, &self.undo_key(decision_id))? else {
                return Ok(compensation);
            };
            let other = earlier.terms.about.decision_id.unwrap_or_default();
            Err(Error::Conflict(match earlier.execution {
                Some(Execution::Committed) => format!("{decision_id} was already undone, by {other}"),
                Some(_) => format!("{other} may have undone {decision_id}; check, and run `sluicegate resolve {other}`"),
                None => format!("{other} is undoing {decision_id} now; wait for its outcome"),
            }))
        })
    }

    /// The idempotency key of a compensating call, which ensures that a call is undone only once.
    pub(crate) fn undo_key(&self, decision_id: &str) -> String {
        self.digest(&["undo", decision_id])
    }
}

pub(crate) fn plan_undo(
    db: &Connection,
    undoing: Undoing,
    within: Option<&SessionId>,
) -> Result<Compensation, Error> {
    let id = &undoing.decision_id;
    let stored = receipts::find(db, id)?
        .filter(|stored| within.is_none_or(|session| *session == stored.terms.about.session_id))
        .ok_or_else(|| {
            Error::NotFound(format!(
                "no call that can be undone ran under the id {id:?}; its contract needed an `undo` when it ran"
            ))
        })?;
    let cannot = |why: &str| Error::Conflict(format!("{id} cannot be undone: {why}"));
    match stored.execution {
        Some(Execution::Committed) => {}
        Some(Execution::Failed) => return Err(cannot("it failed, and so left nothing to undo")),
        Some(_) => {
            let why =
                format!("its outcome is unknown; check, and run `sluicegate resolve {id}` first");
            return Err(cannot(&why));
        }
        None => return Err(cannot("it is still running")),
    }
    let plan = (stored.undo)
        .ok_or_else(|| cannot("its contract had no `undo`, or the time for that has passed"))?;
    // Leaving an argument out could widen what the compensating call acts on.
    if let Some((name, _)) = plan.arguments.iter().find(|(_, value)| value.is_null()) {
        let why = format!(
            "`{}` needs `{name}`, which the call or its result did not give",
            plan.tool
        );
        return Err(cannot(&why));
    }
    let mut call = ToolCall::new(plan.server, plan.tool, plan.arguments.into());
    call.undoes = Some(undoing);
    Ok(Compensation {
        session: stored.terms.about.session_id,
        call,
    })
}
