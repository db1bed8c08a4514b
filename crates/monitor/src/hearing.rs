//! The transaction in which a call is decided, its approval is spent, and both are recorded.

use jiff::Timestamp;
use serde_json::{Value, json};
use sluicegate_core::{Decision, Mode, Reason, Session, ToolCall, Verdict, canonical_json, decide};

use crate::card::{Card, Evidence, Obligation, Refusal, Supersession};
use crate::store::approvals::{self, ApprovalState, Stored};
use crate::store::audit::{self, About};
use crate::store::calls::{self, Dispatch, Running};
use crate::store::history::StoredHistory;
use crate::store::sessions::{self, SessionId, SessionRow};
use crate::store::sql::Connection;
use crate::store::versions::{self, Version};
use crate::store::{delegation, memory, new_id, roles, stored, usage};
use crate::{Error, Monitor};

mod binding;
mod hooked;
mod judged;
mod once;
mod recorded;

/// A person cannot work through more, and a fooled agent must not fill the disk.
const MOST_WAITING: usize = 200;
/// An agent can open more sessions by delegating.
const MOST_WAITING_IN_TENANT: usize = 5000;

/// What a committed transaction concluded.
pub(crate) enum Ruling {
    Go(Card, Box<Running>),
    Wait(Refusal),
    Stop(Refusal),
}

impl Monitor {
    pub(crate) fn hear<'a>(
        &'a self,
        tx: &'a Connection<'a>,
        id: &SessionId,
        call_id: &'a str,
        call: &'a ToolCall,
        now: Timestamp,
    ) -> Result<Hearing<'a>, Error> {
        let mut session = sessions::resume(tx, id, self.policy.idle_limit(), now)?;
        if let Some(roles) = &call.stated_roles {
            session.principal.roles.clone_from(roles);
        }
        let digest =
            self.store
                .digest(&[&call.server, &call.tool, &canonical_json(&call.arguments)]);
        let history = StoredHistory {
            db: tx,
            session: &session,
            digest: &digest,
            now,
        };
        let current = self
            .policy
            .uses_roles()
            .then(|| roles::current(tx, &session.principal, now))
            .transpose()?;
        let rights = delegation::rights(tx, &session)?;
        let readers = session.readers_now();
        let seen = Session {
            principal: current.as_ref().unwrap_or(&session.principal),
            rights: &rights,
            label: session.label,
            customer: session.customer.as_deref(),
            readers: readers.as_ref(),
            history: &history,
        };
        let verdict = decide(&self.policy, &seen, call, now);
        let version = match &verdict.resource {
            Some(resource) => versions::of(tx, &session.principal.tenant, &resource.key)?,
            None => Version::default(),
        };
        Ok(Hearing {
            version,
            supersedes: None,
            monitor: self,
            tx,
            call_id,
            call,
            session,
            digest,
            verdict,
            now,
        })
    }
}

/// One decided call, inside the transaction that records what becomes of it.
pub(crate) struct Hearing<'a> {
    monitor: &'a Monitor,
    tx: &'a Connection<'a>,
    call_id: &'a str,
    call: &'a ToolCall,
    session: SessionRow,
    digest: String,
    verdict: Verdict,
    /// Of the call's resource.
    version: Version,
    supersedes: Option<Supersession>,
    now: Timestamp,
}

