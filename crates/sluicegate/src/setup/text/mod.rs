//! Editing files that people also edit by hand, without disturbing the rest of their text.

pub mod config;
pub mod line_endings;
