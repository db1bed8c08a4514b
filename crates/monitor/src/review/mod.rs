//! What a reviewer reads: calls, sessions, timelines, changed tools and the report. None of it decides a call.

pub(crate) mod call;
pub(crate) mod call_search;
pub(crate) mod report;
pub(crate) mod sessions;
mod sources;
pub(crate) mod timeline;
mod tool_changes;
