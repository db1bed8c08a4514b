//! Records approvals, denials and revocations. Core decides who may give them, and what an approval grants.

use jiff::Timestamp;
use serde_json::{Value, json};
use sluicegate_core::{ApprovalState, Approver, NewGrant, Remember, ToolCall};

use super::offers::new_grant;
use crate::ids::check_name;
use crate::store::sql::{Connection, Durability, Scope};
use crate::store::tables::approvals::ApprovalRow;
use crate::store::tables::{approvals, audit, grants, roles, search};
use crate::{Error, Store};

const LONGEST_NOTE: usize = 2000;
/// As many as can wait in one session.
const MOST_AT_ONCE: usize = 200;

impl Store {
    /// Lets the call run once. With `remember`, later calls to that tool and target need no approval.
    pub fn approve(
        &self,
        id: &str,
        approver: impl Into<Approver>,
        remember: Option<Remember>,
    ) -> Result<(), Error> {
        self.approve_all(&[id], approver, remember)
    }

    /// [`approve`](Self::approve) for several calls of one session: for all of them, or for none.
    #[doc(hidden)]
    pub fn approve_all(
        &self,
        ids: &[impl AsRef<str>],
        approver: impl Into<Approver>,
        remember: Option<Remember>,
    ) -> Result<(), Error> {
        let by = &approver.into();
        self.answer(ids, by, |tx, approval, now| {
            let id = &approval.card.decision_id;
            // An agent's own prompt has only yes and no, so "always this site" is answered here, at any time.
            let is_late = matches!(remember, Some(Remember::Site | Remember::SiteForRequest)) && approval.state == ApprovalState::Delegated;
            if !is_late {
                check_pending(approval)?;
            }
            let (card, session) = (&approval.card, &approval.session);
            let roles = roles::held(tx, &card.tenant, by.name(), &[], now)?;
            card.as_request().may_be_approved_by(by, &roles, remember.is_some())?;
            let findings = &card.evidence.findings;
            if let Some(scope) = remember {
                grants::insert(tx, card, session, &new_grant(approval, scope, now)?, now)?;
            }
            if !is_late {
                grants::insert(tx, card, session, &NewGrant::implied(findings, None), now)?;
                approvals::approve(tx, id, by.name())?;
            }
            let details = json!({ "approval": { "id": id, "answer": "approved", "approver": by.name(), "by_client": by.is_client(), "remember": remember } });
            Ok(("approval", details))
        })
    }

    /// Makes the grant that could have been made when a person approved this call. The call does not run again.
    #[doc(hidden)]
    pub fn grant(
        &self,
        id: &str,
        by: impl Into<Approver>,
        remember: Remember,
    ) -> Result<(), Error> {
        let by = &by.into();
        self.answer(&[id], by, |tx, approval, now| {
            let (card, events) = (&approval.card, search::of_decision(tx, id)?);
            let is_yes = |(_, it): &(i64, Value)| it["approval"]["answer"] == "approved";
            if approval.state == ApprovalState::Revoked || !events.iter().any(is_yes) {
                return Err(Error::Conflict(format!(
                    "no approval of {id} stands, so there is nothing to remember"
                )));
            }
            let roles = roles::held(tx, &card.tenant, by.name(), &[], now)?;
            card.as_request().may_be_approved_by(by, &roles, true)?;
            let grant = new_grant(approval, remember, now)?;
            grants::replace(tx, card, &approval.session, &grant, now)?;
            Ok(("grant", json!({ "by": by.name(), "remember": remember })))
        })
    }

    /// The model is shown the `note`.
    pub fn deny(
        &self,
        id: &str,
        approver: impl Into<Approver>,
        note: Option<&str>,
    ) -> Result<(), Error> {
        self.deny_all(&[id], approver, note)
    }

