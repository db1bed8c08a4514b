//! Who holds which role in which tenant. Each decision reads this anew, so a removal counts at once.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;
use sluicegate_core::Principal;

use super::audit::{self, About};
use super::sql::{Connection, optional_time, params};
use super::{Durability, Scope, Store};
use crate::Error;
use crate::monitor::check_name;

/// A user's role in one tenant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Assignment {
    pub tenant: String,
    pub user: String,
    pub role: String,
    /// Once this has passed, the user lacks the role even in a session whose host stated it.
    pub ends_at: Option<Timestamp>,
}

impl Assignment {
    pub fn new(
        tenant: impl Into<String>,
        user: impl Into<String>,
        role: impl Into<String>,
    ) -> Self {
        Self {
            tenant: tenant.into(),
            user: user.into(),
            role: role.into(),
            ends_at: None,
        }
    }
}

pub(super) fn held(
    db: &Connection,
    tenant: &str,
    user: &str,
    stated: &[String],
    now: Timestamp,
) -> Result<BTreeSet<String>, Error> {
    let mut held: BTreeSet<String> = stated.iter().cloned().collect();
    let sql = "SELECT role, ends_at FROM roles WHERE tenant = ? AND user = ?";
    let rows: Vec<(String, Option<i64>)> = db.all(sql, [tenant, user], |row| row.pair())?;
    for (role, end) in rows {
        match end.is_none_or(|end| end > now.as_millisecond()) {
            true => held.insert(role),
            false => held.remove(&role),
        };
    }
    Ok(held)
}

/// The principal with the roles that it holds now.
pub(crate) fn current(
    db: &Connection,
    stated: &Principal,
    now: Timestamp,
) -> Result<Principal, Error> {
    let held = held(db, &stated.tenant, &stated.user, &stated.roles, now)?;
    Ok(Principal {
        roles: held.into_iter().collect(),
        ..stated.clone()
    })
}

impl Store {
    /// Every assignment, those that have ended included.
    pub fn roles(&self) -> Result<Vec<Assignment>, Error> {
        self.read(|db| {
            db.all(
                "SELECT * FROM roles ORDER BY tenant, user, role",
                [],
                |row| {
                    Ok(Assignment {
                        tenant: row.get("tenant")?,
                        user: row.get("user")?,
                        role: row.get("role")?,
                        ends_at: optional_time(row, "ends_at")?,
                    })
                },
            )
        })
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
        // Not the present moment, or a clock that is set back would return the role.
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
            let was_assigned = held(tx, tenant, user, &[], now)?.contains(role);
            tx.run(
                "INSERT INTO roles VALUES (?, ?, ?, ?) ON CONFLICT (tenant, user, role) DO UPDATE SET ends_at = excluded.ends_at",
                params![tenant, user, role, end.map(Timestamp::as_millisecond)],
            )?;
            let until = end.filter(|end| *end > now);
            let details = json!({ "role": role, "change": change, "until": until, "by": by });
            audit::append(tx, "role", &about, details, now)?;
            Ok(was_assigned)
        })
    }
}
