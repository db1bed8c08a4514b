//! The console's sign-in codes and open logins.

use std::time::Duration;

use jiff::Timestamp;

use crate::ids::random_hex;
use crate::store::sql::{Durability, Scope};
use crate::store::tables::logins;
use crate::store::tables::logins::Login;
use crate::{Error, Store};

impl Store {
    /// Makes a secret that stands for `login`, and is good only for the same `purpose`.
    pub fn issue_login(
        &self,
        purpose: &str,
        login: &Login,
        lifetime: Duration,
    ) -> Result<String, Error> {
        let (secret, now) = (random_hex::<20>()?, Timestamp::now());
        let expires_at = now.checked_add(lifetime).unwrap_or(now);
        let digest = self.digest(&[purpose, &secret]);
        self.write_in(Scope::CHORES, Durability::Relaxed, |tx| {
            logins::insert(tx, &digest, login, now, expires_at)
        })?;
        Ok(secret)
    }

    pub fn find_login(&self, purpose: &str, secret: &str) -> Result<Option<Login>, Error> {
        let digest = self.digest(&[purpose, secret]);
        self.read(|db| logins::find(db, &digest, Timestamp::now()))
    }

    /// Uses a secret up. Of two who bring the same one, only one gets the login.
    pub fn take_login(&self, purpose: &str, secret: &str) -> Result<Option<Login>, Error> {
        // Looking first keeps a stranger's guesses from holding the write lock.
        let Some(login) = self.find_login(purpose, secret)? else {
            return Ok(None);
        };
        let digest = self.digest(&[purpose, secret]);
        let taken = self.write_in(Scope::CHORES, Durability::OnDisk, |tx| {
            logins::remove(tx, &digest)
        })?;
        Ok(taken.then_some(login))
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
