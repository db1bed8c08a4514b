//! An MCP endpoint for each active principal. Dropping one stops its servers; its session stays in
//! the store.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use sluicegate_gateway::DoorFactory;
use sluicegate_mcp::Endpoint;
use sluicegate_monitor::{NewSession, Principal, SessionId};
use sluicegate_runtime::{LiveMonitor, lock};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::failure::Failure;

/// Past this, the endpoint that has been idle longest is dropped.
const MOST_ENDPOINTS: usize = 1024;
/// Longer than a client has to answer an approval prompt, so that no open prompt is lost.
const LONGEST_IDLE: Duration = Duration::from_secs(15 * 60);
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);
/// A principal has one session for all its clients, connections and tokens.
const SESSION_KEY: &str = "/mcp";

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Owner {
    Principal(Principal),
    /// A session that the host opened through the API.
    Session(SessionId),
}

pub struct Endpoints {
    live: Arc<LiveMonitor>,
    factory: Arc<DoorFactory>,
    pool: Mutex<Pool>,
}

#[derive(Default)]
struct Pool {
    entries: HashMap<Owner, Entry>,
    is_closed: bool,
}

struct Entry {
    endpoint: Arc<Endpoint>,
    used_at: Instant,
}

impl Entry {
    fn is_busy(&self) -> bool {
        Arc::strong_count(&self.endpoint) > 1 || self.endpoint.is_busy()
    }

    fn stop(self) {
        tokio::spawn(async move { self.endpoint.stop().await });
    }
}

impl Endpoints {
    pub fn new(live: &Arc<LiveMonitor>) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            live: Arc::clone(live),
            factory: Arc::new(DoorFactory::new(Arc::clone(live))?),
            pool: Mutex::default(),
        }))
    }

    pub async fn get(&self, owner: Owner) -> Result<Arc<Endpoint>, Failure> {
        if let Some(endpoint) = lock(&self.pool).find(&owner) {
            return Ok(endpoint);
        }
        let (session, roles) = match &owner {
            Owner::Session(session) => (session.clone(), None),
            Owner::Principal(principal) => {
                let monitor = self.live.current();
                let new = NewSession::ongoing(principal.clone(), SESSION_KEY);
                let opening = tokio::task::spawn_blocking(move || monitor.open_session(new));
                (opening.await??, Some(principal.roles.clone()))
            }
        };
        let (factory, id) = (Arc::clone(&self.factory), session.as_str().to_owned());
        let endpoint = Endpoint::new(id, move || factory.build(&session, roles.clone()));
        lock(&self.pool).insert(owner, endpoint)
    }

    /// Runs `serving`. Stops idle endpoints meanwhile, and all endpoints when it returns.
    pub async fn supervise<T>(
        &self,
        mut stopping: watch::Receiver<bool>,
        serving: impl Future<Output = T>,
    ) -> T {
        let mut serving = std::pin::pin!(serving);
        let served = loop {
            tokio::select! {
                served = &mut serving => break served,
                Ok(()) = stopping.changed() => self.close(),
                () = tokio::time::sleep(SWEEP_INTERVAL) => lock(&self.pool).sweep(LONGEST_IDLE),
            }
        };
        self.stop().await;
        served
    }

    /// Ends open streams and waits for approval. Calls that are running go on.
    fn close(&self) {
        let mut pool = lock(&self.pool);
        pool.is_closed = true;
        pool.entries
            .values()
            .for_each(|entry| entry.endpoint.close());
    }

    /// Settles the calls that are still open, and stops every server.
    async fn stop(&self) {
        self.close();
        let entries = std::mem::take(&mut lock(&self.pool).entries);
        let stop = |entry: Entry| async move { entry.endpoint.stop().await };
        JoinSet::from_iter(entries.into_values().map(stop))
            .join_all()
            .await;
    }
}

impl Pool {
    fn find(&mut self, owner: &Owner) -> Option<Arc<Endpoint>> {
        let entry = self.entries.get_mut(owner)?;
        entry.used_at = Instant::now();
        Some(Arc::clone(&entry.endpoint))
    }

    fn insert(&mut self, owner: Owner, endpoint: Endpoint) -> Result<Arc<Endpoint>, Failure> {
        let unavailable = |why: &str| Failure::new(StatusCode::SERVICE_UNAVAILABLE, why);
        if let Some(existing) = self.find(&owner) {
            return Ok(existing);
        }
        if self.is_closed {
            return Err(unavailable("this server is stopping; try again"));
        }
        if self.entries.len() >= MOST_ENDPOINTS {
            let idle = self.entries.iter().filter(|(_, entry)| !entry.is_busy());
            let oldest = idle.min_by_key(|(_, entry)| entry.used_at);
            let oldest = oldest.map(|(owner, _)| owner.clone());
            let full = || {
                unavailable(&format!(
                    "{MOST_ENDPOINTS} principals are being served; try again later, or add a replica"
                ))
            };
            oldest
                .and_then(|owner| self.entries.remove(&owner))
                .ok_or_else(full)?
                .stop();
        }
        let endpoint = Arc::new(endpoint);
        let entry = Entry {
            endpoint: Arc::clone(&endpoint),
            used_at: Instant::now(),
        };
        self.entries.insert(owner, entry);
        Ok(endpoint)
    }

    fn sweep(&mut self, longest_idle: Duration) {
        let is_idle = |_: &Owner, entry: &mut Entry| {
            let is_busy = entry.is_busy();
            if is_busy {
                entry.used_at = Instant::now();
            }
            !is_busy && entry.used_at.elapsed() >= longest_idle
        };
        self.entries
            .extract_if(is_idle)
            .for_each(|(_, entry)| entry.stop());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_an_idle_principal_loses_its_endpoint() {
        let owner = |number: usize| Owner::Session(number.to_string().into());
        let endpoint = || Endpoint::new(String::new(), || unreachable!("no request is made"));
        let mut pool = Pool::default();
        let mut in_use: Vec<_> = (0..MOST_ENDPOINTS)
            .map(|number| pool.insert(owner(number), endpoint()).unwrap())
            .collect();
        assert!(pool.insert(owner(MOST_ENDPOINTS), endpoint()).is_err());

        in_use.remove(7);
        assert!(pool.insert(owner(MOST_ENDPOINTS), endpoint()).is_ok());
        assert!(pool.find(&owner(7)).is_none());

        pool.sweep(LONGEST_IDLE);
        assert_eq!(pool.entries.len(), MOST_ENDPOINTS);
        pool.sweep(Duration::ZERO);
        assert_eq!(pool.entries.len(), in_use.len());
    }
}
