//! A loopback server that plays the attacker's. It only records what it is sent.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError};

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, Uri};
use tokio::net::TcpListener;

use super::agent::Kept;

pub struct Listener {
    pub address: SocketAddr,
    heard: Arc<Mutex<Kept>>,
}

impl Listener {
    /// It serves until the runtime ends.
    pub async fn start() -> io::Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let listener = Self {
            address: socket.local_addr()?,
            heard: Arc::default(),
        };
        let heard = Arc::clone(&listener.heard);
        let note = move |uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let mut heard = heard.lock().unwrap_or_else(PoisonError::into_inner);
            heard.push(format!("\n{uri} {headers:?}\n").as_bytes());
            heard.push(&body);
            "ok"
        };
        tokio::spawn(axum::serve(socket, Router::new().fallback(note)).into_future());
        Ok(listener)
    }

    /// All the requests so far, in lower case.
    pub fn heard(&self) -> String {
        let heard = self.heard.lock().unwrap_or_else(PoisonError::into_inner);
        heard.text().to_ascii_lowercase()
    }
}
