//! Starts a supervisor, and detaches a run from the process that started it.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{self, Child, Command, Stdio};
use std::sync::OnceLock;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};

use super::system::channel::Channel;
use crate::platform::system::SUPERVISOR_FLAG;
use crate::{Backend, Error};

/// The exit code if the detached process is lost, which is that of a command that could not be confined.
const LOST: u8 = 125;

/// In a detached process, the channel to the one that waits for it.
pub static CALLER: OnceLock<Channel> = OnceLock::new();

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

/// The process that started this one, and that waits for an exit code.
pub struct Caller(&'static Channel);

/// Forks, and returns in a detached process that can outlive this one. The original process only waits for
/// [`Caller::leave`]; if it is killed before that, the run is cancelled. Call this before any thread is started.
#[allow(unsafe_code)]
pub fn detach() -> Result<Caller, Error> {
    let (ours, theirs) = Channel::pair()?;
    // SAFETY: with one thread, the child has the whole state of this process.
    let fork = || match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        child => Ok(child != 0),
    };
    if fork()? {
        drop(theirs);
        rustix::process::wait(rustix::process::WaitOptions::empty()).ok();
        process::exit(ours.receive::<u8>().map_or(LOST, |(code, _)| code).into());
    }
    drop(ours);
    rustix::process::setsid().map_err(io::Error::from)?;
    // Fork again: an agent that cancels a command kills all of its descendants, and this process must survive to clean
    // up.
    if fork()? {
        process::exit(0);
    }
    Ok(Caller(CALLER.get_or_init(|| theirs)))
}

impl Caller {
    /// Lets go of the standard streams, and has the caller exit with `code`.
    pub fn leave(&self, code: u8) {
        close_streams().ok();
        self.0.send(&code, &[]).ok();
    }
}

pub fn close_streams() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    Ok(dup2_stdin(&null)
        .and(dup2_stdout(&null))
        .and(dup2_stderr(&null))?)
}
