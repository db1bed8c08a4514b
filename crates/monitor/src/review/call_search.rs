//! Finding calls in the audit log.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::ControlFlow;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use sluicegate_core::{Decision, Record};

use super::call::{Ending, Handling, LoggedCall};
use crate::store::sql::Connection;
use crate::store::tables::search;
use crate::store::tables::search::{EventQuery, Words};
use crate::{Error, Store};

/// What a call must have. A field that is `None` matches any.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CallQuery {
    pub tenant: Option<String>,
    pub session_id: Option<String>,
    pub decision: Option<Decision>,
    pub handling: Option<Handling>,
    pub outcome: Option<Ending>,
    /// Words that must all be in what is known of the call, in any order and case.
    pub text: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// For the next page: the position of the last call on this one.
    pub before: Option<i64>,
}

impl Store {
    /// At most `most` matching calls, the latest first.
    #[doc(hidden)]
    pub fn search_calls(&self, query: &CallQuery, most: usize) -> Result<Vec<LoggedCall>, Error> {
        let mut found = Vec::new();
        self.each_call(query, |call| {
            found.push(call);
            match found.len() < most {
                true => ControlFlow::Continue(()),
                false => ControlFlow::Break(()),
            }
        })?;
        found.truncate(most);
        Ok(found)
    }

    /// `None` if the log holds no such decision.
    #[doc(hidden)]
    pub fn logged_call(&self, decision_id: &str) -> Result<Option<LoggedCall>, Error> {
        self.tidy()?;
        self.read(|db| {
            let events = search::of_decision(db, decision_id)?;
            let mut call = LoggedCall::of(db, &events)?;
            add_sessions(db, call.as_mut_slice())?;
            Ok(call)
        })
    }

    /// Goes through the matching calls, the latest first, with only a stretch of the log in memory.
    #[doc(hidden)]
    pub fn each_call(
        &self,
        query: &CallQuery,
        mut visit: impl FnMut(LoggedCall) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.tidy()?;
        let words = Words::new(query.text.as_deref());
        let decisions = EventQuery {
            tenant: query.tenant.clone(),
            session_id: query.session_id.clone().or_else(|| words.id("s-")),
            decision_id: words.id("d-"),
            decision: query.first_decision().map(|it| it.as_str().to_owned()),
            since: query.since,
            until: query.until,
            before: query.before,
            ..EventQuery::default()
        };
        self.each_stretch(&decisions, |above, top| {
            let calls = self.read(|db| {
                let mut calls = begun_between(db, &decisions, above, top)?;
                calls.retain(|call| query.fits(call));
                add_sessions(db, &mut calls)?;
                Ok(calls)
            })?;
            let mut calls = calls.into_iter().filter(|call| has_words(call, &words));
            Ok(calls.try_for_each(&mut visit))
        })
    }
}

impl CallQuery {
    /// What the policy said of every call that fits, so that the others need not be put together.
    fn first_decision(&self) -> Option<Decision> {
        self.decision.or_else(|| match self.handling? {
            Handling::Allowed => Some(Decision::Allow),
            Handling::Approved | Handling::Denied | Handling::Waiting | Handling::Unanswered => {
                Some(Decision::Ask)
            }
            Handling::Refused => Some(Decision::Deny),
            Handling::Observed | Handling::DryRun => None,
        })
    }

    fn fits(&self, call: &LoggedCall) -> bool {
        self.decision.is_none_or(|it| it == call.decision)
            && self.handling.is_none_or(|it| it == call.handling)
            && self.outcome.is_none_or(|it| it == call.outcome)
    }
}

/// The calls whose first decision is above one position and up to another, the latest first.
fn begun_between(
    db: &Connection,
    decisions: &EventQuery,
    above: i64,
    top: i64,
) -> Result<Vec<LoggedCall>, Error> {
    let mut by_id = HashMap::<String, Vec<(i64, Value)>>::new();
    for (position, event) in search::of_decisions(db, decisions, above, top)? {
        let id = event["decision_id"].as_str().unwrap_or_default().to_owned();
        by_id.entry(id).or_default().push((position, event));
    }
    let mut calls = Vec::new();
    for events in by_id.values() {
        calls.extend(LoggedCall::of(db, events)?.filter(|call| {
            call.position > above && decisions.since.is_none_or(|since| since <= call.time)
        }));
    }
    calls.sort_by_key(|call| std::cmp::Reverse(call.position));
    Ok(calls)
}

/// Adds what only the calls' sessions know.
fn add_sessions(db: &Connection, calls: &mut [LoggedCall]) -> Result<(), Error> {
    let mut by_session = BTreeMap::<String, Vec<&mut LoggedCall>>::new();
    for call in calls {
        let id = call.session_id.clone();
        by_session.entry(id).or_default().push(call);
    }
    for (id, calls) in by_session {
        let id = id.into();
        let (customer, project) = search::customer_and_project(db, &id)?;
        let mut owned = HashMap::<String, Vec<Record>>::new();
        for record in search::owned_records(db, &id)? {
            owned.entry(record.value.clone()).or_default().push(record);
        }
        for call in calls {
            call.owners = owners(call, &owned);
            (call.customer, call.project) = (customer.clone(), project.clone());
        }
    }
    Ok(())
}

/// `owned` has the session's records by their value, which for an amount is its party.
fn owners(call: &LoggedCall, owned: &HashMap<String, Vec<Record>>) -> Vec<String> {
    fn server(tool: &str) -> Option<&str> {
        Some(tool.split_once('.')?.0)
    }
    let targets = call.targets.iter().filter(|it| it.kind != "amount");
    let records = targets.flat_map(|target| {
        // Another server, or another kind of record, may have the same id.
        let records = owned.get(&target.summary).into_iter().flatten();
        records.filter(|record| {
            let kind = record.kind.split('@').next();
            server(&record.source) == server(&call.action)
                && (kind == Some(&target.kind) || record.bound.is_some())
        })
    });
    let logged = call.targets.iter().map(|it| &it.owner);
    let all = records.map(|it| &it.owner).chain(logged).flatten();
    Vec::from_iter(BTreeSet::from_iter(all.cloned()))
}

fn has_words(call: &LoggedCall, words: &Words) -> bool {
    let optional = [
        &call.customer,
        &call.project,
        &call.resource,
        &call.answered_by,
        &call.note,
        &call.revoked_by,
        &call.reference,
        &call.settled_by,
    ];
    let texts = [&call.tenant, &call.user, &call.agent, &call.action]
        .into_iter()
        .chain(optional.into_iter().flatten())
        .chain(&call.owners)
        .chain(&call.findings)
        .chain(&call.alerts)
        .chain(call.targets.iter().map(|target| &target.summary))
        .map(String::as_str)
        .chain(call.reason_code.map(|reason| reason.as_str()))
        .chain(call.reason);
    words.are_in(texts, &[&call.decision_id, &call.session_id])
}
