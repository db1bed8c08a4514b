//! Puts each request that would leave a sandbox to the monitor, as `sandbox.fetch` or `sandbox.send`.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sluicegate_core::Route;
use sluicegate_monitor::{
    Admission, Monitor, NewSession, Outcome, Permit, Policy, Principal, SessionId, ToolCall,
};
use sluicegate_sandbox::{Backend, Delivery, Gate, HostPattern, Receipt, Request};

use super::{Job, note};
use crate::context::{Context, user};

const POLL: Duration = Duration::from_millis(200);
/// A tool that retries would otherwise bury its own output.
const MOST_NOTES: usize = 5;
/// A shorter value of a server's entry is a setting, not a key.
const SHORTEST_KEY: usize = 8;

type Opened = Result<(Arc<Monitor>, SessionId), String>;

pub struct Egress {
    /// Most commands make no request, and never open the store.
    opened: LazyLock<Opened, Box<dyn FnOnce() -> Opened + Send>>,
    context: Context,
    own_keys: Vec<String>,
    notes: AtomicUsize,
}

impl Egress {
    pub fn new(policy: Policy, context: &Context, session: Option<String>, job: &Job) -> Self {
        let (own, key) = (context.clone(), job.compartment.clone());
        let open = move || {
            let mut monitor = own.monitor_of(policy)?;
            let session = match session {
                Some(id) => id.into(),
                None => monitor
                    .open_session(NewSession::ongoing(Principal::new(user(), "sandbox"), key))?,
            };
            monitor.learn_env_files(&session)?;
            Ok((Arc::new(monitor), session))
        };
        Self {
            opened: LazyLock::new(Box::new(|| {
                open().map_err(|error: sluicegate_monitor::Error| error.to_string())
            })),
            context: context.clone(),
            own_keys: job
                .own_keys
                .iter()
                .filter(|key| key.len() >= SHORTEST_KEY)
                .cloned()
                .collect(),
            notes: AtomicUsize::new(0),
        }
    }

    /// Decides and records the request, and waits for a person if it must.
    fn judge(&self, request: &Request, route: Route) -> Result<(Arc<Monitor>, Permit), String> {
        let (monitor, session) = self.opened.as_ref()?;
        let deadline = Instant::now() + monitor.policy().approval_wait();
        let call = ToolCall::proxied(
            request.only_fetches(),
            route,
            self.arguments(request, route),
        );
        let mut admission = monitor.admit(session, call);
        if let Admission::Wait(waiting) = &admission {
            crate::notice::waiting(&self.context, monitor, waiting.card());
            self.tell(
                monitor,
                request,
                &format!(
                    "it needs `sluicegate approve {}`",
                    waiting.card().decision_id
                ),
            );
        }
        loop {
            admission = match admission {
                Admission::Go(permit) => return Ok((Arc::clone(monitor), permit)),
                Admission::Stop(refusal) => return Err(refusal.message().to_owned()),
                Admission::Wait(waiting) if Instant::now() >= deadline => {
                    Admission::Stop(monitor.give_up(waiting))
                }
                Admission::Wait(waiting) => {
                    std::thread::sleep(POLL);
                    monitor.poll(waiting)
                }
            }
        }
    }

    fn arguments(&self, request: &Request, route: Route) -> Value {
        // A server may show its own key to a host that its sandbox names. Any other credential is a leak.
        let own_keys = if route == Route::Listed {
            self.own_keys.as_slice()
        } else {
            &[]
        };
        let text = |text: &str| {
            own_keys
                .iter()
                .fold(text.to_owned(), |text, key| text.replace(key, "(own key)"))
        };
        let headers: Vec<_> = request
            .headers
            .iter()
            .map(|(name, value)| text(&format!("{name}: {value}")))
            .collect();
        json!({
            "method": request.method,
            "host": request.url.host_str(),
            "url": text(request.url.as_str()),
            "headers": headers,
            "body": text(&String::from_utf8_lossy(&request.body)),
            // An approval binds the bytes, which the text above may not show.
            "body_sha256": hex::encode(Sha256::digest(&request.body)),
        })
    }

    /// Many tools do not show the proxy's answer.
    fn tell(&self, monitor: &Monitor, request: &Request, why: &str) {
        if self.notes.fetch_add(1, Ordering::Relaxed) < MOST_NOTES {
            let text = format!(
                "stopped {} {}: {why}",
                request.method,
                request.url.authority()
            );
            note(&monitor.policy().secrets().mask(&text));
        }
    }
}

impl Gate for Egress {
    fn admit(&self, request: &Request, host: &HostPattern) -> Result<Receipt, String> {
        let (monitor, permit) = self.judge(
            request,
            if host.is_any() {
                Route::Open
            } else {
                Route::Listed
            },
        )?;
        Ok(Box::new(move |delivery| {
            let outcome = match delivery {
                Delivery::Answered(..400) => Outcome::Committed(&Value::Null),
                Delivery::Answered(_) | Delivery::NotSent => Outcome::Failed,
                Delivery::Unknown => Outcome::Unknown,
            };
            monitor
                .settle(permit, outcome)
                .map(drop)
                .map_err(|error| error.to_string())
        }))
    }

    fn refused(&self, request: &Request, reason: &str) {
        // In `observe` mode the monitor lets it go, but the sandbox has not.
        if let Ok((monitor, permit)) = self.judge(request, Route::Barred) {
            monitor.settle(permit, Outcome::Failed).ok();
        }
        match &*self.opened {
            Ok((monitor, _)) => self.tell(monitor, request, reason),
            Err(error) => note(&format!("a refused request could not be recorded: {error}")),
        }
    }

    fn fell_back(&self, reason: &str) {
        note(&format!(
            "{reason}, so landlock confines this command, and with it {}. To accept that, set `backend = \"landlock\"` under [sandbox]",
            Backend::Landlock.gaps().join("; ")
        ));
    }
}
