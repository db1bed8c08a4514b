//! Finding events in the audit log.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::audit::EVENTS;
use super::audit::Event;
use crate::Error;
use crate::store::sql::{Connection, Params, ToSql, params};

/// What an event must have. A field that is `None` or empty matches any.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct EventQuery {
    pub tenant: Option<String>,
    pub user: Option<String>,
    pub session_id: Option<String>,
    pub decision_id: Option<String>,
    /// Such as `dispatch`.
    pub event: Option<String>,
    pub decision: Option<String>,
    pub execution: Option<String>,
    /// Text to find anywhere in the event's content, ignoring ASCII case.
    pub text: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// For the next page: the position of the last event on this one.
    pub before: Option<i64>,
}

impl EventQuery {
    /// Each condition in SQL, with the value of its one parameter.
    fn conditions(&self) -> Vec<(&'static str, Box<dyn ToSql>)> {
        let as_stored = self.text.as_deref().map(|text| {
            let quoted = Value::from(text).to_string();
            quoted[1..quoted.len() - 1].to_ascii_lowercase()
        });
        let texts = [
            ("chain = ?", &self.tenant),
            ("user = ?", &self.user),
            ("session_id = ?", &self.session_id),
            ("decision_id = ?", &self.decision_id),
            ("event = ?", &self.event),
            ("decision = ?", &self.decision),
            ("execution = ?", &self.execution),
            ("instr(lower(payload), ?) > 0", &as_stored),
        ];
        let texts = texts.into_iter().filter_map(|(sql, value)| {
            let value = value.clone().filter(|it| !it.is_empty())?;
            Some((sql, Box::new(value) as Box<dyn ToSql>))
        });
        let times = [("made_at >= ?", self.since), ("made_at <= ?", self.until)];
        let times = times.into_iter().filter_map(|(sql, time)| {
            Some((sql, Box::new(time?.as_millisecond()) as Box<dyn ToSql>))
        });
        texts.chain(times).collect()
    }
}

type Found = Result<Vec<(i64, Value)>, Error>;

fn select(db: &Connection, sql: &str, parameters: impl Params) -> Found {
    let rows = db.all(sql, parameters, |row| {
        Ok((row.get("position")?, Event::read(row)?))
    })?;
    rows.into_iter()
        .map(|(position, event)| Ok((position, event.into_json()?)))
        .collect()
}

pub(crate) fn of_decision(db: &Connection, id: &str) -> Found {
    let sql = format!("{EVENTS} WHERE decision_id = ? ORDER BY position");
    select(db, &sql, [id])
}

/// A session's latest events of one kind before `position`, the earliest first.
pub(crate) fn earlier(
    db: &Connection,
    session: &str,
    event: &str,
    position: i64,
    most: u32,
) -> Found {
    let sql = format!(
        "{EVENTS} WHERE session_id = ? AND position < ? AND event = ? ORDER BY position DESC LIMIT ?"
    );
    let mut found = select(db, &sql, params![session, position, event, most])?;
    found.reverse();
    Ok(found)
}

/// A tenant's latest dispatches of one tool and arguments, unless the tool only reads.
pub(crate) fn effects_with(db: &Connection, tenant: &str, digest: &str, most: u32) -> Found {
    let sql =
        format!("{EVENTS} WHERE effect_digest = ? AND chain = ? ORDER BY position DESC LIMIT ?");
    select(db, &sql, params![digest, tenant, most])
}

/// A chain's events from `first` to `last`, with the content of only those `disclosed`.
pub(crate) fn stretch(
    db: &Connection,
    chain: &str,
    first: i64,
    last: i64,
    disclosed: &std::collections::BTreeSet<i64>,
) -> Result<Vec<Event>, Error> {
    let sql =
        format!("{EVENTS} WHERE chain = ? AND sequence >= ? AND sequence <= ? ORDER BY position");
    db.all(&sql, params![chain, first, last], |row| {
        let mut event = Event::read(row)?;
        event
            .payload
            .take_if(|_| !disclosed.contains(&event.envelope.sequence));
        Ok(event)
    })
}

/// At most `most` matching events above one position and up to another, the latest first.
pub(crate) fn matching(
    db: &Connection,
    query: &EventQuery,
    above: i64,
    top: i64,
    most: i64,
) -> Found {
    let (conditions, values): (Vec<_>, Vec<_>) = query.conditions().into_iter().unzip();
    let conditions: String = conditions.iter().map(|it| format!(" AND {it}")).collect();
    let sql = format!(
        "{EVENTS} WHERE position > ? AND position <= ? AND payload IS NOT NULL{conditions} ORDER BY position DESC LIMIT ?"
    );
    let mut parameters: Vec<&dyn ToSql> = vec![&above, &top];
    parameters.extend(values.iter().map(|value| &**value));
    parameters.push(&most);
    select(db, &sql, &parameters[..])
}
