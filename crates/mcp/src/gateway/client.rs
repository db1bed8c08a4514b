//! What is known of the client, and how it is told things that it did not ask for.

use std::collections::hash_map::{Entry, HashMap};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::sync::watch;

use super::subscriptions::{Subscription, covers};
use crate::lock;
use crate::message::{INVALID_REQUEST, Object, error, member, object};
use crate::peer::Peer;
use crate::protocol::{self, Level, List, META_SUBSCRIPTION};

const MAX_OPEN_REQUESTS: usize = 4096;

pub(crate) struct Client {
    /// Whether the gateway has no other client, as on stdio.
    pub is_sole: bool,
    /// What a legacy client has subscribed to, by URI.
    pub(super) subscribed: Mutex<HashMap<String, Subscription>>,
    /// The stream for messages that belong to no request.
    peer: Mutex<Arc<Peer>>,
    state: watch::Sender<State>,
    /// Open requests, by the JSON text of their id.
    open: watch::Sender<HashMap<String, watch::Sender<Option<Ending>>>>,
    /// Each open `subscriptions/listen`, by its id, with its filter.
    listens: Mutex<HashMap<Value, Object>>,
}

#[derive(Default)]
struct State {
    /// Set by `initialize`, so only for a legacy client.
    capabilities: Option<Arc<Value>>,
    level: Option<Level>,
    welcomed: bool,
    initialized: bool,
    left: bool,
}

/// Why a request is given up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    /// By the client, which wants no answer.
    Cancelled,
    /// By the gateway, which is stopping.
    Interrupted,
}

impl Client {
    pub fn sole(peer: Arc<Peer>) -> Self {
        Self {
            is_sole: true,
            ..Self::new(peer)
        }
    }

    pub fn new(peer: Arc<Peer>) -> Self {
        Self {
            is_sole: false,
            subscribed: Mutex::default(),
            peer: Mutex::new(peer),
            state: watch::Sender::default(),
            open: watch::Sender::default(),
            listens: Mutex::default(),
        }
    }

    pub fn peer(&self) -> Arc<Peer> {
        Arc::clone(&lock(&self.peer))
    }

    /// Ends the client's stream, and goes on with another.
    pub fn replace_peer(&self, peer: Arc<Peer>) {
        std::mem::replace(&mut *lock(&self.peer), peer).hang_up();
    }

    pub fn legacy_capabilities(&self) -> Option<Arc<Value>> {
        self.state.borrow().capabilities.clone()
    }

    pub fn set_legacy_capabilities(&self, capabilities: Arc<Value>) {
        self.state
            .send_modify(|state| state.capabilities = Some(capabilities));
    }

    /// The level that a legacy client wants. Until it says, it gets all that servers log.
    pub fn level(&self) -> Level {
        self.state.borrow().level.unwrap_or(Level::DEBUG)
    }

    pub fn set_level(&self, level: Level) {
        self.state.send_modify(|state| state.level = Some(level));
    }

    pub fn mark_welcomed(&self) {
        self.state.send_modify(|state| state.welcomed = true);
    }

    pub fn mark_initialized(&self) {
        self.state
            .send_if_modified(|state| !std::mem::replace(&mut state.initialized, true));
    }

    /// Whether this is a legacy client whose `initialize` has been answered.
    pub fn is_welcomed(&self) -> bool {
        self.state.borrow().welcomed
    }

    /// Waits until a legacy client may be sent requests.
    pub async fn ready(&self) {
        let ready = |state: &State| (state.welcomed && state.initialized) || state.left;
        self.state.subscribe().wait_for(ready).await.ok();
    }

    pub fn leave(&self) {
        self.peer().fell_silent();
        self.state.send_modify(|state| state.left = true);
    }

    pub async fn left(&self) {
        self.state
            .subscribe()
            .wait_for(|state| state.left)
            .await
            .ok();
    }

