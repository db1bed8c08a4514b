//! Middleware for every request: limits on the way in, metrics and the log on the way out.

use std::net::SocketAddr;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::json;
use sluicegate_runtime::log::{self, Level};

use crate::failure::{Cause, Failure};
use crate::metrics::track;
use crate::server::Server;

/// Exempt from the limits, so that a busy server is not taken for a dead one.
const PROBES: [&str; 3] = ["/healthz", "/readyz", "/metrics"];

#[derive(Clone, Copy)]
pub struct Peer {
    pub address: SocketAddr,
    /// Its connection is over `--max-connections`.
    pub is_spare: bool,
}

pub async fn handle(State(server): State<Server>, request: Request, next: Next) -> Response {
    let (start, _counted) = (Instant::now(), track(&server.metrics.requests_in_flight));
    // The route's pattern is logged, and not the path or query, which the client controls.
    let route = request.extensions().get::<MatchedPath>().cloned();
    let route = route.as_ref().map_or("none", MatchedPath::as_str);
    let peer = request.extensions().get::<Peer>().copied();
    let method = request.method().clone();
    let is_probe = PROBES.contains(&route);
    let objection = (!is_probe).then(|| objection(&server, &request, peer, start));
    let response = match objection.flatten() {
        Some(failure) => failure.into_response(),
        None => next.run(request).await,
    };

    let (status, took) = (response.status(), start.elapsed());
    server.metrics.count_request(route, status.as_u16(), took);
    let level = match status {
        _ if is_probe => Level::Debug,
        _ if status.is_server_error() => Level::Error,
        _ if status.is_client_error() => Level::Info,
        _ => Level::Debug,
    };
    log::write(level, "request", || {
        json!({
            "method": format!("{:.16}", method.as_str()),
            "route": route,
            "status": status.as_u16(),
            "duration_us": took.as_micros(),
            "peer": peer.map(|peer| peer.address),
            "message": response.extensions().get::<Cause>().map(|cause| &cause.0),
        })
    });
    response
}

fn objection(
    server: &Server,
    request: &Request,
    peer: Option<Peer>,
    now: Instant,
) -> Option<Failure> {
    let limits = &server.limits;
    if peer.is_some_and(|peer| peer.is_spare) {
        let most = limits.max_connections;
        let message = format!(
            "this server has {most} connections, which is its --max-connections; try again"
        );
        return Some(Failure::new(StatusCode::SERVICE_UNAVAILABLE, message));
    }
    // Only the token counts, so that respelling `Bearer` does not reset the rate limit.
    let given = request.headers().get(header::AUTHORIZATION);
    let token = given.and_then(|value| value.to_str().ok()?.split_whitespace().last());
    let caller = token.ok_or(peer.map(|peer| peer.address.ip()));
    (!server.rate.admits(caller, now)).then(|| {
        let most = limits.max_rate;
        let message = format!(
            "over {most} requests in a second, which is this server's --max-rate; slow down"
        );
        Failure::new(StatusCode::TOO_MANY_REQUESTS, message)
    })
}
