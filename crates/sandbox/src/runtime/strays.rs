//! Finds, from inside, the files where a write seems to work but does not reach the user's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::link::Report;
use super::settings;
use crate::layout::guard::{Guard, Kind};
use crate::layout::{Layout, resolved};

const MOST_REPORTED: usize = 8;

/// Each such file, and when it was last changed.
pub type Strays = BTreeMap<PathBuf, Option<SystemTime>>;

pub fn find(layout: &Layout) -> Strays {
    // A link in the private home folder leads to a granted path, which does change.
    let private = (layout.private_files().into_iter()).filter(|path| resolved(path) == *path);
    let stamped = |path: PathBuf| {
        let found = path.symlink_metadata().ok()?;
        Some((path, found.modified().ok().filter(|_| !found.is_dir())))
    };
    private
        .chain(in_covers(layout))
        .filter_map(stamped)
        .collect()
}

pub fn since(before: &Strays, layout: &Layout) -> Vec<Report> {
    let (after, guard) = (find(layout), Guard::new(layout));
    let changed = (after.iter()).filter(|(path, time)| before.get(*path) != Some(time));
    let report = |(path, _): (&PathBuf, _)| match layout.seems_to_change(path) {
        Some(meant) => Some(Report::KeptInside(meant)),
        // On macOS, programs keep their caches there.
        None if *path == layout.home.join("Library") => None,
        None => (guard.check(path, Kind::Folder).is_err())
            .then(|| Report::Unwritten(layout.to_real_home(path))),
    };
    changed.filter_map(report).take(MOST_REPORTED).collect()
}

/// What lies in the empty folders that, on Linux, cover the hidden ones.
fn in_covers(layout: &Layout) -> BTreeSet<PathBuf> {
    let entries = |folder: &Path| folder.read_dir().into_iter().flatten().flatten();
    let mut found = BTreeSet::new();
    let mut folders = settings::hidden(layout).unwrap_or_default();
    folders.retain(|_| cfg!(target_os = "linux"));
    while let Some(folder) = folders.pop() {
        for path in entries(&folder).map(|entry| entry.path()) {
            let is_granted = layout.rules.contains_key(&path) || layout.aliases.contains_key(&path);
            if is_granted && !settings::holds_writable(layout, &path) {
                continue;
            }
            // Only the folders on the way to a grant are looked into, so the rest can be of any size.
            if layout.rules.keys().any(|rule| rule.starts_with(&path)) {
                folders.push(path);
            } else {
                found.insert(path);
            }
        }
    }
    found
}
