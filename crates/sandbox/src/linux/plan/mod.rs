//! What a supervisor is told to set up, and what it and the outside say to each other.

pub(crate) mod helper;
pub(crate) mod messages;
