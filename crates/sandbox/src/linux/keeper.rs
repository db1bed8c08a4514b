//! The process that holds what a session's commands share, from the first command until the session ends or goes idle.

use std::env::{self, ArgsOs};
use std::fs;
use std::io;
use std::iter::Skip;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{MemfdFlags, OFlags, fcntl_setfl, memfd_create};
use rustix::net::{SocketFlags, accept_with};
use serde::{Deserialize, Serialize};

use super::plan::messages::Order;
use super::session::SOCKET;
use super::system::channel::Channel;
use super::{bwrap, launch, supervisor};
use crate::layout::Layout;
use crate::{Backend, Error, Profile};

pub const FLAG: &str = "--sandbox-keeper";
const TICK: Timespec = Timespec {
    tv_sec: 1,
    tv_nsec: 0,
};

#[derive(Serialize, Deserialize)]
pub struct Keeper {
    pub folder: PathBuf,
    pub scratch: Option<PathBuf>,
    pub idle_limit: Duration,
    /// `None` under Landlock, which has no namespaces to keep.
    pub bwrap: Option<PathBuf>,
}

impl Keeper {
    /// Each connection to `listener` gets the session's facts and namespaces. Any message on one ends the session.
    #[allow(unsafe_code)]
    pub fn start(&self, listener: OwnedFd) -> io::Result<()> {
        let mut command = Command::new(env::current_exe()?);
        command.arg(FLAG).arg(serde_json::to_string(self)?);
        command.env_clear().current_dir("/");
        command
            .stdin(listener)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        // SAFETY: the closure makes only a system call, which is safe between fork and exec.
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
        let mut child = command.spawn()?;
        thread::Builder::new().spawn(move || child.wait()).map(drop)
    }

    pub fn main(mut args: Skip<ArgsOs>) -> io::Result<()> {
        // Close inherited descriptors: an agent may be waiting for end of file on a pipe that the first command was
        // given.
        supervisor::close_all_but(2)?;
        let text = args.next().ok_or(io::ErrorKind::InvalidInput)?;
        let keeper: Self = serde_json::from_slice(text.as_encoded_bytes())?;
        let listener = io::stdin();
        match keeper.hold() {
            Ok((holder, shared)) => keeper.serve(&listener, holder.as_ref(), &shared),
            Err(error) => Channel(accept_with(&listener, SocketFlags::CLOEXEC)?)
                .send(&Err::<(), _>(error), &[]),
        }
    }

    /// Creates what the session shares. Returns a channel that kills every process in the namespaces when it closes,
    /// and the descriptors that each command is given.
    fn hold(&self) -> Result<(Option<Channel>, Vec<OwnedFd>), Error> {
        let facts = memfd_create("facts", MemfdFlags::CLOEXEC).map_err(io::Error::from)?;
        fcntl_setfl(&facts, OFlags::APPEND).map_err(io::Error::from)?;
        let Some(program) = &self.bwrap else {
            return Ok((None, vec![facts]));
        };
        let backend = Backend::Bubblewrap;
        let layout = Layout::new(&Profile::default(), backend, None)?;
        let (command, _) = bwrap::command(program, &layout, None, None)?;
        let (channel, holder) = launch::supervisor(backend, Some(command), None)?;
        let held = channel
            .send(&Order::Hold, &[])
            .and_then(|()| channel.receive::<()>());
        match held {
            Ok(((), namespaces)) => Ok((
                Some(channel),
                [facts].into_iter().chain(namespaces).collect(),
            )),
            Err(_) => Err(launch::never_started(backend, holder)),
        }
    }

    fn serve(
        &self,
        listener: &impl AsFd,
        holder: Option<&Channel>,
        shared: &[OwnedFd],
    ) -> io::Result<()> {
        let shared: Vec<_> = shared.iter().map(AsFd::as_fd).collect();
        let (mut runs, mut last) = (Vec::<Channel>::new(), Instant::now());
        while last.elapsed() < self.idle_limit && self.folder.join(SOCKET).exists() {
            let channels = runs.iter().chain(holder).map(|channel| channel.0.as_fd());
            let fds = [listener.as_fd()].into_iter().chain(channels);
            let mut ready: Vec<_> = fds
                .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
                .collect();
            rustix::io::retry_on_intr(|| poll(&mut ready, Some(&TICK)))?;
            let has_caller = !ready[0].revents().is_empty();
            let mut is_broken = holder.is_some_and(Channel::is_readable);
            runs.retain(|run| {
                let is_readable = run.is_readable();
                is_broken |= is_readable && run.receive::<()>().is_ok();
                !is_readable
            });
            // The temporary files stay, for the keeper that the next command starts.
            if is_broken {
                return Ok(());
            }
            if has_caller && let Ok(run) = accept_with(listener, SocketFlags::CLOEXEC).map(Channel)
            {
                last = Instant::now();
                runs.extend(run.send(&Ok::<_, Error>(()), &shared).map(|()| run));
            }
        }
        // Clean up only if the session was abandoned. Otherwise whoever ended it has done so, and a new session of the
        // same name may have begun.
        if last.elapsed() >= self.idle_limit || !self.folder.parent().is_some_and(Path::exists) {
            fs::remove_dir_all(&self.folder).ok();
            self.scratch
                .as_deref()
                .map_or(Ok(()), crate::scratch::remove_tree)?;
        }
        Ok(())
    }
}
