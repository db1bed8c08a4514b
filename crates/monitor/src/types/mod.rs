//! What the monitor hands to its callers.

mod card;
mod coverage;
mod outcome;
mod refusal;
mod ruled;
mod session;

pub use self::card::{Card, Evidence, Obligation, Supersession};
pub(crate) use self::coverage::Coverage;
pub use self::outcome::{Execution, Outcome, Receipt};
pub use self::refusal::Refusal;
pub use self::ruled::Ruled;
pub(crate) use self::session::note_alert;
pub use self::session::{NewSession, RaisedAlert, SessionId};
