//! Whether the store works, for `/readyz` and `/metrics`.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use serde_json::json;
use sluicegate_monitor::Backlog;
use sluicegate_runtime::{LiveMonitor, log};
use tokio::sync::Mutex;

/// A check writes to the store and those routes need no token, so its result is cached this long.
const CACHE_TIME: Duration = Duration::from_millis(500);
const CHECK_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Health {
    pub is_draining: AtomicBool,
    /// Locked while the store is being checked.
    latest: Arc<Mutex<Option<Check>>>,
}

struct Check {
    made: Instant,
    backlog: Option<Backlog>,
}

impl Health {
    /// `None` if the store fails, or is too slow.
    pub async fn check(&self, live: &LiveMonitor) -> Option<Backlog> {
        let checking = async {
            let mut latest = Arc::clone(&self.latest).lock_owned().await;
            if let Some(check) = latest
                .as_ref()
                .filter(|check| check.made.elapsed() < CACHE_TIME)
            {
                return check.backlog;
            }
            let monitor = live.current();
            let check = move || {
                let found = monitor.store().check_health();
                match (
                    &found,
                    latest.as_ref().is_none_or(|check| check.backlog.is_some()),
                ) {
                    (Err(error), true) => {
                        log::error("store_down", json!({ "message": error.to_string() }))
                    }
                    (Ok(_), false) => log::info("store_up", json!({})),
                    _ => {}
                }
                let (made, backlog) = (Instant::now(), found.ok());
                latest.insert(Check { made, backlog }).backlog
            };
            tokio::task::spawn_blocking(check).await.ok()?
        };
        tokio::time::timeout(CHECK_TIMEOUT, checking).await.ok()?
    }
}
