//! Moves decisions that may wait for the judge model off the gateway's single async thread.

use std::sync::Arc;

use scopeguard::{ScopeGuard, guard};
use sluicegate_monitor::{Admission, Monitor, Outcome};

/// Runs `work`, which decides a call to `tool`. If the client cancels, the call's end is still
/// recorded.
pub async fn decide(
    monitor: &Arc<Monitor>,
    tool: &str,
    work: impl FnOnce(&Monitor) -> Admission + Send + 'static,
) -> Admission {
    if !monitor.policy().may_consult_judge(tool) {
        return work(monitor);
    }
    let monitor = Arc::clone(monitor);
    let deciding = tokio::task::spawn_blocking(move || {
        guard(work(&monitor), move |unwanted| match unwanted {
            Admission::Go(permit) => drop(monitor.settle(permit, Outcome::Failed)),
            Admission::Wait(waiting) => drop(monitor.give_up(waiting)),
            Admission::Stop(_) => {}
        })
    });
    match deciding.await {
        Ok(admission) => ScopeGuard::into_inner(admission),
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The gateway is shutting down.
        Err(_) => std::future::pending().await,
    }
}
