//! Sessions: what is asked in them, what their models see, and what they hand on.

pub(crate) mod admin;
pub(crate) mod content;
pub(crate) mod delegation;
pub(crate) mod handles;
mod intent;
pub(crate) mod project;
pub(crate) mod requests;
pub(crate) mod roles;
pub(crate) mod schedules;
