//! What `init`, `check`, `doctor`, `login` and `tools` share.

pub mod clients;
pub mod draft;
pub mod drift;
pub mod hooks;
pub mod inventory;
pub mod journal;
pub mod moved;
pub mod pinned;
pub mod program;
pub mod sign_in;
pub mod text;
pub mod user_files;
