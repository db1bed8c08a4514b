//! `/readyz` and `/metrics`.

use std::sync::atomic::Ordering::Relaxed;

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use prometheus_client::encoding::prometheus_text::CONTENT_TYPE;
use serde_json::json;

use crate::failure::{Failure, JsonResult};
use crate::server::Server;

pub async fn ready(State(server): State<Server>) -> JsonResult {
    let trouble = if server.health.is_draining.load(Relaxed) {
        "this server is stopping"
    } else if server.health.check(&server.live).await.is_none() {
        "the state cannot be written; the server's log says why"
    } else {
        return Ok(Json(json!({ "status": "ok" })));
    };
    Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, trouble))
}

pub async fn metrics(State(server): State<Server>) -> impl IntoResponse {
    let (backlog, live) = (server.health.check(&server.live).await, &server.live);
    let monitor = live.current();
    let page = (server.metrics).render(
        monitor.policy().version(),
        live.reload_error().is_some(),
        backlog,
    );
    page.map(|page| ([(header::CONTENT_TYPE, CONTENT_TYPE)], page))
        .map_err(|_| Failure::new(StatusCode::SERVICE_UNAVAILABLE, "cannot encode the metrics"))
}
