//! Finds the git folder of a workspace, which may lie outside it.

use std::fs;
use std::path::{Path, PathBuf};

use super::git_files::is_git_folder;

/// The workspace's own git folder, and then the one that it shares, if it is a linked worktree.
///
/// A `.git` file may have come from an untrusted archive, so the git folder that it names must point back at the
/// workspace.
pub fn repository_of(workspace: &Path) -> Vec<PathBuf> {
    let pointer = workspace.join(".git");
    let Ok(text) = fs::read_to_string(&pointer) else {
        return vec![pointer];
    };
    let follow = |from: &Path, path: &str| from.join(path.trim()).canonicalize().ok();
    let named = || {
        let own =
            follow(workspace, text.strip_prefix("gitdir:")?).filter(|own| is_git_folder(own))?;
        if let Ok(back) = fs::read_to_string(own.join("gitdir")) {
            let shared = own
                .parent()
                .filter(|up| up.ends_with("worktrees"))?
                .parent()?;
            let agrees = follow(&own, &back)? == pointer && is_git_folder(shared);
            return agrees.then(|| vec![own.clone(), shared.to_owned()]);
        }
        let config = fs::read_to_string(own.join("config")).ok()?;
        let mut settings = config.lines().filter_map(|line| line.split_once('='));
        let is_submodule = settings.any(|(key, value)| {
            key.trim() == "worktree" && follow(&own, value).is_some_and(|tree| tree == workspace)
        });
        (is_submodule || own.starts_with(workspace)).then(|| vec![own])
    };
    named().unwrap_or_default()
}
