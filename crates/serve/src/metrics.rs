//! What one server has done, in Prometheus's text format. Anybody may read it, so every label is
//! from a closed set of our own words: none names a tenant, a user or a tool.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use sluicegate_monitor::{Backlog, Card, Decision, Reason};
use sluicegate_runtime::lock;
use sluicegate_runtime::log;

const BUCKET_SECONDS: [f64; 11] = [
    0.00025, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0, 30.0,
];

#[derive(Default)]
pub struct Metrics {
    pub connections: Gauge,
    pub requests: Gauge,
    pub dropped_connections: AtomicU64,
    routes: Mutex<BTreeMap<String, Timed<u16>>>,
    decisions: Mutex<Timed<(Decision, Option<Reason>)>>,
}

impl Metrics {
    pub fn count_request(&self, route: &str, status: u16, took: Duration) {
        lock(&self.routes)
            .entry(route.to_owned())
            .or_default()
            .add(status, took);
    }

    pub fn count_decision(&self, card: &Card, took: Duration) {
        lock(&self.decisions).add((card.decision, card.reason_code), took);
    }

    /// `backlog` is `None` while the store does not work.
    pub fn render(
        &self,
        policy_version: &str,
        has_stale_policy: bool,
        backlog: Option<Backlog>,
    ) -> String {
        let mut page = Page::default();
        page.family(
            "info",
            "gauge",
            "The versions of the program and of the policy in force.",
        );
        let program = env!("CARGO_PKG_VERSION");
        page.sample(
            "",
            &format!("version=\"{program}\",policy_version=\"{policy_version}\""),
            1,
        );
        for (name, help, value) in [
            (
                "store_up",
                "Whether the state can be read and written.",
                Some(backlog.is_some().into()),
            ),
            (
                "policy_stale",
                "Whether the config file was refused, so that an older policy is in force.",
                Some(has_stale_policy.into()),
            ),
            (
                "approvals_waiting",
                "Calls that wait for a person, on all replicas.",
                backlog.map(|it| it.waiting),
            ),
            (
                "outcomes_unresolved",
                "Effects whose outcome is unknown, on all replicas.",
                backlog.map(|it| it.unresolved),
            ),
            (
                "http_connections",
                "Open connections.",
                Some(self.connections.0.load(Relaxed)),
            ),
            (
                "http_requests_in_flight",
                "Requests that have no answer yet.",
                Some(self.requests.0.load(Relaxed)),
            ),
        ] {
            page.family(name, "gauge", help);
            value
                .into_iter()
                .for_each(|value| page.sample("", "", value));
        }
        page.family(
            "http_connections_dropped_total",
            "counter",
            "Connections past the limit that were closed unread.",
        );
        page.sample("", "", self.dropped_connections.load(Relaxed));
        page.family(
            "log_lines_dropped_total",
            "counter",
            "Lines that standard error was too slow to take.",
        );
        page.sample("", "", log::dropped());

        let decisions = lock(&self.decisions);
        page.family(
            "decisions_total",
            "counter",
            "Decisions, by their leading reason.",
        );
        for ((decision, reason), count) in &decisions.counts {
            let reason = reason.map_or("none", Reason::as_str);
            page.sample(
                "",
                &format!("decision=\"{decision}\",reason=\"{reason}\""),
                count,
            );
        }
        page.family(
            "decision_duration_seconds",
            "histogram",
            "The time to decide a call and record that.",
        );
        page.histogram("", &decisions);
        drop(decisions);

        let routes = lock(&self.routes);
        page.family(
            "http_requests_total",
            "counter",
            "Requests that were answered.",
        );
        for (route, timed) in &*routes {
            for (status, count) in &timed.counts {
                page.sample("", &format!("route=\"{route}\",status=\"{status}\""), count);
            }
        }
        page.family(
            "http_request_duration_seconds",
            "histogram",
            "The time until an answer begins.",
        );
        for (route, timed) in &*routes {
            page.histogram(&format!("route=\"{route}\","), timed);
        }
        page.text
    }
}

#[derive(Default)]
pub struct Gauge(AtomicU64);

impl Gauge {
    /// Counts one, until the answer is dropped.
    pub fn enter(&self) -> impl Sized {
        self.0.fetch_add(1, Relaxed);
        scopeguard::guard(self, |gauge| {
            gauge.0.fetch_sub(1, Relaxed);
        })
    }
}

/// How often each kind of thing happened, and how long all of them took.
struct Timed<Kind> {
    counts: BTreeMap<Kind, u64>,
    within: [u64; BUCKET_SECONDS.len()],
    total: Duration,
}

impl<Kind> Default for Timed<Kind> {
    fn default() -> Self {
        Self {
            counts: BTreeMap::new(),
            within: Default::default(),
            total: Duration::ZERO,
        }
    }
}

impl<Kind: Ord> Timed<Kind> {
    fn add(&mut self, kind: Kind, took: Duration) {
        *self.counts.entry(kind).or_default() += 1;
        self.total = self.total.saturating_add(took);
        for (count, bound) in self.within.iter_mut().zip(BUCKET_SECONDS) {
            *count += u64::from(took.as_secs_f64() <= bound);
        }
    }
}

#[derive(Default)]
struct Page {
    text: String,
    family: String,
}

impl Page {
    fn family(&mut self, name: &str, kind: &str, help: &str) {
        self.family = format!("sluicegate_{name}");
        self.text += &format!("# HELP {0} {help}\n# TYPE {0} {kind}\n", self.family);
    }

    fn sample(&mut self, suffix: &str, labels: &str, value: impl Display) {
        self.text += &match labels.trim_end_matches(',') {
            "" => format!("{}{suffix} {value}\n", self.family),
            labels => format!("{}{suffix}{{{labels}}} {value}\n", self.family),
        };
    }

    /// `labels` is empty, or ends in a comma.
    fn histogram<Kind>(&mut self, labels: &str, timed: &Timed<Kind>) {
        let count: u64 = timed.counts.values().sum();
        for (bound, within) in BUCKET_SECONDS.iter().zip(timed.within) {
            self.sample("_bucket", &format!("{labels}le=\"{bound}\""), within);
        }
        self.sample("_bucket", &format!("{labels}le=\"+Inf\""), count);
        self.sample("_sum", labels, timed.total.as_secs_f64());
        self.sample("_count", labels, count);
    }
}
