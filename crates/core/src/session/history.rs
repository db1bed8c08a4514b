//! What a decision may know about the session.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rust_decimal::Decimal;

use crate::model::{Counter, EarlierStop, Held, Label, Place, Principal, Record, Rights, Usage};
use crate::scan::{Alert, Fingerprints};
use crate::vouch::Request;

pub struct Session<'a> {
    /// The principal, with the roles that it holds at this moment.
    pub principal: &'a Principal,
    pub rights: &'a Rights,
    /// The join of the labels of all that the model has seen.
    pub label: Label,
    /// Set once a member of the public has made a request. From then on only that customer's records vouch.
    pub customer: Option<&'a str>,
    /// Who could already read all the private data seen. `None` while none has been seen.
    pub readers: Option<&'a BTreeSet<String>>,
    /// The places whose private data has been read.
    pub places: &'a BTreeSet<Place>,
    pub request: &'a CurrentRequest,
    /// Names the stretch since the session began, was reset or last rested. Its budgets last that long.
    pub period: &'a str,
    /// Calls that follow one request share an intent, and their amounts add up.
    pub intent: &'a str,
    /// The id that a session shares with all that it delegates to, so that their quotas add up.
    pub root: &'a str,
    /// The kinds of alert that the session's results have raised.
    pub alerts: &'a BTreeSet<Alert>,
    pub history: &'a dyn History,
    pub files: &'a dyn Files,
}

/// The session's latest request, whoever made it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CurrentRequest {
    /// Patterns for the effectful tools that it calls for. `None` if nobody has said.
    pub tools: Option<Vec<String>>,
    /// Why the model that picks the tools gave none.
    pub failure: Option<String>,
    /// Whether an operator made it in a customer's session.
    pub overrides_customer: bool,
}

/// Look-ups into the session's past, so that a decision costs the same in a long session as in a
/// short one. If one fails, the call is denied.
pub trait History {
    /// The operator's requests that have not expired, the latest first.
    fn requests(&self) -> Result<Vec<Request>, HistoryError>;
    fn records(&self, kind: &str, value: &str) -> Result<Vec<Record>, HistoryError>;
    /// The records of this kind that have `name` at the start of one of their [`Record::name_tails`].
    fn namesakes(&self, kind: &str, name: &str) -> Result<Vec<Record>, HistoryError>;
    /// How many links the session's results have offered.
    fn links_seen(&self) -> Result<u64, HistoryError>;
    /// The tab and the text of a browser server's latest snapshot, unless it has moved on since.
    fn page(&self, server: &str) -> Result<Option<(String, String)>, HistoryError>;
    /// The sum already spent from a [`Spend::budget`](crate::Spend::budget).
    fn spent(&self, budget: &str) -> Result<Decimal, HistoryError>;
    fn usage(&self, counter: &Counter) -> Result<Usage, HistoryError>;
    fn earlier_stop(&self, matter: &str) -> Result<Option<EarlierStop>, HistoryError>;
    /// The standing grant, if any, that covers a [`Finding::subject`](crate::Finding::subject).
    fn grant(&self, subject: &str) -> Result<Option<String>, HistoryError>;
    /// One of this session's handles, unless it has expired.
    fn handle(&self, id: &str) -> Result<Option<Held>, HistoryError>;
    /// The join of the labels of the sessions that stored something in this place, above it or below it.
    fn stored(&self, place: &str) -> Result<Label, HistoryError>;
    /// The id of an earlier run of this same call whose outcome is unknown and unresolved.
    fn unknown_outcome(&self) -> Result<Option<String>, HistoryError>;
    /// The fingerprints of the credentials in the secret results and `.env` files that the session has read.
    fn fingerprints(&self) -> Result<Fingerprints, HistoryError>;
}

/// Where absolute paths lead on the machine whose files the tools use.
pub trait Files {
    /// The path with its symbolic links followed, or `None` if that cannot be told.
    fn real_path(&self, path: &Path) -> Option<PathBuf>;
    /// False only if there is certainly nothing there, not even a link.
    fn may_exist(&self, path: &Path) -> bool;
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct HistoryError(pub String);

impl From<aho_corasick::BuildError> for HistoryError {
    fn from(error: aho_corasick::BuildError) -> Self {
        Self(error.to_string())
    }
}
