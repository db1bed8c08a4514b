//! One connection to a server, lent to the gateways of many principals.
//!
//! Requests, replies and progress are matched by id. The server is told of no client capabilities,
//! so it has no questions for a client outside the result of a call.

use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};

use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use super::{Connection, Greeting, Link, Listener, ServerError, ServerSpec, Transport};
use crate::lock;
use crate::message::{METHOD_NOT_FOUND, Object, error};
use crate::peer::Peer;
use crate::protocol::{Era, LEGACY_VERSIONS};

/// A server that runs for as long as any gateway uses it.
pub struct Shared {
    spec: ServerSpec,
    running: tokio::sync::Mutex<Weak<Running>>,
}

struct Running {
    connection: Connection,
    borrowers: Arc<Borrowers>,
    /// A message stops the server, as does dropping this.
    stop: mpsc::UnboundedSender<()>,
    /// Closes when the server has ended.
    alive: watch::Receiver<()>,
}

pub(crate) struct Lease {
    running: Arc<Running>,
    _listener: Arc<dyn Listener>,
}

/// Boxed, because starting a shared server starts another.
type Leasing<'a> =
    Pin<Box<dyn Future<Output = Result<(Connection, Link), ServerError>> + Send + 'a>>;

impl Shared {
    pub fn around(spec: ServerSpec) -> ServerSpec {
        ServerSpec {
            startup_timeout: spec.startup_timeout,
            transport: Transport::Shared(Arc::new(Self {
                spec,
                running: Default::default(),
            })),
        }
    }

    pub(super) fn lease(&self, listener: Arc<dyn Listener>) -> Leasing<'_> {
        Box::pin(async move {
            let mut current = self.running.lock().await;
            let running = match current
                .upgrade()
                .filter(|running| !running.connection.peer.is_silent())
            {
                Some(running) => {
                    running.borrowers.add(&listener);
                    running
                }
                None => self.start(&listener).await?,
            };
            *current = Arc::downgrade(&running);
            let connection = running.connection.clone();
            Ok((
                connection,
                Link::Shared(Lease {
                    running,
                    _listener: listener,
                }),
            ))
        })
    }

    async fn start(&self, first: &Arc<dyn Listener>) -> Result<Arc<Running>, ServerError> {
        let greeting = Greeting {
            era: Era::Modern,
            legacy_version: LEGACY_VERSIONS[0],
            capabilities: json!({}),
        };
        let borrowers = Arc::new(Borrowers::default());
        borrowers.add(first);
        let (connection, mut link) = super::start(&self.spec, &greeting, borrowers.clone()).await?;
        let (stop, mut stopped) = mpsc::unbounded_channel();
        let (living, alive) = watch::channel(());
        let listening = connection.listen_for_changes();
        let peer = Arc::clone(&connection.peer);
        tokio::spawn(async move {
            tokio::select! {
                () = link.ended() => {}
                _ = stopped.recv() => {}
            }
            drop((listening, living));
            // Leave an expired session running, since its open requests may still be answered.
            if !peer.is_retired() {
                link.stop().await;
            }
        });
        Ok(Arc::new(Running {
            connection,
            borrowers,
            stop,
            alive,
        }))
    }
}

impl Lease {
    pub async fn ended(&mut self) {
        self.running.alive.clone().changed().await.ok();
    }

    /// A server that one borrower has given up on is stopped for all.
    pub fn give_back(self) {
        if self.running.connection.peer.is_silent() {
            self.running.stop.send(()).ok();
        }
    }
}

#[derive(Default)]
struct Borrowers(Mutex<Vec<Weak<dyn Listener>>>);

impl Borrowers {
    fn add(&self, listener: &Arc<dyn Listener>) {
        let mut borrowers = lock(&self.0);
        borrowers.retain(|borrower| borrower.strong_count() > 0);
        borrowers.push(Arc::downgrade(listener));
    }

    fn all(&self) -> Vec<Arc<dyn Listener>> {
        lock(&self.0).iter().filter_map(Weak::upgrade).collect()
    }
}

impl Listener for Borrowers {
    /// Sends the notification to every gateway. Each forwards only what it can match to its
    /// own calls and subscriptions.
    fn notified(&self, method: &str, params: Object, about: Option<u64>) {
        for borrower in self.all() {
            borrower.notified(method, params.clone(), about);
        }
    }

    fn asked(
        &self,
        server: &Arc<Peer>,
        id: Value,
        _method: String,
        _params: Object,
        _about: Option<u64>,
    ) {
        let why = "this server is shared, so there is no one client to ask";
        server.respond(&id, &Err(error(METHOD_NOT_FOUND, why)));
    }

    fn printed(&self, line: &str) {
        if let Some(any) = self.all().first() {
            any.printed(line);
        }
    }
}
