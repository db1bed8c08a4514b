//! Answers a supervisor from outside the sandbox, until it reports the end.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Signal, pidfd_send_signal};

use super::plan::helper;
use super::plan::messages::{Event, Question};
use super::system::channel::Channel;
use super::system::machine;
use crate::detach;
use crate::layout::Layout;
use crate::proxy::Proxy;
use crate::relay;
use crate::{Error, Finished, Gate, Holds, Network, Refused};

/// The C library tries sockets in these folders for any program, and works without them, so refusals are not reported.
const OPTIONAL_SOCKETS: [&str; 4] = ["/var/run/nscd", "/run/nscd", "/run/systemd", "/dev"];

const WATCH: Timespec = Timespec {
    tv_sec: 1,
    tv_nsec: 0,
};

pub struct Server<'a> {
    pub layout: Arc<Layout>,
    pub gate: Option<&'a Arc<dyn Gate>>,
    pub proxy: Option<Arc<Proxy>>,
    pub network: &'a Network,
    /// The session's name, and the channel to its keeper.
    pub session: Option<(&'a str, &'a Channel)>,
}

impl Server<'_> {
    /// Returns `None` if the supervisor went away before it took the plan.
    pub fn serve(
        &self,
        channel: &Channel,
        questions: &Channel,
        mut lock: Option<Holds>,
    ) -> Option<Result<Finished, Error>> {
        let (mut started, mut diverted, mut questions) = (false, Vec::new(), Some(questions));
        let caller = match detach::caller() {
            Ok(caller) => caller.map(|caller| Channel(caller.into())),
            Err(error) => return Some(Err(error.into())),
        };
        let (mut caller, mut keeper) = (caller.as_ref(), self.session.map(|(_, keeper)| keeper));
        let mut supervisor: Option<OwnedFd> = None;
        loop {
            let watched = [Some(channel), questions, caller, keeper]
                .into_iter()
                .flatten();
            let mut ready: Vec<_> = watched
                .map(|channel| PollFd::new(&channel.0, PollFlags::IN))
                .collect();
            // A command can suspend its supervisor, which then enforces no limit and may hold the lock that all
            // sessions share.
            if poll(&mut ready, Some(&WATCH)) == Ok(0)
                && let Some(stopped) = supervisor.as_ref().filter(|it| machine::is_stopped(it))
            {
                pidfd_send_signal(stopped, Signal::KILL).ok();
            }
            if caller.is_some_and(Channel::is_readable) || keeper.is_some_and(Channel::is_readable)
            {
                (caller, keeper) = (None, None);
                // Any message cancels the run.
                channel.send(&(), &[]).ok();
            }
            if !channel.is_readable() {
                questions = questions
                    .filter(|questions| !questions.is_readable() || self.answer(questions).is_ok());
                continue;
            }
            let Ok((event, mut fds)) = channel.receive() else {
                // The supervisor has died, so nothing watches the run's processes. End the whole session to kill them.
                keeper
                    .filter(|_| started)
                    .map(|keeper| keeper.send(&(), &[]));
                return started.then(|| Err(Error::Failed("its supervisor was killed".into())));
            };
            match (event, fds.pop()) {
                (Event::Started, own) => {
                    (started, supervisor) = (true, own.filter(|_| keeper.is_some()))
                }
                (Event::Ready, _) => drop(lock.take()),
                (Event::Connection(None), Some(socket)) if let Some(proxy) = &self.proxy => {
                    proxy.accept(socket.into(), None)
                }
                (Event::Connection(Some(peer)), Some(socket))
                    if peer.ip().is_loopback()
                        && self.network.open_ports.contains(&peer.port()) =>
                {
                    relay::join(socket.into(), peer);
                }
                (Event::Helper, Some(socket)) => self.help(Channel(socket)),
                (Event::Diverted(path), Some(file)) => {
                    diverted.retain(|(earlier, _)| *earlier != path);
                    diverted.push((path, File::from(file)));
                }
                (Event::Refused(refused), _) => self.report(refused),
                (Event::Exited(mut finished), _) => {
                    caller = None;
                    self.compare(&mut diverted, &mut finished);
                    self.gate.iter().for_each(|gate| gate.exited(&finished));
                }
                (Event::Ended(mut ending), _) => {
                    ending
                        .iter_mut()
                        .for_each(|finished| self.compare(&mut diverted, finished));
                    self.proxy.iter().for_each(|proxy| proxy.drain());
                    return Some(ending);
                }
                _ => {}
            }
        }
    }

    fn answer(&self, questions: &Channel) -> io::Result<()> {
        let mut socket = None;
        let is_granted = match questions.receive()?.0 {
            Question::Git(change) => self.gate.is_some_and(|gate| gate.allows(change)),
            Question::Socket(path) => {
                socket = self.database_socket(&path);
                socket.is_some()
            }
            Question::Serve(port) => {
                let listen = || TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok();
                socket = self
                    .network
                    .served_ports
                    .contains(&port)
                    .then(listen)
                    .flatten()
                    .map(Into::into);
                socket.is_some()
            }
            Question::Signal { target, signal } => self
                .session
                .is_some_and(|(name, _)| machine::signal_in_session(name, target, signal)),
            Question::RemoveGrant(path) => {
                self.layout.lent.contains_key(&path) && fs::remove_dir(path).is_ok()
            }
        };
        questions.send(&is_granted, socket.as_ref().map(AsFd::as_fd).as_slice())
    }

    /// Connects to PostgreSQL's Unix socket if its port is open. Its clients turn a port number into the socket's name.
    fn database_socket(&self, path: &Path) -> Option<OwnedFd> {
        let real = path
            .canonicalize()
            .ok()
            .filter(|real| !self.layout.is_plantable(real))?;
        self.network
            .open_ports
            .contains(&database_port(&real)?)
            .then_some(())?;
        Some(UnixStream::connect(real).ok()?.into())
    }

    /// Passes a refusal to the gate, unless the attempt would have failed outside the sandbox too.
    fn report(&self, refused: Refused) {
        let refused = match refused {
            Refused::Port(port) if !machine::listening().any(|(found, _)| found == port) => return,
            Refused::Socket(path) => {
                let is_there = path
                    .metadata()
                    .is_ok_and(|found| found.file_type().is_socket());
                if !is_there
                    || OPTIONAL_SOCKETS
                        .iter()
                        .any(|folder| path.starts_with(folder))
                {
                    return;
                }
                database_port(&path).map_or(Refused::Socket(path), Refused::Port)
            }
            other => other,
        };
        self.gate
            .iter()
            .for_each(|gate| gate.refused(refused.clone()));
    }

    /// Compares each diverted copy with its protected file. Only a copy that differs counts as a refused change.
    fn compare(&self, diverted: &mut Vec<(PathBuf, File)>, finished: &mut Finished) {
        for (path, mut file) in diverted.drain(..) {
            let (real, mut written) = (fs::read(&path).unwrap_or_default(), Vec::new());
            let read = file
                .rewind()
                .and_then(|()| file.take(real.len() as u64 + 1).read_to_end(&mut written));
            if read.is_err() || written != real {
                finished.code = finished.code.max(1);
                self.report(Refused::Protected(path));
            }
        }
    }

    fn help(&self, channel: Channel) {
        if let Some(gate) = self.gate.cloned() {
            let layout = Arc::clone(&self.layout);
            thread::Builder::new()
                .spawn(move || helper::serve(channel, &*gate, &layout))
                .ok();
        }
    }
}

fn database_port(socket: &Path) -> Option<u16> {
    socket
        .file_name()?
        .to_str()?
        .strip_prefix(".s.PGSQL.")?
        .parse()
        .ok()
}
