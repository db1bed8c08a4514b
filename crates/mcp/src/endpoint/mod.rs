//! The MCP endpoint as one principal sees it.

pub(crate) mod reply;
pub(crate) mod session;

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use tokio::time::{Instant, timeout};

use self::reply::{PendingReply, Refusal};
use self::session::{Features, Session, Sessions};
use crate::gateway::guard::Guard;
use crate::gateway::{Client, Gateway, Origin, ServerEntry};
use crate::http::headers;
use crate::http::headers::{JSON, SESSION, VERSION};
use crate::message::{
    Fault, INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND, Message, Object,
    error, member,
};
use crate::peer::Peer;
use crate::protocol;
use crate::protocol::{Era, LEGACY_VERSIONS, META_VERSION, TRACEPARENT};
use crate::{blocking, json, lock};

const LONGEST_UPLOAD: Duration = Duration::from_secs(60);
/// A larger body is parsed as blocking work, so that it does not hold up other requests.
const QUICKLY_READ_BYTES: usize = 64 * 1024;

/// The servers and the guard of a new gateway.
pub type Backing = (Vec<ServerEntry>, Arc<dyn Guard>);

/// Serves all of one principal's clients. They share servers, which start with the first request.
pub struct Endpoint {
    back: Box<dyn Fn() -> Backing + Send + Sync>,
    /// A legacy server is told once what its client can do, so legacy clients that differ get
    /// servers of their own. Modern clients are under `None`.
    gateways: Mutex<HashMap<Option<Features>, Arc<Gateway>>>,
    sessions: Mutex<Sessions>,
    /// Each open response holds a clone, so the reference count shows whether any is open.
    in_use: Arc<()>,
}

impl Endpoint {
    /// `owner` names the principal; no other owner's endpoint takes this one's session ids.
    pub fn new(owner: String, back: impl Fn() -> Backing + Send + Sync + 'static) -> Self {
        Self {
            back: Box::new(back),
            gateways: Mutex::default(),
            sessions: Mutex::new(Sessions::new(owner)),
            in_use: Arc::default(),
        }
    }

    /// Answers an authenticated request. `time_left` is how long its credentials remain valid.
    pub async fn answer(&self, request: Request, time_left: Option<Duration>) -> Response {
        let (parts, body) = request.into_parts();
        let lapse = time_left.and_then(|left| Instant::now().checked_add(left));
        let has_session = parts.headers.contains_key(SESSION);
        let answered = match parts.method {
            Method::POST => return self.post(parts.headers, body, lapse).await,
            Method::GET if has_session => self.open_stream(&parts.headers, lapse),
            Method::DELETE if has_session => self.end_session(&parts.headers),
            _ => {
                let why = error(
                    INVALID_REQUEST,
                    "send MCP messages by POST; GET and DELETE need an `Mcp-Session-Id`",
                );
                let refusal = Refusal(StatusCode::METHOD_NOT_ALLOWED, why).answering(None);
                return ([(header::ALLOW, "POST")], refusal).into_response();
            }
        };
        answered.unwrap_or_else(|refusal| refusal.answering(None))
    }

    /// Whether a response, a stream or a call is open.
    pub fn is_busy(&self) -> bool {
        Arc::strong_count(&self.in_use) > 1
            || self.gateways().iter().any(|gateway| gateway.is_busy())
    }

    /// Ends the standing streams and all waiting for people. Calls that are running go on.
    pub fn close(&self) {
        lock(&self.sessions).close_streams();
        self.gateways().iter().for_each(|gateway| gateway.close());
    }

    /// Ends what is still open, so that each call is settled, and stops the servers.
    pub async fn stop(&self) {
        self.close();
        for gateway in self.gateways() {
            gateway.stop().await;
        }
    }

