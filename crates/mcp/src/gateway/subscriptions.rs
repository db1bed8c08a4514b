//! Change notices: `resources/subscribe` in the legacy era, `subscriptions/listen` in the modern.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::time::timeout;

use super::caller::Caller;
use super::resources::internal;
use super::server::Server;
use super::{Gateway, text};
use crate::lock;
use crate::message::{INVALID_PARAMS, Object, Reply, error, member, object};
use crate::peer::{Event, Exchange};
use crate::protocol::{Era, List, META_SUBSCRIPTION};
use crate::upstream::Connection;

/// A resource that a server has been asked to report on.
#[derive(Default)]
pub(super) struct Watched {
    subscribers: usize,
    /// The open `subscriptions/listen` of a modern server.
    stream: Option<Exchange>,
}

/// One subscriber's interest in a resource. The server is told when the last one is dropped.
pub(super) struct Subscription {
    server: Arc<Server>,
    uri: String,
}

impl Gateway {
    pub(super) async fn subscribe(&self, caller: &Caller, params: &Object) -> Reply {
        let uri = text(params, "uri")?;
        let subscription = self.owner(uri).await?.subscribe(uri).await?;
        lock(&caller.client.subscribed).insert(uri.to_owned(), subscription);
        Ok(json!({}))
    }

    pub(super) fn unsubscribe(&self, caller: &Caller, params: &Object) -> Reply {
        lock(&caller.client.subscribed).remove(text(params, "uri")?);
        Ok(json!({}))
    }

    /// Stays open until the client cancels it or leaves.
    pub(super) async fn listen(&self, caller: &Caller, params: &Object) -> Reply {
        let wanted = member(params, "notifications").as_object();
        let wanted =
            wanted.ok_or_else(|| error(INVALID_PARAMS, "`notifications` must be an object"))?;
        let mut granted = List::filter(|list| member(wanted, list.changed_filter()) == true);
        let mut held = Vec::new();
        if let Some(uris) = member(wanted, "resourceSubscriptions").as_array() {
            for uri in uris.iter().filter_map(Value::as_str) {
                if let Ok(server) = self.owner(uri).await {
                    held.extend(server.subscribe(uri).await);
                }
            }
            let uris = held.iter().map(|subscription| &*subscription.uri);
            granted.insert("resourceSubscriptions".into(), uris.collect());
        }
        caller.client.listen(&caller.id, granted);
        caller.client.left().await;
        Ok(json!({"_meta": {META_SUBSCRIPTION: caller.id}}))
    }
}

impl Server {
    async fn subscribe(self: Arc<Self>, uri: &str) -> Result<Subscription, Value> {
        let connection = self.connection().await.map_err(internal)?;
        let is_first = {
            let mut watched = lock(&self.watched);
            let watched = watched.entry(uri.to_owned()).or_default();
            watched.subscribers += 1;
            watched.subscribers == 1
        };
        let subscription = Subscription {
            server: Arc::clone(&self),
            uri: uri.to_owned(),
        };
        if is_first && connection.era == Era::Legacy {
            self.plain_reply(watch(&connection, uri)).await?;
        } else if is_first {
            let mut stream = watch(&connection, uri).ok_or_else(|| self.no_answer())?;
            let Ok(Event::Acknowledged) = timeout(self.entry.call_timeout, stream.next()).await
            else {
                let name = &self.entry.name;
                return Err(internal(format!(
                    "the server `{name}` did not take the subscription"
                )));
            };
            if let Some(watched) = lock(&self.watched).get_mut(uri) {
                watched.stream = Some(stream);
            }
        }
        Ok(subscription)
    }

    /// Asks a newly started server for the notices that are wanted. Those about its lists come for
    /// as long as the returned request is held.
    pub fn resubscribe(&self, connection: &Connection) -> Option<Exchange> {
        for (uri, watched) in lock(&self.watched).iter_mut() {
            watched.stream = watch(connection, uri);
        }
        // For a shared server, `Shared` makes this request once for everybody.
        (!self.entry.spec.is_shared()).then(|| connection.listen_for_changes())?
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut watched = lock(&self.server.watched);
        let Some(entry) = watched.get_mut(&self.uri) else {
            return;
        };
        entry.subscribers -= 1;
        if entry.subscribers > 0 {
            return;
        }
        watched.remove(&self.uri);
        if let Some(legacy) = self
            .server
            .current()
            .filter(|found| found.era == Era::Legacy && !self.server.entry.spec.is_shared())
        {
            legacy.tell(
                "resources/unsubscribe",
                object([("uri", self.uri.clone().into())]),
            );
        }
    }
}

fn watch(connection: &Connection, uri: &str) -> Option<Exchange> {
    match connection.era {
        Era::Legacy => connection.request("resources/subscribe", object([("uri", uri.into())])),
        Era::Modern => {
            let filter = json!({"resourceSubscriptions": [uri]});
            connection.request("subscriptions/listen", object([("notifications", filter)]))
        }
    }
}

/// An update may name a part of the resource that was subscribed to.
pub(super) fn covers(subscribed: &str, updated: &str) -> bool {
    updated.starts_with(subscribed)
}
