//! Answers a decision's questions from the store.

use jiff::Timestamp;
use rust_decimal::Decimal;
use sluicegate_core::{
    Counter, EarlierStop, Fingerprints, Held, History, HistoryError, Label, Organisation, Policy,
    Record, Request, Session, Usage,
};

use super::disk::Disk;
use crate::Error;
use crate::sessions::delegation::rights;
use crate::store::sql::Connection;
use crate::store::tables::handles::Handle;
use crate::store::tables::sessions::SessionRow;
use crate::store::tables::{
    approvals, calls, fingerprints, grants, handles, memory, pages, roles, stored_labels, usage,
};

pub(crate) struct StoredHistory<'a> {
    pub db: &'a Connection<'a>,
    pub session: &'a SessionRow,
    /// The digest of the call under decision.
    pub digest: &'a str,
    pub under: Option<&'a Organisation>,
    pub now: Timestamp,
}

impl StoredHistory<'_> {
    /// Gives `work` the session as a decision sees it.
    pub fn as_session<T>(
        &self,
        policy: &Policy,
        work: impl FnOnce(&Session) -> T,
    ) -> Result<T, Error> {
        let session = self.session;
        let current = policy
            .uses_roles()
            .then(|| roles::current(self.db, &session.principal, self.now));
        Ok(work(&Session {
            principal: current.transpose()?.as_ref().unwrap_or(&session.principal),
            rights: &*rights(self.db, session)?,
            label: session.seen.label,
            customer: session.customer.as_deref(),
            readers: session.seen.readers_now().as_ref(),
            places: &session.seen.places_now(),
            request: &session.request,
            period: session.period(),
            intent: &session.intent,
            root: session.root(),
            alerts: &session.alerts.iter().map(|alert| alert.kind).collect(),
            history: self,
            files: &Disk,
        }))
    }

    fn tenant(&self) -> &str {
        &self.session.principal.tenant
    }
}

impl History for StoredHistory<'_> {
    fn requests(&self) -> Result<Vec<Request>, HistoryError> {
        Ok(memory::requests_in_force(self.db, &self.session.id)?
            .into_iter()
            .map(|(intent, kept)| match kept {
                memory::InForce::Whole(text) => Request::new(intent, &text),
                memory::InForce::Ends(ends) => Request::from_ends(intent, ends),
            })
            .collect())
    }

    fn records(&self, kind: &str, value: &str) -> Result<Vec<Record>, HistoryError> {
        Ok(memory::records(self.db, &self.session.id, kind, value)?)
    }

    fn namesakes(&self, kind: &str, name: &str) -> Result<Vec<Record>, HistoryError> {
        Ok(memory::namesakes(self.db, &self.session.id, kind, name)?)
    }

    fn links_seen(&self) -> Result<u64, HistoryError> {
        Ok(memory::count_links(self.db, &self.session.id)?)
    }

    fn page(&self, server: &str) -> Result<Option<(String, String)>, HistoryError> {
        Ok(pages::find(self.db, self.session, server)?)
    }

    fn spent(&self, budget: &str) -> Result<Decimal, HistoryError> {
        Ok(usage::spent(self.db, self.tenant(), budget)?)
    }

    fn usage(&self, counter: &Counter) -> Result<Usage, HistoryError> {
        let db = self.db.unobserved();
        Ok(usage::of(db, self.tenant(), counter, self.now)?)
    }

    fn earlier_stop(&self, matter: &str) -> Result<Option<EarlierStop>, HistoryError> {
        let (db, id) = (self.db, &self.session.id);
        let found = approvals::earlier_stop(db, id, self.digest, matter, self.now);
        Ok(found?)
    }

    fn grant(&self, subject: &str) -> Result<Option<String>, HistoryError> {
        let found = grants::covering(self.db, self.session, subject, self.under, self.now);
        Ok(found?)
    }

    fn handle(&self, id: &str) -> Result<Option<Held>, HistoryError> {
        Ok(handles::find(self.db, &self.session.id, id)?.map(Handle::held))
    }

    fn unknown_outcome(&self) -> Result<Option<String>, HistoryError> {
        Ok(calls::unresolved(self.db, self.tenant(), self.digest)?)
    }

    fn stored(&self, place: &str) -> Result<Label, HistoryError> {
        Ok(stored_labels::label(self.db, self.tenant(), place)?)
    }

    fn fingerprints(&self) -> Result<Fingerprints, HistoryError> {
        Ok(fingerprints::of(self.db, self.session)?)
    }
}
