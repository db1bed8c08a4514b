//! What ran, what went out and what asked, by project or agent and over time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use jiff::Timestamp;
use serde::Serialize;
use sluicegate_core::{Decision, Effect, Reason};

use super::call::{Ending, Handling, LoggedCall};
use super::call_search::CallQuery;
use crate::{Error, Store};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
const MOST_PERIODS: i64 = 92;
/// The longest that each list of a report gets.
const MOST_ROWS: usize = 200;

/// Its text can quote a model or a tool, so never render it as markup.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    pub since: Timestamp,
    pub until: Timestamp,
    pub total: Tally,
    /// The length of each period: an hour, or whole days. The first starts at `since`.
    pub period_seconds: i64,
    pub periods: Vec<Tally>,
    pub groups: Ranked<Group>,
}

/// Each call counts once in `handling`, and once in `outcomes`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Tally {
    pub calls: u64,
    /// How many are known to have been handed to their tool.
    pub ran: u64,
    pub handling: BTreeMap<Handling, u64>,
    pub outcomes: BTreeMap<Ending, u64>,
}

/// A list with the most calls first.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Ranked<T> {
    pub rows: Vec<T>,
    pub left_out: usize,
}

/// The calls in one project, or those of one agent outside any project.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Group {
    pub tenant: String,
    pub project: Option<String>,
    pub agents: BTreeSet<String>,
    pub total: Tally,
    /// The calls that ran, by tool.
    pub tools: Ranked<Row>,
    /// The calls that ran and can carry data out, by tool and destination.
    pub sent: Ranked<Row>,
    /// The calls that the policy did not allow, by tool and main reason.
    pub stops: Ranked<Row>,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Row {
    #[serde(flatten)]
    pub subject: Subject,
    #[serde(flatten)]
    pub tally: Tally,
}

/// What the calls of one row have in common.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Subject {
    pub action: String,
    /// In `sent`, unless the tool names no destination.
    pub to: Option<String>,
    /// In `stops`.
    pub reason_code: Option<&'static str>,
    pub reason: Option<&'static str>,
}

#[derive(Default)]
struct Counts {
    agents: BTreeSet<String>,
    total: Tally,
    tools: BTreeMap<Subject, Tally>,
    sent: BTreeMap<Subject, Tally>,
    stops: BTreeMap<Subject, Tally>,
}

impl Store {
    /// Sums up the calls from `since` until now, of one tenant or of all.
    #[doc(hidden)]
    pub fn report(&self, since: Timestamp, tenant: Option<&str>) -> Result<Report, Error> {
        let until = Timestamp::now();
        if since > until {
            return Err(Error::Invalid(format!(
                "{since:.0} is still to come; name an earlier start"
            )));
        }
        let age = |time: Timestamp| time.duration_since(since).as_secs();
        let period_seconds = match age(until) <= 2 * DAY {
            true => HOUR,
            false => (age(until) / DAY / MOST_PERIODS + 1) * DAY,
        };
        let index = |time| usize::try_from(age(time) / period_seconds).unwrap_or_default();
        let mut periods = vec![Tally::default(); index(until) + 1];
        let (mut total, mut groups) = (Tally::default(), BTreeMap::<_, Counts>::new());
        let query = CallQuery {
            tenant: tenant.map(str::to_owned),
            since: Some(since),
            until: Some(until),
            ..CallQuery::default()
        };
        self.each_call(&query, |call| {
            total.add(&call);
            if let Some(period) = periods.get_mut(index(call.time.min(until))) {
                period.add(&call);
            }
            let agent = call.project.is_none().then(|| call.agent.clone());
            let key = (call.tenant.clone(), call.project.clone(), agent);
            groups.entry(key).or_default().add(&call);
            ControlFlow::Continue(())
        })?;
        let groups = groups.into_iter().map(|((tenant, project, _), it)| Group {
            tenant,
            project,
            agents: it.agents,
            total: it.total,
            tools: rows(it.tools),
            sent: rows(it.sent),
            stops: rows(it.stops),
        });
        Ok(Report {
            since,
            until,
            total,
            period_seconds,
            periods,
            groups: Ranked::new(groups.collect(), |group| group.total.calls),
        })
    }
}

impl Tally {
    fn add(&mut self, call: &LoggedCall) {
        self.calls += 1;
        self.ran += u64::from(call.outcome.has_run());
        *self.handling.entry(call.handling).or_default() += 1;
        *self.outcomes.entry(call.outcome).or_default() += 1;
    }
}

impl Counts {
    fn add(&mut self, call: &LoggedCall) {
        let subject = |to: Option<&str>, reason: Option<Reason>| Subject {
            action: call.action.clone(),
            to: to.map(str::to_owned),
            reason_code: reason.map(|it| it.as_str()),
            reason: reason.map(Reason::sentence),
        };
        self.agents.insert(call.agent.clone());
        self.total.add(call);
        if call.outcome.has_run() {
            self.tools.entry(subject(None, None)).or_default().add(call);
            for to in destinations(call) {
                self.sent.entry(subject(to, None)).or_default().add(call);
            }
        }
        if call.decision != Decision::Allow {
            let subject = subject(None, call.reason_code);
            self.stops.entry(subject).or_default().add(call);
        }
    }
}

/// Empty for a call that stays in. `None` stands for a destination that is not named, as with a tool that has no contract.
fn destinations(call: &LoggedCall) -> BTreeSet<Option<&str>> {
    let goes_out = |effect: &Effect| matches!(effect, Effect::Send | Effect::Fetch);
    if (call.effects.as_ref()).is_some_and(|effects| !effects.iter().any(goes_out)) {
        return BTreeSet::new();
    }
    let of_kinds = |wanted: fn(&str) -> bool| {
        let targets = call.targets.iter().filter(|it| wanted(&it.kind));
        let found = BTreeSet::from_iter(targets.map(|it| Some(it.summary.as_str())));
        Some(found).filter(|found| !found.is_empty())
    };
    of_kinds(|kind| matches!(kind, "address" | "url"))
        .or_else(|| {
            of_kinds(|kind| !matches!(kind, "amount" | "literal" | "link" | "path" | "command"))
        })
        .unwrap_or_else(|| BTreeSet::from([None]))
}

fn rows(tallies: BTreeMap<Subject, Tally>) -> Ranked<Row> {
    let rows = tallies.into_iter();
    let rows = rows.map(|(subject, tally)| Row { subject, tally });
    Ranked::new(rows.collect(), |row| row.tally.calls)
}

impl<T> Ranked<T> {
    fn new(mut rows: Vec<T>, calls: fn(&T) -> u64) -> Self {
        rows.sort_by_key(|row| std::cmp::Reverse(calls(row)));
        let left_out = rows.len().saturating_sub(MOST_ROWS);
        rows.truncate(MOST_ROWS);
        Self { rows, left_out }
    }
}
