//! The turns of a hearing that keep a call from being sent although policy may allow it: a dry run,
//! and a key that has been used.

use serde_json::{Value, json};
use sluicegate_core::{Decision, Mode, Reason};

use super::Hearing;
use crate::store::audit::{self, About};
use crate::store::receipts::{self, Plan, Stored, Terms};
use crate::store::{calls, new_id};
use crate::{Error, Execution, Receipt, Refusal, undo};

const LONGEST_KEY: usize = 256;

impl Hearing<'_> {
    /// Ends the call on record, if it is a repeat or a dry run that policy does not deny anyway.
    pub(super) fn hold_back(&mut self) -> Result<Option<Refusal>, Error> {
        self.check_undoing()?;
        if let Some(earlier) = self.earlier()? {
            // The first call may have used up a quota, which must not hide that it took effect.
            let is_barred = self.denials().any(|reason| reason != Reason::QuotaExceeded);
            return if is_barred {
                Ok(None)
            } else {
                self.repeat(&earlier).map(Some)
            };
        }
        if !self.call.dry_run || self.denials().next().is_some() {
            return Ok(None);
        }
        let refusal = Refusal::dry_run(self.card(new_id("d")?));
        self.end_unsent(&refusal, json!({ "execution": Execution::DryRun }))?;
        Ok(Some(refusal))
    }

    fn denials(&self) -> impl Iterator<Item = Reason> {
        let is_enforced = self.monitor.policy.mode() != Mode::Observe;
        let findings = self.verdict.findings.iter();
        findings
            .filter(move |it| {
                it.decision == Decision::Deny && (is_enforced || it.reason == Reason::InternalError)
            })
            .map(|it| it.reason)
    }

    /// Otherwise any call could have the log say that it undid another.
    fn check_undoing(&self) -> Result<(), Error> {
        let Some(undoing) = &self.call.undoes else {
            return Ok(());
        };
        let planned = undo::plan(self.tx, undoing.clone(), Some(&self.session.id))?.call;
        match planned.name() == self.call.name() && planned.arguments == self.call.arguments {
            true => Ok(()),
            false => Err(Error::Invalid(format!(
                "this is not the call that undoes {}",
                undoing.decision_id
            ))),
        }
    }

    fn key(&self) -> Result<Option<String>, Error> {
        let (call, store) = (self.call, &self.monitor.store);
        if let Some(undoing) = &call.undoes {
            return Ok(Some(store.undo_key(&undoing.decision_id)));
        }
        if (call.idempotency_key.as_ref())
            .is_some_and(|key| !(1..=LONGEST_KEY).contains(&key.len()))
        {
            return Err(Error::Invalid(format!(
                "an idempotency key must have 1 to {LONGEST_KEY} bytes"
            )));
        }
        let contract = self.monitor.policy.contract_of(call);
        let in_arguments = || contract?.outcomes().key_in(&call.arguments);
        let key = call.idempotency_key.clone().or_else(in_arguments);
        Ok(key.map(|key| store.digest(&["key", &key])))
    }

    /// The call that holds this call's key, in this tenant.
    pub fn earlier(&self) -> Result<Option<Stored>, Error> {
        let tenant = &self.session.principal.tenant;
        (self.key()?).map_or(Ok(None), |key| receipts::under_key(self.tx, tenant, &key))
    }

    fn asker(&self) -> String {
        let principal = &self.session.principal;
        let asker = json!([principal.user, principal.agent, self.session.customer]);
        self.monitor.store.digest(&[&asker.to_string()])
    }

    fn view(&self) -> String {
        let policy = self.monitor.policy.version();
        let view = json!([
            policy,
            self.session.principal.roles,
            self.verdict.remove_fields,
            // Handles mean something in one session only.
            self.verdict.hidden.as_ref().map(|_| &self.session.id)
        ]);
        self.monitor.store.digest(&[&view.to_string()])
    }

    fn repeat(&mut self, earlier: &Stored) -> Result<Refusal, Error> {
        let mut card = self.card(new_id("d")?);
        // What else would stand against a second run is beside the point.
        card.reasons.clear();
        card.evidence.findings.clear();
        let receipt = Receipt::of(earlier, true).hidden_if(self.verdict.hidden.is_some());
        let terms = &earlier.terms;
        let mut outcome = json!({ "execution": Execution::Blocked });
        // Another principal learns only that the key is taken, not even by what.
        let refusal = if terms.asker != self.asker()
            || terms.about.input_digest.as_ref() != Some(&self.digest)
        {
            Refusal::new(card.denied(Reason::IdempotencyConflict), None)
        } else {
            let result = receipts::result(self.tx, &receipt.decision_id, self.now)?;
            let mut result = result.filter(|_| terms.view == self.view());
            if let Some(result) = &mut result {
                self.monitor.fit_to_schema(self.call, result);
            }
            if result.is_some() || receipt.reference.is_some() {
                let label = terms.returns.join(self.verdict.returns);
                self.session.sees(self.tx, &card.action, label)?;
            }
            let details = json!({ "repeated_as": card.decision_id });
            audit::append(self.tx, "repeat", &terms.about, details, self.now)?;
            outcome["repeat_of"] = receipt.decision_id.as_str().into();
            Refusal::repeat(card.denied(Reason::Duplicate), receipt, result)
        };
        self.end_unsent(&refusal, outcome)?;
        Ok(refusal)
    }

    fn end_unsent(&self, refusal: &Refusal, outcome: Value) -> Result<(), Error> {
        let about = self.record_decision(refusal.card())?;
        calls::end_unsent(self.tx, &about, outcome, self.now)?;
        self.session.save(self.tx, self.now)
    }

    /// Takes the call's key, and keeps what would undo it. Returns whether it has a receipt.
    pub(super) fn open_receipt(&self, about: &About) -> Result<bool, Error> {
        let (call, key) = (self.call, self.key()?);
        if call.dry_run {
            return Err(Error::Invalid("a dry run is never dispatched".into()));
        }
        let undo = self.monitor.undo_of(call).map(|undo| {
            let plan = Plan {
                server: call.server.clone(),
                tool: undo.tool().to_owned(),
                arguments: undo.plan(&call.arguments),
            };
            (
                plan,
                self.now.checked_add(undo.within()).unwrap_or(self.now),
            )
        });
        let contract = self.monitor.policy.contract_of(call);
        if key.is_none()
            && undo.is_none()
            && !contract.is_some_and(|it| it.outcomes().names_reference())
        {
            return Ok(false);
        }
        let terms = Terms {
            about: about.clone(),
            asker: self.asker(),
            view: self.view(),
            returns: self.verdict.returns,
        };
        receipts::insert(self.tx, &terms, key.as_deref(), undo, self.now)?;
        if let Some(undoing) = &call.undoes
            && let Some(undone) = receipts::find(self.tx, &undoing.decision_id)?
        {
            let details = json!({ "undone_by": about.decision_id, "by": undoing.by });
            audit::append(
                self.tx,
                "compensation",
                &undone.terms.about,
                details,
                self.now,
            )?;
        }
        Ok(true)
    }
}
