//! What the gateway, the server and the commands all need around the monitor. It holds no policy.

mod context;
pub mod files;
pub mod given;
pub mod log;
pub mod notice;
pub mod oauth;
mod policy_files;
mod reload;
pub mod spans;
mod stderr;
mod sync;
pub mod tool_diff;
pub mod wording;

pub use context::{Context, DATABASE_URL, user};
pub use policy_files::ReadPolicy;
pub use reload::LiveMonitor;
pub use stderr::Stderr;
pub use sync::lock;
