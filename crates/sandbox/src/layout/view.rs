//! What a profile would let a command do, asked without running one.

use std::path::{Path, PathBuf};

use super::git_files;
use super::git_files::MARKS;
use super::guard::{Guard, Kind, Refusal};
use super::{Access, Layout, resolved};
use crate::{Backend, Error, Lent, Profile};

/// Paths are absolute, and their links are followed.
pub struct View(Layout);

impl View {
    pub fn new(profile: &Profile) -> Result<Self, Error> {
        // Paths granted for this run need not exist yet, and the working folder may be inside one.
        let (lent, missing): (Vec<Lent>, Vec<Lent>) = profile
            .lent
            .iter()
            .cloned()
            .partition(|lent| lent.path.exists());
        let profile = Profile {
            lent,
            cwd: None,
            ..profile.clone()
        };
        let mut layout = Layout::new(&profile, profile.backend.unwrap_or(Backend::ALL[0]), None)?;
        layout
            .rules
            .extend(missing.into_iter().map(|lent| (lent.path, Access::Write)));
        Ok(Self(layout))
    }

    pub fn can_read(&self, path: &Path) -> bool {
        self.0.shows(&resolved(path))
    }

    /// Whether `path` lies in a writable folder of this machine. It may still be protected.
    pub fn can_write(&self, path: &Path) -> bool {
        Guard::new(&self.0).is_in_writable_folder(&resolved(path))
    }

    /// Whether `path` is hidden even inside a grant.
    pub fn is_hidden(&self, path: &Path) -> bool {
        matches!(self.0.rule(&resolved(path)), Some((_, Access::Hidden)))
    }

    /// Whether a file written at `path` would later run as code or instruct an agent, or could help to turn a folder
    /// into a repository.
    pub fn protects(&self, path: &Path) -> bool {
        let (path, head) = (resolved(path), MARKS[0]);
        let is_mark = |step: &Path| {
            MARKS.iter().any(|mark| {
                step.file_name()
                    .is_some_and(|name| name.eq_ignore_ascii_case(mark))
            })
        };
        let has_head = |folder: &Path| folder.join(head).symlink_metadata().is_ok();
        let mut steps = path.ancestors().filter(|step| is_mark(step));
        let may_complete = steps.any(|step| {
            let is_head = step
                .file_name()
                .is_some_and(|name| name.eq_ignore_ascii_case(head));
            step.parent().is_some_and(|folder| {
                !git_files::is_git_folder(folder) && (is_head || has_head(folder))
            })
        });
        let steers = git_files::find(&path, Kind::Other, has_head).is_some();
        let is_protected = matches!(
            Guard::new(&self.0).check(&path, Kind::Other),
            Err(Refusal::Protected(_))
        );
        is_protected || (may_complete || steers) && self.0.access(&path) != Access::Scratch
    }

    /// Whether `path` stays protected whatever a run is granted.
    pub fn is_sealed(&self, path: &Path) -> bool {
        Guard::new(&self.0).is_sealed(path)
    }

    /// Whether a command could change where `path` leads.
    pub fn is_plantable(&self, path: &Path) -> bool {
        self.0.is_plantable(path)
    }

    /// Finds a program to run outside the sandbox, where no command can have planted it.
    pub fn trusted_program(&self, name: &str) -> Option<PathBuf> {
        self.0.trusted_program(name)
    }
}
