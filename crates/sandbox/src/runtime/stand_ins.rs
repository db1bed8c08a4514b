//! Empty folders that stand in for the agents' own, such as `.claude`, while commands run on Linux.
//!
//! The runtime would make them too, but would remove them under another run, whose mount on them would then be gone.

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
        let is_top = |up: &Path| layout.rules.get(up) == Some(&Access::Write);
        let above = layout
            .seal
            .iter()
            .flat_map(|sealed| sealed.ancestors().skip(1));
        let guard = Guard::new(layout);
        let folders: BTreeSet<PathBuf> = above
            .filter(|it| {
                cfg!(target_os = "linux") && it.parent().is_some_and(is_top) && !it.is_symlink()
            })
            .filter(|it| guard.check(it, Kind::Folder).is_err())
            .map(Into::into)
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

fn hold(folder: &Path) -> io::Result<File> {
    let is_new = fs::create_dir(folder).is_ok();
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let lock = File::from(open(folder, flags, Mode::empty())?);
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
        for (folder, lock) in &self.0 {
            let is_unused = lock.metadata().is_ok_and(|it| it.mtime() == 0);
            if is_unused && lock.unlock().is_ok() && lock.try_lock().is_ok() {
                fs::remove_dir(folder).ok();
            }
        }
    }
}
