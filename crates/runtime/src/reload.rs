//! The monitor of a long-running process, replaced whenever the config or the organisation's file changes.

use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::Duration;

use sluicegate_core::Compile;
use sluicegate_monitor::{Monitor, Policy, organisation_files};
use tokio::sync::watch;

use crate::context::{Context, user};
use crate::policy_files::{Versions, load, versions};
use crate::sync::lock;

/// How often the file is checked between calls.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A half-written config can be valid and lack its rules, so a file must stay unchanged this long.
const SETTLE_TIME: Duration = Duration::from_millis(300);
/// How many times a call waits for a file that keeps changing, before the old policy decides it.
const MOST_WAITS: usize = 5;

pub struct LiveMonitor {
    context: Context,
    monitor: RwLock<Arc<Monitor>>,
    /// The config and its pack files as they were when last read. Held during a reload, so that calls wait for it.
    read: Mutex<Versions>,
    /// The organisation's files as they were for the policy in force, even if there were none.
    applied: Mutex<Versions>,
    reload_error: Mutex<Option<String>>,
    reloads: watch::Sender<()>,
    say: Box<dyn Fn(String) + Send + Sync>,
}

impl LiveMonitor {
    /// `say` tells the operator of each reload, and of each file that was refused.
    pub fn start(
        context: &Context,
        say: impl Fn(String) + Send + Sync + 'static,
    ) -> anyhow::Result<Arc<Self>> {
        let (policy, read) = load(context, Compile::AtOnce);
        let policy = policy?;
        let live = Arc::new(Self {
            applied: Mutex::new(of_organisation(&policy, &read)),
            read: Mutex::new(read),
            monitor: RwLock::new(Arc::new(context.monitor_of(policy)?)),
            context: context.clone(),
            reload_error: Mutex::default(),
            reloads: watch::Sender::default(),
            say: Box::new(say),
        });
        let watched = Arc::downgrade(&live);
        std::thread::Builder::new().spawn(move || {
            while watched
                .upgrade()
                .map(|live| live.fresh().upkeep())
                .is_some()
            {
                std::thread::sleep(POLL_INTERVAL);
            }
        })?;
        Ok(live)
    }

    /// Reloads first if the file has changed, so that a change saved before a call applies to it.
    pub fn fresh(&self) -> Arc<Monitor> {
        self.reload_if_changed();
        self.current()
    }

    /// The monitor as last loaded. Unlike [`fresh`](Self::fresh), it never blocks.
    pub fn current(&self) -> Arc<Monitor> {
        Arc::clone(&self.monitor.read().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Why the file on disk is not the policy in force, if it is not.
    pub fn reload_error(&self) -> Option<String> {
        lock(&self.reload_error).clone()
    }

    pub fn reloads(&self) -> watch::Receiver<()> {
        self.reloads.subscribe()
    }

    fn reload_if_changed(&self) {
        let mut read = lock(&self.read);
        for _ in 0..MOST_WAITS {
            let version = versions(read.iter().map(|it| &it.0));
            if version == *read {
                return;
            }
            std::thread::sleep(SETTLE_TIME);
            let (loaded, named) = load(&self.context, Compile::AtOnce);
            if version == versions(read.iter().map(|it| &it.0)) {
                *read = version;
                let applied = loaded.as_ref().map(|it| of_organisation(it, &named));
                let applied = applied.unwrap_or_default();
                // A pack that cannot be used is watched too, so that mending it is noticed.
                let new = named
                    .into_iter()
                    .filter(|file| read.iter().all(|it| it.0 != file.0));
                let new = Vec::from_iter(new);
                read.extend(new);
                return match loaded.and_then(|policy| self.current().with_policy(policy)) {
                    Ok(next) => {
                        *lock(&self.applied) = applied;
                        self.adopt(Arc::new(next));
                    }
                    Err(error) => self.refuse(&error.to_string()),
                };
            }
        }
        if self.is_behind_organisation() {
            self.refuse("the policy's files keep changing");
        }
    }

    fn is_behind_organisation(&self) -> bool {
        let applied = lock(&self.applied);
        *applied != versions(applied.iter().map(|it| &it.0))
    }

    fn adopt(&self, next: Arc<Monitor>) {
        let was_refused = lock(&self.reload_error).take().is_some();
        let version = next.policy().version();
        if version == self.current().policy().version() && !was_refused {
            return;
        }
        self.record(next.note_reload(&user(), None));
        let earlier = self.current();
        for name in next.policy().servers().keys() {
            if launch(earlier.policy(), name) != launch(next.policy(), name) {
                (self.say)(format!(
                    "the server `{name}` is new or starts differently; that takes a restart of the gateway"
                ));
            }
        }
        *self.monitor.write().unwrap_or_else(PoisonError::into_inner) = Arc::clone(&next);
        self.reloads.send_replace(());
        (self.say)(format!("policy reloaded: version {version}"));
    }

    fn refuse(&self, error: &str) {
        let monitor = self.current();
        // The first problem is enough to say that there is one.
        let first_line = error.lines().next().unwrap_or_default();
        let cause = monitor.policy().secrets().mask(first_line).into_owned();
        self.record(monitor.note_reload(&user(), Some(&cause)));
        // Otherwise a user could hold the organisation's change off, by keeping a mistake in their config.
        let outcome = if self.is_behind_organisation() {
            monitor.policy().withdraw(&cause);
            "and the organisation's file has changed, so every call is denied"
        } else {
            "so the old one stays in force"
        };
        (self.say)(format!(
            "policy not reloaded, {outcome}: {cause}; `sluicegate check` says more"
        ));
        *lock(&self.reload_error) = Some(cause);
    }

    fn record(&self, recorded: Result<(), sluicegate_monitor::Error>) {
        if let Err(error) = recorded {
            (self.say)(format!(
                "the config's change is not in the audit log: {error}"
            ));
        }
    }
}

/// The part of a server's entry that is used only when the gateway starts.
fn launch(policy: &Policy, name: &str) -> Option<impl PartialEq> {
    let server = policy.servers().get(name)?;
    Some((
        server.launch(|name| policy.host().variable(name)).ok(),
        server.address(|name| policy.host().variable(name)).ok(),
        (
            server.timeout,
            server.startup_timeout,
            server.sampling,
            server.shared,
        ),
        policy.sandbox_of(name).is_some(),
    ))
}

fn of_organisation(policy: &Policy, read: &Versions) -> Versions {
    let mut files = organisation_files();
    files.extend(
        policy
            .organisation()
            .into_iter()
            .flat_map(|it| it.packs.clone()),
    );
    let theirs = read.iter().filter(|it| files.contains(&it.0));
    theirs.cloned().collect()
}
