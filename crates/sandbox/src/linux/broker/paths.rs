//! Finds what a confined thread means by a path, and pins it with a descriptor.

use std::ffi::OsStr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::fs::{
    AtFlags, CWD, FileType, Mode, OFlags, PROC_SUPER_MAGIC, fstatfs, openat, readlinkat, statat,
};
use rustix::io::Errno;

use super::call::{Call, errno};

/// The most symlinks that the kernel follows in one path.
const MOST_LINKS: usize = 40;

const PIN: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

/// A path argument: the descriptor that it is relative to, and its address in the caller's memory.
#[derive(Clone, Copy)]
pub struct At(pub u64, pub u64);

impl At {
    pub fn cwd(path: u64) -> Self {
        Self(libc::AT_FDCWD as u64, path)
    }
}

/// A name in a folder. It need not exist.
pub struct Entry {
    pub folder: OwnedFd,
    pub name: Vec<u8>,
    /// The path ended in a slash.
    pub must_be_folder: bool,
}

pub enum Target {
    Entry(Entry),
    /// What a link such as `/proc/self/fd/1` leads to, which may have no path.
    Object(OwnedFd),
}

impl Entry {
    pub fn path(&self) -> Result<PathBuf, Errno> {
        let folder = real_path(&self.folder)?;
        Ok(if self.name == b"." {
            folder
        } else {
            folder.join(OsStr::from_bytes(&self.name))
        })
    }

    /// `Ok(None)` if nothing has this name.
    pub fn kind(&self) -> Result<Option<FileType>, Errno> {
        match statat(&self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW)
            .map(|stat| FileType::from_raw_mode(stat.st_mode))
        {
            Ok(kind) if self.must_be_folder && !kind.is_dir() => Err(Errno::NOTDIR),
            Ok(kind) => Ok(Some(kind)),
            Err(Errno::NOENT) => Ok(None),
            Err(other) => Err(other),
        }
    }
}

impl Call<'_> {
    /// Resolves a path argument to its folder and last name, without following a symlink at that name.
    pub fn entry(&self, at: At) -> Result<Entry, Errno> {
        self.entry_of(at.0, &self.string(at.1)?)
    }

    pub fn entry_of(&self, base: u64, path: &[u8]) -> Result<Entry, Errno> {
        let mut whole = if path.starts_with(b"/") {
            Vec::new()
        } else {
            format!("{}/", self.link(base)).into_bytes()
        };
        if path.is_empty() {
            return Err(Errno::NOENT);
        }
        whole.extend_from_slice(path);
        self.split(None, &whole)
    }

    /// Follows `entry` for as long as it is a symlink.
    pub fn follow(&self, mut entry: Entry) -> Result<Target, Errno> {
        for _ in 0..MOST_LINKS {
            let Ok(link) = readlinkat(&entry.folder, &entry.name, Vec::new()) else {
                return Ok(Target::Entry(entry));
            };
            if fstatfs(&entry.folder)?.f_type == PROC_SUPER_MAGIC {
                return openat(&entry.folder, &entry.name, PIN, Mode::empty()).map(Target::Object);
            }
            entry = self.split(Some(&entry.folder), link.as_bytes())?;
        }
        Err(Errno::LOOP)
    }

    /// The existing file that a path and `AT_*` flags name.
    pub fn object(&self, at: At, flags: AtFlags) -> Result<OwnedFd, Errno> {
        let path = self.string(at.1)?;
        if path.is_empty() && flags.contains(AtFlags::EMPTY_PATH) {
            return self.opened(at.0);
        }
        let entry = self.entry_of(at.0, &path)?;
        let stay = flags.contains(AtFlags::SYMLINK_NOFOLLOW) && !entry.must_be_folder;
        match if stay {
            Target::Entry(entry)
        } else {
            self.follow(entry)?
        } {
            Target::Entry(entry) => openat(
                &entry.folder,
                &entry.name,
                PIN | OFlags::NOFOLLOW,
                Mode::empty(),
            ),
            Target::Object(object) => Ok(object),
        }
    }

    /// The file behind one of the caller's descriptors.
    pub fn opened(&self, descriptor: u64) -> Result<OwnedFd, Errno> {
        openat(CWD, self.link(descriptor), PIN, Mode::empty()).map_err(|_| Errno::BADF)
    }

    pub fn link(&self, descriptor: u64) -> String {
        match descriptor as i32 {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.thread),
            number => format!("/proc/{}/fd/{number}", self.thread),
        }
    }

    fn split(&self, base: Option<&OwnedFd>, path: &[u8]) -> Result<Entry, Errno> {
        let path = self.as_the_caller(path);
        let trimmed = &path[..path
            .iter()
            .rposition(|&byte| byte != b'/')
            .map_or(0, |last| last + 1)];
        let start = trimmed
            .iter()
            .rposition(|&byte| byte == b'/')
            .map_or(0, |slash| slash + 1);
        let (folder, name): (&[u8], &[u8]) = match trimmed.split_at(start) {
            (_, b"" | b"." | b"..") => (&path, b"."),
            (b"", name) => (b".", name),
            both => both,
        };
        let base = base.map_or(CWD, std::os::fd::AsFd::as_fd);
        let folder = openat(base, folder, PIN | OFlags::DIRECTORY, Mode::empty())?;
        Ok(Entry {
            folder,
            name: name.to_vec(),
            must_be_folder: trimmed.len() < path.len(),
        })
    }

    /// Rewrites paths such as `/proc/self` to mean the caller and not the broker. A spelling that is missed here either
    /// fails or is judged by where it leads.
    fn as_the_caller(&self, path: &[u8]) -> Vec<u8> {
        for (own, below) in [
            ("/proc/self/", ""),
            ("/proc/thread-self/", ""),
            ("/dev/fd/", "fd/"),
        ] {
            if let Some(rest) = path.strip_prefix(own.as_bytes()) {
                return [format!("/proc/{}/{below}", self.thread).as_bytes(), rest].concat();
            }
        }
        match path.strip_prefix(b"/dev/shm/") {
            Some(name) => [self.shared_memory.as_os_str().as_bytes(), b"/", name].concat(),
            None => path.to_vec(),
        }
    }
}

/// A path by which the broker reaches exactly `object`.
pub fn own_link(object: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", object.as_raw_fd())
}

pub fn real_path(object: &OwnedFd) -> Result<PathBuf, Errno> {
    std::fs::read_link(own_link(object)).map_err(errno)
}
