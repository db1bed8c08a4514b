//! The response to one HTTP request: a JSON body if the answer is the first thing to say, or else a
//! stream of events.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use crate::gateway::Client;
use crate::http::headers::{EVENT_STREAM, JSON};
use crate::message::METHOD_NOT_FOUND;
use crate::peer::{Outgoing, Sent};
use crate::protocol::{Era, HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_VERSION};

/// Proxies cut a connection that stays silent.
const KEEP_ALIVE: Duration = Duration::from_secs(10);

pub struct PendingReply {
    pub outgoing: Outgoing,
    pub era: Era,
    pub client: Arc<Client>,
    /// The request that is being answered. A standing stream has none.
    pub id: Option<Value>,
    /// When a standing stream ends, because the client's credentials do. A call that has begun is
    /// never cut short for that, or its outcome would be unknown.
    pub lapse: Option<Instant>,
    /// Keeps the endpoint from being taken for idle.
    pub _in_use: Arc<()>,
}

enum Next {
    Message(Sent),
    Silence,
    End,
}

impl PendingReply {
    pub async fn into_response(mut self) -> Response {
        match self.next().await {
            Next::Message(sent) if sent.is_response => {
                let status = match (self.era, sent.error_code) {
                    (Era::Modern, Some(METHOD_NOT_FOUND)) => StatusCode::NOT_FOUND,
                    (
                        Era::Modern,
                        Some(HEADER_MISMATCH | MISSING_CAPABILITY | UNSUPPORTED_VERSION),
                    ) => StatusCode::BAD_REQUEST,
                    _ => StatusCode::OK,
                };
                (status, [(header::CONTENT_TYPE, JSON)], sent.text).into_response()
            }
            first => self.stream_from(first),
        }
    }

    pub fn into_stream(self) -> Response {
        self.stream_from(Next::Silence)
    }

    fn stream_from(self, first: Next) -> Response {
        let events =
            futures_util::stream::unfold((self, Some(first)), |(mut answer, ahead)| async {
                let next = match ahead {
                    Some(next) => next,
                    None => answer.next().await,
                };
                let (event, ahead) = match next {
                    Next::Message(Sent {
                        text, is_response, ..
                    }) => (
                        [b"event: message\ndata: ", &*text, b"\n\n"].concat(),
                        is_response.then_some(Next::End),
                    ),
                    Next::Silence => (b":\n\n".to_vec(), None),
                    Next::End => return None,
                };
                Some((Ok::<_, Infallible>(event), (answer, ahead)))
            });
        let headers = [
            ("content-type", EVENT_STREAM),
            ("cache-control", "no-store"),
            ("x-accel-buffering", "no"),
        ];
        (headers, Body::from_stream(events)).into_response()
    }

    async fn next(&mut self) -> Next {
        let now = Instant::now();
        if self.lapse.is_some_and(|lapse| lapse <= now) {
            return Next::End;
        }
        let wake = self.lapse.into_iter().fold(now + KEEP_ALIVE, Instant::min);
        tokio::select! {
            biased;
            sent = self.outgoing.next() => sent.map_or(Next::End, Next::Message),
            () = sleep_until(wake) => Next::Silence,
        }
    }
}

impl Drop for PendingReply {
    /// A modern client cancels by hanging up. A legacy one has to say so.
    fn drop(&mut self) {
        if let (Era::Modern, Some(id)) = (self.era, &self.id) {
            self.client.cancel(id);
        }
    }
}

/// A request that is turned away before it starts.
pub struct Refusal(pub StatusCode, pub Value);

impl Refusal {
    pub fn answering(self, id: Option<&Value>) -> Response {
        let body = json!({"jsonrpc": "2.0", "id": id, "error": self.1});
        (self.0, axum::Json(body)).into_response()
    }
}
