//! Who holds which role in which tenant. Each decision reads this anew, so a removal counts at once.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;
use sluicegate_core::Principal;

use crate::Error;
use crate::store::sql::{Connection, optional_time, params};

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

pub(crate) fn held(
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

pub(crate) fn all(db: &Connection) -> Result<Vec<Assignment>, Error> {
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
}

pub(crate) fn set(
    tx: &Connection,
    tenant: &str,
    user: &str,
    role: &str,
    end: Option<Timestamp>,
) -> Result<(), Error> {
    tx.run(
                "INSERT INTO roles VALUES (?, ?, ?, ?) ON CONFLICT (tenant, user, role) DO UPDATE SET ends_at = excluded.ends_at",
                params![tenant, user, role, end.map(Timestamp::as_millisecond)],
            ).map(drop)
}
