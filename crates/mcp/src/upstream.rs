//! One MCP server: starting it, agreeing on an era, and reading its lists.

mod connection;
mod environment;
mod handshake;
mod process;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::message::{METHOD_NOT_FOUND, Object, error};
use crate::peer::Peer;
use crate::protocol::{Era, LEGACY_VERSIONS, List};
pub(crate) use connection::{Connection, Listener};
pub(crate) use handshake::Greeting;
pub(crate) use process::Process;

/// How to start a server. It has no `Debug`, because any part of it may hold a secret.
#[derive(Clone)]
pub struct ServerSpec {
    pub command: String,
    pub args: Vec<String>,
    /// Added to the few variables that launchers need. Nothing else is inherited.
    pub env: Vec<(String, String)>,
    pub cwd: Option<PathBuf>,
    /// How long the server may take to answer its first request, and to read out a list.
    pub startup_timeout: Duration,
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
    let runtime = runtime.map_err(|cause| spec.cannot_run(cause))?;
    runtime.block_on(async {
        let (connection, process) = start(spec, &greeting, Arc::new(Unattended(printed))).await?;
        let tools = connection.list(List::Tools, spec.startup_timeout).await;
        process.stop().await;
        tools
    })
}

/// Starts a server and greets it. One that exits on the greeting of one era is started once more,
/// for the other's.
pub(crate) async fn start(
    spec: &ServerSpec,
    greeting: &Greeting,
    listener: Arc<dyn Listener>,
) -> Result<(Connection, Process), ServerError> {
    let attempt = async |era| {
        let (peer, outgoing) = Peer::new();
        let process = Process::spawn(spec, &peer, outgoing, &listener);
        let process = process.map_err(|cause| spec.cannot_run(cause))?;
        let opening = handshake::open(peer, greeting, era);
        let opened = tokio::time::timeout(spec.startup_timeout, opening).await;
        match opened.unwrap_or(Err(ServerError::TimedOut(spec.startup_timeout))) {
            Ok(connection) => Ok((connection, process)),
            Err(error) => {
                process.stop().await;
                Err(error)
            }
        }
    };
    match attempt(greeting.era).await {
        Err(ServerError::Exited) => attempt(greeting.era.other()).await,
        outcome => outcome,
    }
}

impl ServerSpec {
    fn cannot_run(&self, cause: std::io::Error) -> ServerError {
        let command = self.command.clone();
        ServerError::Spawn { command, cause }
    }
}

/// Listens to a server that has no client.
struct Unattended<F>(F);

impl<F: Fn(&str) + Send + Sync> Listener for Unattended<F> {
    fn notified(&self, _method: &str, _params: Object) {}

    fn asked(&self, server: &Arc<Peer>, id: Value, method: String, _params: Object) {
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
