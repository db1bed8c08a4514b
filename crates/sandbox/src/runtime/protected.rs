//! Finds the protected files in the writable folders, since the runtime takes lists and cannot ask about a name.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::Access as Permission;

use super::files::unlock;
use super::known::Known;
use crate::Error;
use crate::layout::defaults::PACKAGE_FOLDERS;
use crate::layout::git_files::{GitFile, MARKS, is_git_folder};
use crate::layout::guard::{Guard, Kind};
use crate::layout::{Access, Layout};

/// The most files and folders that are looked at.
const MOST_ENTRIES: usize = 2_000_000;

/// Whether a protected path is left writable, and judged when the command ends.
pub type Defers<'a> = &'a dyn Fn(&Path) -> bool;
/// Whether another run may have changed a protected path.
type Doubts<'a> = &'a dyn Fn(&Path) -> bool;

#[derive(Default)]
pub struct Survey {
    /// Protected files and folders, which the runtime keeps as they are.
    pub closed: BTreeSet<PathBuf>,
    /// The protected files and folders that are the user's. Any other is judged when the command ends.
    pub known: BTreeMap<PathBuf, Known>,
    /// Those that another run may have made, changed or removed before this one began.
    pub doubtful: BTreeSet<PathBuf>,
    /// The folders that are closed because they could not be looked through.
    pub unreadable: HashSet<PathBuf>,
    /// Those that exist, and those that a writable folder would get.
    pub git_folders: BTreeSet<PathBuf>,
    /// The folders that are not empty.
    pub folders: HashSet<PathBuf>,
    /// The first folder that could not be looked through.
    pub problem: Option<String>,
}

struct Search<'a> {
    layout: &'a Layout,
    guard: Guard<'a>,
    /// `None` before the command.
    before: Option<&'a Survey>,
    defers: Defers<'a>,
    doubts: Doubts<'a>,
    found: Survey,
}

impl Survey {
    pub fn before(layout: &Layout, defers: Defers<'_>, doubts: Doubts<'_>) -> Result<Self, Error> {
        let mut survey = Search::run(layout, None, defers, doubts);
        match survey.problem.take() {
            Some(problem) => Err(Error::Unenforceable(problem)),
            None => Ok(survey),
        }
    }

    /// Its `closed` holds what the runtime has not kept since `before`: each file, and the folders that they are in.
    pub fn after(layout: &Layout, before: &Self) -> Self {
        Search::run(layout, Some(before), &|_| false, &|_| false)
    }

    /// Whether `path` was the user's, and the command has had no way to change it.
    fn has_kept(&self, path: &Path) -> bool {
        self.closed.contains(path) && self.known.get(path).is_some_and(|it| it.is_kept(path))
    }
}

impl<'a> Search<'a> {
    fn run(
        layout: &'a Layout,
        before: Option<&'a Survey>,
        defers: Defers<'a>,
        doubts: Doubts<'a>,
    ) -> Survey {
        let mut search = Self {
            layout,
            guard: Guard::new(layout),
            before,
            defers,
            doubts,
            found: Survey::default(),
        };
        let roots = (layout.rules.iter())
            .filter(|(path, access)| **access == Access::Write && path.is_dir());
        let own = roots.clone().map(|(root, _)| root.join(".git"));
        (search.found.git_folders).extend(own.filter(|it| it.symlink_metadata().is_err()));
        let mut folders: Vec<_> = roots.map(|(path, _)| (path.clone(), false)).collect();
        let mut count = 0;
        while let Some((folder, is_packages)) = folders.pop() {
            let entries = search.list(&folder);
            count += entries.len();
            // Afterwards there is no limit, or a command could hide a file behind enough others.
            if count > MOST_ENTRIES && before.is_none() {
                search.found.problem = Some(format!(
                    "the writable folders hold over {MOST_ENTRIES} files, which are too many to search for protected ones"
                ));
                break;
            }
            let has =
                |name: &str| (entries.iter()).any(|it| it.file_name().eq_ignore_ascii_case(name));
            let has_head = has(MARKS[0]);
            if has_head && is_git_folder(&folder) && !folder.join("commondir").exists() {
                search.found.git_folders.insert(folder.clone());
            }
            // Among installed packages only git's files are protected, so the rest need no closer look.
            if is_packages && !has_head && !has(".git") {
                let below =
                    (entries.iter()).filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
                folders.extend(below.map(|entry| (entry.path(), true)));
            } else {
                folders.extend(entries.iter().filter_map(|entry| search.visit(entry)));
            }
            if !entries.is_empty() {
                search.found.folders.insert(folder);
            }
        }
        search.found
    }

