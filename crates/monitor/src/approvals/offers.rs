//! The grants that are worth offering with a waiting call: those that this approver may make, and that would take effect.

use jiff::Timestamp;
use serde::Serialize;
use sluicegate_core::{Approver, Effect, NewGrant, Remember};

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
}

impl Store {
    pub fn offers(&self, id: &str, to: impl Into<Approver>) -> Result<Offers, Error> {
        let (to, now) = (to.into(), Timestamp::now());
        self.read(|db| {
            let approval = approvals::get(db, id, now)?;
            let (card, effects) = (&approval.card, approval.effects.as_deref());
            let (findings, targets) = (&card.evidence.findings, &card.evidence.targets);
            let roles = roles::held(db, &card.tenant, to.name(), &[], now)?;
            let may = |remembers| card.as_request().may_be_approved_by(&to, &roles, remembers);
            // A customer's session uses no grant but its own.
            let is_operators = match sessions::load(db, &approval.session) {
                Err(Error::NotFound(_)) => false,
                loaded => loaded?.0.customer.is_none(),
            };
            // Otherwise the same call would ask again, at once or after the next request.
            let settles = findings
                .iter()
                .all(|it| it.reason.is_liftable_by_grant() && !it.subject.starts_with("request "));
            let is_command =
                approvals::call(db, id)?.is_some_and(|it| it.shell_command().is_some());
            let is_harmless = |effect: &Effect| match effect {
                Effect::Fetch | Effect::Read => true,
                Effect::Write | Effect::Persist => is_command,
                _ => false,
            };
            let only_fetches = effects.is_some_and(|it| it.iter().all(is_harmless));
            let has_site = card.site_to_offer().is_some();
            let scopes = [
                (Remember::Session, settles),
                (Remember::Always, settles && is_operators),
                (Remember::SiteForRequest, has_site),
                (Remember::Site, has_site && only_fetches && is_operators),
            ];
            let scopes = scopes.into_iter().filter(|it| it.1 && may(true).is_ok());
            let grants = scopes.filter_map(|(remember, _)| {
                let grant = NewGrant::remembered(remember, findings, targets, effects, now).ok()?;
                let allows = Coverage::of(card, &grant.subjects).allows;
                Some(Offer { remember, allows })
            });
            Ok(Offers {
                refusal: may(false).err().map(|it| Error::from(it).to_string()),
                implied: Coverage::of(card, &NewGrant::implied(findings, None).subjects).allows,
                grants: grants.collect(),
            })
        })
    }
}
