//! The state that all request handlers share.

use std::sync::Arc;

use sluicegate_monitor::Monitor;
use sluicegate_runtime::LiveMonitor;
use tokio::sync::watch;

use crate::auth::Authenticator;
use crate::console::Console;
use crate::endpoints::Endpoints;
use crate::failure::Failure;
use crate::health::Health;
use crate::limits::{Limits, Rate};
use crate::metrics::Metrics;

#[derive(Clone)]
pub struct Server {
    pub console: Arc<Console>,
    pub live: Arc<LiveMonitor>,
    pub auth: Arc<Authenticator>,
    pub endpoints: Arc<Endpoints>,
    pub limits: Limits,
    pub rate: Arc<Rate>,
    pub metrics: Arc<Metrics>,
    pub health: Arc<Health>,
    pub stopping: watch::Sender<bool>,
}

impl Server {
    pub async fn stopped(&self) {
        let _ = self
            .stopping
            .subscribe()
            .wait_for(|&stopping| stopping)
            .await;
    }

    /// Runs blocking work on the monitor, to its end even if the client hangs up.
    pub async fn with_monitor<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Monitor) -> Result<T, sluicegate_monitor::Error> + Send + 'static,
    ) -> Result<T, Failure> {
        let live = Arc::clone(&self.live);
        Ok(tokio::task::spawn_blocking(move || work(&live.fresh())).await??)
    }
}
