//! Runs calls to the guard, which may block on its store, from async code.

use std::pin::pin;

use tokio::runtime::{Handle, RuntimeFlavor};

/// Runs blocking `work`. On a multi-threaded runtime, other threads take over this one's tasks meanwhile.
pub(crate) fn run<T>(work: impl FnOnce() -> T) -> T {
    match Handle::current().runtime_flavor() {
        RuntimeFlavor::MultiThread => tokio::task::block_in_place(work),
        _ => work(),
    }
}

/// Awaits a future that may block whenever it is polled.
pub(crate) async fn wait<T>(work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    std::future::poll_fn(|context| run(|| work.as_mut().poll(context))).await
}
