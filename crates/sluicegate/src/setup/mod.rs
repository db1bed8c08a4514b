//! What `init`, `check` and `tools` share.

pub mod clients;
pub mod config_text;
pub mod draft;
pub mod drift;
pub mod hooks;
pub mod inventory;
pub mod line_endings;
