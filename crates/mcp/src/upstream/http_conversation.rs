//! The HTTP requests of one conversation with a remote server, in either era.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use axum::body::Bytes;
use reqwest::header::HeaderMap;
use reqwest::{Method, Response, StatusCode};
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::http_reply::Reading;
use super::remote::Remote;
use super::{Listener, connection};
use crate::http::events::Events;
use crate::http::headers;
use crate::http::headers::{EVENT_STREAM, Mirrored, SESSION, VERSION};
use crate::lock;
use crate::message::{Message, Object, Reply, member};
use crate::peer::{Event, NoReply, Peer};
use crate::protocol;
use crate::protocol::{List, META_VERSION, MODERN_VERSION};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Conversation {
    pub peer: Arc<Peer>,
    pub remote: Arc<Remote>,
    listener: Arc<dyn Listener>,
    /// The session and version headers agreed in a legacy server's answer to `initialize`.
    agreed: OnceLock<HeaderMap>,
    /// The `initialize` request that was answered so.
    pub(super) greeting: OnceLock<Bytes>,
    /// The arguments that are repeated in headers, by tool, as the server last listed it.
    mirrored: Mutex<HashMap<String, Mirrored>>,
    expired: watch::Sender<bool>,
}

impl Conversation {
    pub fn new(remote: Arc<Remote>, peer: Arc<Peer>, listener: Arc<dyn Listener>) -> Self {
        Self {
            peer,
            remote,
            listener,
            agreed: OnceLock::new(),
            greeting: OnceLock::new(),
            mirrored: Mutex::default(),
            expired: watch::Sender::new(false),
        }
    }

    pub async fn expired(&self) {
        self.expired
            .subscribe()
            .wait_for(|expired| *expired)
            .await
            .ok();
    }

    /// Sends a request, and delivers how it ended.
    pub async fn request(&self, id: &Value, method: &str, params: &Object, text: Vec<u8>) {
        let (headers, body) = (self.headers_for(method, params), Bytes::from(text));
        if method == "subscriptions/listen" {
            return self.keep_listening(id, headers, body).await;
        }
        let reply = self.ask(id, method, headers, body).await;
        if let (Ok(Ok(page)), "tools/list") = (&reply, method) {
            let tools = page["tools"].as_array().into_iter().flatten();
            lock(&self.mirrored).extend(
                tools.filter_map(|tool| {
                    Some((tool["name"].as_str()?.to_owned(), Mirrored::of(tool)))
                }),
            );
        }
        if matches!(reply, Err(NoReply::Expired)) {
            self.expire();
        }
        self.peer.deliver(id, Event::Done(reply));
    }

    /// Sends a notification or a response. A modern server takes neither.
    pub async fn tell(&self, text: Vec<u8>) {
        if let Some(agreed) = self.agreed.get() {
            self.send(Method::POST, agreed.clone(), text.into())
                .await
                .ok();
        }
    }

    /// Holds a legacy server's stream open, for what it says outside any request.
    pub async fn stand_by(&self) {
        let (mut events, mut pause, mut has_opened) = (Events::default(), Pause::default(), false);
        while !self.peer.is_silent() {
            match self.open_stream(&events).await {
                Ok(stream) if is_stream(&stream) => {
                    if std::mem::replace(&mut has_opened, true) {
                        self.assume_changes();
                    }
                    Reading::standing(self)
                        .events(stream, &mut events)
                        .await
                        .ok();
                }
                // A 404 means an expired session only if a stream has opened before. Otherwise the
                // server has no such route.
                Ok(refusal)
                    if refusal.status() == StatusCode::NOT_FOUND
                        && has_opened
                        && self.has_session() =>
                {
                    return self.expire();
                }
                Err(NoReply::Expired) if has_opened => return self.expire(),
                Ok(refusal) if !refusal.status().is_server_error() && !has_opened => return,
                _ => events = Events::default(),
            }
            pause.wait(events.retry).await;
        }
    }

