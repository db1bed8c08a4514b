//! Session ids, the settings of a new session, and the alerts raised in one.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sluicegate_core::{Alert, Label, Principal, Rights};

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

#[derive(Clone, Debug)]
pub struct NewSession {
    pub(crate) principal: Principal,
    pub(crate) key: Option<String>,
    pub(crate) label: Label,
    pub(crate) rights: Rights,
}

impl NewSession {
    /// A fresh session, for a host that reports everything that its model sees.
    pub fn clean(principal: Principal) -> Self {
        Self {
            principal,
            key: None,
            label: Label::CLEAN,
            rights: Rights::default(),
        }
    }

    /// The session that this principal has under `key`, made if there is none. The model may have
    /// seen anything, so it starts exposed and private.
    pub fn ongoing(principal: Principal, key: impl Into<String>) -> Self {
        Self {
            principal,
            key: Some(key.into()),
            label: Label::UNKNOWN,
            rights: Rights::default(),
        }
    }

    /// From `end` on, every call of the new session is denied.
    #[must_use]
    pub fn until(mut self, end: Timestamp) -> Self {
        self.rights.ends_at = Some(end);
        self
    }
}

/// The most alerts kept of each kind, so that a flood of one kind cannot push out another.
const MOST_ALERTS: usize = 5;

/// An alert that was raised in a session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RaisedAlert {
    pub kind: Alert,
    /// The tool, or the name of the reported content.
    pub source: String,
    /// The decision id of the call whose output raised the alert.
    pub decision_id: Option<String>,
}

impl std::fmt::Display for RaisedAlert {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} {}", self.source, self.kind.sentence())
    }
}

/// Keeps the latest alert of each kind from each of the latest sources.
pub(crate) fn note_alert(alerts: &mut Vec<RaisedAlert>, new: RaisedAlert) {
    let mut of_kind = 0;
    alerts.retain(|old| {
        of_kind += usize::from(old.kind == new.kind);
        old.kind != new.kind || (old.source != new.source && of_kind < MOST_ALERTS)
    });
    alerts.insert(0, new);
}
