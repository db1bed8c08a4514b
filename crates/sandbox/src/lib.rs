//! Runs a command so that it reaches only the files, hosts and credentials of a [`Profile`].
//!
//! Three processes take part. The caller stays outside and serves the egress proxy. A supervisor, which is the
//! caller's own executable started again, confines itself, starts the command and enforces the limits. The command
//! runs under a seccomp filter that hands each call that changes a file or opens a connection to the supervisor.
//!
//! In a [`Session`], a fourth process, the keeper, holds what the session's commands share, and each run lasts as long
//! as its processes.
//!
//! A program that uses [`run`] must call [`supervise_if_asked`] first in `main`.

mod gate;
mod holds;
mod network;
mod outcome;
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
use std::sync::Arc;

pub use gate::{Admitted, Delivery, Gate, GitChange, Helper, HelperProcess, Refused};
pub use holds::Holds;
pub use network::{AddressClass, Credential, HostPattern, Network, Request, Source, classify};
pub use outcome::{Error, Finished, Listener};
#[cfg(fuzzing)]
pub use platform::proxy::fuzz;
pub use platform::{
    Caller, View, always_passes, detach, end_session, is_open_for_writing, is_sessions_port,
    listeners, make_scratch, mirrors,
};
pub use profile::{Backend, Lent, Limit, Limits, Profile, Session};

/// Runs `command` confined, on this process's standard streams, and waits until all of its processes are gone.
/// If this process dies first, they are ended.
pub fn run(
    profile: &Profile,
    command: &[OsString],
    gate: Arc<dyn Gate>,
) -> Result<Finished, Error> {
    if command.is_empty() {
        return Err(Error::Command("there is no command to run".into()));
    }
    let attempt = |backend| platform::run(backend, profile, command, Some(&gate));
    on_best_backend(profile.backend, attempt, |reason| gate.fell_back(reason))
}

/// Sets up the sandbox of `profile` and runs nothing in it. Returns the back end that [`run`] would use.
pub fn check(profile: &Profile) -> Result<Backend, Error> {
    let attempt = |backend| platform::run(backend, profile, &[], None).map(|_| backend);
    on_best_backend(profile.backend, attempt, |_| {})
}

/// Whether this machine can confine at all, found by doing so. Takes a few milliseconds.
pub fn available(backend: Option<Backend>) -> Result<Backend, Error> {
    check(&Profile {
        backend,
        ..Profile::default()
    })
}

fn on_best_backend<T>(
    wanted: Option<Backend>,
    attempt: impl Fn(Backend) -> Result<T, Error>,
    fell_back: impl FnOnce(&str),
) -> Result<T, Error> {
    match attempt(wanted.unwrap_or(Backend::Bubblewrap)) {
        // Fall back only if this machine cannot run bubblewrap at all, never because it failed on this profile.
        Err(Error::Unavailable(first))
            if wanted.is_none() && available(Some(Backend::Bubblewrap)).is_err() =>
        {
            available(Some(Backend::Landlock)).map_err(|second| match second.to_string() {
                second if second == first => Error::Unavailable(second),
                second => Error::Unavailable(format!("{first}; {second}")),
            })?;
            fell_back(&first);
            attempt(Backend::Landlock)
        }
        result => result,
    }
}

/// Becomes a supervisor, a session's keeper or a helper, and never returns, if this process was started as one.
pub fn supervise_if_asked() {
    platform::supervise_if_asked();
}
