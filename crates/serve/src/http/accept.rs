//! Takes connections up to a limit, and lets their requests finish when the server stops.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use serde_json::json;
use sluicegate_runtime::log;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::tls::Tls;
use super::traffic::Peer;
use crate::metrics::track;
use crate::server::Server;

/// How many connections over the limit still get one reply: a health check's, or a 503. The rest
/// are closed unread.
const MOST_SPARE: usize = 64;
const LONGEST_FIRST_REQUEST: Duration = Duration::from_secs(10);
/// Load balancers keep a connection for 60 s, and fail a request if the server closes it first.
const LONGEST_IDLE: Duration = Duration::from_secs(75);
const LARGEST_HEAD: usize = 64 << 10;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(200);

impl Server {
    /// Returns when the server has stopped, and the last connection has ended.
    pub(super) async fn accept(&self, listener: TcpListener, tls: Option<Tls>) {
        let router = self.router();
        let slots = Arc::new(Semaphore::new(self.limits.max_connections as usize));
        let spare = Arc::new(Semaphore::new(MOST_SPARE));
        let mut connections = JoinSet::new();
        loop {
            let accepted = tokio::select! {
                () = self.stopped() => break,
                Some(_) = connections.join_next() => continue,
                accepted = listener.accept() => accepted,
            };
            let (stream, address) = match accepted {
                Ok(accepted) => accepted,
                Err(error) => {
                    let message = format!("cannot accept a connection: {error}");
                    log::error("accept_failed", json!({ "message": message }));
                    sleep(PAUSE_AFTER_FAILURE).await;
                    continue;
                }
            };
            let slot = Arc::clone(&slots).try_acquire_owned();
            let is_spare = slot.is_err();
            let Ok(slot) = slot.or_else(|_| Arc::clone(&spare).try_acquire_owned()) else {
                self.metrics.dropped_connections.inc();
                continue;
            };
            let _ = stream.set_nodelay(true);
            let (server, router, tls) = (self.clone(), router.clone(), tls.clone());
            connections.spawn(async move {
                let _counted = (slot, track(&server.metrics.connections));
                let Some(tls) = tls else {
                    return server
                        .serve_connection(stream, router, address, is_spare)
                        .await;
                };
                let opened = tokio::select! {
                    opened = tls.open(stream) => opened,
                    () = server.stopped() => None,
                };
                if let Some(stream) = opened {
                    server
                        .serve_connection(stream, router, address, is_spare)
                        .await;
                }
            });
        }
        drop(listener);
        while connections.join_next().await.is_some() {}
    }

    async fn serve_connection(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        router: Router,
        address: SocketAddr,
        is_spare: bool,
    ) {
        let (router, has_asked) = (TowerToHyperService::new(router), AtomicBool::new(false));
        let service = service_fn(|mut request: hyper::Request<hyper::body::Incoming>| {
            has_asked.store(true, Relaxed);
            request.extensions_mut().insert(Peer { address, is_spare });
            router.call(request)
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(LONGEST_IDLE)
            .max_buf_size(LARGEST_HEAD)
            .keep_alive(!is_spare)
            .serve_connection(TokioIo::new(stream), service);
        let mut connection = pin!(connection);
        let is_silent = async {
            sleep(LONGEST_FIRST_REQUEST).await;
            !has_asked.load(Relaxed)
        };
        // Connection errors are the client's doing, so they are not logged.
        tokio::select! {
            _ = &mut connection => return,
            true = is_silent => return,
            () = self.stopped() => connection.as_mut().graceful_shutdown(),
        }
        let _ = connection.await;
    }
}
