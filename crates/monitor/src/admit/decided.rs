//! Gathers what core needs to decide a call and to rule on it.

use std::borrow::Cow;

use jiff::Timestamp;
use sluicegate_core::{Binding, Changed, Circumstances, Decision, ToolCall, Verdict, decide};

use super::history::StoredHistory;
use super::proposal::{Proposal, as_stated};
use crate::ids::check_name;
use crate::store::sql::Connection;
use crate::store::tables::approvals::ApprovalRow;
use crate::store::tables::receipts::ReceiptRow;
use crate::store::tables::sessions::SessionRow;
use crate::store::tables::versions::Version;
use crate::store::tables::{approvals, roles, sessions, versions};
use crate::types::Supersession;
use crate::{Error, Monitor};

/// A decided call, held inside the transaction that will record its ruling.
pub(crate) struct Decided<'a> {
    pub(super) monitor: &'a Monitor,
    pub(super) tx: &'a Connection<'a>,
    pub(super) proposal: &'a Proposal<'a>,
    pub(super) call_id: &'a str,
    pub(super) call: &'a ToolCall,
    pub(super) session: SessionRow,
    pub(super) digest: &'a str,
    /// The name under which a long call was stored beforehand, in case it has to wait.
    pub(super) put_aside: Option<String>,
    pub verdict: Verdict,
    /// The latest known version of the call's resource.
    pub(super) version: Version,
    pub(super) supersedes: Option<Supersession>,
    pub(super) now: Timestamp,
}

/// The stored approval and receipt that apply to this call.
pub(super) struct Found {
    pub approval: Option<ApprovalRow>,
    /// The receipt of an earlier call with the same idempotency key.
    pub earlier: Option<ReceiptRow>,
}

impl<'a> Decided<'a> {
    pub fn new(
        monitor: &'a Monitor,
        tx: &'a Connection<'a>,
        proposal: &'a Proposal<'a>,
        now: Timestamp,
    ) -> Result<Self, Error> {
        let session = sessions::resume(tx, proposal.session, monitor.policy.idle_limit(), now)?;
        let verdict = monitor.verdict(tx, &session, proposal, now)?;
        Self::with_verdict(monitor, tx, proposal, session, verdict, now)
    }

    pub(super) fn with_verdict(
        monitor: &'a Monitor,
        tx: &'a Connection<'a>,
        proposal: &'a Proposal<'a>,
        session: SessionRow,
        verdict: Verdict,
        now: Timestamp,
    ) -> Result<Self, Error> {
        let session = as_stated(Cow::Owned(session), proposal.call).into_owned();
        let version = match &verdict.resource {
            Some(resource) => versions::of(tx, &session.principal.tenant, &resource.key)?,
            None => Version::default(),
        };
        Ok(Self {
            monitor,
            tx,
            proposal,
            call_id: &proposal.call_id,
            call: proposal.call,
            session,
            digest: &proposal.digest,
            put_aside: None,
            verdict,
            version,
            supersedes: None,
            now,
        })
    }

    pub(super) fn look_up(&self) -> Result<Found, Error> {
        self.check_undoing()?;
        Ok(Found {
            approval: match self.proposal.approval_id {
                Some(id) => Some(approvals::get(self.tx, id, self.now)?),
                None => approvals::live(self.tx, &self.session, self.digest, self.now)?,
            },
            earlier: self.earlier()?,
        })
    }

    pub(super) fn circumstances(&self, found: &Found) -> Result<Circumstances, Error> {
        let standing = |it: &ApprovalRow| self.change_since(it).map(|changed| (it.state, changed));
        Ok(Circumstances {
            approval: found.approval.as_ref().map(standing).transpose()?,
            repeats_call: found.earlier.as_ref().map(|it| self.is_repeat_of(it)),
            is_dry_run: self.call.dry_run,
            can_prompt: self.proposal.can_prompt,
            waiting: match self.verdict.decision() {
                Decision::Ask => approvals::count_waiting(self.tx, &self.session, self.now)?,
                _ => (0, 0),
            },
        })
    }

    fn change_since(&self, approval: &ApprovalRow) -> Result<Option<Changed>, Error> {
        let card = &approval.card;
        let (call, resource_version) = approval.binding.split_once(' ').unwrap_or_default();
        let shown = Binding {
            policy_version: &card.policy_version,
            call,
            resource_version,
            findings: &card.evidence.findings,
            targets: &card.evidence.targets,
        };
        let current = Binding {
            policy_version: self.monitor.policy.version(),
            call: &self.bound_call(),
            resource_version: &self.version.to_string(),
            findings: &self.verdict.findings,
            targets: &self.verdict.targets,
        };
        let holds_role = match &approval.decided_by {
            Some(name) => {
                card.approvers
                    .are_among(&roles::held(self.tx, &card.tenant, name, &[], self.now)?)
            }
            None => true,
        };
        Ok(current.change_since(&shown, holds_role))
    }

    /// What an approval stores of its call, and `change_since` reads back.
    pub(super) fn binding(&self) -> String {
        format!("{} {}", self.bound_call(), self.version)
    }

    fn bound_call(&self) -> String {
        let (principal, definition) = (&self.session.principal, self.call.definition.as_ref());
        self.monitor.store.bound_call(
            [
                &principal.user,
                &principal.tenant,
                &principal.agent,
                self.session.id.as_str(),
            ],
            self.digest,
            definition.map_or("", |definition| definition.hash()),
            self.monitor.policy.version(),
        )
    }
}

impl Monitor {
    pub(super) fn verdict(
        &self,
        db: &Connection,
        session: &SessionRow,
        Proposal { call, digest, .. }: &Proposal,
        now: Timestamp,
    ) -> Result<Verdict, Error> {
        check_name("tool", &call.tool)?;
        let session = &as_stated(Cow::Borrowed(session), call);
        let history = StoredHistory {
            db,
            session,
            digest,
            under: self.policy.organisation(),
            now,
        };
        history.as_session(&self.policy, |seen| decide(&self.policy, seen, call, now))
    }
}
