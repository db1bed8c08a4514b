//! What a server asks of the client: elicitation, sampling and roots.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::oneshot;
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout};

use super::client::Client;
use super::guard::Topic;
use super::resources::internal;
use super::server::{OpenCall, Server};
use crate::lock;
use crate::message::{METHOD_NOT_FOUND, Object, Reply, error, member};
use crate::peer::{Event, Peer};
use crate::protocol;

/// How long a person has to answer.
pub(super) const ANSWER_PATIENCE: Duration = Duration::from_secs(600);
pub(super) const MAX_OPEN_QUESTIONS: usize = 256;

/// A legacy server's request, on its way to a modern client.
pub(super) struct Question {
    pub method: String,
    pub params: Object,
    pub answer: oneshot::Sender<Reply>,
}

/// The requests of one legacy server that the client has yet to answer.
#[derive(Default)]
pub(super) struct OpenQuestions {
    relays: Mutex<HashMap<Value, AbortHandle>>,
    last_closed: Mutex<Option<Instant>>,
}

impl OpenQuestions {
    /// Whether the server has been waiting for the client at any time in the last `period`.
    pub fn open_within(&self, period: Duration) -> bool {
        let closed = *lock(&self.last_closed);
        !lock(&self.relays).is_empty() || closed.is_some_and(|closed| closed.elapsed() < period)
    }

    pub fn withdraw(&self, id: &Value) {
        if let Some(relay) = lock(&self.relays).remove(id) {
            relay.abort();
            *lock(&self.last_closed) = Some(Instant::now());
        }
    }

    pub fn withdraw_all(&self) {
        lock(&self.relays)
            .drain()
            .for_each(|(_, relay)| relay.abort());
    }
}

impl Server {
    /// Takes a request from a legacy server to the client, and the answer back.
    pub fn relay_question(
        self: &Arc<Self>,
        asker: &Arc<Peer>,
        id: Value,
        method: String,
        params: Object,
        about: Option<u64>,
    ) {
        let mut relays = lock(&self.questions.relays);
        if relays.len() >= MAX_OPEN_QUESTIONS || relays.contains_key(&id) {
            let refusal = internal("too many open requests, or one with this id".into());
            return asker.respond(&id, &Err(refusal));
        }
        let (server, asker, key) = (Arc::clone(self), Arc::clone(asker), id.clone());
        let relay = tokio::spawn(async move {
            let reply = server.put_question(&asker, method, params, about).await;
            asker.respond(&id, &reply);
            server.questions.withdraw(&id);
        });
        relays.insert(key, relay.abort_handle());
    }

    /// Forwards a server's question to a client. If its call is unknown, any open call of this principal will do, since
    /// the answer goes back by the server's own request id.
    async fn put_question(
        &self,
        asker: &Peer,
        method: String,
        params: Object,
        about: Option<u64>,
    ) -> Reply {
        let call = self
            .concerned(about)
            .into_iter()
            .max_by_key(|call| !call.parked);
        let (client, stream) = match &call {
            Some(call) => (Arc::clone(&call.client), Arc::clone(&call.peer)),
            None => {
                let client = self.audience.legacy().last().ok_or_else(only_in_a_call)?;
                let stream = client.peer();
                (client, stream)
            }
        };
        if method == "roots/list" && !client.is_sole {
            return Err(error(METHOD_NOT_FOUND, "the client does not support roots"));
        }
        let Some(capabilities) = client.legacy_capabilities() else {
            return ask_through(call.ok_or_else(only_in_a_call)?, method, params).await;
        };
        let params = self.screen(&method, params, &capabilities)?;
        self.ask_legacy_client((&client, &stream), &method, params, Some(asker))
            .await
    }

    /// The question as the client is to see it, if the server may ask it and the client can answer.
    pub fn screen(
        &self,
        method: &str,
        mut params: Object,
        capabilities: &Value,
    ) -> Result<Object, Value> {
        let refuse = |why: &str| Err(error(METHOD_NOT_FOUND, why));
        let capability = match method {
            "elicitation/create" => "elicitation",
            "roots/list" => "roots",
            "sampling/createMessage" if self.entry.sampling => "sampling",
            "sampling/createMessage" => {
                return refuse("sampling is off for this server; `sampling = true` allows it");
            }
            _ => return refuse("the gateway does not pass this request on"),
        };
        if !capabilities[capability].is_object() {
            return refuse(&format!("the client does not support {capability}"));
        }
        if let Some(context) = params.get_mut("includeContext") {
            *context = "none".into();
        }
        params.shift_remove("task");
        self.inspected(Topic::Anything, params)
            .ok_or_else(|| internal("the request could not be checked".into()))
    }

    /// Sends a screened question. The client's progress on it goes to `asker`.
    pub async fn ask_legacy_client(
        &self,
        (client, stream): (&Client, &Arc<Peer>),
        method: &str,
        mut params: Object,
        asker: Option<&Peer>,
    ) -> Reply {
        let unanswered = || internal("the client did not answer".into());
        if member(&params, "mode") == "url" {
            // The legacy era requires an id, which a modern server does not give.
            let id = format!(
                "{}-{:x}",
                self.entry.name,
                getrandom::u64().unwrap_or_default()
            );
            params.entry("elicitationId").or_insert(id.into());
        }
        let token = protocol::meta(&params, "progressToken").cloned();
        let asking = async {
            client.ready().await;
            let mut exchange = stream.request(method, &mut params)?;
            loop {
                match (exchange.next().await, asker, &token) {
                    (Event::Done(reply), _, _) => return reply.ok(),
                    (Event::Progress(mut progress), Some(asker), Some(token)) => {
                        progress.insert("progressToken".into(), token.clone());
                        asker.notify("notifications/progress", &progress);
                    }
                    _ => {}
                }
            }
        };
        let reply = timeout(ANSWER_PATIENCE, asking).await;
        reply.ok().flatten().ok_or_else(unanswered)?
    }
}

/// A modern client can be asked only in the result of a call.
async fn ask_through(
    OpenCall { questions, .. }: OpenCall,
    method: String,
    params: Object,
) -> Reply {
    let (answer, answered) = oneshot::channel();
    questions
        .send(Question {
            method,
            params,
            answer,
        })
        .ok();
    answered.await.map_err(|_| only_in_a_call())?
}

fn only_in_a_call() -> Value {
    error(
        METHOD_NOT_FOUND,
        "this client can be asked only during a call",
    )
}
