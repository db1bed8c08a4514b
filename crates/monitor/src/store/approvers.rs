//! Who answers a waiting call, and whether they may. Every way of approving comes through here.

use jiff::Timestamp;
use sluicegate_core::Approvers;

use super::approvals::{self, Stored};
use super::roles;
use super::sql::Connection;
use crate::monitor::check_name;
use crate::{Card, Error};

/// Somebody whom a door has identified. A bare name converts into one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Approver {
    name: String,
    tenant: Option<String>,
    is_client: bool,
}

impl Approver {
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            tenant: None,
            is_client: false,
        }
    }

    /// A client that says that its `user` agreed, which nothing proves.
    pub fn client(user: impl Into<String>) -> Self {
        Self {
            is_client: true,
            ..Self::new(user)
        }
    }

    /// The same approver, for whom other tenants' calls do not exist.
    #[must_use]
    pub fn within(self, tenant: impl Into<String>) -> Self {
        Self {
            tenant: Some(tenant.into()),
            ..self
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn can_see(&self, tenant: &str) -> bool {
        self.tenant.as_deref().is_none_or(|own| own == tenant)
    }

    pub(super) fn is_client(&self) -> bool {
        self.is_client
    }

    pub(super) fn find(&self, db: &Connection, id: &str, now: Timestamp) -> Result<Stored, Error> {
        check_name("approver", &self.name)?;
        approvals::find(db, id, now)?
            .filter(|approval| self.can_see(&approval.card.tenant))
            .ok_or_else(|| approvals::missing(id))
    }

    pub(super) fn may_approve(
        &self,
        db: &Connection,
        card: &Card,
        remembers: bool,
        now: Timestamp,
    ) -> Result<(), Error> {
        self.check(db, card, &card.approvers, "approve", now)?;
        match (remembers, self.is_client) {
            (false, _) => Ok(()),
            (true, false) => self.check(db, card, &card.grantors, "make a grant of", now),
            (true, true) => Err(Error::Forbidden(
                "a client's word cannot make a grant; use `sluicegate approve --remember`".into(),
            )),
        }
    }

    fn check(
        &self,
        db: &Connection,
        card: &Card,
        needed: &Approvers,
        verb: &str,
        now: Timestamp,
    ) -> Result<(), Error> {
        let (name, tenant, id) = (&self.name, &card.tenant, &card.decision_id);
        let is_requester = name.trim().to_lowercase() == card.subject.trim().to_lowercase();
        let refusal = if self.is_client && !needed.elicitation {
            format!(
                "a client's word cannot {verb} {id}, whose risk is {}; use `sluicegate approve {id}`",
                card.risk
            )
        } else if needed.other_than_requester && is_requester {
            format!("{name} cannot {verb} {id}, which was made on their behalf; somebody else must")
        } else if !holds_a_role(db, name, tenant, needed, now)? {
            let roles = needed.roles.join("` or `");
            format!(
                "{name} cannot {verb} {id}, which takes the role `{roles}` in the tenant {tenant}; `sluicegate roles list` shows who holds it"
            )
        } else {
            return Ok(());
        };
        Err(Error::Forbidden(refusal))
    }
}

impl<Name: Into<String>> From<Name> for Approver {
    fn from(name: Name) -> Self {
        Self::new(name)
    }
}

/// Only an assigned role counts: what a host states for a session says nothing of an approver.
pub(crate) fn holds_a_role(
    db: &Connection,
    name: &str,
    tenant: &str,
    needed: &Approvers,
    now: Timestamp,
) -> Result<bool, Error> {
    if needed.roles.is_empty() {
        return Ok(true);
    }
    let held = roles::held(db, tenant, name, &[], now)?;
    Ok(needed.roles.iter().any(|role| held.contains(role)))
}
