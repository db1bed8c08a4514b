//! Shares a few connections among threads, so that no one tenant can hold them all.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use crate::Error;
use crate::store::sql::{Address, LONGEST_LOCK_WAIT, Link};

const MOST_CONNECTIONS: usize = 16;
/// The most writers that may queue for one tenant, since each blocks a thread.
const MOST_QUEUED_FOR_A_TENANT: usize = 256;

pub(super) struct Pool {
    pub address: Address,
    /// What each new connection runs first.
    greeting: String,
    idle: Mutex<Vec<Link>>,
    connections: Semaphore,
    tenants: Mutex<HashMap<String, Arc<Semaphore>>>,
}

impl Pool {
    pub fn new(address: Address, greeting: String) -> Self {
        Self {
            address,
            greeting,
            idle: Mutex::default(),
            connections: Semaphore::new(MOST_CONNECTIONS),
            tenants: Mutex::default(),
        }
    }

    /// Lends `work` a connection on which `begin` has succeeded. `work` must end the transaction.
    pub fn lend<T>(
        &self,
        begin: impl Fn(&Link) -> Result<(), Error>,
        work: impl FnOnce(&Link) -> T,
    ) -> Result<T, Error> {
        let _slot = self.connections.take()?;
        let link = self.begun(&begin)?;
        let answer = work(&link);
        if link.is_sound() {
            lock(&self.idle).push(link);
        }
        Ok(answer)
    }

    /// Not generic, or the binary would hold a copy for every query.
    fn begun(&self, begin: &dyn Fn(&Link) -> Result<(), Error>) -> Result<Link, Error> {
        let idle = std::iter::from_fn(|| lock(&self.idle).pop()).find(Link::is_sound);
        match idle.map(|link| (begin(&link), link)) {
            Some((Ok(()), link)) => Ok(link),
            Some((Err(error), link)) if link.was_lock_refused() => Err(error),
            failed => {
                // The server went away, so the other idle connections are dead too.
                if failed.is_some() {
                    lock(&self.idle).clear();
                }
                drop(failed);
                let link = Link::open(&self.address)?;
                link.batch(&self.greeting)?;
                begin(&link).map(|()| link)
            }
        }
    }

    /// A tenant's writers queue here, and only the first takes a connection to wait on the server.
    pub fn in_turn<T>(
        &self,
        tenant: &str,
        work: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let queue = {
            let mut tenants = lock(&self.tenants);
            tenants.retain(|_, queue| Arc::strong_count(queue) > 1);
            let queue = tenants.entry(tenant.to_owned());
            Arc::clone(queue.or_insert_with(|| Arc::new(Semaphore::new(1))))
        };
        if Arc::strong_count(&queue) > MOST_QUEUED_FOR_A_TENANT + 1 {
            return Err(busy());
        }
        let _turn = queue.take()?;
        work()
    }
}

struct Semaphore {
    free: Mutex<usize>,
    freed: Condvar,
}

struct Slot<'a>(&'a Semaphore);

impl Semaphore {
    fn new(count: usize) -> Self {
        Self {
            free: Mutex::new(count),
            freed: Condvar::new(),
        }
    }

    fn take(&self) -> Result<Slot<'_>, Error> {
        let (mut free, _) = self
            .freed
            .wait_timeout_while(lock(&self.free), LONGEST_LOCK_WAIT, |free| *free == 0)
            .unwrap_or_else(PoisonError::into_inner);
        *free = free.checked_sub(1).ok_or_else(busy)?;
        Ok(Slot(self))
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        *lock(&self.0.free) += 1;
        self.0.freed.notify_one();
    }
}

pub(super) fn busy() -> Error {
    Error::Store("PostgreSQL is too busy to take this in time; try again".into())
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
