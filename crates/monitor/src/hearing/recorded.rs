//! A hearing's part in recording sessions and in replaying them.

use sluicegate_core::Reason;

use super::Hearing;
use crate::replay::Ruled;
use crate::store::recording::{self, Step, UsedHandle};
use crate::store::{handles, roles};
use crate::{Card, Error};

impl Hearing<'_> {
    pub(super) fn record_step(&self, card: &Card, ran: bool) -> Result<(), Error> {
        let policy = &self.monitor.policy;
        if card.reasons.contains(&Reason::CredentialInArguments) {
            return Ok(());
        }
        recording::keep(self.tx, policy, &self.session, self.now, || {
            let mut call = Box::new(self.call.clone());
            // These say how the door ran it, and no verdict depends on them.
            (call.idempotency_key, call.undoes) = (None, None);
            let mut used = Vec::new();
            for id in self.call.handle_uses().iter().map(|it| &it.handle) {
                let found = handles::find(self.tx, &self.session.id, id)?;
                used.extend(found.map(|handle| UsedHandle {
                    id: handle.handle,
                    label: handle.label,
                    endorsed: handle.endorsed_by.map(|_| handle.value),
                }));
            }
            Ok(Step::Call {
                decision_id: card.decision_id.clone(),
                call,
                principal: roles::current(self.tx, &self.session.principal, self.now)?,
                handles: used,
                ruled: Ruled::by(&self.verdict),
                ran,
            })
        })
    }

    /// For a replay's scratch state only: the call did run, whatever this policy says of it.
    pub fn run_as_recorded(self, decision_id: &str) -> Result<(), Error> {
        let card = self.card(decision_id.to_owned());
        self.dispatch(card, None).map(drop)
    }
}
