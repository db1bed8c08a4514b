//! `/readyz` and `/metrics`, and the look at the store that both need.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde_json::{Value, json};
use sluicegate_monitor::Backlog;
use tokio::sync::Mutex;

use super::failure::Failure;
use super::{Server, log};

/// These routes need no token, so however often they are asked, the store is written to only this often.
const GOOD_FOR: Duration = Duration::from_millis(500);
const LONGEST_LOOK: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Health {
    pub is_draining: AtomicBool,
    /// Locked while the store is looked at.
    latest: Arc<Mutex<Option<Look>>>,
}

struct Look {
    made: Instant,
    backlog: Option<Backlog>,
}

pub async fn ready(State(server): State<Server>) -> Result<Json<Value>, Failure> {
    let trouble = if server.health.is_draining.load(Relaxed) {
        "this server is stopping"
    } else if look(&server).await.is_none() {
        "the state cannot be written; the server's log says why"
    } else {
        return Ok(Json(json!({ "status": "ok" })));
    };
    Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, trouble))
}

pub async fn metrics(State(server): State<Server>) -> impl IntoResponse {
    let (backlog, live) = (look(&server).await, &server.live);
    let monitor = live.current();
    let page = (server.metrics).render(
        monitor.policy().version(),
        live.trouble().is_some(),
        backlog,
    );
    (
        [(
            header::CONTENT_TYPE,
            "text/plain; version=0.0.4; charset=utf-8",
        )],
        page,
    )
}

/// `None` if the store fails, or is too slow.
async fn look(server: &Server) -> Option<Backlog> {
    let looking = async {
        let mut latest = Arc::clone(&server.health.latest).lock_owned().await;
        if let Some(look) = latest
            .as_ref()
            .filter(|look| look.made.elapsed() < GOOD_FOR)
        {
            return look.backlog;
        }
        let monitor = server.live.current();
        let look = move || {
            let found = monitor.store().check_health();
            match (
                &found,
                latest.as_ref().is_none_or(|look| look.backlog.is_some()),
            ) {
                (Err(error), true) => {
                    log::error("store_down", json!({ "message": error.to_string() }))
                }
                (Ok(_), false) => log::info("store_up", json!({})),
                _ => {}
            }
            let (made, backlog) = (Instant::now(), found.ok());
            latest.insert(Look { made, backlog }).backlog
        };
        tokio::task::spawn_blocking(look).await.ok()?
    };
    tokio::time::timeout(LONGEST_LOOK, looking).await.ok()?
}
