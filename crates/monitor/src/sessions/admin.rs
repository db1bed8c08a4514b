//! What an operator can see of sessions, and how they drop a label.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;
use sluicegate_core::{Label, Principal, Record, Rights};

use crate::store::sql::Durability;
use crate::store::tables::audit::About;
use crate::store::tables::sessions::{SessionRow, Source};
use crate::store::tables::stored_labels::StoredLabel;
use crate::store::tables::{
    approvals, audit, fingerprints, grants, handles, memory, passages, recording, sessions,
    stored_labels,
};
use crate::types::{NewSession, SessionId};
use crate::{Error, Store};

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SessionSummary {
    pub session_id: SessionId,
    pub principal: Principal,
    /// The key by which a door finds the session again, such as a folder.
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
    /// The tools of the current request, if they were stated or picked.
    pub request_tools: Option<Vec<String>>,
    /// The places whose private data was read, in words.
    pub places: Vec<String>,
    pub sources: Vec<Source>,
    /// Who could already read all the private data seen. `None` while none has been seen.
    pub readers: Option<BTreeSet<String>>,
    pub vouched: Vec<Record>,
}

impl SessionSummary {
    pub(crate) fn of(session: SessionRow, active_at: Timestamp) -> Self {
        Self {
            session_id: session.id,
            principal: session.principal,
            key: session.key,
            label: session.seen.label,
            exposed: session.seen.label.is_exposed(),
            customer: session.customer,
            intent_id: session.intent,
            parent: session.ancestors.last().cloned(),
            rights: session.rights,
            active_at,
        }
    }
}

impl Store {
    /// The most recently active first.
    pub fn sessions(&self) -> Result<Vec<SessionSummary>, Error> {
        let all = self.read(sessions::all)?.into_iter();
        Ok(all
            .map(|(session, active_at)| SessionSummary::of(session, active_at))
            .collect())
    }

    pub fn session(&self, id: &SessionId) -> Result<SessionDetail, Error> {
        self.read(|db| {
            let (session, active_at) = sessions::load(db, id)?;
            let requests = memory::requests(db, id)?.into_iter().rev();
            Ok(SessionDetail {
                readers: session.seen.readers_now(),
                request_tools: session.request.tools.clone(),
                places: session
                    .seen
                    .places_now()
                    .iter()
                    .map(ToString::to_string)
                    .collect(),
                summary: SessionSummary::of(session, active_at),
                requests: requests.map(|(_, text)| text).collect(),
                sources: sessions::sources(db, id)?,
                vouched: memory::all_records(db, id)?,
            })
        })
    }

    /// Returns a session to how it began. Sound only if its model has forgotten everything too.
    pub fn reset_session(&self, id: &SessionId, by: &str) -> Result<(), Error> {
        if self
            .read(|db| sessions::load(db, id))?
            .0
            .ancestors
            .is_empty()
        {
            self.forget_vouches_in_steps(id, Timestamp::MAX)?;
        }
        let now = Timestamp::now();
        self.write_in(id, Durability::OnDisk, |tx| {
            let (old, _) = sessions::load(tx, id)?;
            if !old.ancestors.is_empty() {
                return Err(Error::Conflict("a delegated session began with all that its parent had seen, so it cannot be reset; delegate a new one".into()));
            }
            recording::keep_reset(tx, &old, now)?;
            sessions::forget_sources(tx, id)?;
            memory::forget_vouches(tx, id)?;
            grants::end_with_session(tx, id)?;
            approvals::end_with_session(tx, id)?;
            fingerprints::forget(tx, id)?;
            handles::end_with_session(tx, id)?;
            passages::set_aside(tx, id)?;
            let new = NewSession { principal: old.principal, key: old.key, label: old.first_label, rights: old.rights };
            let mut session = SessionRow::start(tx, old.id, &new)?;
            // Keep the customer, or a reset would give them an operator's authority.
            session.customer = old.customer;
            session.renewal = Some(session.intent.clone());
            session.save(tx, now)?;
            audit::append(tx, "reset", &About::session(&session), json!({ "by": by }), now)
        })
    }

    /// The places whose readers take on the label of a session that wrote there.
    pub fn stored_labels(&self) -> Result<Vec<StoredLabel>, Error> {
        self.read(stored_labels::all)
    }

    /// Drops a place's label, in every tenant. Sound only once a person has read what is there.
    pub fn clear_stored_label(&self, place: &str, by: &str) -> Result<(), Error> {
        self.write(Durability::OnDisk, |tx| {
            let writers = stored_labels::clear(tx, place)?;
            if writers.is_empty() {
                return Err(Error::NotFound(format!(
                    "{place:?} keeps no label; `sluicegate session stored` lists the places that do"
                )));
            }
            writers.iter().try_for_each(|writer| {
                let about = match sessions::load(tx, writer) {
                    // The label was saved from a damaged state, and its session was not.
                    Err(Error::NotFound(_)) => About::outside_sessions(Principal::new(by, "")),
                    session => About::session(&session?.0),
                };
                let details = json!({ "by": by, "place": place });
                audit::append(tx, "reset", &about, details, Timestamp::now())
            })
        })?;
        self.recopy_labels()
    }
}
