//! Giving and taking roles.

use jiff::Timestamp;
use serde_json::json;
use sluicegate_core::Principal;

use crate::ids::check_name;
use crate::store::sql::{Durability, Scope};
use crate::store::tables::audit::About;
use crate::store::tables::roles::Assignment;
use crate::store::tables::{audit, roles};
use crate::{Error, Store};

impl Store {
    /// Every assignment, those that have ended included.
    pub fn roles(&self) -> Result<Vec<Assignment>, Error> {
        self.read(roles::all)
    }

    /// Gives the role, or changes when it ends.
    pub fn add_role(&self, assignment: &Assignment, by: &str) -> Result<(), Error> {
        match assignment.ends_at {
            Some(end) if end <= Timestamp::now() => Err(Error::Invalid(format!(
                "{end} has passed; name a later time"
            ))),
            end => self.set_role(assignment, end, "added", by).map(drop),
        }
    }

    /// Takes the role away, also from open sessions and from calls that were approved already.
    /// Returns whether it was assigned; if a host merely stated it, it is taken away all the same.
    pub fn remove_role(&self, assignment: &Assignment, by: &str) -> Result<bool, Error> {
        // End the role at the epoch and not now, or setting the clock back would restore it.
        self.set_role(assignment, Some(Timestamp::UNIX_EPOCH), "removed", by)
    }

    fn set_role(
        &self,
        Assignment {
            tenant, user, role, ..
        }: &Assignment,
        end: Option<Timestamp>,
        change: &str,
        by: &str,
    ) -> Result<bool, Error> {
        for (what, name) in [("tenant", tenant), ("user", user), ("role", role)] {
            check_name(what, name)?;
        }
        let about = About::outside_sessions(Principal {
            tenant: tenant.clone(),
            ..Principal::new(user, "")
        });
        self.write_in(Scope::Tenant(tenant), Durability::OnDisk, |tx| {
            let now = Timestamp::now();
            let was_assigned = roles::held(tx, tenant, user, &[], now)?.contains(role);
            roles::set(tx, tenant, user, role, end)?;
            let until = end.filter(|end| *end > now);
            let details = json!({ "role": role, "change": change, "until": until, "by": by });
            audit::append(tx, "role", &about, details, now)?;
            Ok(was_assigned)
        })
    }
}
