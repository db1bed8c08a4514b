//! Limits that a session has beyond the policy's, and the sums that quotas keep.

use std::time::Duration;

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::Risk;

/// The limits on one session, within its principal's rights. The default sets none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rights {
    pub ends_at: Option<Timestamp>,
    /// The only tools that it may call, each as `server.tool`.
    pub tools: Option<Vec<String>>,
    /// The only sensitive fields that it may see.
    pub fields: Option<Vec<String>>,
}

/// One running total of a quota, within a tenant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counter {
    pub key: String,
    /// Only what was dispatched this recently counts.
    pub window: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub calls: u32,
    pub amount: Decimal,
}

/// The thing that a call acts on, where its contract names one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    /// Identifies the resource across a tenant's tools and sessions. Its version is stored under this key.
    pub key: String,
    /// Groups the calls that one intent, or one customer, makes to this tool about this resource, so that a stopped
    /// call cannot be retried in smaller parts.
    pub matter: String,
}

/// An earlier call with the same [`Resource::matter`], which was stopped and has not run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EarlierStop {
    pub decision_id: String,
    pub risk: Risk,
    pub is_denied: bool,
}

pub(crate) fn resource_key(scoped_kind: &str, value: &str) -> String {
    format!("{scoped_kind} {value}")
}

/// Reads a time with its offset, or a date, which means the start of that day in UTC.
pub fn parse_moment(text: &str) -> Result<Timestamp, &'static str> {
    let text = text.trim();
    let parsed = text
        .parse()
        .or_else(|_| format!("{text}T00:00:00Z").parse());
    parsed.map_err(|_| "write a date such as 2030-01-31, or a time with its offset such as 2030-01-31T17:00:00Z")
}
