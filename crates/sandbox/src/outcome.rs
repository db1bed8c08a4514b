//! How a run ends, and what is found on this machine.

use crate::profile::Limit;

/// How a confined command ended.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Finished {
    /// The command's exit code, or 128 plus the signal that ended it.
    pub code: u8,
    /// The limit for which it was ended.
    pub exceeded: Option<Limit>,
}

/// A TCP port on which a process of this machine listens.
#[derive(Clone, Copy, Debug)]
pub struct Listener {
    pub port: u16,
    /// Whether that process is another copy of this program.
    pub is_own: bool,
}

/// Why a command was not run.
#[derive(Debug, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub enum Error {
    /// This machine lacks something that the back end needs.
    #[error("{0}")]
    Unavailable(String),
    /// The back end works, but cannot keep a promise of this profile.
    #[error("{0}")]
    Unenforceable(String),
    /// The command does not exist inside the sandbox, or may not be executed.
    #[error("{0}")]
    Command(String),
    /// The sandbox could not be set up, or its supervisor was lost.
    #[error("the sandbox failed: {0}")]
    Failed(String),
}

impl Error {
    pub(crate) fn cannot_run(program: &std::ffi::OsStr, error: &std::io::Error) -> Self {
        Self::Command(format!(
            "cannot run `{}` in the sandbox: {error}",
            program.display()
        ))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}
