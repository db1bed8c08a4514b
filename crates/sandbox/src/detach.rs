//! Detaches a run from the process that started it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::process;
use std::sync::OnceLock;

use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};

use crate::Error;

/// The exit code if the detached process is lost, which is that of a command that could not be confined.
const LOST: u8 = 125;

static CALLER: OnceLock<UnixStream> = OnceLock::new();

/// In a detached process, a stream that ends when the one that waits for it does.
pub fn caller() -> io::Result<Option<UnixStream>> {
    CALLER.get().map(UnixStream::try_clone).transpose()
}

/// The process that started this one, and that waits for an exit code.
pub struct Caller(&'static UnixStream);

/// Forks, and returns in a detached process that can outlive this one. The original process only waits for
/// [`Caller::leave`]; if it is killed before that, the run is cancelled. Call this before any thread is started.
#[allow(unsafe_code)]
pub fn detach() -> Result<Caller, Error> {
    let (mut ours, theirs) = UnixStream::pair()?;
    // SAFETY: with one thread, the child has the whole state of this process.
    let fork = || match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        child => Ok(child != 0),
    };
    if fork()? {
        drop(theirs);
        rustix::process::wait(rustix::process::WaitOptions::empty()).ok();
        let mut code = [LOST];
        ours.read_exact(&mut code).ok();
        process::exit(code[0].into());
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
        let mut caller = self.0;
        caller.write_all(&[code]).ok();
    }
}

pub fn close_streams() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    Ok(dup2_stdin(&null)
        .and(dup2_stdout(&null))
        .and(dup2_stderr(&null))?)
}

/// Whoever started this process may have left it descriptors, which must not reach the programs that it starts.
#[allow(unsafe_code)]
pub fn keep_descriptors_out() -> io::Result<()> {
    let numbers = fs::read_dir("/dev/fd")?.flatten();
    for number in numbers.filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok()) {
        if number > 2 {
            // SAFETY: the call takes no memory, and only fails if the descriptor has been closed.
            unsafe { libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
    Ok(())
}