    async fn post(
        &self,
        headers: HeaderMap,
        body: axum::body::Body,
        lapse: Option<Instant>,
    ) -> Response {
        let message = match read(&headers, body).await {
            Ok(message) => message,
            // Close the connection, or the unread rest of the body would be taken for the next request.
            Err(refusal) => {
                return ([(header::CONNECTION, "close")], refusal.answering(None)).into_response();
            }
        };
        let Message::Request {
            id,
            method,
            mut params,
        } = message
        else {
            return self.hear(&headers, message);
        };
        if let Some(parent) = headers.get(TRACEPARENT).and_then(|it| it.to_str().ok())
            && protocol::meta(&params, TRACEPARENT).is_none()
        {
            protocol::set_meta(&mut params, TRACEPARENT, parent.into());
        }
        let is_modern = protocol::meta(&params, META_VERSION).is_some()
            || (method != "initialize" && !claims_legacy(&headers));
        let started = match is_modern {
            true => self
                .start_modern(headers, &id, method, params, lapse)
                .map(|answer| (answer, None)),
            false => self.start_legacy(&headers, &id, method, params),
        };
        match started {
            Ok((answer, session)) => {
                let mut response = answer.into_response().await;
                response
                    .headers_mut()
                    .extend(session.map(|session| (SESSION, session)));
                response
            }
            Err(refusal) => refusal.answering(Some(&id)),
        }
    }

    fn start_modern(
        &self,
        headers: HeaderMap,
        id: &Value,
        method: String,
        params: Object,
        lapse: Option<Instant>,
    ) -> Result<PendingReply, Refusal> {
        let version = protocol::meta(&params, META_VERSION).and_then(Value::as_str);
        let version = version.ok_or_else(|| {
            bad(error(
                INVALID_PARAMS,
                format!("put {META_VERSION} in `_meta`"),
            ))
        })?;
        headers::check_standard(&headers, version, &method, &params).map_err(bad)?;
        if matches!(&*method, "initialize" | "ping") {
            return Err(Refusal(
                StatusCode::NOT_FOUND,
                error(METHOD_NOT_FOUND, "Method not found"),
            ));
        }
        let lapse = lapse.filter(|_| method == "subscriptions/listen");
        let gateway = self.gateway(None)?;
        let (peer, outgoing) = Peer::on_one_stream();
        let client = gateway.join(Client::new(Arc::clone(&peer)));
        let origin = Origin {
            client: Arc::clone(&client),
            peer,
            headers: Some(headers),
        };
        gateway
            .request(origin, id.clone(), method, params)
            .map_err(bad)?;
        Ok(PendingReply {
            outgoing,
            era: Era::Modern,
            client,
            id: Some(id.clone()),
            lapse,
            _in_use: Arc::clone(&self.in_use),
        })
    }

    /// Starts a legacy request. Also returns the session's id, if the session is new.
    fn start_legacy(
        &self,
        headers: &HeaderMap,
        id: &Value,
        method: String,
        mut params: Object,
    ) -> Result<(PendingReply, Option<HeaderValue>), Refusal> {
        let mut new_id = None;
        let session_id = if method == "initialize" {
            let features = Features::of(member(&params, "capabilities"));
            params.insert("capabilities".into(), features.capabilities());
            new_id.insert(lock(&self.sessions).new_id(features)?)
        } else {
            session_id(headers)?
        };
        let Session { gateway, client } = self.session(session_id)?;
        let (peer, outgoing) = client.peer().beside();
        let origin = Origin {
            client: Arc::clone(&client),
            peer,
            headers: None,
        };
        gateway
            .request(origin, id.clone(), method, params)
            .map_err(bad)?;
        let answer = PendingReply {
            outgoing,
            era: Era::Legacy,
            client,
            id: Some(id.clone()),
            lapse: None,
            _in_use: Arc::clone(&self.in_use),
        };
        Ok((answer, new_id.and_then(|id| id.parse().ok())))
    }

    /// Handles a notification, a response or a malformed message.
    fn hear(&self, headers: &HeaderMap, message: Message) -> Response {
        let session = session_id(headers).and_then(|id| self.session(id));
        let response = match &message {
            Message::Refused { envelope, fault } => {
                bad(fault.to_error()).answering(envelope.id.as_ref())
            }
            _ => StatusCode::ACCEPTED.into_response(),
        };
        match (session, message) {
            (_, Message::Refused { envelope, .. })
                if envelope.has_method || !envelope.has_reply => {}
            (Ok(Session { gateway, client }), message) => gateway.receive(&client, message),
            (_, Message::Refused { .. }) => {}
            // No notification of the modern era means anything over HTTP.
            (_, Message::Notification { .. }) if !claims_legacy(headers) => {}
            (Err(refusal), _) => return refusal.answering(None),
        }
        response
    }

