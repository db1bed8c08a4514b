//! The one path from a proposed call to a permit: decide, record, and only then mint.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value;
use sluicegate_core::{Decision, Effect, Label, Reason, Risk, ToolCall};

use crate::card::{Card, Evidence, Refusal};
use crate::hearing::{Ruling, unusable};
use crate::monitor::check_name;
use crate::store::approvals::{self, ApprovalState};
use crate::store::sessions::SessionId;
use crate::store::{Durability, calls, new_id};
use crate::{Error, Execution, Monitor};

pub(crate) type Watcher = Box<dyn Fn(&Card, Duration) + Send + Sync>;

#[derive(Debug)]
#[must_use]
pub enum Admission {
    Go(Permit),
    /// A person must approve. Go on with [`Monitor::poll`], or end with [`Monitor::give_up`].
    Wait(Waiting),
    Stop(Refusal),
}

/// The right to run one call, once. Its dispatch is already on record, and it ends with
/// [`Monitor::deliver`] or [`Monitor::settle`]; if the process ends first, the outcome is `unknown`.
#[derive(Debug)]
#[must_use]
pub struct Permit {
    pub(crate) session: SessionId,
    pub(crate) call: ToolCall,
    pub(crate) card: Card,
    /// As it was recorded, so that delivering the output need not wait for the store to tell.
    pub(crate) running: Box<calls::Running>,
}

impl Permit {
    /// The call that was judged. Run this, and no other copy of it.
    pub fn call(&self) -> &ToolCall {
        &self.call
    }

    pub fn arguments(&self) -> &Value {
        &self.call.arguments
    }

    pub fn session(&self) -> &SessionId {
        &self.session
    }

    pub fn card(&self) -> &Card {
        &self.card
    }

    pub(crate) fn into_parts(self) -> (ToolCall, Card) {
        (self.call, self.card)
    }
}

#[derive(Debug)]
#[must_use]
pub struct Waiting {
    session: SessionId,
    call_id: String,
    call: ToolCall,
    refusal: Refusal,
}

impl Waiting {
    pub fn card(&self) -> &Card {
        self.refusal.card()
    }
}

impl Monitor {
    /// Decides a call and records the decision. Any failure on the way is a [`Admission::Stop`].
    pub fn admit(&self, session: &SessionId, mut call: ToolCall) -> Admission {
        let start = Instant::now();
        let admission = match self.fill(session, &mut call).and_then(|()| new_id("c")) {
            Ok(call_id) => self.admit_as(session, call_id, call, None),
            Err(error) => Admission::Stop(self.failure(&call, &error)),
        };
        self.watched(start, admission)
    }

    /// Shows `watcher` each card that [`admit`](Self::admit), [`poll`](Self::poll) and
    /// [`resume`](Self::resume) give from now on, also under later policies, with the time that it
    /// took. It is for metrics and logs, and must not block. Only the first watcher is kept.
    pub fn watch(&self, watcher: impl Fn(&Card, Duration) + Send + Sync + 'static) {
        self.store.watcher.get_or_init(|| Box::new(watcher));
    }

    fn watched(&self, start: Instant, admission: Admission) -> Admission {
        if let Some(watcher) = self.store.watcher.get() {
            let card = match &admission {
                Admission::Go(permit) => permit.card(),
                Admission::Wait(waiting) => waiting.card(),
                Admission::Stop(refusal) => refusal.card(),
            };
            watcher(card, start.elapsed());
        }
        admission
    }

    /// Looks whether a person has answered. If they approved, the call is decided again and runs.
    /// A call that began to wait under another policy is decided again at once.
    pub fn poll(&self, waiting: Waiting) -> Admission {
        if !self.has_news(&waiting) {
            return Admission::Wait(waiting);
        }
        let (start, id) = (Instant::now(), waiting.card().decision_id.clone());
        let admission = self.admit_as(&waiting.session, waiting.call_id, waiting.call, Some(&id));
        self.watched(start, admission)
    }

    /// Whether [`poll`](Self::poll) would decide the call again.
    pub fn has_news(&self, waiting: &Waiting) -> bool {
        let card = waiting.card();
        let state = self.store.approval_state(&card.decision_id);
        card.policy_version != self.policy.version() || !matches!(state, Ok(ApprovalState::Pending))
    }

