//! Lets git create, configure and remove repositories, as long as nothing in them would run code later.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::io::Errno;

use super::Broker;
use super::call::{Call, errno};
use super::journal::Change;
use super::outside::SessionResource;
use super::staging::LARGEST;
use crate::GitChange;
use crate::layout::contents::Content;
use crate::layout::git_files;
use crate::layout::git_files::{GitFile, MARKS};
use crate::layout::guard::{Kind, Refusal};
use crate::platform::plan::messages::Question;
use crate::random::random_hex;

impl Broker<'_> {
    /// Whether the session made the repository or the checkout that `path` lies in.
    pub(super) fn is_new(&mut self, path: &Path) -> bool {
        let facts = self.outside.facts();
        path.ancestors()
            .any(|above| facts.contains(&SessionResource::Repository(above.to_owned())))
    }

    /// Call before `path` is made. If it is a `.git`, records the repository as the session's own. An empty folder
    /// around it counts too, since it holds nothing of the user's.
    pub(super) fn note_new_repository(&mut self, path: &Path) {
        let (Some(folder), true) = (path.parent(), path.ends_with(".git")) else {
            return;
        };
        if self.plan.layout.workspace.as_deref() != Some(folder)
            && self.guard.is_in_writable_folder(path)
        {
            let is_empty = fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none());
            self.outside.remember(SessionResource::Repository(
                if is_empty { folder } else { path }.to_owned(),
            ));
        }
    }

    /// Whether a protected file may be removed. Removing one plants no code, but can take away a rule that the user
    /// relies on.
    pub(super) fn may_remove(&mut self, call: &Call, path: &Path) -> bool {
        let (layout, is_git) = (&self.plan.layout, self.journal_of(call).is_some());
        match self.guard.git_file(path, Kind::Other) {
            Some((_, GitFile::Todo)) => true,
            Some((_, GitFile::Pointer)) if path.parent() == layout.workspace.as_deref() => false,
            Some((folder, _)) if layout.repositories.contains(&folder) => false,
            Some(_) => is_git || self.is_new(path),
            None if self.is_new(path) && !self.guard.is_sealed(path) => true,
            None => {
                is_git
                    && self
                        .outside
                        .ask(&Question::Git(GitChange::Remove(path.to_owned())))
                        .is_some()
            }
        }
    }

    /// Whether a protected file may hold `content`.
    pub(super) fn allows_content(&mut self, path: &Path, content: &[u8], is_link: bool) -> bool {
        let change = match self.guard.judge(path, content, is_link) {
            Content::Harmless => return true,
            Content::Refused => return false,
            Content::Settings => GitChange::Configure {
                path: path.to_owned(),
                before: fs::read(path).unwrap_or_default(),
                after: content.to_vec(),
            },
            Content::Other => GitChange::Write {
                path: path.to_owned(),
                content: content.to_vec(),
                is_link,
                is_new: self.is_new(path),
            },
        };
        self.outside.ask(&Question::Git(change)).is_some()
    }

    /// Moves the content of `draft` to the protected `path`, if that content is allowed there. Git writes its config by
    /// such a rename.
    pub(super) fn promote(&mut self, call: &Call, draft: &Path, path: &Path) -> Result<(), Errno> {
        let content = read(draft)?;
        if self.guard.check(path, Kind::Other).is_err()
            && !self.allows_content(path, &content, false)
        {
            return Err(self.refuse(call, Refusal::Protected(path.to_owned())));
        }
        self.prepare(call, draft, Change::Name)?;
        self.prepare(call, path, Change::Protected)?;
        replace(path, &content, draft)?;
        fs::remove_file(draft).map_err(errno)
    }

    /// Call before `path` is made. If it would turn its folder into a git folder, the files already there must be
    /// harmless.
    pub(super) fn check_becomes_git_folder(&mut self, path: &Path) -> Result<(), Refusal> {
        let name = path.file_name().and_then(|name| name.to_str());
        let mark = name.filter(|name| MARKS.iter().any(|mark| mark.eq_ignore_ascii_case(name)));
        let Some((name, folder)) = mark.zip(path.parent()) else {
            return Ok(());
        };
        if !git_files::is_complete(folder, Some(name))
            || git_files::is_git_folder(folder)
            || !self.guard.is_in_writable_folder(path)
        {
            return Ok(());
        }
        let refusal = || Refusal::Protected(folder.to_owned());
        // Git would use this folder as the repository once `.git` is broken, and a tool outside may be about to write
        // in it.
        if self.plan.layout.workspace.as_deref() == Some(folder)
            || folder.join(".git").symlink_metadata().is_ok()
            || name.eq_ignore_ascii_case("commondir")
            || self.outside.is_held(|step| step.parent() == Some(folder))
        {
            return Err(refusal());
        }
        let is_git_folder = |other: &Path| {
            other == folder
                || other.ancestors().any(|above| {
                    above.parent() == Some(folder)
                        && (above.ends_with("modules") || above.ends_with("worktrees"))
                })
        };
        let mut folders = vec![folder.to_owned()];
        while let Some(next) = folders.pop() {
            for entry in fs::read_dir(next).map_err(|_| refusal())? {
                let (entry, kind) = entry
                    .and_then(|entry| Ok((entry.path(), entry.file_type()?)))
                    .map_err(|_| refusal())?;
                match git_files::find(
                    &entry,
                    if kind.is_dir() {
                        Kind::Folder
                    } else {
                        Kind::Other
                    },
                    is_git_folder,
                ) {
                    None if kind.is_dir() => folders.push(entry),
                    None => {}
                    Some((_, GitFile::Config)) if kind.is_file() => {
                        self.adopt_config(&entry).ok_or_else(refusal)?
                    }
                    Some(_) => return Err(refusal()),
                }
            }
        }
        self.outside
            .remember(SessionResource::Repository(folder.to_owned()));
        Ok(())
    }

    fn adopt_config(&mut self, path: &Path) -> Option<()> {
        let after = read(path).ok()?;
        let (before, own) = (Vec::new(), path.to_owned());
        self.outside.ask(&Question::Git(GitChange::Configure {
            path: own,
            before,
            after: after.clone(),
        }))?;
        replace(path, &after, path).ok()
    }

    /// Refuses symlinks in a git folder, which could lead git to unguarded files. The exception is the one that git
    /// makes to test whether symlinks work.
    pub(super) fn check_link_in_repository(
        &self,
        path: &Path,
        target: &[u8],
    ) -> Result<(), Refusal> {
        let is_test = target == b"testing"
            && path
                .file_name()
                .is_some_and(|name| name.len() == 7 && name.as_bytes().starts_with(b"t"))
            && path.parent().is_some_and(|folder| {
                folder.join("config").is_file() && git_files::is_git_folder(folder)
            });
        let is_guarded = self.plan.layout.repository_around(path).is_some()
            && self.guard.is_in_writable_folder(path);
        match is_guarded && !is_test && self.guard.git_file(path, Kind::Other).is_none() {
            true => Err(Refusal::Protected(path.to_owned())),
            false => Ok(()),
        }
    }
}

fn read(path: &Path) -> Result<Vec<u8>, Errno> {
    let mut content = Vec::new();
    let file = File::open(path).map_err(errno)?;
    file.take(LARGEST as u64 + 1)
        .read_to_end(&mut content)
        .map_err(errno)?;
    (content.len() <= LARGEST)
        .then_some(content)
        .ok_or(Errno::FBIG)
}

/// Replaces `path` with a new file that has the mode of `like`. A command may still have the old file open, or a hard
/// link to it.
fn replace(path: &Path, content: &[u8], like: &Path) -> Result<(), Errno> {
    let written = (|| {
        let draft = path.with_extension(random_hex()?);
        let mut file = File::create_new(&draft)?;
        file.set_permissions(like.metadata()?.permissions())?;
        file.write_all(content)?;
        fs::rename(draft, path)
    })();
    written.map_err(errno)
}
