//! The decision API. Each handler translates to one call of the monitor, and holds no policy.

mod access;
mod approvals;
mod calls;
mod fields;
mod probes;
mod roles;
mod sessions;

use axum::handler::Handler;
use axum::http::{Method, header};
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::failure::JsonResult;
use crate::server::Server;

const OPENAPI: &str = include_str!("openapi.json");

type Route = (Method, &'static str, MethodRouter<Server>);

pub fn router() -> Router<Server> {
    routes()
        .into_iter()
        .fold(Router::new(), |router, (_, path, handler)| {
            router.route(path, handler)
        })
}

#[rustfmt::skip]
fn routes() -> Vec<Route> {
    vec![
        get_route("/healthz", health),
        get_route("/readyz", probes::ready),
        get_route("/metrics", probes::metrics),
        get_route("/v1/openapi.json", openapi),
        post_route("/v1/sessions", sessions::open),
        post_route("/v1/sessions/{session_id}/requests", sessions::add_request),
        post_route("/v1/sessions/{session_id}/content", sessions::report_content),
        post_route("/v1/sessions/{session_id}/answer", sessions::check_answer),
        post_route("/v1/sessions/{session_id}/delegate", sessions::delegate),
        post_route("/v1/sessions/{session_id}/hand-back", sessions::hand_back),
        post_route("/v1/sessions/{session_id}/calls", calls::authorize),
        post_route("/v1/sessions/{session_id}/calls/{decision_id}/outcome", calls::report),
        get_route("/v1/sessions/{session_id}/calls/{decision_id}/approval", calls::wait),
        post_route("/v1/sessions/{session_id}/calls/{decision_id}/resume", calls::resume),
        post_route("/v1/sessions/{session_id}/calls/{decision_id}/cancel", calls::cancel),
        post_route("/v1/sessions/{session_id}/calls/{decision_id}/undo", calls::undo),
        get_route("/v1/keys", keys),
        get_route("/v1/roles", roles::list),
        post_route("/v1/roles/add", roles::add),
        post_route("/v1/roles/remove", roles::remove),
        get_route("/v1/grants", approvals::grants),
        get_route("/v1/approvals", approvals::list),
        post_route("/v1/approvals/approve", approvals::approve_all),
        post_route("/v1/approvals/deny", approvals::deny_all),
        post_route("/v1/approvals/{decision_id}/approve", approvals::approve),
        post_route("/v1/approvals/{decision_id}/deny", approvals::deny),
        post_route("/v1/approvals/{decision_id}/revoke", approvals::revoke),
    ]
}

fn get_route<T: 'static>(path: &'static str, handler: impl Handler<T, Server>) -> Route {
    (Method::GET, path, get(handler))
}

fn post_route<T: 'static>(path: &'static str, handler: impl Handler<T, Server>) -> Route {
    (Method::POST, path, post(handler))
}

async fn health() -> Json<Value> {
    Json(json!({ "status": "ok" }))
}

async fn keys(axum::extract::State(server): axum::extract::State<Server>) -> JsonResult {
    let keys = server.with_monitor(|monitor| monitor.store().public_keys());
    Ok(Json(keys.await?.to_json()))
}

async fn openapi() -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], OPENAPI)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_openapi_document_lists_exactly_the_routes() {
        let document = sluicegate_mcp::json::parse(OPENAPI.as_bytes()).unwrap();
        let mut documented = BTreeSet::new();
        for (path, operations) in document["paths"].as_object().unwrap() {
            for method in operations.as_object().unwrap().keys() {
                documented.insert(format!("{} {path}", method.to_uppercase()));
            }
        }
        let served = routes()
            .into_iter()
            .map(|(method, path, _)| format!("{method} {path}"));
        assert_eq!(documented, served.collect());
        assert_eq!(document["info"]["version"], env!("CARGO_PKG_VERSION"));
    }
}