    pub async fn end_session(&self) {
        if let Some(agreed) = self.agreed.get().filter(|_| self.has_session()) {
            self.send(Method::DELETE, agreed.clone(), Bytes::new())
                .await
                .ok();
        }
    }

    /// Opens a legacy server's stream, or takes up the one that `events` came from.
    pub async fn open_stream(&self, events: &Events) -> Result<Response, NoReply> {
        let mut headers = self.agreed.get().cloned().unwrap_or_default();
        if let Some(last) = events.last_id.as_ref().and_then(|last| last.parse().ok()) {
            headers.insert("last-event-id", last);
        }
        self.send(Method::GET, headers, Bytes::new()).await
    }

    pub fn is_legacy(&self) -> bool {
        self.agreed.get().is_some()
    }

    pub fn has_session(&self) -> bool {
        self.agreed
            .get()
            .is_some_and(|agreed| agreed.contains_key(SESSION))
    }

    pub fn hear(&self, message: Message, about: Option<u64>) {
        connection::receive(&self.peer, &*self.listener, message, about);
    }

    async fn ask(
        &self,
        id: &Value,
        method: &str,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Reply, NoReply> {
        let response = self.send(Method::POST, headers, body.clone()).await?;
        let session = response.headers().get(SESSION).cloned();
        let reply = Reading::of(self, id).reply(response, method).await?;
        if let (Ok(welcome), "initialize") = (&reply, method) {
            let version = welcome["protocolVersion"]
                .as_str()
                .and_then(|version| version.parse().ok());
            let given = [(SESSION, session), (VERSION, version)].into_iter();
            self.greeting.get_or_init(|| body);
            self.agreed.get_or_init(|| {
                given
                    .filter_map(|(name, value)| Some((name, value?)))
                    .collect()
            });
        }
        Ok(reply)
    }

    /// A subscription has no effect, so it is made again whenever its stream ends.
    async fn keep_listening(&self, id: &Value, headers: HeaderMap, body: Bytes) {
        let mut pause = Pause::default();
        loop {
            if let Ok(refusal @ Err(_)) = self
                .ask(id, "subscriptions/listen", headers.clone(), body.clone())
                .await
            {
                return self.peer.deliver(id, Event::Done(Ok(refusal)));
            }
            pause.wait(None).await;
            self.assume_changes();
        }
    }

    /// Marks the tool list as changed. A notice may have been missed, and no call may use an outdated definition.
    fn assume_changes(&self) {
        self.listener
            .notified(List::Tools.changed_notice(), Object::new(), None);
    }

    pub fn expire(&self) {
        self.peer.retire();
        self.expired.send_replace(true);
    }

    fn headers_for(&self, method: &str, params: &Object) -> HeaderMap {
        if protocol::meta(params, META_VERSION).is_none() {
            return self.agreed.get().cloned().unwrap_or_default();
        }
        let mut headers = HeaderMap::new();
        headers::add_standard(&mut headers, MODERN_VERSION, method, params);
        if let ("tools/call", Some(name)) = (method, member(params, "name").as_str())
            && let Some(mirrored) = lock(&self.mirrored).get(name)
        {
            mirrored.add(&mut headers, member(params, "arguments"));
        }
        headers
    }
}

pub fn is_stream(response: &Response) -> bool {
    response.status().is_success() && headers::has_type(response.headers(), EVENT_STREAM)
}

/// The wait before a stream is opened again. It grows while streams are short-lived.
pub struct Pause {
    next: Duration,
    since: Instant,
}

impl Default for Pause {
    fn default() -> Self {
        Self {
            next: FIRST_PAUSE,
            since: Instant::now(),
        }
    }
}

impl Pause {
    pub async fn wait(&mut self, asked: Option<Duration>) {
        if self.since.elapsed() > LONGEST_PAUSE {
            self.next = FIRST_PAUSE;
        }
        sleep(asked.map_or(self.next, |asked| asked.clamp(FIRST_PAUSE, LONGEST_PAUSE))).await;
        *self = Self {
            next: LONGEST_PAUSE.min(self.next * 2),
            since: Instant::now(),
        };
    }
}
