//! Writes to a protected file, whose content is not known when it is opened.
//!
//! Git gets the file read-only, as descriptor [`STAGED`], whose writes the seccomp filter hands to the broker. The
//! broker buffers them, and writes the file itself once they add up to allowed content. So no other content ever
//! appears at that path.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::{MemfdFlags, Mode, OFlags, fstat, memfd_create, open, openat};
use rustix::io::Errno;

use super::Broker;
use super::call::{Call, Reply, errno};
use super::files::{is_same, mode_of};
use super::journal::Change;
use super::paths::{Entry, own_link};
use crate::layout::git_files::GitFile;
use crate::layout::guard::{Kind, Refusal};
use crate::platform::plan::messages::Event;

/// The descriptor number for staged files: the highest that the usual limit allows, so few programs use it.
pub const STAGED: i32 = 1023;
pub const LARGEST: usize = 16 << 20;
const MOST_DIVERTED: usize = 200;

pub struct Staged {
    /// The pid of the git command, as in its journal.
    pub command: i32,
    pub path: PathBuf,
    process: i32,
    file: File,
    content: Vec<u8>,
    is_written: bool,
}

impl Broker<'_> {
    /// Opens a protected file that is missing or regular.
    pub(super) fn open_protected(
        &mut self,
        call: &Call,
        entry: &Entry,
        asked: OFlags,
        mode: u64,
    ) -> Result<Reply, Errno> {
        let (path, exists) = (entry.path()?, entry.kind()?.is_some());
        let is_whole =
            !asked.contains(OFlags::APPEND) && (!exists || asked.contains(OFlags::TRUNC));
        let is_free = call.opened(STAGED as u64).is_err();
        // A git library creates a repository's config as git does, and is judged the same way.
        let is_new_config = !exists
            && matches!(
                self.guard.git_file(&path, Kind::Other),
                Some((_, GitFile::Config))
            );
        let command = self.journal_of(call).map(|journal| journal.command);
        match command.or_else(|| call.process().ok().filter(|_| is_new_config)) {
            Some(command) if is_whole && is_free && (!exists || self.may_remove(call, &path)) => {
                self.prepare(call, &path, Change::Protected)?;
                if !exists {
                    self.note_new_repository(&path);
                }
                call.adopt_umask()?;
                let flags = OFlags::WRONLY
                    | OFlags::CREATE
                    | OFlags::TRUNC
                    | OFlags::NOFOLLOW
                    | OFlags::CLOEXEC;
                let file = openat(&entry.folder, &entry.name, flags, mode_of(mode))?;
                let for_git = open(
                    own_link(&file),
                    OFlags::RDONLY | OFlags::CLOEXEC,
                    Mode::empty(),
                )?;
                let (process, file) = (call.process()?, file.into());
                self.staged.push(Staged {
                    command,
                    path,
                    process,
                    file,
                    content: Vec::new(),
                    is_written: false,
                });
                Ok(Reply::Placed {
                    file: for_git,
                    number: STAGED,
                    result: STAGED,
                })
            }
            None if exists
                && self.plan.is_in_session
                && !asked.contains(OFlags::APPEND)
                && self.diverted < MOST_DIVERTED =>
            {
                let file = self.divert(&path, asked.contains(OFlags::TRUNC))?;
                Ok(Reply::Opened {
                    file,
                    close_on_exec: asked.contains(OFlags::CLOEXEC),
                })
            }
            _ => Err(self.refuse(call, Refusal::Protected(path))),
        }
    }

    /// Returns an in-memory copy to write in place of a protected file. Installers rewrite their hooks on each run, so
    /// the caller compares the copy with the real file at the end.
    fn divert(&mut self, path: &Path, starts_empty: bool) -> Result<OwnedFd, Errno> {
        let mut copy = File::from(memfd_create("diverted", MemfdFlags::CLOEXEC)?);
        if !starts_empty {
            fs::read(path)
                .and_then(|bytes| copy.write_all(&bytes))
                .and_then(|()| copy.rewind())
                .map_err(errno)?;
        }
        self.diverted += 1;
        self.outside
            .tell(&Event::Diverted(path.to_owned()), copy.as_fd())?;
        Ok(copy.into())
    }

    /// Some installers remove a hook before they rewrite it. The real file stays, and the removal counts as a refused
    /// change unless they write the hook again.
    pub(super) fn divert_removal(&mut self, call: &Call, path: &Path) -> Result<bool, Errno> {
        let is_hook = path.iter().any(|name| name == "hooks" || name == ".husky");
        let is_diverted = is_hook
            && self.plan.is_in_session
            && self.diverted < MOST_DIVERTED
            && self.guard.is_in_writable_folder(path)
            && self.journal_of(call).is_none();
        if is_diverted {
            let mut copy = File::from(self.divert(path, false)?);
            copy.seek(SeekFrom::End(0))
                .and_then(|_| copy.write_all(b"removed"))
                .map_err(errno)?;
        }
        Ok(is_diverted)
    }

    pub(super) fn write_staged(&mut self, call: &Call) -> Result<Reply, Errno> {
        let Some(mut staged) = self.take_staged(call) else {
            return Ok(Reply::Proceed);
        };
        let (start, count) = (staged.content.len(), call.args[2] as usize);
        let written = (|| {
            staged.content.resize(
                start
                    .checked_add(count)
                    .filter(|end| *end <= LARGEST)
                    .ok_or(Errno::FBIG)?,
                0,
            );
            call.read(call.args[1], &mut staged.content[start..])
                .inspect_err(|_| staged.content.truncate(start))?;
            staged.is_written = self.allows_content(&staged.path, &staged.content, false);
            if staged.is_written {
                staged
                    .file
                    .write_all_at(&staged.content, 0)
                    .map_err(errno)?;
            }
            Ok(Reply::Returned(count as i64))
        })();
        self.staged.push(staged);
        written
    }

    pub(super) fn close_staged(&mut self, call: &Call) -> Result<Reply, Errno> {
        if let Some(staged) = self.take_staged(call)
            && !staged.is_written
            && !(staged.content.is_empty() && self.allows_content(&staged.path, &[], false))
        {
            self.refuse(call, Refusal::Protected(staged.path));
        }
        Ok(Reply::Proceed)
    }

    /// Takes the staged file that the call refers to. `None` if the process's descriptor [`STAGED`] is an ordinary
    /// file.
    fn take_staged(&mut self, call: &Call) -> Option<Staged> {
        self.staged.first()?;
        let (process, open) = (
            call.process().ok()?,
            fstat(call.opened(STAGED as u64).ok()?).ok()?,
        );
        let is_it = |staged: &Staged| {
            staged.process == process && fstat(&staged.file).is_ok_and(|own| is_same(&own, &open))
        };
        let at = self.staged.iter().position(is_it)?;
        Some(self.staged.swap_remove(at))
    }
}
