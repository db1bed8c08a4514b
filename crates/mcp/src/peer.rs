//! The other end of a JSON-RPC conversation: what we send it, and the replies that it owes us.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde_json::Value;
use tokio::sync::mpsc;

use crate::lock;
use crate::message::{Fault, Object, Reply, object};

/// A peer that leaves this much unread gets no further requests or notifications.
const MAX_BACKLOG_BYTES: usize = 128 * 1024 * 1024;
/// The same for each of the many streams that a peer can have over HTTP.
const MAX_STREAM_BACKLOG_BYTES: usize = 8 * 1024 * 1024;
/// Unread events of one request. Past this, progress is dropped; the reply never is.
const MAX_EVENTS: usize = 4096;

pub(crate) struct Peer {
    /// Absent without a transport. Sending `None` tells the transport to close.
    queue: Option<mpsc::UnboundedSender<Option<Sent>>>,
    backlog: Arc<AtomicUsize>,
    max_backlog: usize,
    ledger: Arc<Ledger>,
}

/// Our requests to a peer, whichever stream carried them.
struct Ledger {
    next_id: AtomicU64,
    heard: AtomicU64,
    retired: AtomicBool,
    /// `None` once the peer can no longer reply.
    waiting: Mutex<Option<BTreeMap<u64, mpsc::Sender<Event>>>>,
}

impl Ledger {
    fn with_random_ids() -> Arc<Self> {
        // Some peers keep an id in 32 bits.
        Self::counting_from(u64::from(getrandom::u32().unwrap_or_default() >> 2) + 1)
    }

    fn counting_from(first_id: u64) -> Arc<Self> {
        Arc::new(Self {
            next_id: AtomicU64::new(first_id),
            heard: AtomicU64::new(0),
            retired: AtomicBool::new(false),
            waiting: Mutex::new(Some(BTreeMap::new())),
        })
    }
}

/// One message, as JSON text.
pub(crate) struct Sent {
    pub text: Vec<u8>,
    pub is_response: bool,
    pub error_code: Option<i64>,
}

/// What a peer says about one of our requests, in the order it said it.
pub(crate) enum Event {
    Progress(Object),
    /// A `subscriptions/listen` is in force.
    Acknowledged,
    Done(Result<Reply, NoReply>),
}

