//! The untrusted text that a session's model had before it at each moment, also from its parent and its subagents.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Deserialize;
use sluicegate_core::{Policy, linked_site};

use super::call::LoggedCall;
use crate::Error;
use crate::approvals::trace::{Excerpt, Readings};
use crate::store::sql::Connection;
use crate::store::tables::passages::{Fields, Reading};
use crate::store::tables::{passages, search, sessions};
use crate::types::SessionId;

/// How many targets of one call are traced, and how many links. Each trace searches all that is kept.
pub(super) const MOST_TRACED: usize = 20;
const MOST_RESETS: u32 = 100;
const MOST_SUBAGENTS: u32 = 20;

pub(super) struct Sources {
    resets: Vec<Timestamp>,
    /// What was read before the first reset, and after each.
    periods: Vec<Readings>,
    /// The session that made each reading, by the reading's id.
    pub readers: HashMap<i64, SessionId>,
}

impl Sources {
    pub fn load(db: &Connection, policy: &Policy, id: &SessionId) -> Result<Self, Error> {
        let (session, _) = sessions::load(db, id)?;
        let (mut shown, mut readers) = (Vec::new(), HashMap::new());
        let mut add = |reader: &SessionId, kept: Vec<(Reading, Fields)>| {
            readers.extend(kept.iter().map(|(it, _)| (it.id, reader.clone())));
            shown.extend(kept);
        };
        let heirs = session.ancestors.iter().skip(1).chain([id]);
        for (ancestor, heir) in session.ancestors.iter().zip(heirs) {
            let Some(delegated) = times(db, heir, "delegation")?.pop() else {
                continue;
            };
            let resets = times(db, ancestor, "reset")?;
            let mut kept = passages::across_resets(db, ancestor)?;
            kept.retain(|(it, _)| {
                it.seen_at <= delegated && period(&resets, it.seen_at) == period(&resets, delegated)
            });
            add(ancestor, kept);
        }
        add(id, passages::across_resets(db, id)?);
        for subagent in sessions::descendants(db, &session, MOST_SUBAGENTS)? {
            // What a subagent and its own subagents read arrives when it hands back.
            let below = subagent.ancestors.get(session.ancestors.len() + 1);
            let handed = times(db, below.unwrap_or(&subagent.id), "hand_back")?;
            if let Some(&at) = handed.first() {
                let mut kept = passages::all(db, &subagent.id)?;
                kept.iter_mut().for_each(|(it, _)| it.seen_at = at);
                add(&subagent.id, kept);
            }
        }

        shown.sort_by_key(|(reading, _)| reading.seen_at);
        let resets = times(db, id, "reset")?;
        let periods = (0..=resets.len()).map(|index| {
            let own = shown.extract_if(.., |(it, _)| period(&resets, it.seen_at) == index);
            let mut readings = Readings::new(own.collect(), Vec::new());
            readings.retain_fields(|reading, field| !is_trusted(policy, reading, field));
            readings
        });
        Ok(Self {
            periods: periods.collect(),
            resets,
            readers,
        })
    }

    pub fn list(&self) -> impl Iterator<Item = &Reading> {
        self.periods.iter().flat_map(Readings::list)
    }

    /// Whether what was read at `earlier` was still before the model at `later`.
    pub fn lasts(&self, earlier: Timestamp, later: Timestamp) -> bool {
        earlier <= later && period(&self.resets, earlier) == period(&self.resets, later)
    }

    /// Where untrusted text had named the call's targets and links.
    pub fn mentions(&self, call: &LoggedCall) -> Vec<Excerpt> {
        let Some(readings) = self.periods.get(period(&self.resets, call.time)) else {
            return Vec::new();
        };
        // The same number in a text is most often chance.
        let targets = call.targets.iter().filter(|it| it.kind != "amount");
        let of_targets =
            (targets.take(MOST_TRACED)).flat_map(|it| readings.trace(it, None, call.time));
        let sites = call.findings.iter().filter_map(|it| linked_site(it));
        let of_links = (sites.take(MOST_TRACED)).filter_map(|it| readings.mention(it, call.time));
        let found = of_targets.chain(of_links);
        found.filter(|it| !it.vouches && stands_alone(it)).collect()
    }
}

/// False for `acme` in `acme-1003`, which is another value.
fn stands_alone(excerpt: &Excerpt) -> bool {
    let goes_on = |one: Option<char>, next: Option<char>| {
        matches!(one, Some('-' | '_')) && next.is_some_and(char::is_alphanumeric)
    };
    let (mut before, mut after) = (excerpt.before.chars().rev(), excerpt.after.chars());
    !goes_on(before.next(), before.next()) && !goes_on(after.next(), after.next())
}

/// Whether this is one of the user's own fields, in a result that also has a stranger's.
fn is_trusted(policy: &Policy, reading: &Reading, field: &str) -> bool {
    let name = reading.source.as_str();
    let (server, tool) = name.split_once('.').unwrap_or(("", name));
    let contract = policy.contract(server, tool);
    reading.decision_id.is_some()
        && !field.is_empty()
        && contract.is_some_and(|it| it.returns().is_exposed() && it.trusts_field(field))
}

fn period(resets: &[Timestamp], at: Timestamp) -> usize {
    resets.partition_point(|reset| reset.as_millisecond() <= at.as_millisecond())
}

/// When the session had each event of this kind, the earliest first.
fn times(db: &Connection, id: &SessionId, event: &str) -> Result<Vec<Timestamp>, Error> {
    let events = search::earlier(db, id.as_str(), event, i64::MAX, MOST_RESETS)?;
    // A `reset` with a place drops that place's label, and leaves the session as it was.
    let events = events.iter().filter(|(_, it)| it["place"].is_null());
    Ok(events
        .filter_map(|(_, it)| Timestamp::deserialize(&it["time"]).ok())
        .collect())
}
