//! Reads and opens paths that a command may be changing.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{Mode, OFlags, mkdirat, open, openat};

const LARGEST: u64 = 16 << 20;

/// A file's content or a link's target, and whether it is a link. `None` for any other kind, and for a file with a second
/// name, through which it could later be changed.
pub fn content_of(path: &Path) -> Option<(Vec<u8>, bool)> {
    if let Ok(target) = fs::read_link(path) {
        return Some((target.into_os_string().into_vec(), true));
    }
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let (file, mut content) = (
        File::from(open(path, flags, Mode::empty()).ok()?),
        Vec::new(),
    );
    file.metadata()
        .ok()
        .filter(|it| it.is_file() && it.nlink() == 1 && it.len() <= LARGEST)?;
    file.take(LARGEST).read_to_end(&mut content).ok()?;
    Some((content, false))
}

/// Gives a folder's owner all rights to it.
pub fn unlock(folder: &Path) -> io::Result<()> {
    let found = folder.symlink_metadata()?;
    match found.is_dir() && found.mode() & 0o700 != 0o700 {
        true => fs::set_permissions(folder, Permissions::from_mode(found.mode() | 0o700)),
        false => Ok(()),
    }
}

/// Follows no link, since one could lead what is done there to the user's own files.
pub fn open_folder(folder: &Path) -> io::Result<OwnedFd> {
    // The folders on the way need not be readable.
    #[cfg(target_os = "linux")]
    let flags = OFlags::PATH;
    #[cfg(not(target_os = "linux"))]
    let flags = OFlags::RDONLY;
    let flags = flags | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let root = open("/", flags, Mode::empty())?;
    let step = |above: OwnedFd, name| openat(above, name, flags, Mode::empty());
    Ok(folder.iter().skip(1).try_fold(root, step)?)
}

/// Makes `folder` and those above it, following no link.
pub fn make_folder(folder: &Path) -> io::Result<()> {
    match folder.parent().zip(folder.file_name()) {
        Some((above, name)) if folder.symlink_metadata().is_err() => {
            make_folder(above)?;
            Ok(mkdirat(
                open_folder(above)?,
                name,
                Mode::from_raw_mode(0o777),
            )?)
        }
        _ => Ok(()),
    }
}
