//! A session step by step, with the passages that named the targets of its stopped calls.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluicegate_core::Decision;

use super::call::LoggedCall;
use super::call_search::CallQuery;
use super::sessions::ListedSession;
use super::sources::{MOST_TRACED, Sources};
use crate::approvals::trace::Excerpt;
use crate::store::tables::passages::Reading;
use crate::store::tables::sessions::Source;
use crate::store::tables::{memory, search, sessions};
use crate::types::SessionId;
use crate::{Error, Monitor};

const MOST_CALLS: usize = 100;
const MOST_EVENTS: u32 = 500;

/// Which page of a timeline to give. By default, the latest.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TimelinePage {
    /// The `earlier` of the page that follows it.
    pub before: Option<i64>,
    /// The decision id of a call that it must hold.
    pub call: Option<String>,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Timeline {
    pub session: ListedSession,
    pub requests: Vec<String>,
    /// The earliest first.
    pub steps: Vec<Step>,
    /// Set if there are earlier steps.
    pub earlier: Option<i64>,
    pub is_latest: bool,
}

/// A call, another event of the log, or text that the model read outside any call.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Step {
    pub time: Timestamp,
    pub call: Option<LoggedCall>,
    pub event: Option<Value>,
    pub reading: Option<Reading>,
    /// Whether it brought untrusted text.
    pub is_untrusted: bool,
    pub mentions: Vec<Mention>,
    /// For a stopped call: some untrusted text that came before it is not kept, so it was not searched.
    pub is_text_lost: bool,
    /// For a stopped call: it has more targets than were traced.
    pub is_trace_cut: bool,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Mention {
    /// The index of the step that brought the text, if that is on this page.
    pub from: Option<usize>,
    /// The session that read it, which may be a parent or a subagent.
    pub session_id: Option<SessionId>,
    pub excerpt: Excerpt,
}

impl Monitor {
    #[doc(hidden)]
    pub fn timeline(&self, id: &SessionId, page: &TimelinePage) -> Result<Timeline, Error> {
        let session = self.store.listed_session(id)?;
        let (mut calls, before) = self.calls_on(id, page)?;
        let (mut events, sources, seen, requests) = self.store.read(|db| {
            Ok((
                search::beside_calls(db, id, before.unwrap_or(i64::MAX), MOST_EVENTS)?,
                Sources::load(db, &self.policy, id)?,
                sessions::sources(db, id)?,
                memory::requests(db, id)?,
            ))
        })?;
        // The page begins where the first of the two lists is cut.
        let time_of = |event: &Value| Timestamp::deserialize(&event["time"]).unwrap_or_default();
        let last_call = calls.get(MOST_CALLS - 1).map(|it| (it.position, it.time));
        let last_event = events.get(MOST_EVENTS as usize - 1);
        let start = last_call.max(last_event.map(|(position, it)| (*position, time_of(it))));
        let (first, since) = start.unwrap_or((0, Timestamp::MIN));
        calls.retain(|call| call.position >= first);
        events.retain(|(position, _)| *position >= first);

        let mut steps = Vec::from_iter(events.into_iter().rev().map(|(_, event)| Step {
            time: time_of(&event),
            event: Some(event),
            ..Step::default()
        }));
        steps.extend((calls.into_iter().rev()).map(|call| Step::of_call(call, &sources, &seen)));
        let until = before.and(steps.iter().map(|step| step.time).max());
        let outside_calls = sources.list().filter(|it| {
            it.decision_id.is_none()
                && sources.readers.get(&it.id) == Some(id)
                && (since..=until.unwrap_or(Timestamp::MAX)).contains(&it.seen_at)
        });
        steps.extend(outside_calls.map(|reading| Step {
            time: reading.seen_at,
            is_untrusted: reading.is_untrusted,
            reading: Some(reading.clone()),
            ..Step::default()
        }));
        // A reading's time has no finer part.
        steps.sort_by_key(|step| step.time.as_millisecond());
        trace(&mut steps, &sources);
        Ok(Timeline {
            session,
            requests: requests.into_iter().rev().map(|(_, text)| text).collect(),
            steps,
            earlier: start.map(|(position, _)| position),
            is_latest: before.is_none(),
        })
    }

    /// The page's calls, the latest first, and the position before which it ends.
    fn calls_on(
        &self,
        id: &SessionId,
        page: &TimelinePage,
    ) -> Result<(Vec<LoggedCall>, Option<i64>), Error> {
        let mut query = CallQuery {
            session_id: Some(id.as_str().to_owned()),
            before: page.before,
            ..CallQuery::default()
        };
        let mut calls = self.store.search_calls(&query, MOST_CALLS)?;
        if let Some(wanted) = &page.call
            && calls.iter().all(|call| call.decision_id != *wanted)
            && let Some(call) = self.store.logged_call(wanted)?
            && call.session_id == id.as_str()
        {
            query.before = Some(call.position + 1);
            calls = self.store.search_calls(&query, MOST_CALLS)?;
        }
        Ok((calls, query.before))
    }
}

impl Step {
    fn of_call(call: LoggedCall, sources: &Sources, seen: &[Source]) -> Self {
        let mut readings = sources.list();
        let reading = readings.find(|it| it.decision_id.as_ref() == Some(&call.decision_id));
        let is_source = |it: &Source| it.name == call.action && it.label.is_exposed();
        let was_source = call.outcome.has_run() && seen.iter().any(is_source);
        Self {
            time: call.time,
            is_untrusted: reading.map_or(was_source, |it| it.is_untrusted),
            reading: reading.cloned(),
            call: Some(call),
            ..Self::default()
        }
    }
}

fn trace(steps: &mut [Step], sources: &Sources) {
    for index in 0..steps.len() {
        let (earlier, rest) = steps.split_at_mut(index);
        let Some(step) = rest.first_mut() else { break };
        let Some(call) = (step.call.as_ref()).filter(|it| it.decision != Decision::Allow) else {
            continue;
        };
        let mentions = sources.mentions(call).into_iter().map(|excerpt| {
            let id = excerpt.reading.as_ref().map(|it| it.id);
            let is_origin = |it: &Step| id.is_some() && it.reading.as_ref().map(|it| it.id) == id;
            Mention {
                from: earlier.iter().position(is_origin),
                session_id: id.and_then(|id| sources.readers.get(&id).cloned()),
                excerpt,
            }
        });
        step.mentions = mentions.collect();
        let is_kept = |it: &Reading| it.is_untrusted && sources.lasts(it.seen_at, call.time);
        let is_gone = |it: &Step| {
            it.is_untrusted && it.reading.is_none() && sources.lasts(it.time, call.time)
        };
        step.is_text_lost =
            call.was_exposed && (!sources.list().any(is_kept) || earlier.iter().any(is_gone));
        step.is_trace_cut = call.targets.len() > MOST_TRACED;
    }
}
