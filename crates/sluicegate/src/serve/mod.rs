//! `sluicegate serve`: the doors that are reached by HTTP.

mod accept;
mod access;
mod api;
mod console;
mod failure;
mod fields;
mod identities;
mod limits;
pub mod log;
mod mcp;
mod metrics;
mod oidc;
mod probes;
mod replica;
mod tls;
mod tokens;
mod traffic;

use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Context as _;
use axum::http::StatusCode;
use axum::{Router, middleware};
use reqwest::Url;
use serde_json::json;
use sluicegate_monitor::{Card, Decision, Monitor};
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::context::Context;
use crate::live::Live;
use crate::terminal::say_line;
use console::Console;
pub use console::{Popup, invite};
use failure::Failure;
use identities::Identities;
use limits::{Limits, Rate};
use log::Level;
use mcp::Seats;
use metrics::Metrics;
use probes::Health;
use tls::{Tls, TlsOptions};
pub use tokens::Tokens;

/// The agent's name in the principal of an MCP client whose token names none.
pub const HTTP_AGENT: &str = "http";

/// How long work whose client has gone may take, after the last connection has ended.
const LAST_WORK: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Serve {
    /// The IP address and port; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7584", value_parser = address)]
    listen: SocketAddr,
    /// The address under which people reach this server, such as https://gate.corp.example
    #[arg(long, value_name = "URL", value_parser = origin)]
    public_url: Option<Url>,
    #[command(flatten)]
    tls: TlsOptions,
    #[command(flatten)]
    limits: Limits,
    /// How much to write to standard error; debug has every request and decision
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log: Level,
}

impl Serve {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        log::start(self.log)?;
        scopeguard::defer!(log::flush());
        let live = Live::start(context, |line| crate::confine::note(&line))?;
        let identities = Identities::load(&live)?;
        let tls = self.tls.load()?;
        replica::compare(&live, &identities.tokens, self.public_url.as_ref())?;
        let metrics = Arc::new(Metrics::default());
        let counted = Arc::clone(&metrics);
        live.current().watch(move |card, took| {
            counted.count_decision(card, took);
            log_decision(card, took);
        });
        let server = Server {
            console: Console::new(
                Arc::clone(&live),
                Some(Arc::clone(&identities)),
                self.public_url,
                tls.is_some(),
            )?,
            seats: Seats::new(&live)?,
            live,
            identities,
            tls,
            limits: self.limits,
            rate: Arc::new(Rate::new(self.limits.max_rate)),
            metrics,
            health: Arc::default(),
            stopping: watch::Sender::new(false),
        };
        let runtime = tokio::runtime::Runtime::new()?;
        let (seats, stopping) = (Arc::clone(&server.seats), server.stopping.subscribe());
        let served = runtime.block_on(seats.attend(stopping, server.listen(self.listen)));
        runtime.shutdown_timeout(LAST_WORK);
        served.map(|()| ExitCode::SUCCESS)
    }
}

fn log_decision(card: &Card, took: Duration) {
    let level = match card.decision {
        _ if card.reason_code == Some(sluicegate_monitor::Reason::InternalError) => Level::Error,
        Decision::Allow => Level::Debug,
        _ => Level::Info,
    };
    log::write(level, "decision", || {
        json!({
            "decision_id": card.decision_id,
            "tenant": card.tenant,
            "action": card.action,
            "decision": card.decision,
            "reason_code": card.reason_code,
            "duration_us": took.as_micros(),
        })
    });
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replacen("localhost:", "127.0.0.1:", 1)
        .parse()
        .map_err(|_| "expected an IP address and a port, such as 127.0.0.1:7584")
}

fn origin(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https") && url.path() == "/")
        .ok_or("expected an address with no path, such as https://gate.corp.example")
}

#[derive(Clone)]
struct Server {
    console: Arc<Console>,
    live: Arc<Live>,
    identities: Arc<Identities>,
    seats: Arc<Seats>,
    tls: Option<Tls>,
    limits: Limits,
    rate: Arc<Rate>,
    metrics: Arc<Metrics>,
    health: Arc<Health>,
    stopping: watch::Sender<bool>,
}

impl Server {
    async fn listen(self, address: SocketAddr) -> anyhow::Result<()> {
        let told_to_stop = stop_signal()?;
        let listener = TcpListener::bind(address).await.with_context(|| {
            format!("cannot listen on {address}; choose another address with --listen")
        })?;
        let address = listener.local_addr()?;
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        say_line(&format!("listening on {scheme}://{address}"))?;
        let is_shared = self.live.current().store().is_shared();
        let store = if is_shared { "postgresql" } else { "sqlite" };
        log::info(
            "started",
            json!({ "address": address, "store": store, "version": env!("CARGO_PKG_VERSION") }),
        );
        if !address.ip().is_loopback() && self.tls.is_none() {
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
            () = self.accept(listener) => true,
            ended = out_of_time => ended.map(|()| false)?,
        };
        self.stopping.send_replace(true);
        log::info("stopped", json!({ "drained": is_drained }));
        Ok(())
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
            .merge(Arc::clone(&self.console).router())
            .fallback(move || unknown(StatusCode::NOT_FOUND, "there is no such route"))
            .method_not_allowed_fallback(move || {
                unknown(
                    StatusCode::METHOD_NOT_ALLOWED,
                    "this route has no such method",
                )
            })
            .layer(middleware::from_fn_with_state(self.clone(), traffic::pass))
            .with_state(self.clone())
    }

    async fn stopped(&self) {
        let _ = self
            .stopping
            .subscribe()
            .wait_for(|&stopping| stopping)
            .await;
    }

    /// Runs blocking work on the monitor, to its end even if the client hangs up.
    async fn with_monitor<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Monitor) -> Result<T, sluicegate_monitor::Error> + Send + 'static,
    ) -> Result<T, Failure> {
        let live = Arc::clone(&self.live);
        Ok(tokio::task::spawn_blocking(move || work(&live.fresh())).await??)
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
