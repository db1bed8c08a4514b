//! Finds the protected files in the writable folders, since the runtime takes lists and cannot ask about a name.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::Access as Permission;

use super::files::{content_of, unlock};
use crate::Error;
use crate::layout::defaults::PACKAGE_FOLDERS;
use crate::layout::git_files::{GitFile, MARKS, is_git_folder};
use crate::layout::guard::{Guard, Kind};
use crate::layout::{Access, Layout};

/// The most files and folders that are looked at, outside package folders and git's objects.
const MOST_ENTRIES: usize = 2_000_000;

#[derive(Default)]
pub struct Survey {
    /// Protected files and folders, which the runtime keeps as they are.
    pub closed: BTreeSet<PathBuf>,
    /// Those that it cannot keep, with what they hold: links, and the steps of a rebase, which git must change.
    pub watched: BTreeMap<PathBuf, Option<(Vec<u8>, bool)>>,
    /// Those that exist, and those that a writable folder would get.
    pub git_folders: BTreeSet<PathBuf>,
    /// The folders that are not empty.
    pub folders: HashSet<PathBuf>,
    /// The empty ones among `closed` that may be another run's placeholders, and so may go at any time.
    placeholders: HashSet<PathBuf>,
    /// The first folder that could not be looked through.
    pub problem: Option<String>,
}

impl Survey {
    pub fn before(layout: &Layout) -> Result<Self, Error> {
        let mut survey = Self::of(layout, None);
        match survey.problem.take() {
            Some(problem) => Err(Error::Unenforceable(problem)),
            None => Ok(survey),
        }
    }

    /// Its `closed` holds only what is new since `before`: each file, and the folders that they are in.
    pub fn after(layout: &Layout, before: &Self) -> Self {
        Self::of(layout, Some(before))
    }

    fn of(layout: &Layout, before: Option<&Self>) -> Self {
        let (guard, mut survey, mut count) = (Guard::new(layout), Self::default(), 0);
        let roots = layout
            .rules
            .iter()
            .filter(|(path, access)| **access == Access::Write && path.is_dir());
        let mut folders: Vec<PathBuf> = roots.map(|(path, _)| path.clone()).collect();
        let own = folders.iter().map(|root| root.join(".git"));
        survey
            .git_folders
            .extend(own.filter(|it| it.symlink_metadata().is_err()));
        while let Some(folder) = folders.pop() {
            let entries = match list(&folder, before) {
                Ok(entries) => entries,
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                // It is kept whole, so that nothing can be put where it would not be seen.
                Err(_) if before.is_none() => {
                    survey.closed.insert(folder);
                    continue;
                }
                Err(error) => {
                    survey.problem.get_or_insert(format!(
                        "cannot look for protected files in {}: {error}",
                        folder.display()
                    ));
                    continue;
                }
            };
            count += entries.len();
            if count > MOST_ENTRIES {
                survey.problem = Some(format!(
                    "the writable folders hold over {MOST_ENTRIES} files, which are too many to search for protected ones"
                ));
                break;
            }
            if entries.iter().any(|entry| entry.file_name() == MARKS[0])
                && is_git_folder(&folder)
                && !folder.join("commondir").exists()
            {
                survey.git_folders.insert(folder.clone());
            }
            folders.extend(
                entries
                    .iter()
                    .filter_map(|entry| survey.visit(entry, layout, &guard, before)),
            );
            if !entries.is_empty() {
                survey.folders.insert(folder);
            }
        }
        survey
    }

    /// Records `entry` if it is protected, and returns it if it is a folder to look through.
    fn visit(
        &mut self,
        entry: &DirEntry,
        layout: &Layout,
        guard: &Guard<'_>,
        before: Option<&Self>,
    ) -> Option<PathBuf> {
        let (path, name, found) = (entry.path(), entry.file_name(), entry.file_type().ok()?);
        let is_kept =
            before.is_some_and(|it| it.closed.contains(&path) && !it.placeholders.contains(&path));
        if is_kept
            || layout
                .rules
                .get(&path)
                .is_some_and(|access| *access != Access::Read)
        {
            return None;
        }
        if !found.is_dir() {
            // A link in a git folder could lead git to unguarded files.
            let is_protected = guard.check(&path, Kind::Other).is_err()
                || found.is_symlink() && layout.repository_around(&path).is_some();
            let is_step = || matches!(guard.git_file(&path, Kind::Other), Some((_, GitFile::Todo)));
            if is_protected && (found.is_symlink() || is_step()) {
                self.watched.insert(path.clone(), content_of(&path));
            } else if is_protected {
                self.close(
                    path,
                    layout,
                    entry.metadata().is_ok_and(|it| it.len() == 0),
                    before,
                );
            }
            return None;
        }
        let in_git_folder = |up: usize| path.ancestors().nth(up).is_some_and(is_git_folder);
        let is_touched = |other: &PathBuf| other.starts_with(&path) || path.starts_with(other);
        let is_hooks = name == "hooks" && in_git_folder(1) && !layout.open.iter().any(is_touched);
        if guard.check(&path, Kind::Folder).is_err() || is_hooks && before.is_none() {
            let has_writable = layout
                .rules
                .iter()
                .any(|(below, access)| access.is_writable() && below.starts_with(&path));
            if !has_writable {
                let is_empty = path
                    .read_dir()
                    .is_ok_and(|mut entries| entries.next().is_none());
                self.close(path.clone(), layout, is_empty, before);
            }
            return (has_writable || before.is_some()).then_some(path);
        }
        let is_objects = name.len() == 2
            && path.parent().is_some_and(|up| up.ends_with("objects"))
            && in_git_folder(2);
        let is_skipped = is_objects || PACKAGE_FOLDERS.iter().any(|packages| name == *packages);
        (!is_skipped || layout.rules.keys().any(|rule| rule.starts_with(&path))).then_some(path)
    }

    fn close(&mut self, path: PathBuf, layout: &Layout, is_empty: bool, before: Option<&Self>) {
        let is_placeholder = is_empty && layout.seal.iter().any(|sealed| sealed.starts_with(&path));
        if is_placeholder {
            self.placeholders.insert(path.clone());
        }
        if !is_placeholder || before.is_none() {
            self.closed.insert(path);
        }
    }
}

/// A command can hide a file from a listing by its folder's mode, so afterwards that is overruled.
fn list(folder: &Path, before: Option<&Survey>) -> io::Result<Vec<DirEntry>> {
    let may_search = || rustix::fs::access(folder, Permission::READ_OK | Permission::EXEC_OK);
    if before.is_some() && may_search().is_err() {
        unlock(folder)?;
    }
    may_search()?;
    fs::read_dir(folder)?.collect()
}
