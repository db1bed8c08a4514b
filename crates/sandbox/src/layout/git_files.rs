//! The files through which a repository makes git, run later outside the sandbox, run code or go elsewhere.
//!
//! Git treats any folder that holds the right names as a git folder, so these files are recognised by their position in
//! one.

use std::path::{Path, PathBuf};

use super::guard::{Kind, lower_name};

/// A folder is a git folder if it has `HEAD`, and either both `objects` and `refs`, or `commondir`.
pub const MARKS: [&str; 4] = ["HEAD", "objects", "refs", "commondir"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GitFile {
    Config,
    /// The steps of a rebase, which may be commands, or the name of its merging program.
    Todo,
    /// A `.git` that is a file, and names the git folder.
    Pointer,
    /// Names the worktree that a git folder belongs to.
    BackPointer,
    /// Names the git folder that a worktree shares.
    SharedFolder,
    /// A hook, a remote in the old format, or a list of other repositories to read.
    Other,
}

/// If `path` is one of these files, returns its git folder and its kind. `is_git_folder` is called only where the name
/// matches.
pub fn find(
    path: &Path,
    kind: Kind,
    is_git_folder: impl Fn(&Path) -> bool,
) -> Option<(PathBuf, GitFile)> {
    let names: Vec<_> = path.iter().map(lower_name).collect();
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    if kind == Kind::Other && names.last() == Some(&".git") {
        return Some((path.to_owned(), GitFile::Pointer));
    }
    (0..=names.len()).find_map(|up| {
        let file = within(&names[names.len() - up..], kind)?;
        let folder = path.ancestors().nth(up)?;
        is_git_folder(folder).then(|| (folder.to_owned(), file))
    })
}

fn within(names: &[&str], kind: Kind) -> Option<GitFile> {
    Some(match (names, kind) {
        (["config" | "config.worktree"], _) => GitFile::Config,
        (["commondir"], _) => GitFile::SharedFolder,
        (["gitdir"], _) => GitFile::BackPointer,
        (_, Kind::Folder) => return None,
        (["rebase-merge", "git-rebase-todo" | "strategy"] | ["sequencer", "opts"], _) => {
            GitFile::Todo
        }
        (["hooks", name], _) if name.ends_with(".sample") => return None,
        (["hooks" | "remotes" | "branches", ..], _)
        | (["modules" | "worktrees" | "rebase-merge" | "sequencer" | "objects"], _)
        | (["objects", "info"] | ["objects", "info", "alternates" | "http-alternates"], _) => {
            GitFile::Other
        }
        _ => return None,
    })
}

/// Whether git treats `folder` as a git folder, or would set it up as one.
pub fn is_git_folder(folder: &Path) -> bool {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_ascii_lowercase();
    let is_kept_in = |keeper: &Path, wanted: &str| {
        name(keeper) == wanted && keeper.parent().is_some_and(is_git_folder)
    };
    let in_its_own_data = |above: &&Path| {
        ["refs", "logs", "objects"]
            .iter()
            .any(|data| name(above) == *data)
            && above.parent().is_some_and(|up| is_complete(up, None))
    };
    name(folder) == ".git"
        || is_complete(folder, None)
        || folder.parent().is_some_and(|keeper| is_kept_in(keeper, "worktrees"))
        // A submodule's name may have slashes in it.
        || (folder.ancestors().take_while(|above| !in_its_own_data(above)).skip(1))
            .any(|keeper| is_kept_in(keeper, "modules"))
}

/// Whether `folder` has all the names that make a git folder, counting `added` as if it existed.
pub fn is_complete(folder: &Path, added: Option<&str>) -> bool {
    let has = |name: &str| {
        added.is_some_and(|added| added.eq_ignore_ascii_case(name))
            || folder.join(name).symlink_metadata().is_ok()
    };
    let [head, objects, refs, shared] = MARKS;
    has(head) && (has(shared) || has(objects) && has(refs))
}