    /// [`deny`](Self::deny) for several calls of one session: for all of them, or for none.
    #[doc(hidden)]
    pub fn deny_all(
        &self,
        ids: &[impl AsRef<str>],
        approver: impl Into<Approver>,
        note: Option<&str>,
    ) -> Result<(), Error> {
        let by = &approver.into();
        if note.is_some_and(|note| note.len() > LONGEST_NOTE) {
            return Err(Error::Invalid(format!(
                "the note is longer than {LONGEST_NOTE} bytes; shorten it"
            )));
        }
        self.answer(ids, by, |tx, approval, _| {
            let id = &approval.card.decision_id;
            check_pending(approval)?;
            approvals::deny(tx, id, by.name(), note)?;
            let details =
                json!({ "approval": { "id": id, "answer": "denied", "approver": by.name() } });
            Ok(("approval", details))
        })
    }

    /// Takes back an approval that has not been spent, a denial, or the grant made with an approval.
    pub fn revoke(&self, id: &str, by: impl Into<Approver>) -> Result<(), Error> {
        let by = &by.into();
        self.answer(&[id], by, |tx, approval, now| {
            let (card, state) = (&approval.card, approval.state);
            let denied_by = approval
                .decided_by
                .as_deref()
                .filter(|_| state == ApprovalState::Denied);
            let roles = roles::held(tx, &card.tenant, by.name(), &[], now)?;
            card.as_request().may_be_revoked_by(by, &roles, denied_by)?;
            let had_grant = grants::remove(tx, id)?;
            if state.is_open() || state == ApprovalState::Denied {
                approvals::close(tx, id, ApprovalState::Revoked)?;
            } else if !had_grant {
                return Err(Error::Conflict(format!(
                    "there is nothing left to revoke: {id} is {state}, and has no grant"
                )));
            }
            Ok(("revocation", json!({ "by": by.name(), "grant": had_grant })))
        })
    }

    /// Runs `record` on each approval in one transaction, and appends the audit event and details that it returns.
    fn answer(
        &self,
        ids: &[impl AsRef<str>],
        by: &Approver,
        record: impl Fn(&Connection, &ApprovalRow, Timestamp) -> Result<(&'static str, Value), Error>,
    ) -> Result<(), Error> {
        check_name("approver", by.name())?;
        let ids = Vec::from_iter(ids.iter().map(AsRef::as_ref));
        let first = ids.first().filter(|_| ids.len() <= MOST_AT_ONCE);
        let first =
            first.ok_or_else(|| Error::Invalid(format!("name from 1 to {MOST_AT_ONCE} calls")))?;
        self.write_in(Scope::Decision(first), Durability::OnDisk, |tx| {
            let (now, mut session) = (Timestamp::now(), None);
            for id in &ids {
                let approval = approvals::find(tx, id, now)?.filter(|it| by.can_see(&it.card.tenant));
                let approval = approval.ok_or_else(|| approvals::missing(id))?;
                if *session.get_or_insert_with(|| approval.session.clone()) != approval.session {
                    return Err(Error::Invalid(format!("{first} and {id} are of different sessions; answer each session's calls apart")));
                }
                let (event, details) = record(tx, &approval, now)?;
                audit::append(tx, event, &approval.about, details, now)?;
            }
            Ok(())
        })
    }
}

fn check_pending(approval: &ApprovalRow) -> Result<(), Error> {
    let (id, state) = (&approval.card.decision_id, approval.state);
    let remedy = match state {
        ApprovalState::Pending => return Ok(()),
        ApprovalState::Approved | ApprovalState::Denied => {
            format!("`sluicegate revoke {id}` takes that answer back")
        }
        _ => "if the agent makes the call again, it waits under a new id".to_owned(),
    };
    Err(Error::Conflict(format!(
        "{id} no longer waits: it is {state}; {remedy}"
    )))
}

/// Records that the user said yes to `call` at the agent's own prompt.
pub(crate) fn confirm_prompt(
    tx: &Connection,
    id: &str,
    call: &ToolCall,
    now: Timestamp,
) -> Result<(), Error> {
    let ApprovalRow {
        about,
        card,
        session,
        ..
    } = approvals::get(tx, id, now)?;
    let approver = format!("{}, at the prompt of {}", about.user, about.agent);
    let details = json!({ "approval": { "id": id, "answer": "approved", "approver": approver } });
    audit::append(tx, "approval", &about, details, now)?;
    let grant = NewGrant::implied(&card.evidence.findings, Some(call));
    grants::insert(tx, &card, &session, &grant, now)
}
