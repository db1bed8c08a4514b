//! Starts and ends the runtime's process, which sees nothing of the project's or of the user's settings.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;
use std::{env, thread};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use serde_json::Value;

use super::install::Install;
use super::server::Event;
use super::supervisor;
use crate::Error;
use crate::detach::keep_descriptors_out;
use crate::layout::Layout;
use crate::random::random_hex;
use crate::scratch::{make_scratch, remove_tree};

/// The runtime makes a socket in the run's folder, and a socket's path is limited to about 100 bytes.
const LONGEST_PARENT: usize = 30;
/// How long the last output may take, if a process that outlives the run holds its pipe.
const LAST_OUTPUT: Duration = Duration::from_secs(1);
/// The processes inside die one after another once the runtime is killed, and must not write after the last search.
const DYING: Duration = Duration::from_millis(500);

/// Dropping this removes the folders that are for this run alone.
pub struct Folders {
    /// The runtime's home and working folder, which the command can only read.
    pub run: PathBuf,
    /// For the copy of git's settings. The command can write it, so that a change is seen and gets its note.
    pub git_settings: PathBuf,
    scratch: Option<PathBuf>,
}

impl Folders {
    pub fn make(layout: &Layout) -> Result<Self, Error> {
        let parents = [env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
        let parent = (parents.iter().flat_map(|it| it.canonicalize()))
            .find(|it| it.as_os_str().len() <= LONGEST_PARENT && !layout.is_plantable(it))
            .ok_or_else(|| {
                Error::Unenforceable(
                    "sandbox-runtime needs /tmp or /var/tmp to be outside the writable folders"
                        .into(),
                )
            })?;
        let run = parent.join(format!("sluicegate-{}", random_hex()?));
        DirBuilder::new().mode(0o700).create(&run)?;
        let folders = Self {
            git_settings: run.with_extension("git"),
            run,
            scratch: layout.scratch.clone(),
        };
        DirBuilder::new()
            .mode(0o700)
            .create(&folders.git_settings)?;
        folders.scratch.as_deref().map(make_scratch).transpose()?;
        Ok(folders)
    }
}

impl Drop for Folders {
    fn drop(&mut self) {
        for folder in self.scratch.iter().chain([&self.run, &self.git_settings]) {
            remove_tree(folder).ok();
        }
    }
}

/// Dropping this kills whatever is left of the runtime.
pub struct Process {
    child: Child,
    /// Ends when all output has been copied.
    copied: Receiver<()>,
}

impl Process {
    /// With `is_quiet`, the runtime gets none of this process's streams.
    pub fn start(
        install: &Install,
        folders: &Folders,
        settings: &Value,
        password: &str,
        is_quiet: bool,
        events: Sender<Event>,
    ) -> Result<Self, Error> {
        let (file, own) = (
            folders.run.join("settings.json"),
            env::current_exe()?.canonicalize()?,
        );
        fs::write(&file, settings.to_string())?;
        let mut command = Command::new(&install.node);
        command
            .arg(install.package.join("dist/cli.js"))
            .arg("--settings")
            .arg(file);
        command.arg("--").arg(own).arg(supervisor::FLAG);
        command
            .env_clear()
            .current_dir(&folders.run)
            .process_group(0);
        command.env(
            "PATH",
            env::join_paths(&install.path).map_err(io::Error::other)?,
        );
        command
            .env("HOME", &folders.run)
            .env("TMPDIR", &folders.run);
        command.env(supervisor::PASSWORD, password);
        let (copying, copied) = mpsc::channel();
        if is_quiet {
            command
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::piped());
        } else {
            pipe_files(&mut command, &copying)?;
        }
        keep_descriptors_out()?;
        let child = command.spawn().map_err(|error| {
            Error::Unavailable(format!(
                "sandbox-runtime cannot start: {}: {error}",
                install.node.display()
            ))
        })?;
        let (id, process) = (Pid::from_child(&child), Self { child, copied });
        thread::Builder::new().spawn(move || {
            // It is not reaped yet, so that its id cannot come to mean another group.
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            rustix::io::retry_on_intr(|| waitid(WaitId::Pid(id), options)).ok();
            events.send(Event::Exited)
        })?;
        Ok(process)
    }

    pub fn never_started(mut self) -> Error {
        let (stderr, mut said) = (self.child.stderr.take(), String::new());
        drop(self);
        stderr.map(|stderr| stderr.take(2000).read_to_string(&mut said));
        Error::Unavailable(match said.trim() {
            "" => "sandbox-runtime did not start, as it cannot inside another sandbox; `sluicegate doctor` says what else it lacks".into(),
            said => format!("sandbox-runtime cannot start: {said}"),
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let id = Pid::from_child(&self.child);
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT | WaitIdOptions::NOHANG;
        let is_running = matches!(waitid(WaitId::Pid(id), options), Ok(None));
        kill_process_group(id, Signal::KILL).ok();
        self.child.wait().ok();
        if is_running {
            thread::sleep(DYING);
        }
        self.copied.recv_timeout(LAST_OUTPUT).ok();
    }
}

/// Gives the command a pipe for each standard stream that is a file. Seatbelt goes by an open file's path, which may be
/// a hidden one.
fn pipe_files(command: &mut Command, copying: &Sender<()>) -> io::Result<()> {
    let as_file = |stream: BorrowedFd<'_>| {
        let file = File::from(stream.try_clone_to_owned().ok()?);
        let found = file.metadata().ok().filter(|found| found.is_file())?;
        Some((file, (found.dev(), found.ino())))
    };
    let copy_to = |mut file: File| {
        let ((mut from, to), copying) = (io::pipe()?, copying.clone());
        thread::Builder::new().spawn(move || {
            // Given a `File`, this would splice, which sets the file's position back and so overwrites our notes.
            io::copy(&mut from, &mut file as &mut dyn Write).ok();
            drop(copying);
        })?;
        Ok::<_, io::Error>(to)
    };
    if let Some((mut file, _)) = as_file(io::stdin().as_fd()) {
        let (from, mut to) = io::pipe()?;
        thread::Builder::new().spawn(move || io::copy(&mut file, &mut to))?;
        command.stdin(from);
    }
    let mut errors = as_file(io::stderr().as_fd());
    if let Some((file, id)) = as_file(io::stdout().as_fd()) {
        let pipe = copy_to(file)?;
        // One pipe for one file keeps the two streams in order.
        if errors.take_if(|(_, other)| *other == id).is_some() {
            command.stderr(pipe.try_clone()?);
        }
        command.stdout(pipe);
    }
    if let Some((file, _)) = errors {
        command.stderr(copy_to(file)?);
    }
    Ok(())
}