    fn open_stream(
        &self,
        headers: &HeaderMap,
        lapse: Option<Instant>,
    ) -> Result<Response, Refusal> {
        let client = self.session(session_id(headers)?)?.client;
        let (peer, outgoing) = client.peer().beside();
        client.replace_peer(peer);
        let answer = PendingReply {
            outgoing,
            era: Era::Legacy,
            client,
            id: None,
            lapse,
            _in_use: Arc::clone(&self.in_use),
        };
        Ok(answer.into_stream())
    }

    fn end_session(&self, headers: &HeaderMap) -> Result<Response, Refusal> {
        let id = session_id(headers)?;
        let mut sessions = lock(&self.sessions);
        sessions.features(id).ok_or_else(no_such_session)?;
        sessions.end(id);
        Ok(StatusCode::OK.into_response())
    }

    fn session(&self, id: &str) -> Result<Session, Refusal> {
        let mut sessions = lock(&self.sessions);
        if let Some(session) = sessions.find(id) {
            return Ok(session);
        }
        let features = sessions.features(id).ok_or_else(no_such_session)?;
        Ok(sessions.open(id, features, self.gateway(Some(features.declared()))?)?)
    }

    fn gateway(&self, kind: Option<Features>) -> io::Result<Arc<Gateway>> {
        let mut gateways = lock(&self.gateways);
        if let Some(gateway) = gateways.get(&kind) {
            return Ok(Arc::clone(gateway));
        }
        let (servers, guard) = (self.back)();
        let gateway = Gateway::new(servers, guard)?;
        gateways.insert(kind, Arc::clone(&gateway));
        Ok(gateway)
    }

    fn gateways(&self) -> Vec<Arc<Gateway>> {
        lock(&self.gateways).values().cloned().collect()
    }
}

async fn read(headers: &HeaderMap, body: axum::body::Body) -> Result<Message, Refusal> {
    let refuse = |status, why: &str| Refusal(status, error(INVALID_REQUEST, why));
    let too_large = || {
        Refusal(
            StatusCode::PAYLOAD_TOO_LARGE,
            Fault::from(json::Error::TooLarge).to_error(),
        )
    };
    if !headers::has_type(headers, JSON) {
        return Err(refuse(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "send `Content-Type: application/json`",
        ));
    }
    if body.size_hint().lower() > json::MAX_BYTES as u64 {
        return Err(too_large());
    }
    let bytes = timeout(LONGEST_UPLOAD, axum::body::to_bytes(body, json::MAX_BYTES)).await;
    let bytes = bytes.map_err(|_| {
        refuse(
            StatusCode::REQUEST_TIMEOUT,
            "the body took over a minute to arrive",
        )
    })?;
    let bytes = bytes.map_err(|_| too_large())?;
    Ok(match bytes.len() {
        ..QUICKLY_READ_BYTES => Message::read(&bytes),
        _ => blocking::run(|| Message::read(&bytes)),
    })
}

/// Whether the version header names a legacy revision or is absent, as it was in the first revisions.
fn claims_legacy(headers: &HeaderMap) -> bool {
    headers
        .get(VERSION)
        .is_none_or(|version| LEGACY_VERSIONS.iter().any(|legacy| version == legacy))
}

fn session_id(headers: &HeaderMap) -> Result<&str, Refusal> {
    let why = "send `initialize` first, and then its `Mcp-Session-Id` with each request";
    headers::text(headers, &SESSION).ok_or_else(|| bad(error(INVALID_REQUEST, why)))
}

fn no_such_session() -> Refusal {
    Refusal(
        StatusCode::NOT_FOUND,
        error(
            INVALID_REQUEST,
            "there is no such session; send `initialize` again",
        ),
    )
}

fn bad(error: Value) -> Refusal {
    Refusal(StatusCode::BAD_REQUEST, error)
}

impl From<io::Error> for Refusal {
    fn from(cause: io::Error) -> Self {
        Self(
            StatusCode::SERVICE_UNAVAILABLE,
            error(INTERNAL_ERROR, cause.to_string()),
        )
    }
}