#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum NoReply {
    #[error("it exited or closed its output")]
    Gone,
    #[error("its answer was refused: {0}")]
    Unreadable(Fault),
    /// The request may have arrived.
    #[error("{0}")]
    Broken(String),
    /// The request did not arrive, or was rejected before it was processed.
    #[error("{0}")]
    NotTaken(String),
    /// The request was turned away, and can be made again in a new session.
    #[error("it has ended its session")]
    Expired,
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
        Self::with(Ledger::counting_from(1), MAX_BACKLOG_BYTES)
    }

    /// A peer whose request ids start at random, so that they are unlikely to match another conversation's.
    pub fn with_random_ids() -> (Arc<Self>, Outgoing) {
        Self::with(Ledger::with_random_ids(), MAX_BACKLOG_BYTES)
    }

    /// Like [`Self::with_random_ids`], but reachable only through [`Self::beside`]. Thousands of these sit idle in
    /// memory, where an unused queue would be much of their size.
    pub fn without_stream() -> Arc<Self> {
        Arc::new(Self {
            queue: None,
            backlog: Arc::default(),
            max_backlog: MAX_BACKLOG_BYTES,
            ledger: Ledger::with_random_ids(),
        })
    }

    /// A peer that lasts as long as one HTTP stream.
    pub fn on_one_stream() -> (Arc<Self>, Outgoing) {
        Self::with(Ledger::counting_from(1), MAX_STREAM_BACKLOG_BYTES)
    }

    /// The same peer, reached by another stream.
    pub fn beside(&self) -> (Arc<Self>, Outgoing) {
        Self::with(Arc::clone(&self.ledger), MAX_STREAM_BACKLOG_BYTES)
    }

    fn with(ledger: Arc<Ledger>, max_backlog: usize) -> (Arc<Self>, Outgoing) {
        let (sender, queue) = mpsc::unbounded_channel();
        let backlog = Arc::new(AtomicUsize::new(0));
        let peer = Self {
            queue: Some(sender),
            backlog: Arc::clone(&backlog),
            max_backlog,
            ledger,
        };
        (Arc::new(peer), Outgoing { queue, backlog })
    }

    /// Sends a request, or returns `None` if nothing was sent. A progress token in `params` is
    /// replaced by the request's id, so that a peer can report only on what it was asked.
    pub fn request(self: &Arc<Self>, method: &str, params: &mut Object) -> Option<Exchange> {
        if self.is_congested() || self.is_retired() {
            return None;
        }
        let id = self.ledger.next_id.fetch_add(1, Relaxed);
        let meta = params.get_mut("_meta");
        if let Some(token) = meta.and_then(|meta| meta.get_mut("progressToken")) {
            *token = id.into();
        }
        let (sender, events) = mpsc::channel(MAX_EVENTS);
        lock(&self.ledger.waiting).as_mut()?.insert(id, sender);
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
        self.ledger.heard.fetch_add(1, Relaxed);
        // Some peers echo a numeric id as a string.
        let id = id.as_u64().or_else(|| id.as_str()?.parse().ok());
        let mut waiting = lock(&self.ledger.waiting);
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
        self.ledger.heard.load(Relaxed)
    }

    /// Nothing more will be heard from the peer: fails every open request.
    pub fn fell_silent(&self) {
        lock(&self.ledger.waiting).take();
    }

    /// The peer takes no new requests, but may still answer those that are open.
    pub fn retire(&self) {
        self.ledger.retired.store(true, Relaxed);
    }

    pub fn is_retired(&self) -> bool {
        self.ledger.retired.load(Relaxed)
    }

    /// Whether a new request would go unanswered.
    pub fn is_silent(&self) -> bool {
        self.is_retired() || lock(&self.ledger.waiting).is_none()
    }

    /// Closes the transport after what is already queued.
    pub fn hang_up(&self) {
        if let Some(queue) = &self.queue {
            queue.send(None).ok();
        }
    }

    pub fn has_stream(&self) -> bool {
        self.queue.as_ref().is_some_and(|queue| !queue.is_closed())
    }

    pub fn is_congested(&self) -> bool {
        self.backlog.load(Relaxed) > self.max_backlog
    }

    fn send(&self, mut wire: Wire) -> bool {
        let Some(queue) = &self.queue else {
            return false;
        };
        wire.jsonrpc = "2.0";
        serde_json::to_vec(&wire).is_ok_and(|text| {
            self.backlog.fetch_add(text.len(), Relaxed);
            let sent = Sent {
                text,
                is_response: wire.method.is_none(),
                error_code: wire.error.and_then(|error| error["code"].as_i64()),
            };
            queue.send(Some(sent)).is_ok()
        })
    }

    /// Stops waiting for request `id`, and tells whether it was still open.
    fn forget(&self, id: u64) -> bool {
        let mut waiting = lock(&self.ledger.waiting);
        waiting.as_mut().and_then(|open| open.remove(&id)).is_some()
    }
}

/// The JSON texts bound for a peer.
pub(crate) struct Outgoing {
    queue: mpsc::UnboundedReceiver<Option<Sent>>,
    backlog: Arc<AtomicUsize>,
}

impl Outgoing {
    pub async fn next(&mut self) -> Option<Sent> {
        let sent = self.queue.recv().await??;
        self.backlog.fetch_sub(sent.text.len(), Relaxed);
        Some(sent)
    }

    /// Takes nothing more. What is already queued can still be read.
    pub fn close(&mut self) {
        self.queue.close();
    }
}

/// A request that was sent. Dropping it before the reply cancels it.
pub(crate) struct Exchange {
    peer: Arc<Peer>,
    id: u64,
    events: mpsc::Receiver<Event>,
}

impl Exchange {
    pub fn id(&self) -> u64 {
        self.id
    }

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
