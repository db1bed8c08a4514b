//! Runs a command so that it reaches only the files, hosts and credentials of a [`Profile`].
//!
//! Three processes take part. The caller stays outside and serves the egress proxy. A supervisor, which is the
//! caller's own executable started again, confines itself, starts the command and enforces the limits. The command
//! runs under a seccomp filter that hands each call that changes a file or opens a connection to the supervisor.
//!
//! A program that uses [`run`] must call [`supervise_if_asked`] first in `main`.

mod network;
mod profile;

#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
#[path = "linux/mod.rs"]
mod platform;
#[cfg(not(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
#[path = "unsupported.rs"]
mod platform;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

pub use network::{
    AddressClass, Credential, Delivery, Gate, HostPattern, Network, Receipt, Request, Source,
    classify,
};
pub use profile::{Backend, Limit, Limits, Profile};

/// Runs `command` confined, on this process's standard streams, and waits until all of its processes are gone.
/// If this process dies first, they are ended.
pub fn run(
    profile: &Profile,
    command: &[OsString],
    gate: Arc<dyn Gate>,
) -> Result<Finished, Error> {
    platform::run(profile, command, gate)
}

/// Whether `backend` works here, found by confining a process with it. Takes a few milliseconds.
pub fn probe(backend: Backend) -> Result<(), Error> {
    platform::probe(backend)
}

/// The back end that [`run`] would use when the profile's `backend` is `wanted`.
pub fn available(wanted: Option<Backend>) -> Result<Backend, Error> {
    if let Some(backend) = wanted {
        return probe(backend).map(|()| backend);
    }
    let Err(first) = probe(Backend::Bubblewrap) else {
        return Ok(Backend::Bubblewrap);
    };
    match probe(Backend::Landlock) {
        Ok(()) => Ok(Backend::Landlock),
        Err(second) => Err(Error::Unavailable(format!("{first}; {second}"))),
    }
}

/// Becomes the supervisor, and never returns, if this process was started as one.
pub fn supervise_if_asked() {
    platform::supervise_if_asked();
}

/// How a confined command ended.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct Finished {
    /// The command's exit code, or 128 plus the signal that ended it.
    pub code: u8,
    /// The limit for which it was ended.
    pub exceeded: Option<Limit>,
    /// The first few protected paths that it tried to change.
    pub kept: Vec<PathBuf>,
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

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}
