//! The resident's side. It takes one event at a time, and leaves at the first thing that is out of the ordinary.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::mpsc::{self, Sender};
use std::thread::Builder;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::Decides;
use super::protocol::{
    Challenge, Fingerprint, LARGEST_EVENT, Outcome, SOCKET, fingerprint, identity, proof, turn_file,
};

/// How long it waits for the next event. Its session may have ended without a word.
const IDLE_LIMIT: Duration = Duration::from_secs(120);
/// How often it checks that its socket is still there.
const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 500_000_000,
};

struct Resident<D> {
    decider: D,
    fingerprint: Fingerprint,
    turn: File,
}

/// Answers on the socket that is its standard input, until it has reason to leave.
pub fn serve(
    decider: impl Decides,
    folder: &Path,
    worker: Builder,
    deadline: Duration,
) -> Result<()> {
    let listener = UnixListener::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let resident = Resident {
        fingerprint: fingerprint(&decider.settings())?,
        turn: turn_file(folder, false)?,
        decider,
    };
    let (socket, (alive, signs)) = (folder.join(SOCKET), mpsc::channel());
    worker.spawn(move || resident.listen(&listener, &socket, &alive))?;
    // A decision must not go on after its hook has given up, so this process has the same deadline.
    while signs.recv_timeout(deadline).is_ok() {}
    Ok(())
}

impl<D: Decides> Resident<D> {
    fn listen(mut self, listener: &UnixListener, socket: &Path, alive: &Sender<()>) -> Result<()> {
        let own = identity(&socket.metadata()?);
        let is_own = || socket.metadata().is_ok_and(|it| identity(&it) == own);
        scopeguard::defer! {
            if is_own() {
                fs::remove_file(socket).ok();
            }
        }
        let mut last_event = Instant::now();
        while last_event.elapsed() < IDLE_LIMIT && is_own() {
            self.decider.prepare();
            let is_called = poll(&mut [PollFd::new(listener, PollFlags::IN)], Some(&TICK))? > 0;
            alive.send(())?;
            if is_called {
                if !self.decider.may_stay() {
                    // The hook waits until the listener is closed, which is after the old state is.
                    break;
                }
                self.answer(listener.accept()?.0)?;
                last_event = Instant::now();
            }
        }
        Ok(())
    }

    fn answer(&mut self, mut hook: UnixStream) -> Result<()> {
        let mut challenge = Challenge::default();
        getrandom::fill(&mut challenge).map_err(std::io::Error::other)?;
        hook.write_all(&challenge)?;
        let mut event = Vec::new();
        (&hook).take(LARGEST_EVENT as u64).read_to_end(&mut event)?;
        let wanted = proof(&challenge, &self.fingerprint);
        let mut given = vec![0; wanted.len()];
        let is_proven = self.turn.read_exact_at(&mut given, 0).is_ok() && given == wanted;
        let outcome = match is_proven.then(|| self.decider.decide_text(&event)) {
            None => Outcome::Declined,
            Some(Ok(answer)) => Outcome::Answered(answer),
            Some(Err(error)) => Outcome::Failed(format!("{error:#}")),
        };
        hook.write_all(&serde_json::to_vec(&outcome)?)?;
        ensure!(matches!(outcome, Outcome::Answered(_)), "it was no answer");
        Ok(())
    }
}
