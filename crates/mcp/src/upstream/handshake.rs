//! Finding out which era a server speaks.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::timeout;

use super::connection::refused;
use super::{Connection, ServerError};
use crate::message::{Object, Reply, object};
use crate::peer::{Exchange, Peer};
use crate::protocol::{self, Era, LEGACY_VERSIONS, MODERN_VERSION, UNSUPPORTED_VERSION};

/// How long silence after the probe lasts before `initialize` is tried as well.
const PROBE_PATIENCE: Duration = Duration::from_secs(1);

/// What a server is told about the client.
#[derive(Clone)]
pub(crate) struct Greeting {
    /// The era to try first. It is the client's own, so that a server which speaks both behaves as
    /// it would with no gateway between them.
    pub era: Era,
    pub legacy_version: &'static str,
    pub capabilities: Value,
}

pub(super) async fn open(
    peer: Arc<Peer>,
    greeting: &Greeting,
    first: Era,
) -> Result<Connection, ServerError> {
    let opener = Opener { peer, greeting };
    let (era, welcome) = match first {
        Era::Legacy => opener.initialize_first().await?,
        Era::Modern => opener.probe_first().await?,
    };
    let peer = opener.peer;
    if era == Era::Legacy {
        peer.notify("notifications/initialized", &Object::new());
    }
    Ok(Connection {
        peer,
        era,
        welcome,
        declared: greeting.capabilities.clone(),
    })
}

type Opened = Result<(Era, Value), ServerError>;

struct Opener<'a> {
    peer: Arc<Peer>,
    greeting: &'a Greeting,
}

impl Opener<'_> {
    async fn initialize_first(&self) -> Opened {
        match self.initialize()?.reply().await? {
            Ok(welcome) => Ok((Era::Legacy, welcome)),
            Err(error) => modern_instead(self.probe()?, &error).await,
        }
    }

    async fn probe_first(&self) -> Opened {
        let mut probe = self.probe()?;
        if let Ok(reply) = timeout(PROBE_PATIENCE, probe.reply()).await {
            if let Some(welcome) = discovered(reply?)? {
                return Ok((Era::Modern, welcome));
            }
            let welcome = self.initialize()?.reply().await?;
            let welcome = welcome.map_err(|error| refused("initialize", &error))?;
            return Ok((Era::Legacy, welcome));
        }
        // The server either ignores the probe or is still starting, and will then read both
        // requests. Its answer to the later one tells which era it has settled on.
        let mut initialize = self.initialize()?;
        let (probed, initialized) = tokio::select! {
            biased;
            reply = probe.reply() => match discovered(reply?)? {
                None => (None, initialize.reply().await?),
                Some(welcome) => match timeout(PROBE_PATIENCE, initialize.reply()).await {
                    Ok(reply) => (Some(welcome), reply?),
                    Err(_) => (Some(welcome), Err(Value::Null)),
                },
            },
            reply = initialize.reply() => match reply? {
                Ok(welcome) => (None, Ok(welcome)),
                Err(error) => return modern_instead(probe, &error).await,
            },
        };
        probe.abandon();
        initialize.abandon();
        match (initialized, probed) {
            (Ok(welcome), _) => Ok((Era::Legacy, welcome)),
            (Err(_), Some(welcome)) => Ok((Era::Modern, welcome)),
            (Err(error), None) => Err(refused("initialize", &error)),
        }
    }

    fn initialize(&self) -> Result<Exchange, ServerError> {
        let mut params = object([
            ("protocolVersion", self.greeting.legacy_version.into()),
            ("capabilities", self.greeting.capabilities.clone()),
            ("clientInfo", protocol::identity()),
        ]);
        let exchange = self.peer.request("initialize", &mut params);
        exchange.ok_or(ServerError::Exited)
    }

    fn probe(&self) -> Result<Exchange, ServerError> {
        let mut params = Object::new();
        protocol::stamp_modern(&mut params, self.greeting.capabilities.clone());
        let exchange = self.peer.request("server/discover", &mut params);
        exchange.ok_or(ServerError::Exited)
    }
}

/// The server refused `initialize` with `error`, so only the probe can still succeed.
async fn modern_instead(mut probe: Exchange, error: &Value) -> Opened {
    let welcome = discovered(probe.reply().await?)?;
    let welcome = welcome.ok_or_else(|| refused("initialize", error))?;
    Ok((Era::Modern, welcome))
}

/// Reads the answer to the probe. `None` means that `initialize` is worth trying.
fn discovered(reply: Reply) -> Result<Option<Value>, ServerError> {
    let versions = match &reply {
        Ok(welcome) => &welcome["supportedVersions"],
        Err(error) if error["code"] == UNSUPPORTED_VERSION => &error["data"]["supported"],
        Err(_) => &Value::Null,
    };
    let Some(listed) = versions.as_array() else {
        return Ok(None);
    };
    let speaks = |version: &str| listed.iter().any(|listed| listed == version);
    if reply.is_ok() && speaks(MODERN_VERSION) {
        Ok(reply.ok())
    } else if LEGACY_VERSIONS.into_iter().any(speaks) {
        Ok(None)
    } else {
        Err(ServerError::Protocol(format!(
            "it speaks only the MCP revisions {versions}; a newer Sluicegate may know them"
        )))
    }
}
