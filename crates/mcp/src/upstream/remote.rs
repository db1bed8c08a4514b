//! A server that is reached by Streamable HTTP.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Url, redirect};
use serde_json::Value;
use tokio::task::{AbortHandle, JoinHandle, JoinSet};
use tokio::time::timeout;

use super::http_conversation::Conversation;
use super::{Listener, ServerError};
use crate::http::{http_client, why_failed};
use crate::message::{Message, member};
use crate::peer::{Event, NoReply, Outgoing, Peer};

/// How long an idle connection is reused. Many servers close one after five idle seconds, and a call that raced with
/// that would have an unknown outcome.
const CONNECTION_REST: Duration = Duration::from_secs(4);
/// How long a message that later ones depend on can hold them up.
const ORDER_PATIENCE: Duration = Duration::from_secs(10);
/// How long the last messages, and the end of the session, are waited for.
const PARTING_PATIENCE: Duration = Duration::from_secs(1);

/// Where a server is, and the credentials for it. Its connections are pooled.
pub struct Remote {
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    pub(super) http: reqwest::Client,
    pub(super) bearer: Arc<dyn Bearer>,
}

/// The access token for one server, which may change while it runs.
pub trait Bearer: Send + Sync {
    /// The token, if it is known without blocking. `Some(None)` means that there is none to send.
    fn at_hand(&self) -> Option<Option<String>>;

    /// Gets a token, blocking if need be. `refused` is one that the server has just rejected. The error
    /// says what the user should do.
    fn renew(&self, refused: Option<&str>) -> Result<Option<String>, String>;

    /// What to do about a server that wants credentials, or better ones.
    fn remedy(&self) -> String;

    /// Removes the tokens from a message of the server's.
    fn mask(&self, message: &mut Value);
}

impl Remote {
    pub fn new(
        url: &str,
        given: &[(String, String)],
        connect_timeout: Duration,
        bearer: Arc<dyn Bearer>,
    ) -> Result<Self, ServerError> {
        let url = Url::parse(url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| {
            ServerError::Protocol("its `url` is not an http:// or https:// address".into())
        })?;
        let mut headers = HeaderMap::new();
        for (name, value) in given {
            let (Ok(name), Ok(mut value)) = (
                HeaderName::try_from(name),
                HeaderValue::try_from(value.trim()),
            ) else {
                return Err(ServerError::Protocol(format!(
                    "its header `{name}` has a character that no header may have"
                )));
            };
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        let http = http_client(&url)
            .redirect(redirect::Policy::custom(only_to_the_same_place))
            .connect_timeout(connect_timeout)
            .pool_idle_timeout(CONNECTION_REST)
            .build();
        let http = http.map_err(|cause| {
            ServerError::Protocol(format!("cannot set up TLS: {}", why_failed(cause)))
        })?;
        Ok(Self {
            url,
            headers,
            http,
            bearer,
        })
    }

    pub(super) fn connect(
        self: &Arc<Self>,
        peer: &Arc<Peer>,
        outgoing: Outgoing,
        listener: &Arc<dyn Listener>,
    ) -> Carrier {
        let conversation = Arc::new(Conversation::new(
            Arc::clone(self),
            Arc::clone(peer),
            Arc::clone(listener),
        ));
        let pump = tokio::spawn(pump(Arc::clone(&conversation), outgoing));
        Carrier { conversation, pump }
    }
}

/// Web frameworks redirect to add or remove a last slash.
fn only_to_the_same_place(attempt: redirect::Attempt) -> redirect::Action {
    let place = |url: &Url| (url.origin(), url.path().trim_end_matches('/').to_owned());
    match (attempt.status().as_u16(), attempt.previous()) {
        (307 | 308, [first]) if place(first) == place(attempt.url()) => attempt.follow(),
        _ => attempt.stop(),
    }
}

/// Carries one conversation. Dropped after the session has expired, it lets open requests finish.
pub(crate) struct Carrier {
    conversation: Arc<Conversation>,
    pump: JoinHandle<()>,
}

impl Carrier {
    pub async fn ended(&mut self) {
        self.conversation.expired().await;
    }

    pub async fn stop(mut self) {
        self.conversation.peer.hang_up();
        timeout(PARTING_PATIENCE, &mut self.pump).await.ok();
        self.pump.abort();
        self.conversation.peer.fell_silent();
        timeout(PARTING_PATIENCE, self.conversation.end_session())
            .await
            .ok();
    }
}

impl Drop for Carrier {
    fn drop(&mut self) {
        if !self.conversation.peer.is_retired() {
            self.pump.abort();
        }
    }
}

/// Sends each outgoing message as a separate HTTP request.
async fn pump(conversation: Arc<Conversation>, mut outgoing: Outgoing) {
    let peer = &conversation.peer;
    let (mut requests, mut notices, mut standing) =
        (JoinSet::new(), JoinSet::new(), JoinSet::new());
    let mut open: HashMap<Value, AbortHandle> = HashMap::new();
    while !(peer.is_retired() && requests.is_empty()) {
        let sent = tokio::select! {
            sent = outgoing.next() => sent,
            Some(done) = requests.join_next() => {
                done.map(|id| open.remove(&id)).ok();
                continue;
            }
            Some(_) = notices.join_next() => continue,
            () = conversation.expired(), if requests.is_empty() => continue,
        };
        let Some(text) = sent.map(|sent| sent.text) else {
            break;
        };
        let conversation = Arc::clone(&conversation);
        match Message::read(&text) {
            Message::Request { id, method, params } => {
                let (key, sets_level) = (id.clone(), method == "logging/setLevel");
                let request = async move {
                    conversation.request(&id, &method, &params, text).await;
                    id
                };
                if sets_level {
                    timeout(ORDER_PATIENCE, request).await.ok();
                } else {
                    open.insert(key, requests.spawn(request));
                }
            }
            Message::Notification { method, .. } if method == "notifications/initialized" => {
                timeout(ORDER_PATIENCE, conversation.tell(text)).await.ok();
                standing.spawn(async move { conversation.stand_by().await });
            }
            Message::Refused { envelope, fault } => {
                let refusal = NoReply::NotTaken(fault.to_string());
                if let Some(id) = envelope.id.filter(|_| envelope.has_method) {
                    peer.deliver(&id, Event::Done(Err(refusal)));
                }
            }
            message => {
                if let Message::Notification { method, params } = message
                    && method == "notifications/cancelled"
                    && let Some(request) = open.remove(member(&params, "requestId"))
                {
                    request.abort();
                }
                notices
                    .spawn(async move { timeout(ORDER_PATIENCE, conversation.tell(text)).await });
            }
        }
    }
    outgoing.close();
    while let Some(sent) = outgoing.next().await {
        if let Message::Request { id, .. } = Message::read(&sent.text) {
            peer.deliver(&id, Event::Done(Err(NoReply::Expired)));
        }
    }
    peer.fell_silent();
    while notices.join_next().await.is_some() {}
}
