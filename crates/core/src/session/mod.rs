//! What a decision knows about its session, and how that changes.

mod history;
mod labels;
#[cfg(test)]
mod tests;

pub use self::history::{CurrentRequest, Files, History, HistoryError, Session};
pub use self::labels::{Content, Seen, output_label, undecided_label};
