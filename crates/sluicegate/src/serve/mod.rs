//! `sluicegate serve`: the doors that are reached by HTTP.

mod access;
mod api;
mod console;
mod failure;
mod fields;
mod tokens;

use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use axum::Router;
use axum::http::StatusCode;
use reqwest::Url;
use sluicegate_monitor::Monitor;
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::context::Context;
use crate::live::Live;
use crate::terminal::say_line;
use console::Console;
pub use console::{Popup, invite};
use failure::Failure;
use tokens::Tokens;

/// How long requests in flight may take to finish once the server is told to stop.
const GRACE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Serve {
    /// The IP address and port; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7584", value_parser = address)]
    listen: SocketAddr,
    /// The address under which people reach this server, such as https://gate.corp.example
    #[arg(long, value_name = "URL", value_parser = origin)]
    public_url: Option<Url>,
}

impl Serve {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        let live = Live::start(context, |line| crate::confine::note(&line))?;
        let tokens = Arc::new(Tokens::load(&context.state)?);
        let server = Server {
            console: Console::new(
                Arc::clone(&live),
                Some(Arc::clone(&tokens)),
                self.public_url,
            )?,
            live,
            tokens,
            stopping: watch::Sender::new(false),
        };
        tokio::runtime::Runtime::new()?.block_on(server.listen(self.listen))?;
        Ok(ExitCode::SUCCESS)
    }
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
    tokens: Arc<Tokens>,
    stopping: watch::Sender<bool>,
}

impl Server {
    async fn listen(self, address: SocketAddr) -> anyhow::Result<()> {
        let told_to_stop = stop_signal()?;
        let listener = TcpListener::bind(address).await.with_context(|| {
            format!("cannot listen on {address}; choose another address with --listen")
        })?;
        say_line(&format!("listening on http://{}", listener.local_addr()?))?;
        if !address.ip().is_loopback() {
            eprintln!(
                "warning: other machines can reach {address}, and tokens travel unencrypted; \
                 put a TLS proxy in front of it"
            );
        }
        let server = self.clone();
        let serving = axum::serve(listener, self.router())
            .with_graceful_shutdown(async move { server.stopped().await });
        let grace_over = async {
            told_to_stop.await;
            self.stopping.send_replace(true);
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            served = serving => Ok(served?),
            () = grace_over => Ok(()),
        }
    }

    fn router(&self) -> Router {
        let unknown = |status, what: &'static str| async move {
            Failure::new(status, format!("{what}; /v1/openapi.json lists the routes"))
        };
        api::router()
            .merge(Arc::clone(&self.console).router())
            .fallback(move || unknown(StatusCode::NOT_FOUND, "there is no such route"))
            .method_not_allowed_fallback(move || {
                unknown(
                    StatusCode::METHOD_NOT_ALLOWED,
                    "this route has no such method",
                )
            })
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
