//! `/mcp`: finds out who is calling, and hands the request to that principal's endpoint.

use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Json, Router};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::auth::session_expired;
use crate::caller::Caller;
use crate::endpoints::Owner;
use crate::failure::Failure;
use crate::server::Server;

const PATH: &str = "/mcp";
const METADATA: &str = "/.well-known/oauth-protected-resource";

pub fn router() -> Router<Server> {
    Router::new()
        .route(PATH, any(handle))
        .route(&format!("{PATH}/"), any(handle))
        .route(METADATA, get(metadata))
        .route(&format!("{METADATA}{PATH}"), get(metadata))
}

async fn handle(State(server): State<Server>, request: Request) -> Response {
    let (owner, expires_at) = match admit(&server, request.headers()).await {
        Ok(admitted) => admitted,
        Err(failure) => return challenge(&server, request.headers(), failure),
    };
    let time_left = expires_at
        .map(|end| Duration::try_from(Timestamp::now().duration_until(end)).unwrap_or_default());
    match server.endpoints.get(owner).await {
        Ok(endpoint) => endpoint.answer(request, time_left).await,
        Err(failure) => failure.into_response(),
    }
}

/// Only the token chooses the session, so that a model cannot escape its labels by picking another.
async fn admit(
    server: &Server,
    headers: &HeaderMap,
) -> Result<(Owner, Option<Timestamp>), Failure> {
    if headers.contains_key(header::ORIGIN) && !server.console.is_own_origin(headers) {
        let message = "/mcp takes no requests from the pages of other sites";
        return Err(Failure::new(StatusCode::FORBIDDEN, message));
    }
    match server.auth.authenticate(headers).await? {
        Caller::Client {
            principal,
            expires_at,
        } => Ok((Owner::Principal(principal), Some(expires_at))),
        Caller::Agent { expires_at, .. }
            if expires_at.is_some_and(|end| end <= Timestamp::now()) =>
        {
            Err(session_expired())
        }
        Caller::Agent {
            session,
            expires_at,
        } => Ok((Owner::Session(session.into()), expires_at)),
        Caller::Host | Caller::Approver | Caller::Person { .. } => Err(Failure::new(
            StatusCode::FORBIDDEN,
            "this token is not one to give to an agent; `sluicegate token` makes one that is",
        )),
    }
}

/// Tells a client that lacks a good token where to get one (RFC 6750 and 9728).
fn challenge(server: &Server, headers: &HeaderMap, failure: Failure) -> Response {
    let mut response = failure.into_response();
    let monitor = server.live.current();
    let Some(oidc) = monitor.policy().oidc() else {
        return response;
    };
    let has_token = headers.contains_key(header::AUTHORIZATION);
    let error = match response.status() {
        StatusCode::UNAUTHORIZED if has_token => "error=\"invalid_token\", ",
        StatusCode::UNAUTHORIZED => "",
        StatusCode::FORBIDDEN if !headers.contains_key(header::ORIGIN) => {
            "error=\"insufficient_scope\", "
        }
        _ => return response,
    };
    let origin = server.console.origin(headers);
    let mut text = format!("Bearer {error}resource_metadata=\"{origin}{METADATA}{PATH}\"");
    if !oidc.scopes.is_empty() {
        text += &format!(", scope=\"{}\"", oidc.scopes.join(" "));
    }
    if let Ok(value) = HeaderValue::try_from(text) {
        response
            .headers_mut()
            .insert(header::WWW_AUTHENTICATE, value);
    }
    response
}

async fn metadata(
    State(server): State<Server>,
    headers: HeaderMap,
) -> Result<Json<Value>, Failure> {
    let monitor = server.live.current();
    let oidc = monitor.policy().oidc().ok_or_else(|| {
        let message = "this server has no [oidc] in its config; `sluicegate token` makes a token";
        Failure::new(StatusCode::NOT_FOUND, message)
    })?;
    let mut document = json!({
        "resource": format!("{}{PATH}", server.console.origin(&headers)),
        "resource_name": "Sluicegate",
        "authorization_servers": [oidc.issuer],
        "bearer_methods_supported": ["header"],
    });
    if !oidc.scopes.is_empty() {
        document["scopes_supported"] = json!(oidc.scopes);
    }
    Ok(Json(document))
}
