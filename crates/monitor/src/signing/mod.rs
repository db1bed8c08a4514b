//! The state's key, and signed tokens.

pub(crate) mod jwt;
pub(crate) mod keys;