    /// Ends the wait. The approval stays open, and the same call made again after it will run.
    pub fn give_up(&self, waiting: Waiting) -> Refusal {
        let ended = self
            .store
            .write_in(&waiting.session, Durability::Relaxed, |tx| {
                calls::stop_waiting(tx, &waiting.call_id, Timestamp::now())
            });
        ended.map_or_else(
            |error| {
                self.store
                    .end_later(&waiting.session, &waiting.call_id, Execution::Failed);
                self.failure(&waiting.call, &error)
            },
            |()| waiting.refusal,
        )
    }

    /// How one of this session's approvals stands. Cheap enough to call in a loop.
    pub fn approval_state(
        &self,
        session: &SessionId,
        decision_id: &str,
    ) -> Result<ApprovalState, Error> {
        Ok(self.approval_in(session, decision_id)?.state)
    }

    fn approval_in(
        &self,
        session: &SessionId,
        decision_id: &str,
    ) -> Result<approvals::Stored, Error> {
        self.store
            .read(|db| approvals::find(db, decision_id, Timestamp::now()))?
            .filter(|approval| approval.session == *session)
            .ok_or_else(|| approvals::missing(decision_id))
    }

    /// Runs an approved call with the arguments that were stored for it, at most once.
    pub fn resume(&self, session: &SessionId, decision_id: &str) -> Result<Admission, Error> {
        let start = Instant::now();
        let approval = self.approval_in(session, decision_id)?;
        let admission = match self.store.read(|db| approvals::call(db, decision_id))? {
            Some(call) => self.admit_as(session, new_id("c")?, call, Some(decision_id)),
            None => Admission::Stop(unusable(&approval)),
        };
        Ok(self.watched(start, admission))
    }

    /// With `through`, the call may run only by that approval.
    fn admit_as(
        &self,
        session: &SessionId,
        call_id: String,
        call: ToolCall,
        through: Option<&str>,
    ) -> Admission {
        let only_reads = self
            .policy
            .contract_of(&call)
            .is_some_and(|contract| contract.effects() == [Effect::Read]);
        let durability = if only_reads {
            Durability::Relaxed
        } else {
            Durability::OnDisk
        };
        let may_be_open = std::cell::Cell::new(through.is_some());
        let ruling = check_name("tool", &call.tool).and_then(|()| {
            self.write_with_judge(session, durability, &call, |tx, opinions| {
                may_be_open.set(true);
                let now = Timestamp::now();
                if !only_reads {
                    self.store.recover(tx, now)?;
                }
                let hearing = self.hear(tx, session, &call_id, &call, now)?;
                hearing.with(opinions)?.rule(through)
            })
        });
        match ruling {
            Ok(Ruling::Go(card, running)) => Admission::Go(Permit {
                session: session.clone(),
                call,
                card,
                running,
            }),
            Ok(Ruling::Wait(refusal)) => Admission::Wait(Waiting {
                session: session.clone(),
                call_id,
                call,
                refusal,
            }),
            Ok(Ruling::Stop(refusal)) => Admission::Stop(refusal),
            Err(error) => {
                if may_be_open.get() && matches!(error, Error::Store(_)) {
                    self.store.end_later(session, &call_id, Execution::Failed);
                }
                Admission::Stop(self.failure(&call, &error))
            }
        }
    }

    /// The refusal for when nothing could be decided or recorded.
    pub(crate) fn failure(&self, call: &ToolCall, error: &Error) -> Refusal {
        let card = Card {
            decision_id: "unrecorded".into(),
            subject: String::new(),
            tenant: String::new(),
            resource: None,
            action: call.name(),
            decision: Decision::Deny,
            reason_code: None,
            reasons: Vec::new(),
            obligations: Vec::new(),
            resource_version: None,
            remove_fields: Vec::new(),
            drop_fields: Vec::new(),
            risk: Risk::Medium,
            approvers: Default::default(),
            grantors: Default::default(),
            supersedes: None,
            policy_version: self.policy.version().to_owned(),
            expires_at: None,
            undo: None,
            evidence: Evidence {
                alerts: Vec::new(),
                session: Label::UNKNOWN,
                findings: Vec::new(),
                lifted: Vec::new(),
                targets: Vec::new(),
            },
        };
        let advice = format!(
            "Tell the user: {}.",
            self.policy.secrets().mask(&error.to_string())
        );
        Refusal::new(card.denied(Reason::InternalError), Some(&advice))
    }
}
