//! A session step by step, with the path from each untrusted source to the calls that were stopped.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sluicegate_core::{JudgedTarget, Reason};
use sluicegate_monitor::{EventQuery, Excerpt, Reading, Readings, SessionDetail};

use super::Console;
use super::logins::{SignedIn, own};
use crate::failure::JsonResult;

const MOST_SESSIONS: usize = 200;
const MOST_EVENTS: u32 = 600;
/// How many of the latest stopped calls are traced, and how many targets of each.
const MOST_TRACED: usize = 12;

pub async fn list(State(console): State<Arc<Console>>, SignedIn(login): SignedIn) -> JsonResult {
    console
        .run(move |_, store| {
            let sessions = store.sessions()?.into_iter();
            let own = sessions.filter(|session| login.sees(&session.principal.tenant));
            Ok(json!(own.take(MOST_SESSIONS).collect::<Vec<_>>()))
        })
        .await
        .map(Json)
}

pub async fn show(
    State(console): State<Arc<Console>>,
    SignedIn(login): SignedIn,
    Path(id): Path<String>,
) -> JsonResult {
    console
        .run(move |_, store| {
            let found = store.session(&id.as_str().into());
            let session = own(&login, "session", found, |it| &it.summary.principal.tenant)?;
            let mut query = EventQuery::default();
            query.session_id = Some(id);
            let events = store.search_events(&query, MOST_EVENTS)?;
            let is_cut = events.len() == MOST_EVENTS as usize;
            let readings = store.readings(&session.summary.session_id)?;
            let mut steps = calls(events.iter().rev().map(|(_, event)| event), &session);
            add_readings(&mut steps, &readings);
            connect(&mut steps, &readings);
            Ok(json!({ "session": session.summary, "requests": session.requests, "steps": steps, "is_cut": is_cut }))
        })
        .await.map(Json)
}

#[derive(Default, Serialize)]
struct Step {
    /// When it began.
    time: Timestamp,
    title: String,
    resource: Option<String>,
    decision_id: Option<String>,
    /// The first decision: a call that was approved had still been stopped.
    decision: Option<String>,
    reason: Option<&'static str>,
    answer: Option<Value>,
    execution: Option<String>,
    is_untrusted: bool,
    paths: Vec<Link>,
    #[serde(skip)]
    evidence: Value,
    #[serde(skip)]
    reading: Option<i64>,
}

/// A link from an earlier step. With no excerpt, that step brought untrusted text but not the target.
#[derive(Serialize)]
struct Link {
    from: usize,
    excerpt: Option<Excerpt>,
}

fn calls<'a>(events: impl Iterator<Item = &'a Value>, session: &SessionDetail) -> Vec<Step> {
    let (mut steps, mut places) = (Vec::<Step>::new(), HashMap::new());
    for event in events {
        let text = |key: &str| event[key].as_str().map(str::to_owned);
        let time = Timestamp::deserialize(&event["time"]).unwrap_or_default();
        let place = places.get(&event["call_id"]).copied();
        match (event["event"].as_str().unwrap_or_default(), place) {
            ("request", _) if event["speaker"] == "operator" => {
                steps.push(Step {
                    time,
                    title: "The user made a request".into(),
                    ..Step::default()
                });
            }
            ("reset", _) => steps.push(Step {
                time,
                title: "The session was reset".into(),
                ..Step::default()
            }),
            ("decision", None) => {
                places.insert(&event["call_id"], steps.len());
                steps.push(Step {
                    time,
                    title: text("action").unwrap_or_default(),
                    resource: text("resource"),
                    decision_id: text("decision_id"),
                    decision: text("decision"),
                    reason: Reason::deserialize(&event["reason_code"])
                        .ok()
                        .map(Reason::sentence),
                    evidence: event["evidence"].clone(),
                    ..Step::default()
                });
            }
            ("approval", Some(place)) => steps[place].answer = Some(event["approval"].clone()),
            ("dispatch", Some(place)) => {
                let step = &mut steps[place];
                step.decision_id = text("decision_id");
                let mut sources = session.sources.iter();
                step.is_untrusted =
                    sources.any(|it| it.name == step.title && it.label.is_exposed());
            }
            ("outcome", Some(place)) => steps[place].execution = text("execution"),
            _ => {}
        }
    }
    steps
}

/// Attaches each text that the model read to its call. One with no call, such as a customer's
/// words, becomes a step of its own.
fn add_readings(steps: &mut Vec<Step>, readings: &Readings) {
    for Reading {
        id,
        source,
        decision_id,
        is_untrusted,
        seen_at,
        ..
    } in readings.list()
    {
        let of_call = |step: &&mut Step| decision_id.is_some() && step.decision_id == *decision_id;
        match steps.iter_mut().rev().find(of_call) {
            Some(step) => (step.reading, step.is_untrusted) = (Some(*id), *is_untrusted),
            None if decision_id.is_none() => steps.push(Step {
                time: *seen_at,
                title: format!("The model read {source}"),
                is_untrusted: *is_untrusted,
                reading: Some(*id),
                ..Step::default()
            }),
            None => {}
        }
    }
    steps.sort_by_key(|step| step.time);
}

fn connect(steps: &mut [Step], readings: &Readings) {
    let is_stopped = |index: &usize| {
        steps[*index]
            .decision
            .as_ref()
            .is_some_and(|it| it != "allow")
    };
    let stopped: Vec<usize> = (0..steps.len())
        .rev()
        .filter(is_stopped)
        .take(MOST_TRACED)
        .collect();
    for index in stopped {
        let (step, earlier) = (&steps[index], &steps[..index]);
        let targets =
            Vec::<JudgedTarget>::deserialize(&step.evidence["targets"]).unwrap_or_default();
        let findings = step.evidence["findings"].as_array().into_iter().flatten();
        let sites = findings
            .filter_map(|finding| sluicegate_core::linked_site(finding["evidence"].as_str()?));
        let of_targets = targets
            .iter()
            .take(MOST_TRACED)
            .flat_map(|target| readings.trace(target, None, step.time));
        let of_links = sites
            .take(MOST_TRACED)
            .filter_map(|site| readings.mention(site, step.time));
        let mentions = of_targets
            .chain(of_links)
            .filter(|excerpt| !excerpt.vouches);
        let mut paths: Vec<Link> = mentions
            .filter_map(|excerpt| {
                let id = excerpt.reading.as_ref()?.id;
                let from = earlier.iter().position(|step| step.reading == Some(id))?;
                Some(Link {
                    from,
                    excerpt: Some(excerpt),
                })
            })
            .collect();
        if paths.is_empty() {
            let from = earlier.iter().rposition(|step| step.is_untrusted);
            paths.extend(from.map(|from| Link {
                from,
                excerpt: None,
            }));
        }
        steps[index].paths = paths;
    }
}
