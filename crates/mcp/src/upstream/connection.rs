//! A conversation with a server, apart from any transport.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::ServerError;
use crate::message::{METHOD_NOT_FOUND, Message, Object, Reply, object};
use crate::peer::{Event, Exchange, NoReply, Peer};
use crate::protocol::{self, Era, List, META_SUBSCRIPTION};

const MAX_PAGES: usize = 10_000;
const MAX_ITEMS: usize = 100_000;

/// Receives a server's unsolicited messages, in order. `about` is the id of our request, if the transport shows that
/// the message belongs to one.
pub(crate) trait Listener: Send + Sync {
    fn notified(&self, method: &str, params: Object, about: Option<u64>);
    fn asked(
        &self,
        server: &Arc<Peer>,
        id: Value,
        method: String,
        params: Object,
        about: Option<u64>,
    );
    /// A line of the server's own log.
    fn printed(&self, line: &str);
}

#[derive(Clone)]
pub(crate) struct Connection {
    pub peer: Arc<Peer>,
    pub era: Era,
    /// The result of `initialize` or `server/discover`.
    pub welcome: Value,
    /// The client capabilities declared to the server.
    pub declared: Value,
}

impl Connection {
    pub fn offers(&self, capability: &str) -> bool {
        !self.welcome["capabilities"][capability].is_null()
    }

    /// Sends a request of our own.
    pub fn request(&self, method: &str, mut params: Object) -> Option<Exchange> {
        if self.era == Era::Modern {
            protocol::stamp_modern(&mut params, self.declared.clone());
        }
        self.peer.request(method, &mut params)
    }

    /// Sends a request whose answer is of no interest.
    pub fn tell(&self, method: &str, params: Object) {
        if let Some(exchange) = self.request(method, params) {
            exchange.abandon();
        }
    }

    /// Asks a modern server to say when its lists change, for as long as the request is held.
    pub fn listen_for_changes(&self) -> Option<Exchange> {
        let capabilities = &self.welcome["capabilities"];
        let filter = List::filter(|list| capabilities[list.capability()]["listChanged"] == true);
        if self.era == Era::Legacy || filter.is_empty() {
            return None;
        }
        self.request(
            "subscriptions/listen",
            object([("notifications", filter.into())]),
        )
    }

    /// Reads a list to its last page. Items with no name, and repeats of a name, are left out.
    pub async fn list(&self, list: List, limit: Duration) -> Result<Vec<Value>, ServerError> {
        // Hand-written servers often serve tools without declaring so.
        if list != List::Tools && !self.offers(list.capability()) {
            return Ok(Vec::new());
        }
        let pages = tokio::time::timeout(limit, self.pages(list)).await;
        let mut items = pages.map_err(|_| ServerError::TimedOut(limit))??;
        let mut seen = HashSet::new();
        items.retain(|item| {
            let key = item[list.key()].as_str();
            key.is_some_and(|key| seen.insert(key.to_owned()))
        });
        Ok(items)
    }

    async fn pages(&self, list: List) -> Result<Vec<Value>, ServerError> {
        let method = list.method();
        let mut items = Vec::new();
        let mut cursors = HashSet::new();
        let mut params = Object::new();
        while cursors.len() < MAX_PAGES && items.len() <= MAX_ITEMS {
            let mut exchange = self.request(method, params).ok_or(ServerError::Exited)?;
            let mut page = match exchange.reply().await? {
                Ok(page) => page,
                Err(error) if error["code"] == METHOD_NOT_FOUND => return Ok(items),
                Err(_) if !self.offers(list.capability()) => return Ok(items),
                Err(error) => return Err(refused(method, &error)),
            };
            if let Some(Value::Array(more)) = page.get_mut(list.member()) {
                items.append(more);
            }
            // A cursor that comes round again has nothing new behind it.
            match page["nextCursor"].as_str() {
                Some(cursor) if cursors.insert(cursor.to_owned()) => {
                    params = object([("cursor", cursor.into())]);
                }
                _ => return Ok(items),
            }
        }
        Err(ServerError::Protocol(format!(
            "its `{method}` has more than {MAX_PAGES} pages or {MAX_ITEMS} items"
        )))
    }
}

/// Routes one message from a server. Returns false if it was no message at all, but stray output.
pub(super) fn receive(
    server: &Arc<Peer>,
    listener: &dyn Listener,
    message: Message,
    about: Option<u64>,
) -> bool {
    let done = |id: &Value, reply: Result<Reply, NoReply>| server.deliver(id, Event::Done(reply));
    match message {
        Message::Response { id, reply } => done(&id, Ok(reply)),
        Message::Request { .. } | Message::Refused { .. } if server.is_congested() => {}
        Message::Request { id, method, .. } if method == "ping" => {
            server.respond(&id, &Ok(json!({})));
        }
        Message::Request { id, method, params } => {
            listener.asked(server, id, method, params, about)
        }
        Message::Notification { method, params } => match method.as_str() {
            "notifications/progress" => {
                let token = params.get("progressToken").cloned().unwrap_or_default();
                server.deliver(&token, Event::Progress(params));
            }
            "notifications/subscriptions/acknowledged" => {
                if let Some(id) = protocol::meta(&params, META_SUBSCRIPTION) {
                    server.deliver(id, Event::Acknowledged);
                }
            }
            _ => listener.notified(&method, params, about),
        },
        Message::Refused { envelope, fault } => match &envelope.id {
            Some(id) if envelope.is_rpc && envelope.has_method => {
                server.respond(id, &Err(fault.to_error()));
            }
            Some(id) if envelope.is_rpc => done(id, Err(NoReply::Unreadable(fault))),
            _ => return false,
        },
    }
    true
}

pub(super) fn refused(method: &str, error: &Value) -> ServerError {
    let reason = error["message"].as_str().unwrap_or("no reason given");
    ServerError::Protocol(format!("it refused `{method}`: {reason}"))
}

impl From<NoReply> for ServerError {
    fn from(cause: NoReply) -> Self {
        match cause {
            NoReply::Gone => Self::Exited,
            _ => Self::Protocol(cause.to_string()),
        }
    }
}
