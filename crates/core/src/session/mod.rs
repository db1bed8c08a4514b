//! What a decision may look up about its session.

mod history;

pub use self::history::{History, HistoryError, Session};
