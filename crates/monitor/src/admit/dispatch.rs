//! Records that a call is about to run, with all that it spends and all that the model will see.

use serde_json::json;
use sluicegate_core::{Label, Need, Reason};

use super::decided::Decided;
use crate::Error;
use crate::size::fits;
use crate::store::tables::calls::{Dispatch, Running};
use crate::store::tables::recording::{Step, UsedHandle};
use crate::store::tables::{
    audit, calls, handles, recording, roles, stored_labels, supplied, usage, versions,
};
use crate::types::{Card, Ruled};

pub(crate) struct Dispatched {
    pub card: Card,
    pub running: Box<Running>,
    /// The access beyond its sandbox that a confined command gets.
    pub widening: Vec<Need>,
    pub is_left_to_prompt: bool,
}

impl Decided<'_> {
    pub fn dispatch(mut self, card: Card, approver: Option<String>) -> Result<Dispatched, Error> {
        self.record_step(&card, true)?;
        let (about, verdict) = (self.about(&card), &self.verdict);
        let approval =
            approver.map(|approver| json!({ "id": card.decision_id, "approver": approver }));
        let sending = json!({ "effects": verdict.effects, "approval": approval });
        let events = [("decision", self.details(&card)), ("dispatch", sending)];
        audit::append_all(self.tx, &about, events, self.now)?;
        let names_readers = self
            .monitor
            .policy
            .contract_of(self.call)
            .is_some_and(|contract| contract.names_readers());
        let stored = stored_labels::rows_for(&self.session, verdict.stored_label, &verdict.stores)?;
        stored_labels::keep(self.tx, &stored)?;
        self.monitor.store.copy_labels(&stored);
        // Join the result's label before the call runs, so that a lost result or a parallel call cannot bypass it.
        self.session.seen.add(verdict.returns, names_readers);
        self.session.seen.read_from(verdict.reads_from.as_deref());
        self.session
            .add_source(self.tx, &card.action, verdict.returns)?;
        self.session.has_changed_things |= verdict.is_unsafe_to_repeat();
        (self.session).touch(self.tx, self.monitor.policy.idle_limit(), self.now)?;
        supplied::add(self.tx, &self.session, &verdict.supplied)?;
        usage::add(self.tx, &card.tenant, verdict, self.now)?;
        versions::note_dispatch(self.tx, &card.tenant, verdict, self.now)?;
        let dispatch = Dispatch {
            call: self.call.outline_after(verdict),
            returns: verdict.returns,
            names_readers,
            names_places: verdict.reads_from.is_none(),
            names_env_file: self.proposal.names_env_file,
            removes: (card.remove_fields.iter())
                .map(|field| format!("$..['{field}']"))
                .collect(),
            creates: verdict.creates.clone(),
            has_receipt: self.open_receipt(&about)?,
            is_cancelled: false,
            changes_things: verdict.is_unsafe_to_repeat(),
            // Behind a hook, only a gateway that takes the call over can hide its output.
            hidden: verdict
                .hidden
                .clone()
                .filter(|_| self.call.hook().is_none()),
        };
        if self.tx.entry().is_none() {
            self.monitor.store.check_presence(self.tx)?;
        }
        calls::start_running(
            self.tx,
            &about,
            &dispatch,
            verdict.is_unsafe_to_repeat(),
            self.monitor.owner.id(),
            self.now,
        )?;
        let running = Running {
            about,
            dispatch,
            started_at: self.now,
        };
        Ok(Dispatched {
            card,
            running: Box::new(running),
            widening: self.verdict.widening,
            is_left_to_prompt: false,
        })
    }

    /// Keeps the call for `sluicegate replay`.
    pub fn record_step(&self, card: &Card, ran: bool) -> Result<(), Error> {
        let policy = &self.monitor.policy;
        if card.reasons.contains(&Reason::CredentialInArguments) {
            return Ok(());
        }
        recording::keep(self.tx, policy, &self.session, self.now, || {
            if !fits(&self.call.arguments, recording::LARGEST_STEP) {
                return Ok(Step::Gap(Label::CLEAN));
            }
            let mut call = Box::new(self.call.clone());
            // No verdict depends on these two fields, so they are not recorded.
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
}
