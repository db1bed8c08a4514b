//! Answers a decision's questions from the store and the disk.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rust_decimal::Decimal;
use sluicegate_core::{
    Alert, Counter, EarlierStop, Fingerprints, History, HistoryError, Label, Record, Request, Usage,
};

use super::sessions::SessionRow;
use super::sql::Connection;
use super::{approvals, calls, grants, memory, stored, usage};
use crate::Error;

pub(crate) struct StoredHistory<'a> {
    pub db: &'a Connection<'a>,
    pub session: &'a SessionRow,
    /// Of the call under decision.
    pub digest: &'a str,
    pub now: Timestamp,
}

impl From<Error> for HistoryError {
    fn from(error: Error) -> Self {
        Self(error.to_string())
    }
}

impl History for StoredHistory<'_> {
    fn requests(&self) -> Result<Vec<Request>, HistoryError> {
        Ok(memory::requests(self.db, &self.session.id)?
            .into_iter()
            .map(|(intent, text)| Request::new(intent, &text))
            .collect())
    }

    fn records(&self, kind: &str, value: &str) -> Result<Vec<Record>, HistoryError> {
        Ok(memory::records(self.db, &self.session.id, kind, value)?)
    }

    fn namesakes(&self, kind: &str, name: &str) -> Result<Vec<Record>, HistoryError> {
        Ok(memory::namesakes(self.db, &self.session.id, kind, name)?)
    }

    fn spent(&self, budget: &str) -> Result<Decimal, HistoryError> {
        Ok(usage::spent(
            self.db,
            &self.session.principal.tenant,
            budget,
        )?)
    }

    fn intent(&self) -> &str {
        &self.session.intent
    }

    fn root_session(&self) -> &str {
        self.session
            .ancestors
            .first()
            .unwrap_or(&self.session.id)
            .as_str()
    }

    fn usage(&self, counter: &Counter) -> Result<Usage, HistoryError> {
        Ok(usage::of(
            self.db,
            &self.session.principal.tenant,
            counter,
            self.now,
        )?)
    }

    fn earlier_stop(&self, matter: &str) -> Result<Option<EarlierStop>, HistoryError> {
        Ok(approvals::earlier_stop(
            self.db,
            &self.session.id,
            self.digest,
            matter,
            self.now,
        )?)
    }

    fn grant(&self, subject: &str) -> Result<Option<String>, HistoryError> {
        Ok(grants::covering(self.db, self.session, subject, self.now)?)
    }

    fn handle(&self, id: &str) -> Result<Option<sluicegate_core::Held>, HistoryError> {
        Ok(super::handles::find(self.db, &self.session.id, id)?.map(super::handles::Handle::held))
    }

    fn unknown_outcome(&self) -> Result<Option<String>, HistoryError> {
        Ok(calls::unresolved(
            self.db,
            &self.session.principal.tenant,
            self.digest,
        )?)
    }

    fn stored(&self, place: &str) -> Result<Label, HistoryError> {
        Ok(stored::label(
            self.db,
            &self.session.principal.tenant,
            place,
        )?)
    }

    fn fingerprints(&self) -> Result<Fingerprints, HistoryError> {
        Ok(super::fingerprints::of(self.db, self.session)?)
    }

    fn alerts(&self) -> BTreeSet<Alert> {
        self.session.alerts.iter().map(|alert| alert.kind).collect()
    }

    fn may_exist(&self, path: &Path) -> bool {
        use std::io::ErrorKind::{NotADirectory, NotFound};
        let found = path.symlink_metadata();
        !found.is_err_and(|error| matches!(error.kind(), NotFound | NotADirectory))
    }

    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        crate::real_path::real_path(path)
    }
}
