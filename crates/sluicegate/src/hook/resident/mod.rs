//! A session's resident process, which keeps the state open and answers that session's hooks.
//!
//! It only saves time. It runs the code that a hook would, and only for a hook with the same program, options, variables
//! and folder. A hook that finds it busy, gone or different decides by itself. So each event is decided once, by one of the two.

#[cfg(not(unix))]
mod absent;
#[cfg(unix)]
mod client;
#[cfg(unix)]
mod protocol;
#[cfg(unix)]
mod server;

#[cfg(not(unix))]
pub use self::absent::{Turn, serve};
#[cfg(unix)]
pub use self::{client::Turn, server::serve};

#[cfg_attr(not(unix), allow(dead_code, reason = "Windows has no resident"))]
pub trait Decides: Send + 'static {
    /// What it was started with, beside the program, the variables and the folder.
    fn settings(&self) -> String;
    /// Does what it can for the next event, while no hook waits.
    fn prepare(&mut self);
    /// Whether what it keeps is what a new process would find.
    fn may_stay(&self) -> bool;
    fn decide_text(&mut self, event: &[u8]) -> anyhow::Result<Option<String>>;
}
