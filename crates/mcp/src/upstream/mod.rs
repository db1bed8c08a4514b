//! One MCP server: starting it, agreeing on an era, and reading its lists.

mod connection;
mod environment;
pub(crate) mod group;
mod handshake;
pub(crate) mod http_conversation;
pub(crate) mod http_reply;
mod http_request;
mod process;
pub(crate) mod program;
mod remote;
mod shared;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::message::{METHOD_NOT_FOUND, Object, error};
use crate::peer::Peer;
use crate::protocol::{Era, LEGACY_VERSIONS, List};
pub(crate) use connection::{Connection, Listener};
pub(crate) use handshake::Greeting;
use process::Process;
pub use remote::{Bearer, Remote};
pub use shared::Shared;

/// How to reach a server. It has no `Debug`, because any part of it may hold a secret.
#[derive(Clone)]
pub struct ServerSpec {
    pub transport: Transport,
    /// How long the server may take to answer its first request, and to read out a list.
    pub startup_timeout: Duration,
}

#[derive(Clone)]
pub enum Transport {
    Stdio(Program),
    Http(Arc<Remote>),
    /// One connection, used by every gateway that is given a clone of this.
    Shared(Arc<Shared>),
}

#[derive(Clone)]
pub struct Program {
    pub command: String,
    pub args: Vec<String>,
    /// Added to the few variables that launchers need. Nothing else is inherited.
    pub env: Vec<(String, String)>,
    pub cwd: Option<PathBuf>,
}

/// Why a server is of no use. The text can quote the server or its command: mask and escape it
/// before showing it.
#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("cannot run `{command}`: {cause}; check the server's `command` and `cwd`")]
    Spawn {
        command: String,
        cause: std::io::Error,
    },
    #[error("it exited before it answered")]
    Exited,
    #[error("it did not answer within {0:?}; if it is only slow, raise its `startup_timeout`")]
    TimedOut(Duration),
    #[error("{0}")]
    Protocol(String),
}

/// Starts a server, reads its tools to the last page, and stops it with all that it started.
///
/// `capabilities` are the client capabilities to declare; some servers list more tools for a client
/// that can do more. `printed` gets each line that the server logs, raw. This call blocks, and must
/// not be made from async code: list several servers at once with a thread each.
pub fn list_tools(
    spec: &ServerSpec,
    capabilities: Value,
    printed: impl Fn(&str) + Send + Sync + 'static,
) -> Result<Vec<Value>, ServerError> {
    let greeting = Greeting {
        era: Era::Legacy,
        legacy_version: LEGACY_VERSIONS[0],
        capabilities,
    };
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().build();
    let runtime = runtime.map_err(|cause| ServerError::Protocol(cause.to_string()))?;
    runtime.block_on(async {
        let (connection, link) = start(spec, &greeting, Arc::new(Unattended(printed))).await?;
        let tools = connection.list(List::Tools, spec.startup_timeout).await;
        link.stop().await;
        tools
    })
}

/// Starts a server and greets it. One that exits on the greeting of one era is started once more,
/// for the other's.
pub(crate) async fn start(
    spec: &ServerSpec,
    greeting: &Greeting,
    listener: Arc<dyn Listener>,
) -> Result<(Connection, Link), ServerError> {
    match attempt(spec, greeting, greeting.era, &listener).await {
        Err(ServerError::Exited) => attempt(spec, greeting, greeting.era.other(), &listener).await,
        outcome => outcome,
    }
}

async fn attempt(
    spec: &ServerSpec,
    greeting: &Greeting,
    era: Era,
    listener: &Arc<dyn Listener>,
) -> Result<(Connection, Link), ServerError> {
    let (peer, outgoing) = match spec.transport {
        // A call can outlive its expired session, so its id must not clash with those of the next session.
        Transport::Http(_) => Peer::with_random_ids(),
        _ => Peer::new(),
    };
    let link = match &spec.transport {
        Transport::Stdio(program) => {
            let process = Process::spawn(program, &peer, outgoing, listener);
            let command = program.command.clone();
            Link::Process(Box::new(
                process.map_err(|cause| ServerError::Spawn { command, cause })?,
            ))
        }
        Transport::Http(remote) => Link::Remote(remote.connect(&peer, outgoing, listener)),
        Transport::Shared(shared) => return shared.lease(Arc::clone(listener)).await,
    };
    let opening = handshake::open(peer, greeting, era);
    let opened = tokio::time::timeout(spec.startup_timeout, opening).await;
    match opened.unwrap_or(Err(ServerError::TimedOut(spec.startup_timeout))) {
        Ok(connection) => Ok((connection, link)),
        Err(error) => {
            link.stop().await;
            Err(error)
        }
    }
}

impl ServerSpec {
    pub(crate) fn is_shared(&self) -> bool {
        matches!(self.transport, Transport::Shared(_))
    }
}

/// What carries a connection.
pub(crate) enum Link {
    Process(Box<Process>),
    Remote(remote::Carrier),
    Shared(shared::Lease),
}

impl Link {
    /// Waits until the connection is of no more use.
    pub async fn ended(&mut self) {
        match self {
            Self::Process(process) => process.ended().await,
            Self::Remote(carrier) => carrier.ended().await,
            Self::Shared(lease) => lease.ended().await,
        }
    }

    pub async fn stop(self) {
        match self {
            Self::Process(process) => process.stop().await,
            Self::Remote(carrier) => carrier.stop().await,
            Self::Shared(lease) => lease.give_back(),
        }
    }
}

/// Listens to a server that has no client.
struct Unattended<F>(F);

impl<F: Fn(&str) + Send + Sync> Listener for Unattended<F> {
    fn notified(&self, _method: &str, _params: Object, _about: Option<u64>) {}

    fn asked(
        &self,
        server: &Arc<Peer>,
        id: Value,
        method: String,
        _params: Object,
        _about: Option<u64>,
    ) {
        let reply = match method.as_str() {
            "roots/list" => Ok(json!({"roots": []})),
            _ => Err(error(METHOD_NOT_FOUND, "no client is connected")),
        };
        server.respond(&id, &reply);
    }

    fn printed(&self, line: &str) {
        self.0(line);
    }
}
