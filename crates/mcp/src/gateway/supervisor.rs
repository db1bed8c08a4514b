//! Keeps a server running: starts it, notices its end, and starts it again with back-off.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::server::{Server, State};
use crate::lock;
use crate::message::Object;
use crate::protocol::{Era, List};
use crate::upstream::{self, Connection, Greeting, Link, ServerError};

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A server that has run for this long starts again from the first back-off.
const STEADY: Duration = Duration::from_secs(30);
/// A remote server is asked for a new session at most this often.
const SHORTEST_SESSION: Duration = Duration::from_secs(1);
/// The least time that a server gets to show that it still lives.
const SHORTEST_HEALTH_CHECK: Duration = Duration::from_secs(5);

impl Server {
    pub async fn supervise(
        self: Arc<Self>,
        greeting: Greeting,
        mut stopping: watch::Receiver<bool>,
    ) {
        let mut running = None;
        tokio::select! {
            () = self.keep_running(greeting, &mut running) => {}
            _ = stopping.wait_for(|stopping| *stopping) => {}
        }
        if let Some(link) = running {
            link.stop().await;
        }
    }

    async fn keep_running(self: &Arc<Self>, mut greeting: Greeting, running: &mut Option<Link>) {
        let mut backoff = FIRST_BACKOFF;
        loop {
            let listener = Arc::new(Arc::clone(self));
            let cause = match upstream::start(&self.entry.spec, &greeting, listener).await {
                Ok((connection, link)) => {
                    greeting.era = connection.era;
                    let since = Instant::now();
                    let peer = Arc::clone(&connection.peer);
                    let cause = self.serve(Arc::new(connection), running.insert(link)).await;
                    // A remote server may end a session at any time, and calls wait for the next.
                    if peer.is_retired() {
                        *running = None;
                        sleep(SHORTEST_SESSION.saturating_sub(since.elapsed())).await;
                        continue;
                    }
                    if since.elapsed() >= STEADY {
                        backoff = FIRST_BACKOFF;
                    }
                    cause.to_owned()
                }
                Err(error) => {
                    // Some servers stop responding after the other era's handshake, so switch eras.
                    if matches!(error, ServerError::TimedOut(_)) {
                        greeting.era = greeting.era.other();
                    }
                    if matches!(self.state.send_replace(State::Down), State::Restarting) {
                        self.announce_lists();
                    }
                    format!("failed to start: {error}")
                }
            };
            self.log(&format!("{cause} (starting it again in {backoff:?})"));
            if let Some(link) = running.take() {
                link.stop().await;
            }
            sleep(backoff).await;
            backoff = LONGEST_BACKOFF.min(backoff * 2);
        }
    }

    /// Uses a connection until it ends. Returns the reason why it ended.
    async fn serve(&self, connection: Arc<Connection>, link: &mut Link) -> &'static str {
        lock(&self.first_up).get_or_insert_with(Instant::now);
        List::ALL
            .into_iter()
            .for_each(|list| self.mark_changed(list));
        let _listening = self.resubscribe(&connection);
        let before = self.state.send_replace(State::Up(Arc::clone(&connection)));
        let level = *lock(&self.level);
        if let Some(level) = level {
            self.set_level(level);
        }
        if !matches!(before, State::Starting) {
            self.announce_lists();
        }
        let cause = tokio::select! {
            () = link.ended() => "exited",
            () = self.wedged(&connection) => "stopped answering",
        };
        self.state.send_replace(State::Restarting);
        if !connection.peer.is_retired() {
            connection.peer.fell_silent();
        }
        self.questions.withdraw_all();
        cause
    }

    /// Returns if, after a call has timed out, the server shows no sign of life for as long again.
    async fn wedged(&self, connection: &Connection) {
        let patience = self.entry.call_timeout.max(SHORTEST_HEALTH_CHECK);
        let method = match connection.era {
            Era::Legacy => "ping",
            Era::Modern => "server/discover",
        };
        loop {
            self.suspect.notified().await;
            let heard = connection.peer.heard();
            let Some(mut check) = connection.request(method, Object::new()) else {
                return;
            };
            let silent = timeout(patience, check.reply()).await.is_err();
            if silent && connection.peer.heard() == heard && !self.questions.open_within(patience) {
                return;
            }
        }
    }

    fn announce_lists(&self) {
        for list in [List::Tools, List::Prompts, List::Resources] {
            self.audience.list_changed(list);
        }
    }
}
