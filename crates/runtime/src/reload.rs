//! The monitor of a long-running door, replaced whenever the config file changes.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::{Duration, SystemTime};

use sluicegate_monitor::{Monitor, Policy, load_policy};
use tokio::sync::watch;

use crate::context::{Context, user};
use crate::sync::lock;

/// How often the file is looked at while no call comes.
const GLANCE: Duration = Duration::from_millis(500);
/// The first half of a config can be a valid one that lacks the rules, so a file must rest this long.
const REST: Duration = Duration::from_millis(300);
/// How many rests a call waits for a file that keeps changing.
const MOST_RESTS: usize = 5;

pub struct LiveMonitor {
    context: Context,
    monitor: RwLock<Arc<Monitor>>,
    /// The file as it was when it was last read. Held during a reload, so that calls wait for it.
    read: Mutex<Option<Stamp>>,
    trouble: Mutex<Option<String>>,
    reloads: watch::Sender<()>,
    say: Box<dyn Fn(String) + Send + Sync>,
}

impl LiveMonitor {
    /// `say` tells the operator of each reload, and of each file that was refused.
    pub fn start(
        context: &Context,
        say: impl Fn(String) + Send + Sync + 'static,
    ) -> anyhow::Result<Arc<Self>> {
        let live = Arc::new(Self {
            read: Mutex::new(Stamp::of(&context.config)),
            monitor: RwLock::new(Arc::new(context.monitor()?)),
            context: context.clone(),
            trouble: Mutex::default(),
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
                std::thread::sleep(GLANCE);
            }
        })?;
        Ok(live)
    }

    /// The monitor to decide a call with: a change that was saved before the call counts.
    pub fn fresh(&self) -> Arc<Monitor> {
        self.follow();
        self.current()
    }

    /// The monitor as of the last look at the file. It never waits.
    pub fn current(&self) -> Arc<Monitor> {
        Arc::clone(&self.monitor.read().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Why the file on disk is not the policy in force, if it is not.
    pub fn trouble(&self) -> Option<String> {
        lock(&self.trouble).clone()
    }

    pub fn reloads(&self) -> watch::Receiver<()> {
        self.reloads.subscribe()
    }

    fn follow(&self) {
        let Context { config, state } = &self.context;
        let mut read = lock(&self.read);
        for _ in 0..MOST_RESTS {
            let stamp = Stamp::of(config);
            if stamp == *read {
                return;
            }
            std::thread::sleep(REST);
            let loaded = load_policy(config, state);
            if stamp == Stamp::of(config) {
                *read = stamp;
                return match loaded {
                    Ok(policy) => self.adopt(self.current().with_policy(policy)),
                    Err(error) => self.refuse(&error.to_string()),
                };
            }
        }
    }

    fn adopt(&self, next: Result<Monitor, sluicegate_monitor::Error>) {
        let next = match next {
            Ok(next) => Arc::new(next),
            Err(error) => return self.refuse(&error.to_string()),
        };
        let was_refused = lock(&self.trouble).take().is_some();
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
        (self.say)(format!(
            "policy not reloaded, so the old one stays in force: {cause}; `sluicegate check` says more"
        ));
        *lock(&self.trouble) = Some(cause);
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

/// What differs between two versions of a file, even if an editor keeps its time.
#[derive(PartialEq)]
struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
    #[cfg(unix)]
    identity: (u64, i64, i64),
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        let file = path.metadata().ok()?;
        Some(Self {
            length: file.len(),
            modified: file.modified().ok(),
            #[cfg(unix)]
            identity: (file.ino(), file.ctime(), file.ctime_nsec()),
        })
    }
}
