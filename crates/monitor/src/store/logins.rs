//! The console's sign-in codes and open logins. Only their digests are stored.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::sql::{Row, params};
use super::{Durability, Scope, Store, random_hex};
use crate::Error;
use crate::monitor::check_name;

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

impl Store {
    /// Makes a secret that stands for `login`, and is good only for the same `purpose`.
    pub fn issue_login(
        &self,
        purpose: &str,
        login: &Login,
        lifetime: Duration,
    ) -> Result<String, Error> {
        let (secret, now) = (random_hex::<20>()?, Timestamp::now());
        let expires_at = now.checked_add(lifetime).unwrap_or(now).as_millisecond();
        self.write_in(Scope::CHORES, Durability::Relaxed, |tx| {
            tx.run(
                "DELETE FROM logins WHERE expires_at <= ?",
                [now.as_millisecond()],
            )?;
            let row = params![
                self.digest(&[purpose, &secret]),
                login.name,
                login.tenant,
                expires_at
            ];
            tx.run("INSERT INTO logins VALUES (?, ?, ?, ?)", row)
        })?;
        Ok(secret)
    }

    pub fn find_login(&self, purpose: &str, secret: &str) -> Result<Option<Login>, Error> {
        let sql = "SELECT name, tenant FROM logins WHERE digest = ? AND expires_at > ?";
        let (digest, now) = (
            self.digest(&[purpose, secret]),
            Timestamp::now().as_millisecond(),
        );
        self.read(|db| db.one(sql, params![digest, now], Login::read))
    }

    /// Uses a secret up. Of two who bring the same one, only one gets the login.
    pub fn take_login(&self, purpose: &str, secret: &str) -> Result<Option<Login>, Error> {
        // Looking first keeps a stranger's guesses from holding the write lock.
        let Some(login) = self.find_login(purpose, secret)? else {
            return Ok(None);
        };
        let digest = self.digest(&[purpose, secret]);
        let taken = self.write_in(Scope::CHORES, Durability::OnDisk, |tx| {
            tx.run("DELETE FROM logins WHERE digest = ?", [digest])
        })?;
        Ok((taken > 0).then_some(login))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_works_once_for_its_purpose_and_in_its_time() {
        let state = tempfile::tempdir().unwrap();
        let (store, lead) = (
            Store::open(state.path()).unwrap(),
            Login::new("lead", None).unwrap(),
        );
        let [fresh, stale] = [600, 0].map(|it| {
            store
                .issue_login("code", &lead, Duration::from_secs(it))
                .unwrap()
        });
        let works = |purpose, secret| store.take_login(purpose, secret).unwrap().is_some();
        assert!(!works("code", &stale) && !works("page", &fresh));
        assert!(works("code", &fresh) && !works("code", &fresh));
    }
}
