//! The grants that are worth offering with a call: those that this approver may make, and that would take effect.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::Serialize;
use sluicegate_core::{Approver, Effect, Finding, NewGrant, Remember};

use crate::store::sql::Connection;
use crate::store::tables::approvals::ApprovalRow;
use crate::store::tables::{approvals, roles, sessions};
use crate::types::Coverage;
use crate::{Error, Store};

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Offers {
    /// Why this approver cannot approve the call, if that is so.
    pub refusal: Option<String>,
    /// What even a plain yes allows in this session, beyond the call.
    pub implied: Vec<String>,
    pub grants: Vec<Offer>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Offer {
    /// An offer of `Always` also stands for `Until`.
    pub remember: Remember,
    pub allows: Vec<String>,
    /// For one user, offers with equal subjects make the same grant.
    #[serde(skip)]
    pub subjects: Vec<String>,
    /// Why the same call would still ask under this grant.
    pub warning: Option<String>,
}

impl Store {
    #[doc(hidden)]
    pub fn offers(&self, id: &str, to: impl Into<Approver>) -> Result<Offers, Error> {
        let (to, now) = (to.into(), Timestamp::now());
        self.read(|db| {
            let approval = approvals::get(db, id, now)?;
            let card = &approval.card;
            let roles = roles::held(db, &card.tenant, to.name(), &[], now)?;
            let may = |remembers| card.as_request().may_be_approved_by(&to, &roles, remembers);
            let has_site = card.site_to_offer().is_some();
            let scopes = [
                (Remember::Session, true),
                (Remember::Always, true),
                (Remember::SiteForRequest, has_site),
                (Remember::Site, has_site),
            ];
            let scopes = scopes.into_iter().filter(|it| it.1 && may(true).is_ok());
            let is_customers = is_customers(db, &approval)?;
            let grants = scopes.filter_map(|(it, _)| offer(&approval, it, is_customers, now).ok());
            let implied = NewGrant::implied(&card.evidence.findings, None);
            Ok(Offers {
                refusal: may(false).err().map(|it| Error::from(it).to_string()),
                implied: Coverage::of(card, &implied.subjects).allows,
                grants: grants.filter(|it| it.warning.is_none()).collect(),
            })
        })
    }

    /// What approving with `remember` grants, whether or not that is worth offering.
    #[doc(hidden)]
    pub fn offer(&self, id: &str, remember: Remember) -> Result<Offer, Error> {
        let now = Timestamp::now();
        self.read(|db| {
            let approval = approvals::get(db, id, now)?;
            offer(&approval, remember, is_customers(db, &approval)?, now)
        })
    }
}

fn is_customers(db: &Connection, approval: &ApprovalRow) -> Result<bool, Error> {
    match sessions::load(db, &approval.session) {
        Err(Error::NotFound(_)) => Ok(false),
        loaded => Ok(loaded?.0.customer.is_some()),
    }
}

pub(super) fn new_grant(
    approval: &ApprovalRow,
    remember: Remember,
    now: Timestamp,
) -> Result<NewGrant, Error> {
    let (evidence, effects) = (&approval.card.evidence, approval.effects.as_deref());
    let (findings, targets) = (&evidence.findings, &evidence.targets);
    Ok(NewGrant::remembered(
        remember, findings, targets, effects, now,
    )?)
}

fn offer(
    approval: &ApprovalRow,
    remember: Remember,
    is_customers: bool,
    now: Timestamp,
) -> Result<Offer, Error> {
    let (card, grant) = (&approval.card, new_grant(approval, remember, now)?);
    let is_command = card.evidence.targets.iter().any(|it| it.kind == "command");
    let is_harmless = |effect: &Effect| match effect {
        Effect::Fetch | Effect::Read => true,
        Effect::Write | Effect::Persist => is_command,
        _ => false,
    };
    let only_fetches = (approval.effects.as_ref()).is_some_and(|it| it.iter().all(is_harmless));
    let target_of = card.target_finder();
    let granted: HashSet<&String> = grant.subjects.iter().collect();
    let is_on_site = |it: &Finding| target_of(it).is_some_and(|it| it.site_to_grant().is_some());
    let is_lifted = |it: &Finding| match remember {
        Remember::Site => only_fetches && is_on_site(it),
        Remember::SiteForRequest => is_on_site(it),
        _ => it.reason.is_liftable_by_grant() && granted.contains(&it.subject),
    };
    let left = card.evidence.findings.iter().filter(|it| !is_lifted(it));
    let mut left = Vec::from_iter(left.map(|it| it.reason.as_str()));
    left.dedup();
    let warning = if is_customers && !grant.is_for_session {
        Some(format!(
            "The same call will ask again: this is a customer's session, and the grant holds only in {}'s other sessions.",
            card.subject
        ))
    } else {
        (!left.is_empty()).then(|| {
            format!(
                "The same call will ask again: this grant does not cover {}.",
                left.join(" or ")
            )
        })
    };
    Ok(Offer {
        remember,
        allows: Coverage::of(card, &grant.subjects).allows,
        subjects: grant.subjects,
        warning,
    })
}
