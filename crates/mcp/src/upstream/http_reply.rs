//! What a remote server's response says, and whether the request may have had its effect.

use reqwest::header::LOCATION;
use reqwest::{Response, StatusCode};
use serde_json::Value;

use super::http_conversation::{Conversation, Pause, is_stream};
use crate::http::events::Events;
use crate::http::why_failed;
use crate::json;
use crate::message::{INVALID_REQUEST, Message, Reply, error};
use crate::peer::NoReply;

/// How many consecutive attempts to resume a broken stream may fail.
const MAX_RESUMPTIONS: usize = 3;
/// What servers say, with the status 400, of a session that they do not know.
const OF_LOST_SESSIONS: &[&str] = &[
    "invalid session",
    "server not initialized",
    "session expired",
    "session id",
    "session not found",
    "unknown session",
];

pub struct Reading<'a> {
    conversation: &'a Conversation,
    /// The request whose reply is awaited.
    id: Option<u64>,
}

impl<'a> Reading<'a> {
    pub fn of(conversation: &'a Conversation, id: &Value) -> Self {
        Self {
            conversation,
            id: id.as_u64(),
        }
    }

    pub fn standing(conversation: &'a Conversation) -> Self {
        Self {
            conversation,
            id: None,
        }
    }

    pub async fn reply(&self, response: Response, method: &str) -> Result<Reply, NoReply> {
        if is_stream(&response) {
            return self.follow(response).await;
        }
        if !response.status().is_success() {
            return self.refusal(response, method).await;
        }
        match self.parse(&body(response).await?) {
            Message::Refused { fault, .. } => Err(NoReply::Unreadable(fault)),
            message => self
                .take(message)
                .unwrap_or_else(|| Err(NoReply::Broken("its response holds no answer".into()))),
        }
    }

    /// Passes messages on until the reply comes, or the stream ends without it.
    pub async fn events(
        &self,
        mut stream: Response,
        events: &mut Events,
    ) -> Result<Option<Reply>, NoReply> {
        events.restart();
        while let Ok(Some(bytes)) = stream.chunk().await {
            for data in events
                .feed(&bytes)
                .map_err(|fault| NoReply::Unreadable(fault.into()))?
            {
                if let Some(reply) = self.take(self.parse(&data)) {
                    tokio::spawn(read_out(stream));
                    return reply.map(Some);
                }
            }
        }
        Ok(None)
    }

    /// A legacy server can go on with a broken stream. The request itself is never made again.
    async fn follow(&self, first: Response) -> Result<Reply, NoReply> {
        let (mut events, mut pause) = (Events::default(), Pause::default());
        let (mut stream, mut failures) = (Some(first), 0);
        loop {
            if let Some(stream) = stream
                && let Some(reply) = self.events(stream, &mut events).await?
            {
                return Ok(reply);
            }
            if events.last_id.is_none()
                || !self.conversation.is_legacy()
                || failures == MAX_RESUMPTIONS
            {
                return Err(NoReply::Broken(
                    "the connection ended before the answer".into(),
                ));
            }
            pause.wait(events.retry).await;
            stream = self
                .conversation
                .open_stream(&events)
                .await
                .ok()
                .filter(is_stream);
            failures = if stream.is_some() { 0 } else { failures + 1 };
        }
    }

    async fn refusal(&self, response: Response, method: &str) -> Result<Reply, NoReply> {
        let status = response.status();
        let said = format!("it answered {status}");
        let elsewhere = response
            .headers()
            .get(LOCATION)
            .and_then(|to| response.url().join(to.to_str().ok()?).ok());
        let text = body(response).await.unwrap_or_default();
        let (is_ours, rpc_error) = match self.parse(&text) {
            Message::Response {
                id,
                reply: Err(error),
            } if error["code"].is_number() => (self.is_ours(&id), Some(error)),
            _ => (false, None),
        };
        // The specification says 404. Servers that follow the TypeScript examples say 400.
        let text = String::from_utf8_lossy(&text).to_lowercase();
        let lost_session = matches!(status, StatusCode::NOT_FOUND | StatusCode::GONE)
            || (status == StatusCode::BAD_REQUEST
                && OF_LOST_SESSIONS.iter().any(|it| text.contains(it)));
        let lost_session = lost_session && self.conversation.has_session();
        let is_greeting = matches!(method, "initialize" | "server/discover");
        match (status.as_u16(), rpc_error) {
            (401 | 403, _) => Err(NoReply::NotTaken(format!(
                "{said}; {}",
                self.conversation.remote.bearer.remedy()
            ))),
            (code @ 300..400, _) => {
                // The model reads why a call failed, and this name is the server's choice.
                let to = elsewhere
                    .filter(|_| is_greeting)
                    .map_or_else(String::new, |to| {
                        format!(" to {}", to.origin().ascii_serialization())
                    });
                let why = format!(
                    "it redirects{to}, where credentials are not taken; put the final address in its `url`"
                );
                // A 302 or 303 can mean that the request was carried out.
                Err(if matches!(code, 302 | 303) {
                    NoReply::Broken(why)
                } else {
                    NoReply::NotTaken(why)
                })
            }
            // The error may come from the tool itself, after its effect, so the call must not be repeated.
            (400, Some(error)) if is_ours && lost_session => {
                self.conversation.expire();
                Ok(Err(error))
            }
            _ if lost_session => Err(NoReply::Expired),
            (_, Some(error)) if is_ours || is_greeting => Ok(Err(error)),
            // The other era's greeting is worth trying.
            _ if is_greeting => Ok(Err(error(
                INVALID_REQUEST,
                format!("{said}; check its `url`"),
            ))),
            (400..500, _) if !matches!(status.as_u16(), 408 | 409 | 424 | 499) => {
                Err(NoReply::NotTaken(said))
            }
            _ => Err(NoReply::Broken(said)),
        }
    }

    fn parse(&self, text: &[u8]) -> Message {
        Message::read_with(text, |message| {
            self.conversation.remote.bearer.mask(message)
        })
    }

    /// Gives the reply that is awaited, and passes any other message on.
    fn take(&self, message: Message) -> Option<Result<Reply, NoReply>> {
        match message {
            Message::Response { id, reply } if self.is_ours(&id) => return Some(Ok(reply)),
            Message::Refused { envelope, fault }
                if !envelope.has_method
                    && envelope.id.as_ref().is_some_and(|id| self.is_ours(id)) =>
            {
                return Some(Err(NoReply::Unreadable(fault)));
            }
            message => self.conversation.hear(message, self.id),
        }
        None
    }

    /// Some servers echo a numeric id as a string.
    fn is_ours(&self, id: &Value) -> bool {
        self.id.is_some() && self.id == id.as_u64().or_else(|| id.as_str()?.parse().ok())
    }
}

async fn body(mut response: Response) -> Result<Vec<u8>, NoReply> {
    let broke = |cause| NoReply::Broken(format!("the connection broke ({})", why_failed(cause)));
    let mut body = Vec::new();
    while let Some(bytes) = response.chunk().await.map_err(broke)? {
        if body.len() + bytes.len() > json::MAX_BYTES {
            return Err(NoReply::Unreadable(json::Error::TooLarge.into()));
        }
        body.extend_from_slice(&bytes);
    }
    Ok(body)
}

/// A connection is used again only if its response was read to the end.
async fn read_out(mut stream: Response) {
    let rest = async { while let Ok(Some(_)) = stream.chunk().await {} };
    tokio::time::timeout(std::time::Duration::from_secs(1), rest)
        .await
        .ok();
}
