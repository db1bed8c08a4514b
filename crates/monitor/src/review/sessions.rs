//! Finding sessions.

use serde::{Deserialize, Serialize};

use crate::sessions::admin::SessionSummary;
use crate::store::tables::search::Words;
use crate::store::tables::{search, sessions};
use crate::types::SessionId;
use crate::{Error, Store};

/// How many sessions are searched in one read.
const STRETCH: u32 = 1_000;

/// What a session must have. A field that is `None` matches any.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SessionQuery {
    pub tenant: Option<String>,
    /// Words that must all be in its agent, user, tenant, customer, project or key, or be its id.
    pub text: Option<String>,
    /// For the next page: the `cursor` of the last session on this one.
    pub before: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ListedSession {
    #[serde(flatten)]
    pub summary: SessionSummary,
    /// The folder of a coding agent's project.
    pub project: Option<String>,
    pub cursor: String,
}

impl Store {
    /// At most `most` matching sessions, the most recently active first.
    #[doc(hidden)]
    pub fn search_sessions(
        &self,
        query: &SessionQuery,
        most: usize,
    ) -> Result<Vec<ListedSession>, Error> {
        let words = Words::new(query.text.as_deref());
        let (mut cursor, mut found) = (query.before.clone(), Vec::new());
        while found.len() < most {
            let before = cursor.as_deref().map(parse_cursor).transpose()?;
            let (active_before, id_before) = before.unwrap_or((i64::MAX, ""));
            let stretch: Vec<ListedSession> = self.read(|db| {
                let tenant = query.tenant.as_deref();
                let rows = sessions::page(db, tenant, active_before, id_before, STRETCH)?;
                let listed = rows.into_iter().map(|(session, active_at)| {
                    let project = search::project_of(db, &session)?;
                    let summary = SessionSummary::of(session, active_at);
                    Ok(ListedSession::new(summary, project))
                });
                listed.collect()
            })?;
            let is_last = stretch.len() < STRETCH as usize;
            cursor = stretch.last().map(|last| last.cursor.clone());
            found.extend(stretch.into_iter().filter(|it| it.has_words(&words)));
            if is_last {
                break;
            }
        }
        found.truncate(most);
        Ok(found)
    }

    pub(super) fn listed_session(&self, id: &SessionId) -> Result<ListedSession, Error> {
        self.read(|db| {
            let (session, active_at) = sessions::load(db, id)?;
            let project = search::project_of(db, &session)?;
            let summary = SessionSummary::of(session, active_at);
            Ok(ListedSession::new(summary, project))
        })
    }
}

impl ListedSession {
    fn new(summary: SessionSummary, project: Option<String>) -> Self {
        let (at, id) = (summary.active_at, summary.session_id.as_str());
        Self {
            cursor: format!("{}.{id}", at.as_millisecond()),
            summary,
            project,
        }
    }

    fn has_words(&self, words: &Words) -> bool {
        let (it, who) = (&self.summary, &self.summary.principal);
        let optional = [&it.customer, &it.key, &self.project].into_iter().flatten();
        let texts = optional.chain([&who.agent, &who.user, &who.tenant]);
        words.are_in(texts.map(String::as_str), &[it.session_id.as_str()])
    }
}

fn parse_cursor(cursor: &str) -> Result<(i64, &str), Error> {
    let parts = cursor.split_once('.');
    parts
        .and_then(|(at, id)| Some((at.parse().ok()?, id)))
        .ok_or_else(|| Error::Invalid("`before` is no session's cursor; leave it out".into()))
}
