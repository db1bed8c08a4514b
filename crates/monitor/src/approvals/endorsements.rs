//! What a person can do with a hidden value.

use jiff::Timestamp;
use serde_json::json;

use crate::store::sql::Durability;
use crate::store::tables::audit::About;
use crate::store::tables::handles::Handle;
use crate::store::tables::{audit, handles, sessions};
use crate::types::SessionId;
use crate::{Error, Store};

impl Store {
    /// A handle of any session, for a person. Its value must not reach a model.
    pub fn handle(&self, id: &str) -> Result<Handle, Error> {
        self.read(|db| handles::find_anywhere(db, id)?.ok_or_else(|| missing(id)))
    }

    /// Records that a person has read the value and vouches for it. If `stands` is false, withdraws that.
    pub fn endorse(&self, id: &str, by: &str, stands: bool) -> Result<(), Error> {
        let session = self.handle(id)?.session_id;
        self.write_in(&session, Durability::OnDisk, |tx| {
            let handle = handles::find_anywhere(tx, id)?.ok_or_else(|| missing(id))?;
            handles::endorse(tx, id, stands.then_some(by))?;
            let about = About::session(&sessions::load(tx, &handle.session_id)?.0);
            let event = if stands { "endorsement" } else { "revocation" };
            let details = json!({ "by": by, "handle": id, "source": handle.source });
            audit::append(tx, event, &about, details, Timestamp::now())
        })
    }

    /// Erases a session's hidden values, once its work is done.
    pub fn forget_handles(&self, session: &SessionId) -> Result<(), Error> {
        self.write_in(session, Durability::Relaxed, |tx| {
            handles::end_with_session(tx, session)
        })
    }
}

fn missing(id: &str) -> Error {
    Error::NotFound(format!(
        "there is no handle {id:?}, or it has expired; `sluicegate approvals` shows those in waiting calls"
    ))
}
