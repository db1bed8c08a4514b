//! The hook's side: it hands its event to the resident, or starts one for the next event.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, anyhow};
use sluicegate_runtime::notice::detached;

use super::protocol::{
    Challenge, Fingerprint, LARGEST_EVENT, Outcome, SOCKET, fingerprint, proof, turn_file,
};

/// A resident that has not greeted by then is taken for stuck, and replaced.
const PATIENCE: Duration = Duration::from_secs(1);
const LOST: &str =
    "the process that answers this session's hooks ended before it had answered; try again";

/// The right to use or replace the session's resident, which one hook has at a time.
pub struct Turn {
    file: File,
    folder: PathBuf,
    fingerprint: Fingerprint,
    /// Whether the session's last hook was like this one. A resident is of no use to hooks that all differ.
    is_steady: bool,
}

impl Turn {
    /// Never waits. `folder` is the session's, which its first hook makes.
    pub fn take(settings: &str, folder: &Path, event: &[u8]) -> Option<Self> {
        let file = (event.len() <= LARGEST_EVENT).then(|| turn_file(folder, true).ok())??;
        file.try_lock().ok()?;
        let (fingerprint, mut last) = (fingerprint(settings).ok()?, Fingerprint::default());
        let last = file.read_exact_at(&mut last, 0).ok().map(|()| last);
        if last != Some(fingerprint) {
            file.write_all_at(&fingerprint, 0).ok()?;
        }
        Some(Self {
            is_steady: last.is_none_or(|last| last == fingerprint),
            folder: folder.to_owned(),
            file,
            fingerprint,
        })
    }

    /// `None` if the resident has surely not decided the event, and never will.
    pub fn ask(&self, event: &[u8]) -> Option<Result<Option<String>>> {
        let mut resident = self.greeted().ok()?;
        let mut exchange = || -> Result<Outcome> {
            resident.write_all(event)?;
            resident.shutdown(Shutdown::Write)?;
            let mut outcome = Vec::new();
            resident.read_to_end(&mut outcome)?;
            Ok(serde_json::from_slice(&outcome)?)
        };
        match exchange() {
            Ok(Outcome::Declined) => None,
            Ok(Outcome::Answered(answer)) => Some(Ok(answer)),
            Ok(Outcome::Failed(error)) => Some(Err(anyhow!(error))),
            Err(_) => Some(Err(anyhow!(LOST))),
        }
    }

    fn greeted(&self) -> io::Result<UnixStream> {
        let mut resident = self.at_socket(UnixStream::connect)?;
        let mut challenge = Challenge::default();
        resident.set_read_timeout(Some(PATIENCE))?;
        resident.read_exact(&mut challenge)?;
        resident.set_read_timeout(None)?;
        self.file
            .write_all_at(&proof(&challenge, &self.fingerprint), 0)?;
        Ok(resident)
    }

    /// A socket's path holds only about 100 bytes, so on Linux it goes through a descriptor of the folder.
    fn at_socket<T>(&self, open: fn(PathBuf) -> io::Result<T>) -> io::Result<T> {
        if !cfg!(target_os = "linux") {
            return open(self.folder.join(SOCKET));
        }
        let folder = File::open(&self.folder)?;
        open(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()).into())
    }

    /// The socket is made here, so that the next hook finds it however soon it comes. An earlier resident leaves when
    /// its own is gone.
    pub fn start_resident(self) -> io::Result<()> {
        if !self.is_steady {
            return Ok(());
        }
        fs::remove_file(self.folder.join(SOCKET)).ok();
        let listener = self.at_socket(UnixListener::bind)?;
        // The agent may be waiting for a pipe to close, or hold a lock through a descriptor.
        sluicegate_sandbox::keep_descriptors_out()?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(std::env::args_os().skip(1));
        command.arg("--resident").arg(&self.folder);
        let started = detached(&mut command).stdin(OwnedFd::from(listener));
        started.spawn().map(drop)
    }
}
