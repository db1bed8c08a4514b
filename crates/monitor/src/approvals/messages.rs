//! Keeps track of the chat messages that show waiting calls, so that replicas post each one once.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use crate::store::sql::{Durability, Scope};
use crate::store::tables::messages::ChatMessage;
use crate::store::tables::{approvals, audit, messages};
use crate::{Error, Store};

#[doc(hidden)]
impl Store {
    /// The messages that need work: first those that were posted, since they now say something false.
    #[doc(hidden)]
    pub fn due_messages(&self) -> Result<Vec<ChatMessage>, Error> {
        let mut due = self.read(|db| messages::due(db, Timestamp::now()))?;
        due.retain(|message| message.is_stale() || message.is_final());
        due.sort_by_key(|message| message.address.is_none());
        Ok(due)
    }

    /// The message as it is now, which no other process gets for the time of the `lease`.
    #[doc(hidden)]
    pub fn claim_message(&self, id: &str, lease: Duration) -> Result<Option<ChatMessage>, Error> {
        self.write_in(Scope::Decision(id), Durability::Relaxed, |tx| {
            messages::claim(tx, id, Timestamp::now(), after(lease))
        })
    }

    /// Ends a claim: the chat now shows the state that `message` has.
    #[doc(hidden)]
    pub fn mark_message_shown(&self, message: &ChatMessage) -> Result<(), Error> {
        let scope = Scope::Decision(&message.decision_id);
        self.write_in(scope, Durability::Relaxed, |tx| {
            messages::mark_shown(tx, message, Timestamp::now())
        })
    }

    /// Ends a claim without success. The message is due again after `pause`, or never. A `cause` becomes an alert.
    #[doc(hidden)]
    pub fn postpone_message(
        &self,
        message: &ChatMessage,
        pause: Option<Duration>,
        cause: Option<&str>,
    ) -> Result<(), Error> {
        let (id, now) = (&message.decision_id, Timestamp::now());
        self.write_in(Scope::Decision(id), Durability::Relaxed, |tx| {
            if let Some(cause) = cause {
                let details = json!({ "alert": "slack_failed", "detail": cause });
                let about = approvals::get(tx, id, now)?.about;
                audit::append(tx, "alert", &about, details, now)?;
            }
            messages::postpone(tx, message, pause.map(after))
        })
    }
}

fn after(pause: Duration) -> Timestamp {
    Timestamp::now()
        .checked_add(pause)
        .unwrap_or(Timestamp::MAX)
}
