//! The other end of a JSON-RPC conversation: what we send it, and the replies that it owes us.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde_json::Value;
use tokio::sync::mpsc;

use crate::lock;
use crate::message::{Fault, Object, Reply, object};

/// A peer that leaves this much unread gets no further requests or notifications.
const MAX_BACKLOG_BYTES: usize = 128 * 1024 * 1024;
/// Unread events of one request. Past this, progress is dropped; the reply never is.
const MAX_EVENTS: usize = 4096;

pub(crate) struct Peer {
    /// `None` tells the transport to close.
    queue: mpsc::UnboundedSender<Option<Vec<u8>>>,
    backlog: Arc<AtomicUsize>,
    next_id: AtomicU64,
    heard: AtomicU64,
    /// `None` once the peer can no longer reply.
    waiting: Mutex<Option<BTreeMap<u64, mpsc::Sender<Event>>>>,
}

/// What a peer says about one of our requests, in the order it said it.
pub(crate) enum Event {
    Progress(Object),
    /// A `subscriptions/listen` is in force.
    Acknowledged,
    Done(Result<Reply, NoReply>),
}

#[derive(Debug, Clone, Copy, thiserror::Error)]
pub(crate) enum NoReply {
    #[error("it exited or closed its output")]
    Gone,
    #[error("its answer was refused: {0}")]
    Unreadable(Fault),
}

#[derive(Serialize, Default)]
struct Wire<'a> {
    jsonrpc: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    method: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    params: Option<&'a Object>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a Value>,
}

impl Peer {
    /// A peer, and the messages that a transport must carry to it.
    pub fn new() -> (Arc<Self>, Outgoing) {
        let (sender, queue) = mpsc::unbounded_channel();
        let backlog = Arc::new(AtomicUsize::new(0));
        let peer = Self {
            queue: sender,
            backlog: Arc::clone(&backlog),
            next_id: AtomicU64::new(1),
            heard: AtomicU64::new(0),
            waiting: Mutex::new(Some(BTreeMap::new())),
        };
        (Arc::new(peer), Outgoing { queue, backlog })
    }

    /// Sends a request, or returns `None` if nothing was sent. A progress token in `params` is
    /// replaced by the request's id, so that a peer can report only on what it was asked.
    pub fn request(self: &Arc<Self>, method: &str, params: &mut Object) -> Option<Exchange> {
        if self.is_congested() {
            return None;
        }
        let id = self.next_id.fetch_add(1, Relaxed);
        let meta = params.get_mut("_meta");
        if let Some(token) = meta.and_then(|meta| meta.get_mut("progressToken")) {
            *token = id.into();
        }
        let (sender, events) = mpsc::channel(MAX_EVENTS);
        lock(&self.waiting).as_mut()?.insert(id, sender);
        let peer = Arc::clone(self);
        let exchange = Exchange { peer, id, events };
        let sent = self.send(Wire {
            id: Some(&id.into()),
            method: Some(method),
            params: Some(params),
            ..Wire::default()
        });
        sent.then_some(exchange)
    }

    pub fn notify(&self, method: &str, params: &Object) {
        if !self.is_congested() {
            self.send(Wire {
                method: Some(method),
                params: Some(params).filter(|params| !params.is_empty()),
                ..Wire::default()
            });
        }
    }

    pub fn respond(&self, id: &Value, reply: &Reply) {
        self.send(Wire {
            id: Some(id),
            result: reply.as_ref().ok(),
            error: reply.as_ref().err(),
            ..Wire::default()
        });
    }

    /// Hands an event to whoever awaits request `id`, if anyone still does.
    pub fn deliver(&self, id: &Value, event: Event) {
        self.heard.fetch_add(1, Relaxed);
        // Some peers echo a numeric id as a string.
        let id = id.as_u64().or_else(|| id.as_str()?.parse().ok());
        let mut waiting = lock(&self.waiting);
        let (Some(id), Some(waiting)) = (id, waiting.as_mut()) else {
            return;
        };
        if matches!(event, Event::Done(_)) {
            waiting.remove(&id).map(|sender| sender.try_send(event));
        } else if let Some(sender) = waiting.get(&id).filter(|sender| sender.capacity() > 1) {
            sender.try_send(event).ok();
        }
    }

    /// How many replies and progress reports have come: a sign of life.
    pub fn heard(&self) -> u64 {
        self.heard.load(Relaxed)
    }

    /// Nothing more will be heard from the peer: fails every open request.
    pub fn fell_silent(&self) {
        lock(&self.waiting).take();
    }

    pub fn is_silent(&self) -> bool {
        lock(&self.waiting).is_none()
    }

    /// Closes the transport after what is already queued.
    pub fn hang_up(&self) {
        self.queue.send(None).ok();
    }

    pub fn is_congested(&self) -> bool {
        self.backlog.load(Relaxed) > MAX_BACKLOG_BYTES
    }

    fn send(&self, mut wire: Wire) -> bool {
        wire.jsonrpc = "2.0";
        serde_json::to_vec(&wire).is_ok_and(|text| {
            self.backlog.fetch_add(text.len(), Relaxed);
            self.queue.send(Some(text)).is_ok()
        })
    }

    /// Stops waiting for request `id`, and tells whether it was still open.
    fn forget(&self, id: u64) -> bool {
        let mut waiting = lock(&self.waiting);
        waiting.as_mut().and_then(|open| open.remove(&id)).is_some()
    }
}

/// The JSON texts bound for a peer.
pub(crate) struct Outgoing {
    queue: mpsc::UnboundedReceiver<Option<Vec<u8>>>,
    backlog: Arc<AtomicUsize>,
}

impl Outgoing {
    pub async fn next(&mut self) -> Option<Vec<u8>> {
        let text = self.queue.recv().await??;
        self.backlog.fetch_sub(text.len(), Relaxed);
        Some(text)
    }
}

/// A request that was sent. Dropping it before the reply cancels it.
pub(crate) struct Exchange {
    peer: Arc<Peer>,
    id: u64,
    events: mpsc::Receiver<Event>,
}

impl Exchange {
    pub async fn next(&mut self) -> Event {
        let event = self.events.recv().await;
        event.unwrap_or(Event::Done(Err(NoReply::Gone)))
    }

    pub async fn reply(&mut self) -> Result<Reply, NoReply> {
        loop {
            if let Event::Done(reply) = self.next().await {
                return reply;
            }
        }
    }

    /// Stops waiting, without telling the peer.
    pub fn abandon(self) {
        self.peer.forget(self.id);
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if self.peer.forget(self.id) {
            let params = object([("requestId", self.id.into())]);
            self.peer.notify("notifications/cancelled", &params);
        }
    }
}
