//! The metrics behind `/metrics`. That route needs no token, so every label comes from a fixed set
//! of our own words: none names a tenant, a user or a tool.

use std::fmt;
use std::time::Duration;

use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use sluicegate_monitor::{Backlog, Card, Reason};
use sluicegate_runtime::{log, spans};

const BUCKET_SECONDS: [f64; 11] = [
    0.00025, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0, 30.0,
];

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    pub connections: Gauge,
    pub requests_in_flight: Gauge,
    pub dropped_connections: Counter,
    requests: Family<Labels, Counter>,
    request_durations: Family<Labels, Histogram>,
    decisions: Family<Labels, Counter>,
    decision_durations: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            connections: Gauge::default(),
            requests_in_flight: Gauge::default(),
            dropped_connections: Counter::default(),
            requests: Family::default(),
            request_durations: Family::new_with_constructor(|| Histogram::new(BUCKET_SECONDS)),
            decisions: Family::default(),
            decision_durations: Histogram::new(BUCKET_SECONDS),
        }
    }
}

impl Metrics {
    pub fn count_request(&self, route: &str, status: u16, took: Duration) {
        let mut labels = vec![("route", route.to_owned())];
        (self.request_durations.get_or_create(&labels)).observe(took.as_secs_f64());
        labels.push(("status", status.to_string()));
        self.requests.get_or_create(&labels).inc();
    }

    pub fn count_decision(&self, card: &Card, took: Duration) {
        let reason = card.reason_code.map_or("none", Reason::as_str);
        let labels = vec![
            ("decision", card.decision.to_string()),
            ("reason", reason.to_owned()),
        ];
        self.decisions.get_or_create(&labels).inc();
        self.decision_durations.observe(took.as_secs_f64());
    }

    /// `backlog` is `None` while the store does not work.
    #[rustfmt::skip]
    pub fn render(
        &self,
        policy_version: &str,
        has_stale_policy: bool,
        backlog: Option<Backlog>,
    ) -> Result<String, fmt::Error> {
        let versions = vec![
            ("version", env!("CARGO_PKG_VERSION").to_owned()),
            ("policy_version", policy_version.to_owned()),
        ];
        let info = Family::<Labels, Gauge>::default();
        info.get_or_create(&versions).set(1);
        let flag = |is_set: bool| ConstGauge::new(i64::from(is_set));

        // The encoder adds `_total` to the name of each counter.
        let mut page = Registry::with_prefix("sluicegate");
        page.register("info", "The versions of the program and of the policy in force", info);
        page.register("store_up", "Whether the state can be read and written", flag(backlog.is_some()));
        page.register("policy_stale", "Whether the config file was refused, so that an older policy is in force", flag(has_stale_policy));
        if let Some(backlog) = backlog {
            page.register("approvals_waiting", "Calls that wait for a person, on all replicas", ConstGauge::new(backlog.waiting));
            page.register("outcomes_unresolved", "Effects whose outcome is unknown, on all replicas", ConstGauge::new(backlog.unresolved));
        }
        page.register("http_connections", "Open connections", self.connections.clone());
        page.register("http_requests_in_flight", "Requests that have no answer yet", self.requests_in_flight.clone());
        page.register("http_connections_dropped", "Connections past the limit that were closed unread", self.dropped_connections.clone());
        page.register("log_lines_dropped", "Lines that standard error was too slow to take", ConstCounter::new(log::dropped()));
        page.register("spans_dropped", "Spans that the collector was too slow to take, or refused", ConstCounter::new(spans::dropped()));
        page.register("decisions", "Decisions, by their leading reason", self.decisions.clone());
        page.register("decision_duration_seconds", "The time to decide a call and record that", self.decision_durations.clone());
        page.register("http_requests", "Requests that were answered", self.requests.clone());
        page.register("http_request_duration_seconds", "The time until an answer begins", self.request_durations.clone());

        let mut text = String::new();
        prometheus_text::encode(&mut text, &page)?;
        Ok(text)
    }
}

/// Adds one to `gauge` until the returned guard is dropped.
pub fn track(gauge: &Gauge) -> impl Sized {
    gauge.inc();
    scopeguard::guard(gauge, |gauge| {
        gauge.dec();
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Dashboards match on this text, down to `le="1"` where other encoders write `le="1.0"`.
    #[test]
    fn series_keep_their_released_names_and_labels() {
        let metrics = Metrics::default();
        metrics.count_request("/mcp", 200, Duration::from_millis(2500));
        let page = metrics.render("abc", true, None).unwrap();
        let info = format!(
            r#"info{{version="{}",policy_version="abc"}} 1"#,
            env!("CARGO_PKG_VERSION")
        );
        for series in [
            &info,
            "store_up 0",
            "policy_stale 1",
            "http_connections 0",
            "http_connections_dropped_total 0",
            "log_lines_dropped_total 0",
            r#"decision_duration_seconds_bucket{le="0.00025"} 0"#,
            r#"http_requests_total{route="/mcp",status="200"} 1"#,
            r#"http_request_duration_seconds_bucket{route="/mcp",le="1"} 0"#,
            r#"http_request_duration_seconds_bucket{route="/mcp",le="30"} 1"#,
            r#"http_request_duration_seconds_sum{route="/mcp"} 2.5"#,
        ] {
            assert!(
                page.contains(&format!("\nsluicegate_{series}\n")),
                "{series} in {page}"
            );
        }
        assert!(!page.contains("approvals_waiting"));
    }
}
