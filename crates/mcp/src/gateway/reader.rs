//! Calls that the guard makes for itself, whose answers the client never sees.

use std::sync::Arc;

use serde_json::Value;

use super::server::Server;
use crate::message::object;

/// The server of the call under decision.
#[derive(Clone)]
pub struct Reader(pub(super) Arc<Server>);

impl Reader {
    /// A tool's result, or `None` if the server gave none within its time-out.
    pub async fn call(&self, tool: &str, arguments: Value) -> Option<Value> {
        let params = object([("name", tool.into()), ("arguments", arguments)]);
        let connection = self.0.connection().await.ok()?;
        let mut exchange = connection.request("tools/call", params)?;
        let reply = tokio::time::timeout(self.0.entry.call_timeout, exchange.reply()).await;
        reply.ok()?.ok()?.ok()
    }
}
