//! Who answers a waiting call, and whether they may. Every way of approving comes through here.

use std::collections::BTreeSet;

use super::Disallowed;
use crate::model::Risk;
use crate::policy::Approvers;

/// Somebody whom a door has identified. A bare name converts into one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Approver {
    name: String,
    tenant: Option<String>,
    is_client: bool,
}

/// The parts of a waiting call that determine who may answer it.
pub struct ApprovalRequest<'a> {
    pub id: &'a str,
    pub tenant: &'a str,
    pub requester: &'a str,
    pub risk: Risk,
    pub approvers: &'a Approvers,
    pub grantors: &'a Approvers,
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

    /// The same approver, restricted to seeing one tenant's calls.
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

    #[doc(hidden)]
    pub fn is_client(&self) -> bool {
        self.is_client
    }
}

impl<Name: Into<String>> From<Name> for Approver {
    fn from(name: Name) -> Self {
        Self::new(name)
    }
}

impl ApprovalRequest<'_> {
    /// Checks that `who` may approve the call and, if `remembers`, make a grant. `roles` must be those assigned to
    /// `who`: roles that a host states for a session do not count for approving.
    pub fn may_be_approved_by(
        &self,
        who: &Approver,
        roles: &BTreeSet<String>,
        remembers: bool,
    ) -> Result<(), Disallowed> {
        self.check(who, roles, self.approvers, "approve")?;
        match (remembers, who.is_client) {
            (false, _) => Ok(()),
            (true, false) => self.check(who, roles, self.grantors, "make a grant of"),
            (true, true) => Err(Disallowed::Forbidden(
                "a client's word cannot make a grant; use `sluicegate approve --remember`".into(),
            )),
        }
    }

    /// Revoking somebody else's denial unblocks calls, so it needs the right to approve. Anybody may revoke the rest.
    pub fn may_be_revoked_by(
        &self,
        who: &Approver,
        roles: &BTreeSet<String>,
        denied_by: Option<&str>,
    ) -> Result<(), Disallowed> {
        match denied_by {
            Some(other) if other != who.name => self.may_be_approved_by(who, roles, false),
            _ => Ok(()),
        }
    }

    fn check(
        &self,
        who: &Approver,
        roles: &BTreeSet<String>,
        needed: &Approvers,
        verb: &str,
    ) -> Result<(), Disallowed> {
        let (name, tenant, id) = (&who.name, self.tenant, self.id);
        let is_requester = name.trim().to_lowercase() == self.requester.trim().to_lowercase();
        let refusal = if who.is_client && !needed.elicitation {
            format!(
                "a client's word cannot {verb} {id}, whose risk is {}; use `sluicegate approve {id}`",
                self.risk
            )
        } else if needed.other_than_requester && is_requester {
            format!("{name} cannot {verb} {id}, which was made on their behalf; somebody else must")
        } else if !needed.are_among(roles) {
            let roles = needed.roles.join("` or `");
            format!(
                "{name} cannot {verb} {id}, which takes the role `{roles}` in the tenant {tenant}; `sluicegate roles list` shows who holds it"
            )
        } else {
            return Ok(());
        };
        Err(Disallowed::Forbidden(refusal))
    }
}