    fn list(&mut self, folder: &Path) -> Vec<DirEntry> {
        let may_search = || rustix::fs::access(folder, Permission::READ_OK | Permission::EXEC_OK);
        let listed = (|| {
            match self.before {
                Some(before) if before.has_kept(folder) => return Ok(Vec::new()),
                // A command can hide a file from a listing by its folder's mode, so afterwards that is overruled.
                Some(_) if may_search().is_err() => unlock(folder)?,
                _ => {}
            }
            may_search()?;
            fs::read_dir(folder)?.collect()
        })();
        listed.unwrap_or_else(|error: io::Error| {
            if error.kind() != io::ErrorKind::NotFound && self.before.is_none() {
                // It is kept whole, so that nothing can be put where it would not be seen.
                self.found.unreadable.insert(folder.to_owned());
                self.close(folder, false);
            } else if error.kind() != io::ErrorKind::NotFound {
                self.found.problem.get_or_insert(format!(
                    "cannot look for protected files in {}: {error}",
                    folder.display()
                ));
            }
            Vec::new()
        })
    }

    /// Records `entry` if it is protected. Returns it if it is a folder to look through, and whether one of packages.
    fn visit(&mut self, entry: &DirEntry) -> Option<(PathBuf, bool)> {
        let (path, name, found) = (entry.path(), entry.file_name(), entry.file_type().ok()?);
        let layout = self.layout;
        if self.before.is_some_and(|before| before.has_kept(&path))
            || (layout.rules.get(&path)).is_some_and(|access| *access != Access::Read)
        {
            return None;
        }
        if !found.is_dir() {
            // A link in a git folder could lead git to unguarded files.
            if self.guard.check(&path, Kind::Other).is_err()
                || found.is_symlink() && layout.repository_around(&path).is_some()
            {
                self.record_file(path, entry);
            }
            return None;
        }
        let is_touched = |other: &PathBuf| other.starts_with(&path) || path.starts_with(other);
        let is_hooks = name == "hooks"
            && self.before.is_none()
            && path.parent().is_some_and(is_git_folder)
            && !layout.open.iter().any(is_touched);
        if is_hooks || self.guard.check(&path, Kind::Folder).is_err() {
            let is_closed = !layout.has_writable_below(&path) && !self.is_deferred(&path);
            if is_closed && (self.doubts)(&path) {
                // Only some of its files may be the user's, so each is recorded.
                self.found.closed.insert(path.clone());
                return Some((path, false));
            } else if is_closed {
                self.close(
                    &path,
                    path.read_dir().is_ok_and(|mut it| it.next().is_none()),
                );
            }
            return (!is_closed || self.before.is_some()).then_some((path, false));
        }
        let is_packages = PACKAGE_FOLDERS.iter().any(|packages| name == *packages)
            && !layout.rules.keys().any(|rule| rule.starts_with(&path))
            && !path.ancestors().any(is_git_folder);
        Some((path, is_packages))
    }

    fn record_file(&mut self, path: PathBuf, entry: &DirEntry) {
        // The runtime cannot keep a link, and git must change the steps of a rebase.
        let is_watched = self.before.is_none()
            && (path.is_symlink() || is_step(&path, &self.guard) || self.is_deferred(&path));
        match is_watched.then(|| Known::watched(&path)).flatten() {
            Some(known) => drop(self.found.known.insert(path, known)),
            None => self.close(&path, entry.metadata().is_ok_and(|it| it.len() == 0)),
        }
    }

    fn is_deferred(&self, path: &Path) -> bool {
        (self.defers)(path) && !self.guard.is_sealed(path)
    }

    fn close(&mut self, path: &Path, is_empty: bool) {
        // It may be another run's, and so may go at any time.
        let is_placeholder = is_empty && self.layout.seal.iter().any(|it| it.starts_with(path));
        if !is_placeholder || self.before.is_none() {
            self.found.closed.insert(path.to_owned());
        }
        if !is_placeholder && self.before.is_none() {
            self.found
                .known
                .extend(Known::closed(path).map(|it| (path.to_owned(), it)));
        }
    }
}

pub fn is_step(path: &Path, guard: &Guard<'_>) -> bool {
    matches!(guard.git_file(path, Kind::Other), Some((_, GitFile::Todo)))
}
