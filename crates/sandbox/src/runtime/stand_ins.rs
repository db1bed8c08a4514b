//! Empty folders that stand in for the agents' own, such as `.claude`, while commands run on Linux.
//!
//! The runtime would make them too, but would remove them under another run, whose mount on them would then be gone.
//! For a last name it would put a device, on which `git add` fails.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use rustix::fs::{Mode, OFlags, open};

use crate::layout::guard::{Guard, Kind};
use crate::layout::{Access, Layout};

/// Each run locks the folders that it relies on. Dropping this removes those that no other run does.
pub struct StandIns(Vec<(PathBuf, File)>);

impl StandIns {
    pub fn make(layout: &Layout) -> Self {
        let guard = Guard::new(layout);
        let sealed = layout.seal.iter().filter(|_| cfg!(target_os = "linux"));
        let folders: BTreeSet<PathBuf> = sealed
            .flat_map(|sealed| way_to(sealed, layout, &guard))
            .collect();
        // One that cannot be made is left to the runtime.
        Self(
            folders
                .into_iter()
                .filter_map(|folder| {
                    (0..3)
                        .find_map(|_| hold(&folder).ok())
                        .map(|lock| (folder, lock))
                })
                .collect(),
        )
    }
}

/// The folders from the top of a writable one down to the first that is closed on the way to `sealed`.
fn way_to(sealed: &Path, layout: &Layout, guard: &Guard<'_>) -> Vec<PathBuf> {
    let is_top = |up: &Path| layout.rules.get(up) == Some(&Access::Write);
    let mut way: Vec<&Path> = sealed.ancestors().take_while(|it| !is_top(it)).collect();
    if way.len() < 2 || !guard.is_in_writable_folder(sealed) {
        return Vec::new();
    }
    way.reverse();
    let is_closed =
        |it: &&Path| guard.check(it, Kind::Folder).is_err() && !layout.has_writable_below(it);
    way.truncate(way.iter().position(is_closed).map_or(0, |at| at + 1));
    let is_fit = |it: &&Path| it.symlink_metadata().ok().is_none_or(|it| it.is_dir());
    way.into_iter().take_while(is_fit).map(Into::into).collect()
}

/// A stand-in is known by its time, which making or removing another in it would change.
fn keeping_time_above(folder: &Path, change: fn(&Path) -> io::Result<()>) -> io::Result<()> {
    let above = folder.parent().and_then(|up| open_folder(up).ok());
    let stand_in = above.filter(|it| it.metadata().is_ok_and(|it| it.mtime() == 0));
    change(folder)?;
    stand_in.map_or(Ok(()), |it| it.set_modified(UNIX_EPOCH))
}

fn open_folder(folder: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(open(folder, flags, Mode::empty())?.into())
}

fn hold(folder: &Path) -> io::Result<File> {
    let is_new = keeping_time_above(folder, |it| fs::create_dir(it)).is_ok();
    let lock = open_folder(folder)?;
    lock.try_lock_shared()
        .inspect_err(|_| thread::sleep(Duration::from_millis(20)))?;
    if is_new {
        lock.set_modified(UNIX_EPOCH)?;
    }
    // Another run may have just removed it.
    match folder.symlink_metadata()?.ino() == lock.metadata()?.ino() {
        true => Ok(lock),
        false => Err(io::ErrorKind::NotFound.into()),
    }
}

impl Drop for StandIns {
    fn drop(&mut self) {
        for (folder, lock) in self.0.iter().rev() {
            let is_unused = lock.metadata().is_ok_and(|it| it.mtime() == 0);
            if is_unused && lock.unlock().is_ok() && lock.try_lock().is_ok() {
                keeping_time_above(folder, |it| fs::remove_dir(it)).ok();
            }
        }
    }
}