    pub fn open_request(&self, id: &Value) -> Result<watch::Receiver<Option<Ending>>, Value> {
        let (sender, ending) = watch::channel(None);
        let mut refusal = None;
        self.open.send_modify(|open| {
            let is_full = open.len() >= MAX_OPEN_REQUESTS;
            match open.entry(id.to_string()) {
                Entry::Occupied(_) => refusal = Some("a request with this id is still open".into()),
                Entry::Vacant(_) if is_full => {
                    refusal = Some(format!(
                        "{MAX_OPEN_REQUESTS} requests are open; wait for one to end"
                    ));
                }
                Entry::Vacant(slot) => drop(slot.insert(sender)),
            }
        });
        refusal.map_or(Ok(ending), |why| Err(error(INVALID_REQUEST, why)))
    }

    pub fn close_request(&self, id: &Value) {
        self.open
            .send_modify(|open| drop(open.remove(&id.to_string())));
        lock(&self.listens).remove(id);
    }

    pub fn cancel(&self, id: &Value) {
        lock(&self.listens).remove(id);
        if let Some(request) = self.open.borrow().get(&id.to_string()) {
            request.send_replace(Some(Ending::Cancelled));
        }
    }

    pub fn interrupt_all(&self) {
        for request in self.open.borrow().values() {
            request.send_modify(|ending| *ending = ending.or(Some(Ending::Interrupted)));
        }
    }

    pub fn is_busy(&self) -> bool {
        !self.open.borrow().is_empty()
    }

    /// Whether it has anything that its session's id cannot bring back.
    pub fn has_state(&self) -> bool {
        self.is_busy()
            || self.peer().has_stream()
            || self.state.borrow().level.is_some()
            || !lock(&self.subscribed).is_empty()
    }

    pub async fn idle(&self) {
        self.open.subscribe().wait_for(HashMap::is_empty).await.ok();
    }

    /// Acknowledges `filter`, and delivers what it asks for until request `id` closes.
    pub fn listen(&self, id: &Value, filter: Object) {
        let mut acknowledgement = object([("notifications", filter.clone().into())]);
        protocol::set_meta(&mut acknowledgement, META_SUBSCRIPTION, id.clone());
        let mut listens = lock(&self.listens);
        self.peer()
            .notify("notifications/subscriptions/acknowledged", &acknowledgement);
        listens.insert(id.clone(), filter);
    }

    pub fn list_changed(&self, list: List) {
        self.announce(list.changed_notice(), Object::new(), true, |filter| {
            member(filter, list.changed_filter()) == true
        });
    }

    pub fn resource_updated(&self, params: Object) {
        let updated = member(&params, "uri").as_str().unwrap_or("").to_owned();
        let subscribed = self.is_sole
            || lock(&self.subscribed)
                .keys()
                .any(|uri| covers(uri, &updated));
        let covers = |uri: &Value| uri.as_str().is_some_and(|uri| covers(uri, &updated));
        self.announce(
            "notifications/resources/updated",
            params,
            subscribed,
            |filter| {
                let uris = member(filter, "resourceSubscriptions").as_array();
                uris.is_some_and(|uris| uris.iter().any(covers))
            },
        );
    }

    fn announce(
        &self,
        method: &str,
        mut params: Object,
        for_legacy: bool,
        wanted: impl Fn(&Object) -> bool,
    ) {
        if for_legacy && self.is_welcomed() {
            protocol::remove_meta(&mut params, &[META_SUBSCRIPTION]);
            self.peer().notify(method, &params);
        }
        for (id, _) in lock(&self.listens)
            .iter()
            .filter(|(_, filter)| wanted(filter))
        {
            protocol::set_meta(&mut params, META_SUBSCRIPTION, id.clone());
            self.peer().notify(method, &params);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_client_with_no_stream_request_or_level_can_be_forgotten() {
        let client = Client::new(Peer::without_stream());
        assert!(!client.has_state());
        let (peer, stream) = client.peer().beside();
        client.replace_peer(peer);
        assert!(client.has_state());
        drop(stream);
        client.open_request(&1.into()).unwrap();
        assert!(client.has_state());
        client.close_request(&1.into());
        assert!(!client.has_state());
        client.set_level(Level::DEBUG);
        assert!(client.has_state());
    }
}
