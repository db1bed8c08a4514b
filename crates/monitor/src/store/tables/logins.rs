//! The console's sign-in codes and open logins. Only their digests are stored.

use jiff::Timestamp;
use serde::Serialize;

use crate::Error;
use crate::ids::check_name;
use crate::store::sql::{Connection, Row, params};

/// An approver, and what they may see.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Login {
    pub name: String,
    /// `None` for every tenant.
    pub tenant: Option<String>,
}

impl Login {
    pub fn new(name: &str, tenant: Option<String>) -> Result<Self, Error> {
        let name = name.trim().to_owned();
        check_name("approver", &name)?;
        tenant
            .iter()
            .try_for_each(|tenant| check_name("tenant", tenant))?;
        Ok(Self { name, tenant })
    }

    pub fn sees(&self, tenant: &str) -> bool {
        self.tenant.as_ref().is_none_or(|own| own == tenant)
    }

    fn read(row: &Row) -> Result<Self, Error> {
        Ok(Self {
            name: row.get("name")?,
            tenant: row.get("tenant")?,
        })
    }
}

/// Also removes those that have expired.
pub(crate) fn insert(
    tx: &Connection,
    digest: &str,
    login: &Login,
    now: Timestamp,
    expires_at: Timestamp,
) -> Result<(), Error> {
    tx.run(
        "DELETE FROM logins WHERE expires_at <= ?",
        [now.as_millisecond()],
    )?;
    let row = params![
        digest,
        login.name,
        login.tenant,
        expires_at.as_millisecond()
    ];
    tx.run("INSERT INTO logins VALUES (?, ?, ?, ?)", row)
        .map(drop)
}

pub(crate) fn find(db: &Connection, digest: &str, now: Timestamp) -> Result<Option<Login>, Error> {
    let sql = "SELECT name, tenant FROM logins WHERE digest = ? AND expires_at > ?";
    db.one(sql, params![digest, now.as_millisecond()], Login::read)
}

pub(crate) fn remove(tx: &Connection, digest: &str) -> Result<bool, Error> {
    Ok(tx.run("DELETE FROM logins WHERE digest = ?", [digest])? > 0)
}
