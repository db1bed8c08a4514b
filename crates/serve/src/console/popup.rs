//! The console inside a gateway, started and opened when a call first waits for a person.

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use sluicegate_gateway::ApprovalPage;
use sluicegate_monitor::{ApprovalState, Login};
use sluicegate_runtime::LiveMonitor;
use sluicegate_runtime::lock;
use sluicegate_runtime::notice::desktop;
use sluicegate_runtime::user;

use super::{Console, invite};

/// A visible page polls the inbox every second.
const WATCHED_WITHIN: Duration = Duration::from_secs(2);
/// How long an unanswered page keeps others from opening, so that an agent cannot bury the user in tabs.
const QUIET: Duration = Duration::from_secs(60);

pub struct Popup {
    live: Arc<LiveMonitor>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    serving: Option<(Arc<Console>, SocketAddr)>,
    /// The last page that was opened: when, and for which decision.
    opened: Option<(Instant, String)>,
}

impl Popup {
    pub fn new(live: Arc<LiveMonitor>) -> Self {
        Self {
            live,
            state: Mutex::default(),
        }
    }

    /// On a thread of its own, so that no page holds up a call.
    fn serve(&self) -> Result<(Arc<Console>, SocketAddr)> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let console = Console::new(Arc::clone(&self.live), None, None, false)?;
        let router: axum::Router = Arc::clone(&console).router();
        std::thread::Builder::new().spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()?;
            runtime.block_on(async {
                axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await
            })
        })?;
        Ok((console, address))
    }
}

impl ApprovalPage for Popup {
    fn show(&self, id: &str) -> Result<bool> {
        let monitor = self.live.current();
        if !monitor.policy().notices().opens_page || !desktop::is_present() {
            return Ok(false);
        }
        let mut state = lock(&self.state);
        let (console, address) = match state.serving.clone() {
            Some(serving) => serving,
            None => state.serving.insert(self.serve()?).clone(),
        };
        let watched_at = *lock(&console.watched_at);
        let is_unanswered = |(when, earlier): &(Instant, String)| {
            when.elapsed() < QUIET
                && monitor
                    .store()
                    .approval_state(earlier)
                    .is_ok_and(|state| state == ApprovalState::Pending)
        };
        if watched_at.is_some_and(|when| when.elapsed() < WATCHED_WITHIN)
            || state.opened.as_ref().is_some_and(is_unanswered)
        {
            return Ok(true);
        }
        // Any process can read the browser's command line, so the code goes in a private file.
        let code = invite(monitor.store(), &Login::new(&user(), None)?)?;
        let link = format!("http://{address}/#inbox/{id}?code={code}");
        let mut file = tempfile::Builder::new()
            .prefix("sign-in-")
            .suffix(".html")
            .tempfile_in(&self.live.context().state)?;
        write!(
            file,
            r#"<!doctype html><meta http-equiv="refresh" content="0;url={link}">"#
        )?;
        desktop::open(lock(&console.opener).insert(file).path())
            .context("cannot start a browser")?;
        state.opened = Some((Instant::now(), id.to_owned()));
        Ok(true)
    }
}

impl Drop for Popup {
    fn drop(&mut self) {
        if let Some((console, _)) = &lock(&self.state).serving {
            lock(&console.opener).take();
        }
    }
}
