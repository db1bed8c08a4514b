//! What a protected file may hold, as far as that needs no policy.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::git_files::{self, GitFile};
use super::guard::{Guard, Kind};

pub enum Content {
    Harmless,
    Refused,
    /// Git's settings, which the gate judges.
    Settings,
    /// A hook, or a file that is not git's, which the gate judges.
    Other,
}

impl Guard<'_> {
    pub fn judge(&self, path: &Path, content: &[u8], is_link: bool) -> Content {
        let text = Path::new(OsStr::from_bytes(content.trim_ascii_end()));
        let follow = |from: &Path| from.join(text).canonicalize().ok();
        let is_harmless = match self.git_file(path, Kind::Other) {
            Some(_) if is_link => false,
            Some((_, GitFile::Pointer)) => self.may_point(path, content),
            Some((folder, GitFile::SharedFolder)) => {
                text == Path::new("../..") && is_worktrees(&folder)
            }
            Some((folder, GitFile::BackPointer)) => {
                let tree = text
                    .parent()
                    .and_then(|tree| folder.join(tree).canonicalize().ok())
                    .or_else(|| follow(&folder));
                text.ends_with(".git")
                    && tree.is_some_and(|tree| self.layout.access(&tree).is_writable())
            }
            Some((_, GitFile::Todo)) if path.ends_with("git-rebase-todo") => !has_commands(content),
            // With a slash in a strategy's name, git runs a program of the worktree's.
            Some((_, GitFile::Todo)) => !content.contains(&b'/'),
            Some((_, GitFile::Config)) => return Content::Settings,
            Some((_, GitFile::Other)) | None => return Content::Other,
        };
        if is_harmless {
            Content::Harmless
        } else {
            Content::Refused
        }
    }

    /// A `.git` file may name only a worktree's or a submodule's place in a repository that is guarded like this one.
    fn may_point(&self, path: &Path, content: &[u8]) -> bool {
        let Some((named, mut folder)) = content
            .strip_prefix(b"gitdir: ")
            .zip(path.parent().map(Path::to_owned))
        else {
            return false;
        };
        let named = Path::new(OsStr::from_bytes(
            named.strip_suffix(b"\n").unwrap_or(named),
        ));
        // `..` is allowed only at the start: in `a/..`, `a` could later be replaced by a symlink.
        let mut steps = named.iter().peekable();
        while steps.next_if(|step| *step == "..").is_some() {
            folder.pop();
        }
        let named = folder.join(steps.collect::<PathBuf>());
        let inside = self
            .layout
            .repository_around(&named)
            .and_then(|repository| named.strip_prefix(repository).ok());
        // The folder need not exist: git writes a submodule's `.git` file before it makes the folder.
        named.iter().all(|step| step != "..")
            && !named.ancestors().any(Path::is_symlink)
            && self.is_in_writable_folder(&named)
            && inside.is_some_and(|inside| {
                inside.starts_with("worktrees") || inside.starts_with("modules")
            })
            && git_files::is_git_folder(&named)
    }
}

fn is_worktrees(folder: &Path) -> bool {
    let keeper = folder
        .parent()
        .filter(|keeper| keeper.ends_with("worktrees"));
    keeper
        .and_then(Path::parent)
        .is_some_and(git_files::is_git_folder)
}

/// Whether a rebase's todo list runs commands. `exec` and its short form `x` are the only steps that start with these
/// letters.
fn has_commands(todo: &[u8]) -> bool {
    let mut lines = todo
        .split(|&byte| byte == b'\n')
        .map(<[u8]>::trim_ascii_start);
    lines.any(|line| line.starts_with(b"ex") || line.starts_with(b"x"))
}
