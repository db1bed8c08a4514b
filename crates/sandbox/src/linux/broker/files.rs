//! Opening for writing, and making, moving and removing names.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags, RenameFlags, Stat};
use rustix::io::Errno;

use super::call::{Call, Reply, errno};
use super::paths::{At, Entry, Target, own_link, real_path};
use super::{Broker, RENAMEAT};
use crate::platform::guard::Kind;

impl Broker<'_> {
    pub(super) fn change_file(&self, call: &Call) -> Result<Reply, Errno> {
        let [a, b, c, d, e, _] = call.args;
        match call.number {
            libc::SYS_openat => return self.open(call, At(a, b), c, d),
            libc::SYS_mkdirat => self.make_folder(call, At(a, b), c),
            libc::SYS_mknodat => self.make_node(call, At(a, b), c),
            libc::SYS_unlinkat => self.remove(call, At(a, b), c),
            libc::SYS_symlinkat => self.make_symlink(call, a, At(b, c)),
            libc::SYS_linkat => self.make_link(call, At(a, b), At(c, d), e),
            libc::SYS_renameat2 => self.rename(call, At(a, b), At(c, d), e),
            RENAMEAT => self.rename(call, At(a, b), At(c, d), 0),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_open => return self.open(call, At::cwd(a), b, c),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_creat => {
                return self.open(
                    call,
                    At::cwd(a),
                    (libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC) as u64,
                    b,
                );
            }
            #[cfg(target_arch = "x86_64")]
            libc::SYS_mkdir => self.make_folder(call, At::cwd(a), b),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_mknod => self.make_node(call, At::cwd(a), b),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_unlink => self.remove(call, At::cwd(a), 0),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_rmdir => self.remove(call, At::cwd(a), libc::AT_REMOVEDIR as u64),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_symlink => self.make_symlink(call, a, At::cwd(b)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_link => self.make_link(call, At::cwd(a), At::cwd(b), 0),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_rename => self.rename(call, At::cwd(a), At::cwd(b), 0),
            _ => self.change_metadata(call),
        }?;
        Ok(Reply::Done)
    }

    fn open(&self, call: &Call, at: At, flags: u64, mode: u64) -> Result<Reply, Errno> {
        let asked = OFlags::from_bits_retain(flags as u32);
        if asked.contains(OFlags::PATH) {
            return Ok(Reply::Proceed);
        }
        let flags = asked | OFlags::CLOEXEC | OFlags::NOCTTY;
        let opened = move |file| Reply::Opened {
            file,
            close_on_exec: asked.contains(OFlags::CLOEXEC),
        };
        let exclusive = asked.contains(OFlags::CREATE | OFlags::EXCL);
        let entry = call.entry(at)?;
        let stay = exclusive || asked.contains(OFlags::NOFOLLOW);
        let entry = match if stay {
            Target::Entry(entry)
        } else {
            call.follow(entry)?
        } {
            Target::Entry(entry) => entry,
            Target::Object(object) => {
                if let Some(stream) = standard_output(&object)? {
                    return Ok(opened(stream));
                }
                self.check_object(&object)?;
                let reopen = move || fs::open(own_link(&object), flags, Mode::empty()).map(opened);
                return Ok(Reply::Later(Box::new(reopen)));
            }
        };
        let kind = entry.kind()?;
        match kind {
            Some(_) if exclusive => return Err(Errno::EXIST),
            None if !asked.contains(OFlags::CREATE) => return Err(Errno::NOENT),
            None if entry.must_be_folder => return Err(Errno::ISDIR),
            // The back end decides which devices can be opened.
            Some(FileType::CharacterDevice) if entry.path()?.starts_with("/dev") => {}
            Some(FileType::Directory) => self.check_entry(&entry, Kind::Folder)?,
            _ => self.check_entry(&entry, Kind::Other)?,
        }
        if kind.is_none() || asked.contains(OFlags::TMPFILE) {
            call.adopt_umask()?;
        }
        let open = move || {
            fs::openat(
                &entry.folder,
                &entry.name,
                flags | OFlags::NOFOLLOW,
                mode_of(mode),
            )
            .map(opened)
        };
        if kind == Some(FileType::Fifo) {
            Ok(Reply::Later(Box::new(open)))
        } else {
            open()
        }
    }

    fn make_folder(&self, call: &Call, at: At, mode: u64) -> Result<(), Errno> {
        let entry = self.vacant(call.entry(at)?, Kind::Folder)?;
        call.adopt_umask()?;
        fs::mkdirat(&entry.folder, &entry.name, mode_of(mode))
    }

    fn make_node(&self, call: &Call, at: At, mode: u64) -> Result<(), Errno> {
        let kind = match mode as u32 & libc::S_IFMT {
            0 | libc::S_IFREG => FileType::RegularFile,
            libc::S_IFIFO => FileType::Fifo,
            _ => return Err(Errno::PERM),
        };
        let entry = self.vacant(call.entry(at)?, Kind::Other)?;
        call.adopt_umask()?;
        fs::mknodat(&entry.folder, &entry.name, kind, mode_of(mode), 0)
    }

    fn make_symlink(&self, call: &Call, target: u64, at: At) -> Result<(), Errno> {
        let entry = self.vacant(call.entry(at)?, Kind::Other)?;
        fs::symlinkat(call.string(target)?, &entry.folder, &entry.name)
    }

    fn make_link(&self, call: &Call, from: At, to: At, flags: u64) -> Result<(), Errno> {
        let mut flags = AtFlags::from_bits_retain(flags as u32);
        flags.set(
            AtFlags::SYMLINK_NOFOLLOW,
            !flags.contains(AtFlags::SYMLINK_FOLLOW),
        );
        let source = call.object(from, flags)?;
        let entry = self.vacant(call.entry(to)?, Kind::Other)?;
        // A second name would make a read-only file writable. On this error, tools copy instead.
        self.guard
            .check(&real_path(&source)?, Kind::Other)
            .map_err(|_| Errno::XDEV)?;
        self.check_object(&source)?;
        fs::linkat(
            CWD,
            own_link(&source),
            &entry.folder,
            &entry.name,
            AtFlags::SYMLINK_FOLLOW,
        )
    }

    fn remove(&self, call: &Call, at: At, flags: u64) -> Result<(), Errno> {
        let entry = call.entry(at)?;
        let flags = AtFlags::from_bits_retain(flags as u32);
        match (
            entry.kind()?.ok_or(Errno::NOENT)?.is_dir(),
            flags.contains(AtFlags::REMOVEDIR),
        ) {
            (true, false) => return Err(Errno::ISDIR),
            (_, true) => self.check_entry(&entry, Kind::Folder)?,
            (false, false) => self.check_entry(&entry, Kind::Other)?,
        }
        fs::unlinkat(&entry.folder, &entry.name, flags)
    }

    fn rename(&self, call: &Call, from: At, to: At, flags: u64) -> Result<(), Errno> {
        let flags = RenameFlags::from_bits_retain(flags as u32);
        let (from, to) = (call.entry(from)?, call.entry(to)?);
        if !from.kind()?.ok_or(Errno::NOENT)?.is_dir() && to.must_be_folder {
            return Err(Errno::NOTDIR);
        }
        if flags.contains(RenameFlags::NOREPLACE) && to.kind()?.is_some() {
            return Err(Errno::EXIST);
        }
        let (old, new) = (from.path()?, to.path()?);
        self.obey(self.guard.check_move(&old, &new))?;
        if flags.contains(RenameFlags::EXCHANGE) {
            self.obey(self.guard.check_move(&new, &old))?;
        }
        fs::renameat_with(&from.folder, &from.name, &to.folder, &to.name, flags)
    }

    /// `entry`, if nothing has its name yet and something of this kind may.
    pub(super) fn vacant(&self, entry: Entry, kind: Kind) -> Result<Entry, Errno> {
        match entry.kind() {
            Ok(None) => self.check_entry(&entry, kind).map(|()| entry),
            Ok(Some(_)) | Err(Errno::NOTDIR) => Err(Errno::EXIST),
            Err(other) => Err(other),
        }
    }

    fn check_entry(&self, entry: &Entry, kind: Kind) -> Result<(), Errno> {
        self.obey(self.guard.check(&entry.path()?, kind))
    }

    /// Whether an open file may be changed.
    pub(super) fn check_object(&self, object: &OwnedFd) -> Result<(), Errno> {
        let (stat, path) = (fs::fstat(object)?, real_path(object)?);
        if stat.st_nlink == 0 || path.is_relative() {
            return Ok(());
        }
        // An inherited file's path is the host's, and may name another file in here.
        if !fs::lstat(&path).is_ok_and(|found| is_same(&found, &stat)) {
            return Err(Errno::ROFS);
        }
        let kind = if FileType::from_raw_mode(stat.st_mode).is_dir() {
            Kind::Folder
        } else {
            Kind::Other
        };
        self.obey(self.guard.check(&path, kind))
    }
}

/// Lets `/dev/stdout` and `/dev/stderr` work wherever the caller has pointed them.
fn standard_output(object: &OwnedFd) -> Result<Option<OwnedFd>, Errno> {
    let wanted = fs::fstat(object)?;
    let (stdout, stderr) = (io::stdout(), io::stderr());
    let streams = [stdout.as_fd(), stderr.as_fd()];
    let stream = streams
        .iter()
        .find(|stream| fs::fstat(stream).is_ok_and(|stat| is_same(&stat, &wanted)));
    stream
        .map(|stream| stream.try_clone_to_owned().map_err(errno))
        .transpose()
}

pub(super) fn is_same(one: &Stat, other: &Stat) -> bool {
    (one.st_dev, one.st_ino) == (other.st_dev, other.st_ino)
}

/// Drops the set-id bits, which would outlive the sandbox.
pub(super) fn mode_of(mode: u64) -> Mode {
    Mode::from_raw_mode(mode as u32) - Mode::SUID - Mode::SGID
}
