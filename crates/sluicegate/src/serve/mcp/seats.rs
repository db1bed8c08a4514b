//! An endpoint for each principal in use. Dropping one stops its servers, and loses no label.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use sluicegate_mcp::Endpoint;
use sluicegate_monitor::{NewSession, Principal, SessionId};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::gateway::Fleet;
use crate::live::{Live, lock};
use crate::serve::failure::Failure;

/// Past this, the principal that has rested longest makes room.
const MOST_SEATS: usize = 1024;
/// Longer than a client has to come back with the answer to a question.
const LONGEST_REST: Duration = Duration::from_secs(15 * 60);
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);
/// A principal has one session for all its clients, connections and tokens.
const SESSION_KEY: &str = "/mcp";

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Holder {
    Principal(Principal),
    /// One that the host has opened.
    Session(SessionId),
}

pub struct Seats {
    live: Arc<Live>,
    fleet: Arc<Fleet>,
    taken: Mutex<Taken>,
}

#[derive(Default)]
struct Taken {
    seats: HashMap<Holder, Seat>,
    is_closed: bool,
}

struct Seat {
    endpoint: Arc<Endpoint>,
    used_at: Instant,
}

impl Seat {
    fn is_busy(&self) -> bool {
        Arc::strong_count(&self.endpoint) > 1 || self.endpoint.is_busy()
    }

    fn vacate(self) {
        tokio::spawn(async move { self.endpoint.stop().await });
    }
}

impl Seats {
    pub fn new(live: &Arc<Live>) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            live: Arc::clone(live),
            fleet: Arc::new(Fleet::new(Arc::clone(live))?),
            taken: Mutex::default(),
        }))
    }

    pub(super) async fn endpoint(&self, holder: Holder) -> Result<Arc<Endpoint>, Failure> {
        if let Some(endpoint) = lock(&self.taken).find(&holder) {
            return Ok(endpoint);
        }
        let (session, roles) = match &holder {
            Holder::Session(session) => (session.clone(), None),
            Holder::Principal(principal) => {
                let monitor = self.live.current();
                let new = NewSession::ongoing(principal.clone(), SESSION_KEY);
                let opening = tokio::task::spawn_blocking(move || monitor.open_session(new));
                (opening.await??, Some(principal.roles.clone()))
            }
        };
        let (fleet, owner) = (Arc::clone(&self.fleet), session.as_str().to_owned());
        let endpoint = Endpoint::new(owner, move || fleet.back(&session, roles.clone()));
        lock(&self.taken).seat(holder, endpoint)
    }

    /// Runs `serving`, and stops the servers of principals that go away meanwhile, and at last all.
    pub async fn attend<T>(
        &self,
        mut stopping: watch::Receiver<bool>,
        serving: impl Future<Output = T>,
    ) -> T {
        let mut serving = std::pin::pin!(serving);
        let served = loop {
            tokio::select! {
                served = &mut serving => break served,
                Ok(()) = stopping.changed() => self.close(),
                () = tokio::time::sleep(SWEEP_INTERVAL) => lock(&self.taken).sweep(LONGEST_REST),
            }
        };
        self.stop().await;
        served
    }

    /// Ends the standing streams and all waiting for people. Calls that are running go on.
    fn close(&self) {
        let mut taken = lock(&self.taken);
        taken.is_closed = true;
        taken.seats.values().for_each(|seat| seat.endpoint.close());
    }

    /// Settles the calls that are still open, and stops every server.
    async fn stop(&self) {
        self.close();
        let seats = std::mem::take(&mut lock(&self.taken).seats);
        let stop = |seat: Seat| async move { seat.endpoint.stop().await };
        JoinSet::from_iter(seats.into_values().map(stop))
            .join_all()
            .await;
    }
}

impl Taken {
    fn find(&mut self, holder: &Holder) -> Option<Arc<Endpoint>> {
        let seat = self.seats.get_mut(holder)?;
        seat.used_at = Instant::now();
        Some(Arc::clone(&seat.endpoint))
    }

    fn seat(&mut self, holder: Holder, endpoint: Endpoint) -> Result<Arc<Endpoint>, Failure> {
        let unavailable = |why: &str| Failure::new(StatusCode::SERVICE_UNAVAILABLE, why);
        if let Some(quicker) = self.find(&holder) {
            return Ok(quicker);
        }
        if self.is_closed {
            return Err(unavailable("this server is stopping; try again"));
        }
        if self.seats.len() >= MOST_SEATS {
            let resting = self.seats.iter().filter(|(_, seat)| !seat.is_busy());
            let oldest = resting.min_by_key(|(_, seat)| seat.used_at);
            let oldest = oldest.map(|(holder, _)| holder.clone());
            let full = || {
                unavailable(&format!(
                    "{MOST_SEATS} principals are being served; try again later, or add a replica"
                ))
            };
            oldest
                .and_then(|holder| self.seats.remove(&holder))
                .ok_or_else(full)?
                .vacate();
        }
        let endpoint = Arc::new(endpoint);
        let seat = Seat {
            endpoint: Arc::clone(&endpoint),
            used_at: Instant::now(),
        };
        self.seats.insert(holder, seat);
        Ok(endpoint)
    }

    fn sweep(&mut self, longest_rest: Duration) {
        let has_left = |_: &Holder, seat: &mut Seat| {
            let is_busy = seat.is_busy();
            if is_busy {
                seat.used_at = Instant::now();
            }
            !is_busy && seat.used_at.elapsed() >= longest_rest
        };
        self.seats
            .extract_if(has_left)
            .for_each(|(_, seat)| seat.vacate());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_resting_principal_gives_up_its_seat() {
        let holder = |number: usize| Holder::Session(number.to_string().into());
        let endpoint = || Endpoint::new(String::new(), || unreachable!("no request is made"));
        let mut taken = Taken::default();
        let mut in_use: Vec<_> = (0..MOST_SEATS)
            .map(|number| taken.seat(holder(number), endpoint()).unwrap())
            .collect();
        assert!(taken.seat(holder(MOST_SEATS), endpoint()).is_err());

        in_use.remove(7);
        assert!(taken.seat(holder(MOST_SEATS), endpoint()).is_ok());
        assert!(taken.find(&holder(7)).is_none());

        taken.sweep(LONGEST_REST);
        assert_eq!(taken.seats.len(), MOST_SEATS);
        taken.sweep(Duration::ZERO);
        assert_eq!(taken.seats.len(), in_use.len());
    }
}
