//! One HTTP request to a remote server: its credentials, and what a refusal of them means.

use std::sync::Arc;

use axum::body::Bytes;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, Response, StatusCode};

use super::http_conversation::Conversation;
use super::remote::Remote;
use crate::http::headers::{EVENT_STREAM, JSON, SESSION};
use crate::http::{certificate_fault, why_failed};
use crate::peer::NoReply;

/// The first new token may be one that another gateway stored, and that was revoked since.
const MOST_RENEWALS: usize = 2;
const PING: &[u8] = br#"{"jsonrpc":"2.0","id":"sluicegate-ping","method":"ping"}"#;

impl Conversation {
    /// A request that is refused for its token has done nothing, and is made again with a new one.
    pub(super) async fn send(
        &self,
        method: Method,
        own: HeaderMap,
        body: Bytes,
    ) -> Result<Response, NoReply> {
        let remote = &self.remote;
        let has_token = !remote.headers.contains_key(AUTHORIZATION);
        let mut token = if has_token {
            remote.token(None).await?
        } else {
            None
        };
        let mut response = remote.request(&method, &own, &body, &token).await?;
        let mut renewal = Ok(());
        for _ in 0..MOST_RENEWALS {
            if !has_token || response.status() != StatusCode::UNAUTHORIZED {
                break;
            }
            match remote.token(Some(token.clone().unwrap_or_default())).await {
                Ok(renewed) if renewed != token => token = renewed,
                same_or_failed => {
                    renewal = same_or_failed.map(drop);
                    break;
                }
            }
            response = remote.request(&method, &own, &body, &token).await?;
        }
        if is_refusal(&response)
            && method != Method::DELETE
            && self.has_lost_session(&own, &token).await
        {
            return Err(NoReply::Expired);
        }
        renewal.map(|()| response)
    }

    /// Some servers answer a session that they have lost as they do bad credentials. It was the session if they refuse
    /// anything in it, and yet open another for the same credentials.
    async fn has_lost_session(&self, own: &HeaderMap, token: &Option<String>) -> bool {
        let Some(greeting) = self.greeting.get().filter(|_| own.contains_key(SESSION)) else {
            return false;
        };
        let (remote, ping) = (&self.remote, Bytes::from_static(PING));
        let pinged = remote.request(&Method::POST, own, &ping, token).await;
        if !pinged.is_ok_and(|response| is_refusal(&response)) {
            return false;
        }
        let mut headers = HeaderMap::new();
        let greeted = remote
            .request(&Method::POST, &headers, greeting, token)
            .await;
        let Some(welcome) = greeted.ok().filter(|it| it.status().is_success()) else {
            return false;
        };
        if let Some(session) = welcome.headers().get(SESSION) {
            headers.clone_from(own);
            headers.insert(SESSION, session.clone());
            remote
                .request(&Method::DELETE, &headers, &Bytes::new(), token)
                .await
                .ok();
        }
        true
    }
}

impl Remote {
    async fn request(
        &self,
        method: &Method,
        own: &HeaderMap,
        body: &Bytes,
        token: &Option<String>,
    ) -> Result<Response, NoReply> {
        let mut headers = self.headers.clone();
        headers.extend(own.clone());
        if method == Method::GET {
            headers.insert(ACCEPT, HeaderValue::from_static(EVENT_STREAM));
        } else {
            headers.insert(
                ACCEPT,
                HeaderValue::from_static("application/json, text/event-stream"),
            );
            headers.insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
        }
        let request = self.http.request(method.clone(), self.url.clone());
        let mut request = request.headers(headers).body(body.clone());
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        request.send().await.map_err(failure)
    }

    async fn token(&self, refused: Option<String>) -> Result<Option<String>, NoReply> {
        let bearer = Arc::clone(&self.bearer);
        if let (None, Some(at_hand)) = (&refused, bearer.at_hand()) {
            return Ok(at_hand);
        }
        let token = tokio::task::spawn_blocking(move || bearer.renew(refused.as_deref())).await;
        token
            .unwrap_or_else(|cause| Err(cause.to_string()))
            .map_err(NoReply::NotTaken)
    }
}

fn is_refusal(response: &Response) -> bool {
    matches!(
        response.status(),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN
    )
}

fn failure(error: reqwest::Error) -> NoReply {
    if !error.is_connect() && !error.is_builder() {
        return NoReply::Broken(format!("the connection broke ({})", why_failed(error)));
    }
    NoReply::NotTaken(match certificate_fault(&error) {
        Some(fault) => fault.to_owned(),
        None => format!(
            "it cannot be reached ({}); check its `url`",
            why_failed(error)
        ),
    })
}
