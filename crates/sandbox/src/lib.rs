//! Runs a command so that it reaches only the files, hosts and credentials of a [`Profile`].
//!
//! Three processes take part. The caller stays outside and serves the egress proxy. A supervisor, which is the
//! caller's own executable started again, confines itself, starts the command and enforces the limits. With the back ends in `linux/`, the command
//! runs under a seccomp filter that hands each call that changes a file or opens a connection to the supervisor.
//!
//! In a [`Session`], a fourth process, the keeper, holds what the session's commands share, and each run lasts as long
//! as its processes.
//!
//! The back end in `runtime/` has `@anthropic-ai/sandbox-runtime` confine the supervisor, and has no filter or keeper.
//!
//! A program that uses [`run`] must call [`supervise_if_asked`] first in `main`.

#![cfg_attr(
    not(all(
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    )),
    allow(
        dead_code,
        reason = "some of what the back ends share serves only those of Linux"
    )
)]

#[cfg(unix)]
mod detach;
#[cfg(unix)]
mod environment;
mod gate;
mod holds;
#[cfg(unix)]
mod layout;
mod network;
mod outcome;
mod profile;
#[cfg(unix)]
mod proxy;
#[cfg(unix)]
mod random;
#[cfg(unix)]
mod relay;
#[cfg(unix)]
mod runtime;
#[cfg(unix)]
mod scratch;
#[cfg(not(unix))]
mod windows;

#[cfg(all(test, target_os = "linux"))]
#[allow(dead_code, reason = "built here for its tests")]
mod elsewhere;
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
#[path = "elsewhere.rs"]
mod platform;

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::{env, fs, io, process};

#[cfg(not(unix))]
use windows::{self as runtime, self as scratch};

pub use gate::{Admitted, Delivery, Gate, GitChange, Helper, HelperProcess, Refused};
pub use holds::Holds;
pub use network::{AddressClass, Credential, HostPattern, Network, Request, Source, classify};
pub use outcome::{Error, Finished, Listener};
pub use platform::{is_open_for_writing, is_sessions_port, listeners};
pub use profile::{Backend, Lent, Limit, Limits, Profile, Session};
#[cfg(fuzzing)]
pub use proxy::fuzz;
#[cfg(not(unix))]
pub use windows::{Caller, View, always_passes, detach, make_scratch, mirrors};
#[cfg(unix)]
pub use {
    detach::{Caller, detach, keep_descriptors_out},
    environment::always_passes,
    layout::{settings::mirrors, view::View},
    scratch::make_scratch,
};

impl Backend {
    /// The back ends that this system can have. The first is the default.
    pub const ALL: &[Self] = platform::BACKENDS;
}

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
    let attempt = |backend| run_on(backend, profile, command, Some(&gate));
    on_best_backend(profile.backend, attempt, |reason| gate.fell_back(reason))
}

/// Sets up the sandbox of `profile` and runs nothing in it. Returns the back end that [`run`] would use.
pub fn check(profile: &Profile) -> Result<Backend, Error> {
    let attempt = |backend| run_on(backend, profile, &[], None).map(|_| backend);
    on_best_backend(profile.backend, attempt, |_| {})
}

/// Whether this machine can confine at all, found by doing so. Takes a few milliseconds, or one start of Node.js.
pub fn available(backend: Option<Backend>) -> Result<Backend, Error> {
    check(&Profile {
        backend,
        ..Profile::default()
    })
}

/// Ends every process of the session in `folder`, and removes its files.
pub fn end_session(folder: &Path, scratch: &Path) -> io::Result<()> {
    platform::end_processes(folder);
    let removed = [fs::remove_dir_all(folder), scratch::remove_tree(scratch)];
    removed.into_iter().try_for_each(|removed| match removed {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    })
}

/// With an empty `command`, sets everything up and runs nothing.
fn run_on(
    backend: Backend,
    profile: &Profile,
    command: &[OsString],
    gate: Option<&Arc<dyn Gate>>,
) -> Result<Finished, Error> {
    match backend {
        Backend::Runtime => runtime::run(profile, command, gate),
        Backend::Bubblewrap | Backend::Landlock => platform::run(backend, profile, command, gate),
    }
}

fn on_best_backend<T>(
    wanted: Option<Backend>,
    attempt: impl Fn(Backend) -> Result<T, Error>,
    fell_back: impl FnOnce(&str),
) -> Result<T, Error> {
    match attempt(wanted.unwrap_or(Backend::ALL[0])) {
        // Fall back only if this machine cannot run bubblewrap at all, never because it failed on this profile.
        Err(Error::Unavailable(first))
            if wanted.is_none()
                && Backend::ALL.contains(&Backend::Landlock)
                && available(Some(Backend::Bubblewrap)).is_err() =>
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
    let flag = env::args_os().nth(1).unwrap_or_default();
    let (flag, rest) = (flag.to_str().unwrap_or_default(), || env::args_os().skip(2));
    if let Some(ending) = platform::play(flag, rest()).or_else(|| runtime::play(flag, rest())) {
        process::exit(ending.unwrap_or(1).into());
    }
}
