//! The options of `sluicegate serve`, and putting a server together from them.

use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use sluicegate_monitor::{Card, Decision};
use sluicegate_runtime::log::{self, Level};
use sluicegate_runtime::{Context, LiveMonitor, spans};
use tokio::sync::watch;
use url::Url;

use crate::auth::Authenticator;
use crate::console::Console;
use crate::endpoints::Endpoints;
use crate::http::TlsOptions;
use crate::limits::{Limits, Rate};
use crate::metrics::Metrics;
use crate::replica;
use crate::server::Server;

/// How long blocking work may go on after the last connection has closed.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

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
        let live = LiveMonitor::start(context, |line| log::note(&line))?;
        spans::start();
        scopeguard::defer!(spans::flush());
        let auth = Authenticator::load(&live)?;
        let tls = self.tls.load()?;
        replica::compare(&live, &auth.tokens, self.public_url.as_ref())?;
        let metrics = Arc::new(Metrics::default());
        let counted = Arc::clone(&metrics);
        live.current().watch(move |card, took| {
            counted.count_decision(card, took);
            log_decision(card, took);
        });
        let server = Server {
            console: Console::new(
                Arc::clone(&live),
                Some(Arc::clone(&auth)),
                self.public_url.clone(),
                tls.is_some(),
            )?,
            endpoints: Endpoints::new(&live)?,
            live,
            auth,
            limits: self.limits,
            rate: Arc::new(Rate::new(self.limits.max_rate)),
            metrics,
            health: Arc::default(),
            stopping: watch::Sender::new(false),
        };
        let runtime = tokio::runtime::Runtime::new()?;
        let (endpoints, stopping) = (Arc::clone(&server.endpoints), server.stopping.subscribe());
        let served = runtime.block_on(
            endpoints.supervise(stopping, server.listen(self.listen, self.public_url, tls)),
        );
        runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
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
