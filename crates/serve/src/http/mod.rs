//! Listens, routes requests, and drains them when the process is told to stop.

mod accept;
mod tls;
mod traffic;

use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Context as _;
use axum::http::StatusCode;
use axum::{Router, middleware};
use serde_json::json;
use sluicegate_runtime::{log, oauth};
use tokio::net::TcpListener;
use url::Url;

use self::tls::Tls;
pub use self::tls::TlsOptions;
use crate::failure::Failure;
use crate::server::Server;
use crate::{api, mcp, slack};

impl Server {
    pub async fn listen(
        self,
        address: SocketAddr,
        public_url: Option<Url>,
        tls: Option<Tls>,
    ) -> anyhow::Result<()> {
        let told_to_stop = stop_signal()?;
        let listener = TcpListener::bind(address).await.with_context(|| {
            format!("cannot listen on {address}; choose another address with --listen")
        })?;
        let address = listener.local_addr()?;
        self.console.listens_on(address);
        let scheme = if tls.is_some() { "https" } else { "http" };
        let direct = (!address.ip().is_unspecified()).then(|| format!("{scheme}://{address}"));
        self.publish(public_url.as_ref().map(oauth::origin).or(direct));
        tokio::spawn(slack::follow(self.clone()));
        writeln!(std::io::stdout(), "listening on {scheme}://{address}")?;
        let is_shared = self.live.current().store().is_shared();
        let store = if is_shared { "postgresql" } else { "sqlite" };
        log::info(
            "started",
            json!({ "address": address, "store": store, "version": env!("CARGO_PKG_VERSION") }),
        );
        if !address.ip().is_loopback() && tls.is_none() {
            let message = format!(
                "other machines can reach {address}, and tokens travel unencrypted; pass --tls-cert and --tls-key, or put a TLS proxy in front of it"
            );
            log::warn("unencrypted", json!({ "message": message }));
        }
        let out_of_time = async {
            told_to_stop.await;
            let told_again = stop_signal()?;
            tokio::select! {
                () = self.drain() => {}
                () = told_again => {}
            }
            std::io::Result::Ok(())
        };
        let is_drained = tokio::select! {
            () = self.accept(listener, tls) => true,
            ended = out_of_time => ended.map(|()| false)?,
        };
        self.stopping.send_replace(true);
        log::info("stopped", json!({ "drained": is_drained }));
        Ok(())
    }

    /// Records where the console is, for the links in notices.
    fn publish(&self, origin: Option<String>) {
        let monitor = self.live.current();
        if let Err(error) = monitor.store().set_console_address(origin.as_deref()) {
            log::note(&format!("notices may not link to this console: {error}"));
        }
    }

    /// Returns when the requests in flight have had their time.
    async fn drain(&self) {
        self.health.is_draining.store(true, Relaxed);
        log::info("draining", json!({}));
        tokio::time::sleep(self.limits.drain_delay).await;
        self.stopping.send_replace(true);
        tokio::time::sleep(self.limits.drain_timeout).await;
    }

    fn router(&self) -> Router {
        let unknown = |status, what: &'static str| async move {
            Failure::new(status, format!("{what}; /v1/openapi.json lists the routes"))
        };
        api::router()
            .merge(mcp::router())
            .merge(slack::router())
            .merge(Arc::clone(&self.console).router())
            .fallback(move || unknown(StatusCode::NOT_FOUND, "there is no such route"))
            .method_not_allowed_fallback(move || {
                unknown(
                    StatusCode::METHOD_NOT_ALLOWED,
                    "this route has no such method",
                )
            })
            .layer(middleware::from_fn_with_state(
                self.clone(),
                traffic::handle,
            ))
            .with_state(self.clone())
    }
}

#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
