//! Sessions: a principal, and the labels of all that its model has seen.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sluicegate_core::{Label, Principal, Record, Rights};

use super::audit::{self, About};
use super::sql::{Connection, Json, Key, Row, json, params, time};
use super::{Durability, Store, approvals, grants, memory, new_id};
use crate::{Error, NewSession};

/// How far the time of a session's latest activity may lag, which spares a busy one most writes.
const MOMENT: SignedDuration = SignedDuration::from_millis(100);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SessionId(String);

impl SessionId {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl<T: Into<String>> From<T> for SessionId {
    fn from(id: T) -> Self {
        Self(id.into())
    }
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SessionSummary {
    pub session_id: SessionId,
    pub principal: Principal,
    /// What a door keys the session on, such as a folder.
    pub key: Option<String>,
    pub label: Label,
    pub exposed: bool,
    pub customer: Option<String>,
    pub intent_id: String,
    /// The session that delegated this one.
    pub parent: Option<SessionId>,
    pub rights: Rights,
    pub active_at: Timestamp,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SessionDetail {
    #[serde(flatten)]
    pub summary: SessionSummary,
    pub requests: Vec<String>,
    pub sources: Vec<Source>,
    /// Who could already read all the private data seen. `None` while none has been seen.
    pub readers: Option<BTreeSet<String>>,
    pub vouched: Vec<Record>,
}

/// Something that the model has seen.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Source {
    pub name: String,
    pub label: Label,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SessionRow {
    pub id: SessionId,
    pub principal: Principal,
    key: Option<String>,
    first_label: Label,
    pub label: Label,
    pub customer: Option<String>,
    pub intent: String,
    /// The sessions that delegated this one, the first of all first.
    pub ancestors: Vec<SessionId>,
    pub rights: Rights,
    pub has_changed_things: bool,
    pub alerts: Vec<crate::RaisedAlert>,
    readers: Option<BTreeSet<String>>,
    /// Private results that are on their way, and whose readers are not known yet.
    reads_in_flight: u32,
    /// The text that it was loaded from, and when that was saved.
    #[serde(skip)]
    loaded: Option<(String, Timestamp)>,
}

pub(crate) fn open(tx: &Connection, new: &NewSession, now: Timestamp) -> Result<SessionId, Error> {
    let principal = &new.principal;
    let key = new
        .key
        .as_ref()
        .map(|key| json!([principal.tenant, principal.user, principal.agent, key]).to_string())
        .map(Key);
    if let Some(mut session) = tx.one(
        "SELECT state_json FROM sessions WHERE key = ?",
        [&key],
        |row| json::<SessionRow>(row, "state_json"),
    )? {
        if session.principal != *principal {
            session.principal = principal.clone();
            tx.run(
                "UPDATE sessions SET state_json = ? WHERE id = ?",
                params![Json(&session), session.id.as_str()],
            )?;
        }
        return Ok(session.id);
    }
    let session = SessionRow::start(tx, new_id("s")?.into(), new)?;
    tx.run(
        "INSERT INTO sessions VALUES (?, ?, ?, ?, ?)",
        params![
            session.id.as_str(),
            principal.tenant,
            key,
            Json(&session),
            now.as_millisecond()
        ],
    )?;
    Ok(session.id)
}

pub(crate) fn load(db: &Connection, id: &SessionId) -> Result<(SessionRow, Timestamp), Error> {
    let found = db.one(
        "SELECT state_json, active_at FROM sessions WHERE id = ?",
        [id.as_str()],
        read,
    )?;
    found.ok_or_else(|| {
        Error::NotFound(format!(
            "there is no session {:?}; `sluicegate session list` shows them all",
            id.as_str()
        ))
    })
}

/// Loads a session for use. Idleness expires what vouches, and never the labels.
pub(crate) fn resume(
    tx: &Connection,
    id: &SessionId,
    idle_limit: Duration,
    now: Timestamp,
) -> Result<SessionRow, Error> {
    let (session, active_at) = load(tx, id)?;
    if active_at
        .checked_add(idle_limit)
        .is_ok_and(|limit| limit < now)
    {
        memory::forget_vouches(tx, id)?;
        grants::end_with_session(tx, id)?;
    }
    Ok(session)
}

fn read(row: &Row) -> Result<(SessionRow, Timestamp), Error> {
    let (text, active_at): (String, _) = (row.get("state_json")?, time(row, "active_at")?);
    let mut session: SessionRow = json(row, "state_json")?;
    session.loaded = Some((text, active_at));
    Ok((session, active_at))
}

pub(super) fn sources(db: &Connection, id: &SessionId) -> Result<Vec<Source>, Error> {
    db.all(
        "SELECT name, label_json FROM sources WHERE session = ?",
        [id.as_str()],
        |row| {
            Ok(Source {
                name: row.get("name")?,
                label: json(row, "label_json")?,
            })
        },
    )
}

impl SessionRow {
    fn start(tx: &Connection, id: SessionId, new: &NewSession) -> Result<Self, Error> {
        let mut session = Self {
            id,
            principal: new.principal.clone(),
            key: new.key.clone(),
            first_label: new.label,
            label: Label::CLEAN,
            customer: None,
            intent: new_id("i")?,
            ancestors: Vec::new(),
            rights: new.rights.clone(),
            has_changed_things: false,
            alerts: Vec::new(),
            readers: None,
            reads_in_flight: 0,
            loaded: None,
        };
        session.sees(tx, "whatever the client showed the model", new.label)?;
        Ok(session)
    }

    pub fn save(&self, tx: &Connection, now: Timestamp) -> Result<(), Error> {
        tx.run(
            "UPDATE sessions SET state_json = ?, active_at = ? WHERE id = ?",
            params![Json(self), now.as_millisecond(), self.id.as_str()],
        )
        .map(drop)
    }

    /// [`save`](Self::save), unless it is unchanged and was saved a moment ago.
    pub fn touch(&self, tx: &Connection, now: Timestamp) -> Result<(), Error> {
        match &self.loaded {
            Some((text, saved_at))
                if now.duration_since(*saved_at) <= MOMENT
                    && *text == serde_json::to_string(self)? =>
            {
                Ok(())
            }
            _ => self.save(tx, now),
        }
    }

    pub fn sees(&mut self, tx: &Connection, source: &str, label: Label) -> Result<(), Error> {
        self.will_see(tx, source, label, false)
    }

    /// With `names_readers`, [`learn_readers`](Self::learn_readers) must follow.
    pub fn will_see(
        &mut self,
        tx: &Connection,
        source: &str,
        label: Label,
        names_readers: bool,
    ) -> Result<(), Error> {
        self.label = self.label.join(label);
        match (label.is_private(), names_readers) {
            (true, true) => self.reads_in_flight = self.reads_in_flight.saturating_add(1),
            (true, false) => self.readers = Some(BTreeSet::new()),
            (false, _) => {}
        }
        if label != Label::CLEAN {
            tx.run(
                "INSERT INTO sources VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                params![self.id.as_str(), source, Json(label)],
            )?;
        }
        Ok(())
    }

    /// Narrows the readers to those of one more private result. `None` means that it was empty.
    pub fn learn_readers(&mut self, readers: Option<BTreeSet<String>>, was_in_flight: bool) {
        self.reads_in_flight = self.reads_in_flight.saturating_sub(was_in_flight.into());
        self.readers = [self.readers.take(), readers]
            .into_iter()
            .flatten()
            .reduce(|known, new| &known & &new);
    }

    pub fn readers_now(&self) -> Option<BTreeSet<String>> {
        if self.reads_in_flight > 0 {
            Some(BTreeSet::new())
        } else {
            self.readers.clone()
        }
    }

    fn summary(&self, active_at: Timestamp) -> SessionSummary {
        SessionSummary {
            session_id: self.id.clone(),
            principal: self.principal.clone(),
            key: self.key.clone(),
            label: self.label,
            exposed: self.label.is_exposed(),
            customer: self.customer.clone(),
            intent_id: self.intent.clone(),
            parent: self.ancestors.last().cloned(),
            rights: self.rights.clone(),
            active_at,
        }
    }
}

impl Store {
    /// The most recently active first.
    pub fn sessions(&self) -> Result<Vec<SessionSummary>, Error> {
        let sql = "SELECT state_json, active_at FROM sessions ORDER BY active_at DESC, rowid DESC";
        self.read(|db| {
            db.all(sql, [], |row| {
                read(row).map(|(session, active_at)| session.summary(active_at))
            })
        })
    }

    pub fn session(&self, id: &SessionId) -> Result<SessionDetail, Error> {
        self.read(|db| {
            let (session, active_at) = load(db, id)?;
            Ok(SessionDetail {
                summary: session.summary(active_at),
                requests: memory::requests(db, id)?
                    .into_iter()
                    .rev()
                    .map(|(_, text)| text)
                    .collect(),
                sources: sources(db, id)?,
                readers: session.readers_now(),
                vouched: memory::all_records(db, id)?,
            })
        })
    }

    /// Returns a session to how it began. Sound only if its model has forgotten everything too.
    pub fn reset_session(&self, id: &SessionId, by: &str) -> Result<(), Error> {
        let now = Timestamp::now();
        self.write_in(id, Durability::OnDisk, |tx| {
            let (old, _) = load(tx, id)?;
            if !old.ancestors.is_empty() {
                return Err(Error::Conflict("a delegated session began with all that its parent had seen, so it cannot be reset; delegate a new one".into()));
            }
            super::recording::keep_reset(tx, &old, now)?;
            tx.run("DELETE FROM sources WHERE session = ?", [id.as_str()])?;
            memory::forget_vouches(tx, id)?;
            grants::end_with_session(tx, id)?;
            approvals::end_with_session(tx, id)?;
            super::fingerprints::forget(tx, id)?;
            super::handles::end_with_session(tx, id)?;
            super::passages::end_with_session(tx, id)?;
            let mut session = SessionRow::start(
                tx,
                old.id,
                &NewSession {
                    principal: old.principal,
                    key: old.key,
                    label: old.first_label,
                    rights: old.rights,
                },
            )?;
            // A reset must not make an operator of a customer.
            session.customer = old.customer;
            session.save(tx, now)?;
            audit::append(
                tx,
                "reset",
                &About::session(&session),
                json!({ "by": by }),
                now,
            )
        })
    }
}
