//! Changes to a file's size, mode, owner and times. Landlock does not govern most of them.

use std::os::fd::OwnedFd;

use rustix::fs::{
    self, AtFlags, CWD, FileType, Gid, Mode, OFlags, Timespec, Timestamps, UTIME_NOW, Uid,
};
use rustix::io::Errno;

use super::call::Call;
use super::files::mode_of;
use super::paths::{At, identity, own_link, real_path};
use super::{Broker, FCHMODAT2};
use crate::layout::git_files::GitFile;
use crate::layout::guard::Kind;

/// How many of the latest opened files are remembered.
const MOST_OPENED: usize = 32;

enum Change {
    Size(u64),
    Mode(u64),
    Owner(u64, u64),
    Times(Timestamps),
}

impl Broker<'_> {
    /// Call when the guard has let the command open a regular file.
    pub(super) fn note_opened(&mut self, file: &OwnedFd) {
        self.opened.truncate(MOST_OPENED - 1);
        if let Ok(identity) = identity(file) {
            self.opened.push_front(identity);
        }
    }

    /// Archivers and copiers set the mode, owner and times of each file while they write it. The guard has just judged
    /// that file, so no path needs to be found. `None` for any other call, which takes the usual way.
    pub(super) fn change_opened(&self, call: &Call) -> Option<Result<(), Errno>> {
        let [descriptor, b, c, d, ..] = call.args;
        let change = match call.number {
            libc::SYS_fchmod => Change::Mode(b),
            libc::SYS_fchown => Change::Owner(b, c),
            libc::SYS_utimensat if b == 0 && d == 0 => times(call, c, Some(1)).ok()?,
            _ => return None,
        };
        let file = call.descriptor(descriptor).ok()?;
        // The file may have become protected since. Then it can no longer be opened for writing.
        let is_writing = fs::fcntl_getfl(&file).ok()?.intersects(OFlags::RWMODE);
        (is_writing && self.opened.contains(&identity(&file).ok()?)).then(|| match change {
            Change::Size(size) => fs::ftruncate(file, size),
            Change::Mode(mode) => fs::fchmod(file, mode_of(mode)),
            Change::Owner(user, group) => fs::fchown(
                file,
                given(user).map(Uid::from_raw),
                given(group).map(Gid::from_raw),
            ),
            Change::Times(times) => fs::futimens(file, &times),
        })
    }

    pub(super) fn change_metadata(&mut self, call: &Call) -> Result<(), Errno> {
        let (object, change) = decode(call)?;
        if let Change::Mode(mode) = change {
            let now = u64::from(fs::fstat(&object)?.st_mode);
            let file = self.guard.git_file(&real_path(&object)?, Kind::Other);
            match (mode ^ now) & 0o7777 {
                0 => return Ok(()),
                // Git flips the execute bit of its config file to test whether the file system keeps modes.
                0o100
                    if matches!(file, Some((_, GitFile::Config)))
                        && self.guard.is_in_writable_folder(&real_path(&object)?) =>
                {
                    return fs::chmod(own_link(&object), mode_of(mode));
                }
                _ => {}
            }
        }
        self.check_object(call, &object)?;
        let link = own_link(&object);
        match change {
            Change::Size(size) => fs::ftruncate(
                fs::open(
                    link,
                    OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC,
                    Mode::empty(),
                )?,
                size,
            ),
            Change::Mode(mode) if FileType::from_raw_mode(fs::fstat(&object)?.st_mode).is_dir() => {
                fs::chmod(link, Mode::from_raw_mode(mode as u32))
            }
            Change::Mode(mode) => fs::chmod(link, mode_of(mode)),
            Change::Owner(user, group) => fs::chown(
                link,
                given(user).map(Uid::from_raw),
                given(group).map(Gid::from_raw),
            ),
            Change::Times(times) => fs::utimensat(CWD, link, &times, AtFlags::empty()),
        }
    }
}

fn given(id: u64) -> Option<u32> {
    Some(id as u32).filter(|&id| id != u32::MAX)
}

fn decode(call: &Call) -> Result<(OwnedFd, Change), Errno> {
    let [a, b, c, d, e, _] = call.args;
    let named = |at, flags: u64| call.object(at, AtFlags::from_bits_retain(flags as u32));
    let named_or_open = |flags| {
        if b == 0 {
            call.opened(a)
        } else {
            named(At(a, b), flags)
        }
    };
    Ok(match call.number {
        libc::SYS_truncate => (named(At::cwd(a), 0)?, Change::Size(b)),
        libc::SYS_fchmod => (call.opened(a)?, Change::Mode(b)),
        libc::SYS_fchmodat => (named(At(a, b), 0)?, Change::Mode(c)),
        FCHMODAT2 => (named(At(a, b), d)?, Change::Mode(c)),
        libc::SYS_fchown => (call.opened(a)?, Change::Owner(b, c)),
        libc::SYS_fchownat => (named(At(a, b), e)?, Change::Owner(c, d)),
        libc::SYS_utimensat => (named_or_open(d)?, times(call, c, Some(1))?),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chmod => (named(At::cwd(a), 0)?, Change::Mode(b)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chown => (named(At::cwd(a), 0)?, Change::Owner(b, c)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_lchown => (
            named(At::cwd(a), libc::AT_SYMLINK_NOFOLLOW as u64)?,
            Change::Owner(b, c),
        ),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_utime => (named(At::cwd(a), 0)?, times(call, b, None)?),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_utimes => (named(At::cwd(a), 0)?, times(call, b, Some(1000))?),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_futimesat => (named_or_open(0)?, times(call, c, Some(1000))?),
        _ => return Err(Errno::NOSYS),
    })
}

/// Reads the access and modification times. Each is in seconds, followed by a fraction if `unit` gives that fraction's
/// size in nanoseconds.
fn times(call: &Call, address: u64, unit: Option<i64>) -> Result<Change, Errno> {
    let mut words = [[0; 8]; 4];
    if address != 0 {
        let count = if unit.is_some() { 4 } else { 2 };
        call.read(address, words[..count].as_flattened_mut())?;
    }
    let words = words.map(i64::from_ne_bytes);
    let time = |index: usize| match unit {
        _ if address == 0 => Timespec {
            tv_sec: 0,
            tv_nsec: UTIME_NOW,
        },
        Some(unit) => Timespec {
            tv_sec: words[2 * index],
            tv_nsec: words[2 * index + 1].saturating_mul(unit),
        },
        None => Timespec {
            tv_sec: words[index],
            tv_nsec: 0,
        },
    };
    Ok(Change::Times(Timestamps {
        last_access: time(0),
        last_modification: time(1),
    }))
}
