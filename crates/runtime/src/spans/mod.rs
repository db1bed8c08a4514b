//! An OpenTelemetry span for each decision. A thread or a process of its own sends them, so that no call waits
//! for the collector.

mod exporter;
mod parent;
mod sender;
mod settings;

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};
use sluicegate_monitor::{Admission, Card, Monitor, Reason};

use self::exporter::Exporter;
pub use self::exporter::dropped;
pub use self::parent::Parent;
use self::sender::Sender;
pub use self::sender::send;
use self::settings::{Sampler, Settings};
use crate::log;

/// In characters. The model chooses the name of a tool that does not exist.
const LONGEST_VALUE: usize = 256;
/// OTLP's JSON writes enums as numbers.
const KIND_INTERNAL: u8 = 1;
const STATUS_ERROR: u8 = 2;

static TRACER: OnceLock<Option<(Sampler, Outlet)>> = OnceLock::new();

enum Outlet {
    Thread(Exporter),
    /// For a process that has not called [`start`]. Its end, as a hook's, must not wait for the collector.
    Process(Sender),
}

/// Has this process send its own spans, if the variables name a collector. A mistake in them stops only the spans.
pub fn start() {
    let started = Settings::from_environment().and_then(|settings| {
        let tracer = |it: Settings| Ok((it.sampler, Outlet::Thread(Exporter::start(it)?)));
        settings.map(tracer).transpose()
    });
    let tracer = started.unwrap_or_else(|error| {
        log::note(&format!("no spans are sent: {error:#}"));
        None
    });
    TRACER.set(tracer).ok();
}

/// Gives the queued spans a second to leave, before the process ends.
pub fn flush() {
    if let Some(Some((_, Outlet::Thread(exporter)))) = TRACER.get() {
        exporter.flush(Duration::from_secs(1));
    }
}

fn tracer() -> Option<&'static (Sampler, Outlet)> {
    // A mistake is not reported here, since a model would read it with every command.
    let apart = || {
        let settings = Settings::from_environment().ok()??;
        Some((settings.sampler, Outlet::Process(Sender::default())))
    };
    TRACER.get_or_init(apart).as_ref()
}

/// A decision that is being made.
pub struct Span {
    parent: Option<Parent>,
    began: Instant,
}

impl Span {
    pub fn begin(parent: Option<Parent>) -> Self {
        let began = Instant::now();
        Self { parent, began }
    }

    /// For a call that comes with no parent of its own, and so has that of this process.
    pub fn begin_in_process() -> Self {
        let parent = tracer().and_then(|_| std::env::var("TRACEPARENT").ok());
        Self::begin(parent.and_then(|it| Parent::parse(&it)))
    }

    /// Queues the span, and hands `admission` on.
    pub fn end(self, monitor: &Monitor, admission: Admission) -> Admission {
        let card = match &admission {
            Admission::Go(permit) => permit.card(),
            Admission::Wait(waiting) => waiting.card(),
            Admission::Stop(refusal) => refusal.card(),
        };
        self.queue(monitor, card);
        admission
    }

    pub fn queue(self, monitor: &Monitor, card: &Card) {
        if let Some((sampler, outlet)) = tracer()
            && let Some(span) = self.sampled(sampler, monitor, card)
        {
            match outlet {
                Outlet::Thread(exporter) => exporter.queue(span),
                Outlet::Process(sender) => sender.queue(&span),
            }
        }
    }

    fn sampled(&self, sampler: &Sampler, monitor: &Monitor, card: &Card) -> Option<Value> {
        let random = || getrandom::u64().ok();
        let trace = match self.parent {
            Some(parent) => parent.trace,
            None => u128::from(random()?) << 64 | u128::from(random()?),
        };
        if !sampler.keeps(trace, self.parent) {
            return None;
        }
        let end = Timestamp::now();
        let start = end.checked_sub(self.began.elapsed()).ok()?;
        let mut span = json!({
            "traceId": format!("{trace:032x}"),
            "spanId": format!("{:016x}", random()?.max(1)),
            "name": "sluicegate.decide",
            "kind": KIND_INTERNAL,
            "startTimeUnixNano": start.as_nanosecond().to_string(),
            "endTimeUnixNano": end.as_nanosecond().to_string(),
            "attributes": attributes(monitor, card),
        });
        if let Some(parent) = self.parent {
            span["parentSpanId"] = format!("{:016x}", parent.span).into();
        }
        if card.reason_code == Some(Reason::InternalError) {
            span["status"] = json!({ "code": STATUS_ERROR });
        }
        Some(span)
    }
}

/// Neither the resource nor the evidence, since both quote arguments.
fn attributes(monitor: &Monitor, card: &Card) -> Vec<Value> {
    let tool = monitor.policy().secrets().mask(&card.action);
    let reason = card.reason_code.map(Reason::as_str);
    let all = [
        ("gen_ai.tool.name", &*tool),
        ("sluicegate.decision_id", &card.decision_id),
        ("sluicegate.decision", card.decision.as_str()),
        ("sluicegate.risk", card.risk.as_str()),
        ("sluicegate.tenant", &card.tenant),
        ("sluicegate.policy_version", &card.policy_version),
    ];
    all.into_iter()
        .chain(reason.map(|it| ("sluicegate.reason_code", it)))
        .map(|(key, value)| attribute(key, value))
        .collect()
}

fn attribute(key: &str, value: &str) -> Value {
    json!({ "key": key, "value": { "stringValue": format!("{value:.LONGEST_VALUE$}") } })
}
