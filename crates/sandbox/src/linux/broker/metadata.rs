//! Changes to a file's size, mode, owner and times. Landlock does not govern most of them.

use std::os::fd::OwnedFd;

use rustix::fs::{
    self, AtFlags, CWD, FileType, Gid, Mode, OFlags, Timespec, Timestamps, UTIME_NOW, Uid,
};
use rustix::io::Errno;

use super::call::Call;
use super::files::mode_of;
use super::paths::{At, own_link, real_path};
use super::{Broker, FCHMODAT2};
use crate::platform::layout::git_files::GitFile;
use crate::platform::layout::guard::Kind;

enum Change {
    Size(u64),
    Mode(u64),
    Owner(u64, u64),
    Times(Timestamps),
}

impl Broker<'_> {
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
            Change::Owner(user, group) => {
                let given = |id: u64| Some(id as u32).filter(|&id| id != u32::MAX);
                fs::chown(
                    link,
                    given(user).map(Uid::from_raw),
                    given(group).map(Gid::from_raw),
                )
            }
            Change::Times(times) => fs::utimensat(CWD, link, &times, AtFlags::empty()),
        }
    }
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
    let word = |index: u64| {
        let mut bytes = [0; 8];
        call.read(address.saturating_add(8 * index), &mut bytes)
            .map(|()| i64::from_ne_bytes(bytes))
    };
    let time = |index: u64| {
        Ok::<_, Errno>(match unit {
            _ if address == 0 => Timespec {
                tv_sec: 0,
                tv_nsec: UTIME_NOW,
            },
            Some(unit) => Timespec {
                tv_sec: word(2 * index)?,
                tv_nsec: word(2 * index + 1)?.saturating_mul(unit),
            },
            None => Timespec {
                tv_sec: word(index)?,
                tv_nsec: 0,
            },
        })
    };
    Ok(Change::Times(Timestamps {
        last_access: time(0)?,
        last_modification: time(1)?,
    }))
}