impl Hearing<'_> {
    pub fn rule(mut self, through: Option<&str>) -> Result<Ruling, Error> {
        if let Some(refusal) = self.hold_back()? {
            return Ok(Ruling::Stop(refusal));
        }
        let approval = match through {
            Some(id) => Some(
                approvals::find(self.tx, id, self.now)?.ok_or_else(|| approvals::missing(id))?,
            ),
            None => approvals::live(self.tx, &self.session, &self.digest, self.now)?,
        };
        let is_open = |approval: &Stored| {
            matches!(
                approval.state,
                ApprovalState::Pending | ApprovalState::Approved
            )
        };
        if let Some(closed) = approval.as_ref().filter(|approval| !is_open(approval)) {
            return self.stop(unusable(closed));
        }
        let failed = self
            .verdict
            .findings
            .iter()
            .any(|finding| finding.reason == Reason::InternalError);
        let decision = match self.monitor.policy.mode() {
            Mode::Observe if !failed => Decision::Allow,
            _ => self.verdict.decision(),
        };
        let fitting = self.keep_if_fitting(approval, decision)?;
        match (decision, fitting) {
            (Decision::Deny, _) => {
                let refusal = self.refusal(self.card(new_id("d")?));
                self.stop(refusal)
            }
            (_, Some(approval)) if approval.state == ApprovalState::Approved => {
                approvals::close(self.tx, &approval.card.decision_id, ApprovalState::Spent)?;
                let card = Card {
                    decision: Decision::Allow,
                    ..self.card(approval.card.decision_id)
                };
                self.dispatch(card, approval.decided_by)
            }
            (Decision::Allow, unanswered) => {
                if let Some(unanswered) = unanswered {
                    approvals::close(
                        self.tx,
                        &unanswered.card.decision_id,
                        ApprovalState::Superseded,
                    )?;
                }
                let card = self.card(new_id("d")?);
                self.dispatch(card, None)
            }
            (Decision::Ask, Some(pending)) => self.wait(pending.card),
            (Decision::Ask, None) => self.open_approval(),
        }
    }

    fn open_approval(self) -> Result<Ruling, Error> {
        let mut card = self.card(new_id("d")?);
        let (own, all) = approvals::count_waiting(self.tx, &self.session, self.now)?;
        if own >= MOST_WAITING || all >= MOST_WAITING_IN_TENANT {
            let count = if own >= MOST_WAITING { own } else { all };
            let advice = format!(
                "{count} calls are already waiting. Ask the user to work through `sluicegate approvals` first."
            );
            return self.stop(Refusal::new(
                card.denied(Reason::ApprovalUnavailable),
                Some(&advice),
            ));
        }
        card.expires_at = self
            .now
            .checked_add(self.monitor.policy.approval_lifetime_at(card.risk))
            .ok();
        card.obligations.push(Obligation::RecheckBeforeDispatch);
        approvals::insert(
            self.tx,
            &self.about(&card),
            &card,
            &self.binding(),
            self.call,
            &self.verdict,
            self.now,
        )?;
        self.wait(card)
    }

    fn wait(self, card: Card) -> Result<Ruling, Error> {
        let about = self.record_decision(&card)?;
        calls::start_waiting(self.tx, &about, self.monitor.owner.id(), self.now)?;
        self.session.save(self.tx, self.now)?;
        Ok(Ruling::Wait(self.refusal(card)))
    }

    fn stop(self, refusal: Refusal) -> Result<Ruling, Error> {
        let about = self.record_decision(refusal.card())?;
        calls::block(self.tx, &about, self.now)?;
        self.session.save(self.tx, self.now)?;
        Ok(Ruling::Stop(refusal))
    }

    fn dispatch(mut self, card: Card, approver: Option<String>) -> Result<Ruling, Error> {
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
        stored::keep(self.tx, &self.session, verdict.handles, &verdict.stores)?;
        // The label joins now, so that neither a lost result nor a parallel call can outrun it.
        self.session
            .will_see(self.tx, &card.action, verdict.returns, names_readers)?;
        self.session.has_changed_things |= verdict.is_unsafe_to_repeat();
        self.session.touch(self.tx, self.now)?;
        memory::note_dispatch(self.tx, &self.session.id, verdict)?;
        usage::add(self.tx, &card.tenant, verdict, self.now)?;
        versions::note_dispatch(self.tx, &card.tenant, verdict, self.now)?;
        let dispatch = Dispatch {
            call: self.call.outline_after(verdict),
            returns: verdict.returns,
            names_readers,
            names_env_file: self.call.names_env_file(self.monitor.policy.host()),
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
        self.monitor.store.check_presence(self.tx)?;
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
        Ok(Ruling::Go(card, Box::new(running)))
    }

    /// For a call that does not run, or not yet.
    fn record_decision(&self, card: &Card) -> Result<About, Error> {
        self.record_step(card, false)?;
        let about = self.about(card);
        audit::append(self.tx, "decision", &about, self.details(card), self.now)?;
        Ok(about)
    }

    fn details(&self, card: &Card) -> Value {
        json!({
            "decision": card.decision,
            "reason_code": card.reason_code,
            "reasons": card.reasons,
            "risk": card.risk,
            "resource_version": card.resource_version,
            "removed_fields": (!card.remove_fields.is_empty()).then_some(&card.remove_fields),
            "supersedes": card.supersedes,
            "mode": self.monitor.policy.mode(),
            "evidence": audit::redacted(&card.evidence),
        })
    }

    fn about(&self, card: &Card) -> About {
        About {
            call_id: Some(self.call_id.to_owned()),
            decision_id: Some(card.decision_id.clone()),
            action: Some(card.action.clone()),
            resource: card.resource.clone(),
            policy_version: Some(card.policy_version.clone()),
            input_digest: Some(self.digest.clone()),
            undoes: self.call.undoes.clone(),
            ..About::session(&self.session)
        }
    }

    fn card(&self, decision_id: String) -> Card {
        let verdict = &self.verdict;
        let mut reasons: Vec<Reason> = verdict
            .findings
            .iter()
            .map(|finding| finding.reason)
            .collect();
        let mut listed = std::collections::HashSet::new();
        reasons.retain(|reason| listed.insert(*reason));
        Card {
            decision_id,
            subject: self.session.principal.user.clone(),
            tenant: self.session.principal.tenant.clone(),
            resource: verdict
                .targets
                .first()
                .map(|target| format!("{}:{}", target.kind, target.summary)),
            action: self
                .monitor
                .policy
                .secrets()
                .mask(&self.call.name())
                .into_owned(),
            decision: verdict.decision(),
            reason_code: reasons.first().copied(),
            reasons,
            obligations: self.obligations(),
            resource_version: self.version.seen.clone(),
            remove_fields: verdict.remove_fields.clone(),
            drop_fields: verdict.drop_fields.clone(),
            risk: verdict.risk(),
            approvers: self.monitor.policy.approvers(verdict.risk()).clone(),
            grantors: self.grantors().clone(),
            supersedes: self.supersedes.clone(),
            policy_version: self.monitor.policy.version().to_owned(),
            expires_at: None,
            undo: self
                .monitor
                .undo_of(self.call)
                .map(|undo| undo.tool().to_owned()),
            evidence: Evidence {
                alerts: self.session.alerts.clone(),
                session: self.session.label.join(verdict.handles),
                findings: verdict.findings.clone(),
                lifted: verdict.lifted.clone(),
                targets: verdict.targets.clone(),
            },
        }
    }

    fn refusal(&self, card: Card) -> Refusal {
        let advice = self
            .verdict
            .findings
            .first()
            .and_then(|finding| finding.advice.as_deref());
        Refusal::new(
            card,
            advice
                .map(|advice| self.monitor.policy.secrets().mask(advice))
                .as_deref(),
        )
    }
}

/// The refusal for a call whose approval can no longer be spent.
pub(crate) fn unusable(approval: &Stored) -> Refusal {
    let (reason, advice) = match approval.state {
        ApprovalState::Denied => (
            Reason::ApprovalDenied,
            approval
                .note
                .as_ref()
                .map(|note| format!("Their note: {note}")),
        ),
        ApprovalState::Spent => (
            Reason::ApprovalUnavailable,
            Some("The approval was for one run, which has already been made.".into()),
        ),
        state => (
            Reason::ApprovalUnavailable,
            Some(format!(
                "The approval is {state}. Calling again asks the user anew."
            )),
        ),
    };
    Refusal::new(approval.card.clone().denied(reason), advice.as_deref())
}
