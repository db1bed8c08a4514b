//! Tells whether a process lives. Each holds a lock on a connection of its own, which the server
//! releases when that connection ends or falls silent.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::pool::lock;
use super::{Postgres, lock_key};
use crate::Error;
use crate::store::sql::{Connection, Link};

const GLANCE: Duration = Duration::from_millis(100);
const HEARTBEAT: Duration = Duration::from_secs(2);
/// After an outage, live processes need this long to take their locks again.
const RETURN_TIME: Duration = Duration::from_millis(1500);

pub(crate) struct Presence {
    _held: Arc<Mutex<Link>>,
}

impl Postgres {
    /// Takes and keeps the lock that shows this process to be alive. After an outage, `catch_up` runs
    /// before the lock is taken again.
    pub fn hold_liveness_lock(
        &self,
        id: &str,
        catch_up: impl Fn() + Send + 'static,
    ) -> Result<Presence, Error> {
        let (address, key) = (self.pool.address.clone(), lock_key("owner", id));
        let take = format!("SET idle_session_timeout = '20s'; SELECT pg_advisory_lock({key})");
        let link = Link::open(&address)?;
        link.batch(&take)?;
        let held = Arc::new(Mutex::new(link));
        let kept = Arc::downgrade(&held);
        let keep = move || {
            let mut heard = Instant::now();
            while let Some(held) = kept.upgrade() {
                let mut link = lock(&held);
                if !link.is_sound() {
                    if let Ok(new) = Link::open(&address) {
                        *link = new;
                        catch_up();
                        let _ = link.batch(&take);
                    }
                } else if heard.elapsed() > HEARTBEAT {
                    let _ = link.batch("SELECT 1");
                    heard = Instant::now();
                }
                drop(link);
                drop(held);
                std::thread::sleep(GLANCE);
            }
        };
        std::thread::Builder::new()
            .spawn(keep)
            .map_err(|error| Error::Store(format!("cannot start a thread: {error}")))?;
        Ok(Presence { _held: held })
    }
}

pub(crate) fn is_present(db: &Connection, id: &str) -> Result<bool, Error> {
    let sql = "SELECT CASE WHEN pg_try_advisory_lock_shared(?1) THEN NOT pg_advisory_unlock_shared(?1) ELSE true END";
    loop {
        let is_held = db.one(sql, [lock_key("owner", id)], |row| row.get(0))? == Some(true);
        let is_new =
            matches!(db, Connection::Postgres(link, _) if link.made.elapsed() < RETURN_TIME);
        if is_held || !is_new {
            return Ok(is_held);
        }
        std::thread::sleep(GLANCE);
    }
}
