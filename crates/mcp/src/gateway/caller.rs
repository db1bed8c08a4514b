//! One open request from the client, and the era in which to answer it.

use std::sync::Arc;

use axum::http::HeaderMap;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::client::{Client, Ending};
use crate::message::{INTERNAL_ERROR, INVALID_PARAMS, Object, Reply, error, member};
use crate::peer::Peer;
use crate::protocol::{
    self, Era, Level, META_CAPABILITIES, META_CLIENT, META_LOG_LEVEL, META_SERVER, META_VERSION,
    MODERN_VERSION, RESOURCE_NOT_FOUND, UNSUPPORTED_VERSION,
};

/// Where a request came from.
pub(crate) struct Origin {
    pub client: Arc<Client>,
    /// The stream for the answer, and for all that comes before it.
    pub peer: Arc<Peer>,
    /// The headers of a modern HTTP request, which repeat parts of its body.
    pub headers: Option<HeaderMap>,
}

pub(super) struct Caller {
    pub client: Arc<Client>,
    pub peer: Arc<Peer>,
    pub headers: Option<HeaderMap>,
    pub id: Value,
    pub era: Era,
    pub capabilities: Arc<Value>,
    /// The lowest log level that this request wants.
    pub level: Option<Level>,
    pub progress_token: Option<Value>,
    /// Whether a modern result must say how long it may be cached.
    cacheable: bool,
    ending: watch::Receiver<Option<Ending>>,
}

impl Caller {
    pub fn new(
        Origin {
            client,
            peer,
            headers,
        }: Origin,
        id: Value,
        method: &str,
        params: &Object,
    ) -> Result<Self, Value> {
        let (era, capabilities) = introduce(&client, method, params)?;
        let level = match (era, protocol::meta(params, META_LOG_LEVEL)) {
            (Era::Legacy, _) => Some(client.level()),
            (Era::Modern, None) => None,
            (Era::Modern, Some(name)) => Some(Level::read(name).ok_or_else(unknown_level)?),
        };
        Ok(Self {
            ending: client.open_request(&id)?,
            client,
            peer,
            headers,
            id,
            era,
            capabilities,
            level,
            progress_token: protocol::meta(params, "progressToken").cloned(),
            cacheable: method.ends_with("/list")
                || matches!(method, "server/discover" | "resources/read"),
        })
    }

    /// Waits until the request is cancelled or the gateway stops.
    pub async fn ended(&self) {
        self.ending.clone().wait_for(Option::is_some).await.ok();
    }

    pub fn is_cancelled(&self) -> bool {
        *self.ending.borrow() == Some(Ending::Cancelled)
    }

    /// Makes the client's `params` fit for a server of the given era.
    pub fn address(&self, params: &mut Object, era: Era, sampling: bool) {
        let ours = [
            META_VERSION,
            META_CAPABILITIES,
            META_CLIENT,
            META_LOG_LEVEL,
            "progressToken",
        ];
        protocol::remove_meta(params, &ours);
        if let Some(token) = &self.progress_token {
            protocol::set_meta(params, "progressToken", token.clone());
        }
        if era == Era::Modern {
            protocol::stamp_modern(params, mirror(&self.capabilities, sampling));
            if let Some(level) = self.level {
                protocol::set_meta(params, META_LOG_LEVEL, level.name());
            }
        }
    }

    pub fn respond(self, mut reply: Reply) {
        match &mut reply {
            _ if self.is_cancelled() => return,
            Ok(Value::Object(result)) => self.adapt_result(result),
            Err(error) if self.era == Era::Modern && error["code"] == RESOURCE_NOT_FOUND => {
                error["code"] = INVALID_PARAMS.into();
            }
            _ => {}
        }
        self.peer.respond(&self.id, &reply);
    }

    fn adapt_result(&self, result: &mut Object) {
        if self.era == Era::Legacy {
            result.shift_remove("resultType");
            protocol::remove_meta(result, &[META_SERVER]);
            return;
        }
        let kind = result.entry("resultType").or_insert("complete".into());
        if self.cacheable && kind == "complete" {
            // Forbid caching: what a client sees depends on its policy, and each read must be decided.
            result.insert("ttlMs".into(), 0.into());
            result.insert("cacheScope".into(), "private".into());
        }
        if protocol::meta(result, META_SERVER).is_some() {
            protocol::set_meta(result, META_SERVER, protocol::identity());
        }
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        self.client.close_request(&self.id);
    }
}

/// The era of a request, and the client capabilities that hold for it.
fn introduce(client: &Client, method: &str, params: &Object) -> Result<(Era, Arc<Value>), Value> {
    if method == "initialize" {
        let capabilities = Arc::new(member(params, "capabilities").clone());
        client.set_legacy_capabilities(Arc::clone(&capabilities));
        return Ok((Era::Legacy, capabilities));
    }
    let version = protocol::meta(params, META_VERSION);
    let declared = protocol::meta(params, META_CAPABILITIES).filter(|found| found.is_object());
    match (version, declared, client.legacy_capabilities()) {
        (Some(version), _, _) if version != MODERN_VERSION => Err(json!({
            "code": UNSUPPORTED_VERSION,
            "message": "Unsupported protocol version",
            "data": {"supported": [MODERN_VERSION], "requested": version},
        })),
        (Some(_), Some(declared), _) => Ok((Era::Modern, Arc::new(declared.clone()))),
        (None, _, _) if method == "ping" => Ok((Era::Legacy, Arc::default())),
        (None, _, Some(capabilities)) if method != "server/discover" => {
            client.mark_initialized();
            Ok((Era::Legacy, capabilities))
        }
        _ => Err(error(
            INVALID_PARAMS,
            format!(
                "send `initialize` first, or put {META_VERSION} and {META_CAPABILITIES} in `_meta`"
            ),
        )),
    }
}

/// The client capabilities to declare to a server: only those whose traffic the guard gets to see.
pub(super) fn mirror(capabilities: &Value, sampling: bool) -> Value {
    let mut mirrored = Object::new();
    for name in ["roots", "elicitation", "sampling"] {
        let Some(mut capability) = capabilities[name].as_object().cloned() else {
            continue;
        };
        // With this, a sampling request could read what other servers have said.
        capability.shift_remove("context");
        if name != "sampling" || sampling {
            mirrored.insert(name.into(), capability.into());
        }
    }
    mirrored.into()
}

pub(super) fn unknown_level() -> Value {
    error(
        INVALID_PARAMS,
        "the log level must be one of those of RFC 5424, such as `info`",
    )
}

pub(super) fn interrupted() -> Value {
    error(INTERNAL_ERROR, "the gateway is stopping")
}
