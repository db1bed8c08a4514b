//! Recorded sessions, replayed under another policy or turned into a scenario.

pub(crate) mod case;
pub(crate) mod policy;
