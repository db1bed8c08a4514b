//! The commands that are not doors.

pub mod approvals;
pub mod audit;
pub mod resolve;
pub mod session;
