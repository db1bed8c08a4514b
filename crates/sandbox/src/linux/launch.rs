//! Starts a supervisor.

use std::fs::File;
use std::io::Read;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::io::{FdFlags, fcntl_setfd};

use super::system::channel::Channel;
use crate::platform::system::SUPERVISOR_FLAG;
use crate::{Backend, Error};

/// Starts a supervisor, under `bwrap` if that is given. `session` marks it as one of that session's.
#[allow(unsafe_code)]
pub fn supervisor(
    backend: Backend,
    bwrap: Option<Command>,
    session: Option<&str>,
) -> Result<(Channel, Child), Error> {
    let (ours, theirs) = Channel::pair()?;
    // Started by descriptor, so that the executable need not be visible inside.
    let executable = File::open("/proc/self/exe")?;
    let path = format!("/proc/self/fd/{}", executable.as_raw_fd());
    let mut command = match bwrap {
        Some(mut bwrap) => {
            bwrap.arg(path);
            bwrap
        }
        None => Command::new(path),
    };
    command
        .arg(SUPERVISOR_FLAG)
        .arg(theirs.0.as_raw_fd().to_string())
        .args(session);
    command.env_clear().current_dir("/");
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    // SAFETY: the closure makes only system calls, which are safe between fork and exec.
    unsafe {
        command.pre_exec(move || {
            // In a session of its own, the tree cannot signal the caller's process group or type into its terminal.
            rustix::process::setsid()?;
            fcntl_setfd(&executable, FdFlags::empty())?;
            Ok(fcntl_setfd(&theirs.0, FdFlags::empty())?)
        });
    }
    let child = command
        .spawn()
        .map_err(|error| Error::Unavailable(format!("{backend} cannot start: {error}")))?;
    Ok((ours, child))
}

pub fn never_started(backend: Backend, mut supervisor: Child) -> Error {
    let mut said = String::new();
    let read = supervisor
        .stderr
        .take()
        .map(|mut stderr| stderr.read_to_string(&mut said));
    if let Err(error) = read.transpose().and(supervisor.wait()) {
        return error.into();
    }
    Error::Unavailable(format!("{backend} cannot start: {}", said.trim()))
}
