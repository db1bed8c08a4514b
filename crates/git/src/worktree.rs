//! What a worktree holds at a path.

use std::path::Path;

use crate::Version;

/// The blob ids that git could give the file or link `name` below `top`. Like git, it follows no link on the way: one
/// could lead from a protected path to a file that anybody may write.
pub fn on_disk(top: &Path, name: impl AsRef<Path>) -> Vec<Version> {
    let found = read(top, name.as_ref());
    found.map_or(Vec::new(), |(content, is_link)| {
        Version::all_of(&content, is_link)
    })
}

#[cfg(unix)]
fn read(top: &Path, name: &Path) -> Option<(Vec<u8>, bool)> {
    use rustix::fs::{Mode, OFlags, open, openat, readlinkat};
    use std::io::Read;

    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let step = |above, name| {
        openat(
            above,
            name,
            flags | OFlags::NOFOLLOW | OFlags::DIRECTORY,
            Mode::empty(),
        )
    };
    let top = open(top, flags | OFlags::DIRECTORY, Mode::empty()).ok()?;
    let (folder, name) = (
        name.parent()?.iter().try_fold(top, step).ok()?,
        name.file_name()?,
    );
    if let Ok(target) = readlinkat(&folder, name, Vec::new()) {
        return Some((target.into_bytes(), true));
    }
    let file = openat(folder, name, flags | OFlags::NOFOLLOW, Mode::empty()).ok()?;
    let (mut file, mut content) = (std::fs::File::from(file), Vec::new());
    file.metadata().ok().filter(|it| it.is_file())?;
    file.read_to_end(&mut content).ok()?;
    Some((content, false))
}

/// Only a sandbox needs this, and Windows has none.
#[cfg(not(unix))]
fn read(_: &Path, _: &Path) -> Option<(Vec<u8>, bool)> {
    None
}
