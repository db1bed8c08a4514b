//! An undo journal of what one git command has changed so far, so that all of it can be rolled back.
//!
//! Git carries on when it cannot write a file, and would leave half of a checkout behind with exit code 0.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
use rustix::process::{Pid, PidfdFlags, Resource, Rlimit, getrlimit, pidfd_open, setrlimit};

use super::paths::own_link;

/// Descriptors that the broker needs for its other work.
const SPARE: u64 = 256;
/// The most bytes that a journal copies from files that change in place, such as a reflog.
const MOST_BYTES: u64 = 64 << 20;

pub struct Journal {
    /// The outermost git process.
    pub command: i32,
    exit: OwnedFd,
    entries: Vec<(PathBuf, Before)>,
    seen: HashSet<PathBuf>,
    /// Paths that did not exist. Nothing below them needs an entry.
    made: HashSet<PathBuf>,
    files_left: u64,
    bytes_left: u64,
    is_whole: bool,
    pub is_undone: bool,
}

enum Before {
    Absent,
    Folder(Permissions),
    Link {
        target: PathBuf,
        is_protected: bool,
    },
    /// A file that was removed or replaced. Keeping it open preserves its content without a copy.
    Open(File),
    Copy {
        bytes: Vec<u8>,
        mode: Permissions,
        is_protected: bool,
    },
}

/// How a path is about to change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Name,
    Content,
    Protected,
}

impl Journal {
    pub fn new(command: i32) -> Option<Self> {
        let most = getrlimit(Resource::Nofile).maximum;
        setrlimit(
            Resource::Nofile,
            Rlimit {
                current: most,
                maximum: most,
            },
        )
        .ok();
        Some(Self {
            command,
            exit: pidfd_open(Pid::from_raw(command)?, PidfdFlags::empty()).ok()?,
            entries: Vec::new(),
            seen: HashSet::new(),
            made: HashSet::new(),
            files_left: getrlimit(Resource::Nofile)
                .current
                .unwrap_or(u64::MAX)
                .saturating_sub(SPARE),
            bytes_left: MOST_BYTES,
            is_whole: true,
            is_undone: false,
        })
    }

    pub fn has_ended(&self) -> bool {
        let mut ready = [PollFd::new(&self.exit, PollFlags::IN)];
        poll(&mut ready, Some(&Timespec::default())).is_ok_and(|count| count > 0)
    }

    pub fn note(&mut self, path: &Path, change: Change) {
        if path.ancestors().any(|above| self.made.contains(above))
            || !self.seen.insert(path.to_owned())
        {
            return;
        }
        match self.read(path, change) {
            Ok(before) => {
                if matches!(before, Before::Absent) {
                    self.made.insert(path.to_owned());
                }
                self.entries.push((path.to_owned(), before));
            }
            Err(_) => self.is_whole = false,
        }
    }

    /// Marks the journal as incomplete, after a change that it cannot record, such as the move of a folder.
    pub fn lose_track(&mut self) {
        self.is_whole = false;
    }

    fn read(&mut self, path: &Path, change: Change) -> io::Result<Before> {
        let is_protected = change == Change::Protected;
        let found = match path.symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Before::Absent),
            found => found?,
        };
        let full = || io::Error::from(io::ErrorKind::OutOfMemory);
        Ok(if found.is_dir() {
            Before::Folder(found.permissions())
        } else if found.is_symlink() {
            Before::Link {
                target: fs::read_link(path)?,
                is_protected,
            }
        } else if !found.is_file() {
            return Err(io::ErrorKind::Unsupported.into());
        } else if change == Change::Name {
            self.files_left = self.files_left.checked_sub(1).ok_or_else(full)?;
            Before::Open(File::open(path)?)
        } else {
            self.bytes_left = self.bytes_left.checked_sub(found.len()).ok_or_else(full)?;
            let mut bytes = Vec::new();
            File::open(path)?
                .take(found.len())
                .read_to_end(&mut bytes)?;
            Before::Copy {
                bytes,
                mode: found.permissions(),
                is_protected,
            }
        })
    }

    /// Rolls the changes back, and returns whether all were restored. `may_restore` is asked about each path that was
    /// not protected when it changed, since other processes may have rearranged its folder. A path for which `is_held`
    /// is true is never made to lead elsewhere.
    pub fn undo(
        &mut self,
        is_held: impl Fn(&Path) -> bool,
        mut may_restore: impl FnMut(&Path, bool) -> bool,
    ) -> bool {
        self.is_undone = true;
        for (path, before) in self.entries.drain(..).rev() {
            let is_detour = matches!(before, Before::Link { .. })
                || path.is_symlink()
                || path.is_dir() && !matches!(before, Before::Folder(_));
            let is_allowed = match before {
                _ if is_detour && is_held(&path) => false,
                Before::Absent
                | Before::Link {
                    is_protected: true, ..
                }
                | Before::Copy {
                    is_protected: true, ..
                } => true,
                _ => may_restore(&path, matches!(before, Before::Folder(_))),
            };
            self.is_whole &= is_allowed && restore(&path, before).is_ok();
        }
        self.is_whole
    }
}

fn restore(path: &Path, before: Before) -> io::Result<()> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let folder = openat2(
        CWD,
        path.parent().unwrap_or(path),
        flags,
        Mode::empty(),
        ResolveFlags::NO_SYMLINKS,
    );
    let folder = match (folder, &before) {
        (Err(_), Before::Absent) => return Ok(()),
        (folder, _) => folder?,
    };
    let place = Path::new(&own_link(&folder)).join(path.file_name().unwrap_or(OsStr::new(".")));
    match place.symlink_metadata() {
        Ok(found) if found.is_dir() && matches!(before, Before::Folder(_)) => return Ok(()),
        Ok(found) if found.is_dir() => fs::remove_dir_all(&place)?,
        Ok(_) => fs::remove_file(&place)?,
        Err(_) => {}
    }
    match before {
        Before::Absent => Ok(()),
        Before::Folder(mode) => {
            fs::create_dir(&place).and_then(|()| fs::set_permissions(&place, mode))
        }
        Before::Link { target, .. } => symlink(target, &place),
        Before::Open(mut old) => {
            let (mut new, found) = (File::create_new(&place)?, old.metadata()?);
            io::copy(&mut old, &mut new)?;
            new.set_modified(found.modified()?)?;
            new.set_permissions(Permissions::from_mode(found.permissions().mode() & 0o777))
        }
        Before::Copy { bytes, mode, .. } => {
            let mut new = File::create_new(&place)?;
            new.write_all(&bytes)
                .and_then(|()| new.set_permissions(mode))
        }
    }
}
