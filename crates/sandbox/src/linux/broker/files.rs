//! Opening for writing, and making, moving and removing names.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::time::SystemTime;

use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags, RenameFlags, Stat};
use rustix::io::Errno;

use super::call::{Call, Reply, errno};
use super::journal::Change;
use super::paths::{At, Entry, Target, own_link, real_path};
use super::{Broker, RENAMEAT};
use crate::layout::git_files::GitFile;
use crate::layout::guard::{Kind, Refusal};
use crate::platform::plan::helper;
use crate::platform::plan::messages::{Event, Question};
use crate::platform::system::channel::Channel;
use crate::{Backend, Refused};

impl Broker<'_> {
    pub(super) fn change_file(&mut self, call: &Call) -> Result<Reply, Errno> {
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

    fn open(&mut self, call: &Call, at: At, flags: u64, mode: u64) -> Result<Reply, Errno> {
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
                self.check_object(call, &object)?;
                let reopen = move || fs::open(own_link(&object), flags, Mode::empty()).map(opened);
                return Ok(Reply::Later(Box::new(reopen)));
            }
        };
        let (kind, path) = (entry.kind()?, entry.path()?);
        match kind {
            None if path == Path::new(helper::DEVICE) => return self.open_helper().map(opened),
            Some(_) if exclusive => return Err(Errno::EXIST),
            None if !asked.contains(OFlags::CREATE) => return Err(Errno::NOENT),
            None if entry.must_be_folder => return Err(Errno::ISDIR),
            Some(_)
                if path.ends_with("ptmx")
                    && path.starts_with("/dev")
                    && self.plan.backend == Backend::Landlock =>
            {
                self.outside.report(Refused::Terminal);
            }
            // The back end decides which devices can be opened.
            Some(FileType::CharacterDevice) if path.starts_with("/dev") => {}
            Some(FileType::Directory) => {
                self.enforce(call, self.guard.check(&path, Kind::Folder))?
            }
            _ => match self.guard.check(&path, Kind::Other) {
                Err(Refusal::Protected(_)) if kind.is_none_or(FileType::is_file) => {
                    return self.open_protected(call, &entry, asked, mode);
                }
                verdict if kind.is_none() => self.admit_new(call, &path, verdict)?,
                verdict => {
                    self.enforce(call, verdict)?;
                    self.prepare(call, &path, Change::Content)?;
                }
            },
        }
        if kind.is_none() || asked.contains(OFlags::TMPFILE) {
            call.adopt_umask()?;
        }
        let open = |flags| {
            fs::openat(
                &entry.folder,
                &entry.name,
                flags | OFlags::NOFOLLOW,
                mode_of(mode),
            )
        };
        if kind != Some(FileType::Fifo) {
            let file = open(flags)?;
            if kind.is_none_or(FileType::is_file) {
                self.note_opened(&file);
            }
            // To run it, the command must first change its mode, and that waits for the broker.
            return Ok(match kind.is_none() && mode & 0o111 == 0 {
                true => Reply::Made {
                    file,
                    close_on_exec: asked.contains(OFlags::CLOEXEC),
                },
                false => opened(file),
            });
        }
        // Opening a FIFO waits for a reader, and by then the name may refer to another file, so pin it first.
        let fifo = open(OFlags::PATH | OFlags::CLOEXEC)?;
        let flags = flags - OFlags::CREATE - OFlags::NOFOLLOW;
        Ok(Reply::Later(Box::new(move || {
            fs::open(own_link(&fifo), flags, Mode::empty()).map(opened)
        })))
    }

    fn open_helper(&self) -> Result<OwnedFd, Errno> {
        let (ours, theirs) = Channel::pair().map_err(errno)?;
        self.outside.tell(&Event::Helper, theirs.0.as_fd())?;
        Ok(ours.0)
    }

    fn make_folder(&mut self, call: &Call, at: At, mode: u64) -> Result<(), Errno> {
        let entry = call.entry(at)?;
        let path = entry.path()?;
        // This folder is a placeholder, made only so that it could be granted. Its zero mtime shows that it is unused,
        // so `mkdir` succeeds.
        if self.plan.layout.lent.get(&path) == Some(&true) && fs::stat(&path)?.st_mtime == 0 {
            let folder = std::fs::File::open(path);
            return folder
                .and_then(|folder| folder.set_modified(SystemTime::now()))
                .map_err(errno);
        }
        vacant(&entry)?;
        let verdict = self.check_folder(call, &path);
        self.admit_new(call, &path, verdict)?;
        call.adopt_umask()?;
        fs::mkdirat(&entry.folder, &entry.name, mode_of(mode))
    }

    /// Checks that a folder may be made or removed. An empty folder neither runs code nor instructs an agent, so a
    /// protected name need not stop it.
    fn check_folder(&mut self, call: &Call, path: &Path) -> Result<(), Refusal> {
        match self.guard.check(path, Kind::Folder) {
            Err(Refusal::Protected(_))
                if (self.plan.is_in_session || self.journal_of(call).is_some())
                    && !self.guard.is_sealed(path)
                    && self.guard.git_file(path, Kind::Folder).is_none() =>
            {
                Ok(())
            }
            verdict => verdict,
        }
    }

    fn make_node(&mut self, call: &Call, at: At, mode: u64) -> Result<(), Errno> {
        let kind = match mode as u32 & libc::S_IFMT {
            0 | libc::S_IFREG => FileType::RegularFile,
            libc::S_IFIFO => FileType::Fifo,
            _ => return Err(Errno::PERM),
        };
        let entry = call.entry(at)?;
        self.admit_other(call, &entry)?;
        call.adopt_umask()?;
        fs::mknodat(&entry.folder, &entry.name, kind, mode_of(mode), 0)
    }

    fn make_symlink(&mut self, call: &Call, target: u64, at: At) -> Result<(), Errno> {
        let (entry, target) = (call.entry(at)?, call.string(target)?);
        vacant(&entry)?;
        let path = entry.path()?;
        self.check_holds(&path)?;
        let verdict = match self.guard.check(&path, Kind::Other) {
            Err(Refusal::Protected(_))
                if self.journal_of(call).is_some() && self.allows_content(&path, &target, true) =>
            {
                Ok(())
            }
            verdict => verdict.and_then(|()| self.check_link_in_repository(&path, &target)),
        };
        self.admit_new(call, &path, verdict)?;
        fs::symlinkat(target, &entry.folder, &entry.name)
    }

    fn make_link(&mut self, call: &Call, from: At, to: At, flags: u64) -> Result<(), Errno> {
        let mut flags = AtFlags::from_bits_retain(flags as u32);
        flags.set(
            AtFlags::SYMLINK_NOFOLLOW,
            !flags.contains(AtFlags::SYMLINK_FOLLOW),
        );
        let source = call.object(from, flags)?;
        let entry = call.entry(to)?;
        vacant(&entry)?;
        let (old, new) = (real_path(&source)?, entry.path()?);
        self.enforce(call, self.guard.check(&new, Kind::Other))?;
        // A hard link could make a read-only file writable. On `EXDEV`, tools copy the file instead.
        let is_ordinary = |path: &Path| self.guard.check_closed(path, Kind::Other).is_ok();
        // In a git folder, git hard-links only objects. Any other hard link would let the repository be changed
        // unnoticed.
        let store = |path: &Path| {
            let repository = self.plan.layout.repository_around(path)?;
            let mut steps = path.ancestors().take_while(|step| *step != repository);
            Some(
                steps
                    .find(|step| step.ends_with("objects"))
                    .map(Path::to_owned),
            )
        };
        let is_link = FileType::from_raw_mode(fs::fstat(&source)?.st_mode).is_symlink();
        if !is_ordinary(&old)
            || !is_ordinary(&new)
            || store(&old) != store(&new)
            || store(&new).is_some_and(|store| is_link || store.is_none())
        {
            return Err(Errno::XDEV);
        }
        if is_link {
            self.check_holds(&new)?;
        }
        self.check_object(call, &source)?;
        self.admit_new(call, &new, Ok(()))?;
        fs::linkat(
            CWD,
            own_link(&source),
            &entry.folder,
            &entry.name,
            AtFlags::SYMLINK_FOLLOW,
        )
    }

    fn remove(&mut self, call: &Call, at: At, flags: u64) -> Result<(), Errno> {
        let entry = call.entry(at)?;
        let flags = AtFlags::from_bits_retain(flags as u32);
        let (kind, path) = (entry.kind()?.ok_or(Errno::NOENT)?, entry.path()?);
        let (mut change, mut verdict) = (Change::Name, self.guard.check(&path, Kind::Other));
        match (kind.is_dir(), flags.contains(AtFlags::REMOVEDIR)) {
            (true, false) => return Err(Errno::ISDIR),
            (false, true) => return Err(Errno::NOTDIR),
            (true, true) if self.plan.layout.lent.contains_key(&path) => {
                return self
                    .outside
                    .ask(&Question::RemoveGrant(path))
                    .map(drop)
                    .ok_or(Errno::NOTEMPTY);
            }
            (true, true) => verdict = self.check_folder(call, &path),
            (false, false)
                if matches!(verdict, Err(Refusal::Protected(_)))
                    && self.may_remove(call, &path) =>
            {
                (change, verdict) = (Change::Protected, Ok(()));
            }
            (false, false)
                if verdict.is_err() && kind.is_file() && self.divert_removal(call, &path)? =>
            {
                return Ok(());
            }
            (false, false) => {}
        }
        // After removing a file, git tries to remove each folder above it, and stops at the first that is not empty.
        if kind.is_dir()
            && verdict.is_err()
            && std::fs::read_dir(&path).is_ok_and(|mut inside| inside.next().is_some())
        {
            return Err(Errno::NOTEMPTY);
        }
        self.enforce(call, verdict)?;
        if kind.is_symlink() {
            self.check_holds(&path)?;
        }
        self.prepare(call, &path, change)?;
        fs::unlinkat(&entry.folder, &entry.name, flags)
    }

    fn rename(&mut self, call: &Call, from: At, to: At, flags: u64) -> Result<(), Errno> {
        let flags = RenameFlags::from_bits_retain(flags as u32);
        let (from, to) = (call.entry(from)?, call.entry(to)?);
        let (kind, replaced) = (from.kind()?.ok_or(Errno::NOENT)?, to.kind()?);
        if !kind.is_dir() && to.must_be_folder {
            return Err(Errno::NOTDIR);
        }
        if flags.contains(RenameFlags::NOREPLACE) && replaced.is_some() {
            return Err(Errno::EXIST);
        }
        let (old, new) = (from.path()?, to.path()?);
        let exchanged = replaced.filter(|_| flags.contains(RenameFlags::EXCHANGE));
        if replaced.is_some_and(FileType::is_symlink) {
            self.check_holds(&new)?;
        }
        let is_protected = matches!(
            self.guard.check_closed(&new, Kind::Other),
            Err(Refusal::Protected(_))
        );
        let is_judged = || {
            matches!(
                self.guard.git_file(&new, Kind::Other),
                Some((_, GitFile::Config | GitFile::Todo))
            )
        };
        if is_protected
            && kind.is_file()
            && exchanged.is_none()
            && (is_judged() || self.guard.check(&new, Kind::Other).is_ok())
        {
            self.enforce(call, self.guard.check(&old, Kind::Other))?;
            return self.promote(call, &old, &new);
        }
        self.check_move(call, &old, &new, kind)?;
        if let Some(kind) = exchanged {
            self.check_move(call, &new, &old, kind)?;
        }
        self.prepare(call, &old, Change::Name)?;
        self.prepare(call, &new, Change::Name)?;
        if let Some(journal) = self.journal_of(call).filter(|_| kind.is_dir()) {
            journal.lose_track();
        }
        fs::renameat_with(&from.folder, &from.name, &to.folder, &to.name, flags)
    }

    fn check_move(
        &mut self,
        call: &Call,
        old: &Path,
        new: &Path,
        kind: FileType,
    ) -> Result<(), Errno> {
        self.enforce(call, self.guard.check_move(old, new))?;
        // Anything moved into a git folder from outside may have other hard links, or contain symlinks.
        let into = self
            .plan
            .layout
            .repository_around(new)
            .filter(|_| self.guard.is_in_writable_folder(new));
        if into.is_some() && (into != self.plan.layout.repository_around(old) || kind.is_symlink())
        {
            return Err(Errno::XDEV);
        }
        if !kind.is_file() {
            self.check_holds(old)?;
            self.check_holds(new)?;
        }
        let completion = self.check_becomes_git_folder(new);
        self.enforce(call, completion)
    }

    /// Admits a new name for something that is neither a folder nor a link.
    pub(super) fn admit_other(&mut self, call: &Call, entry: &Entry) -> Result<(), Errno> {
        vacant(entry)?;
        let path = entry.path()?;
        self.admit_new(call, &path, self.guard.check(&path, Kind::Other))
    }

    fn admit_new(
        &mut self,
        call: &Call,
        path: &Path,
        verdict: Result<(), Refusal>,
    ) -> Result<(), Errno> {
        let verdict = verdict.and_then(|()| self.check_becomes_git_folder(path));
        self.enforce(call, verdict)?;
        self.note_new_repository(path);
        self.prepare(call, path, Change::Name)
    }

    /// Whether an open file may be changed.
    pub(super) fn check_object(&mut self, call: &Call, object: &OwnedFd) -> Result<(), Errno> {
        let (stat, path) = (fs::fstat(object)?, real_path(object)?);
        // The broker resolves paths with its own rights, so `/proc/PID/fd` can lead to its own files.
        if self.outside.is_shared_file(&stat) {
            return Err(Errno::ACCESS);
        }
        if stat.st_nlink == 0 || path.is_relative() {
            return Ok(());
        }
        // An inherited file's path is the host's, and may name another file in here.
        if !fs::lstat(&path).is_ok_and(|found| is_same(&found, &stat)) {
            return Err(Errno::ROFS);
        }
        let verdict = match FileType::from_raw_mode(stat.st_mode).is_dir() {
            true => self.guard.check(&path, Kind::Folder),
            false => self.guard.check(&path, Kind::Other),
        };
        self.enforce(call, verdict)?;
        self.begin(&path).map(drop)
    }
}

fn vacant(entry: &Entry) -> Result<(), Errno> {
    match entry.kind() {
        Ok(None) => Ok(()),
        Ok(Some(_)) | Err(Errno::NOTDIR) => Err(Errno::EXIST),
        Err(other) => Err(other),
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
