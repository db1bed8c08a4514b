//! Finds a repository, and reads its refs.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Git, is_id, text};

#[derive(Clone)]
pub struct Repository {
    pub git: Git,
    /// The top of its worktree.
    pub top: PathBuf,
    /// The worktree's own git folder.
    pub own: PathBuf,
    /// The git folder with the objects, refs and settings, which all of its worktrees share.
    pub shared: PathBuf,
}

impl Repository {
    /// The nearest repository whose worktree holds `path`.
    pub fn around(git: &Git, path: &Path) -> Option<Self> {
        let top = path.ancestors().find(|above| above.join(".git").exists())?;
        let follow = |from: &Path, file: &str, prefix: &str| {
            let file = Some(from.join(file)).filter(|file| file.is_file())?;
            from.join(fs::read_to_string(file).ok()?.strip_prefix(prefix)?.trim())
                .canonicalize()
                .ok()
        };
        let own =
            follow(top, ".git", "gitdir:").or_else(|| top.join(".git").canonicalize().ok())?;
        Some(Self {
            git: git.clone(),
            top: top.to_owned(),
            shared: follow(&own, "commondir", "").unwrap_or_else(|| own.clone()),
            own,
        })
    }

    /// The repository whose git folder is `folder`, for when its worktree is not known.
    pub fn at(git: &Git, folder: &Path) -> Self {
        Self {
            git: git.clone(),
            top: folder.parent().unwrap_or(folder).to_owned(),
            own: folder.to_owned(),
            shared: folder.to_owned(),
        }
    }

    /// A git command for this repository. Use it only for subcommands that neither touch the worktree nor run any
    /// program.
    pub(crate) fn command(&self) -> Command {
        let mut command = self.git.command();
        command
            .args(["-c", "core.fsmonitor=false", "--git-dir"])
            .arg(&self.own);
        command.env("GIT_ALLOW_PROTOCOL", "none");
        command
    }

    /// The short name of the branch that is checked out.
    pub fn branch(&self) -> Option<String> {
        let name = text(
            self.command().args(["symbolic-ref", "--quiet", "HEAD"]),
            b"",
        )
        .ok()?;
        Some(name.trim().strip_prefix("refs/heads/")?.to_owned())
    }

    pub fn resolve(&self, revision: &str) -> Option<String> {
        let mut command = self.command();
        command.args([
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            revision,
        ]);
        text(&mut command, b"")
            .ok()
            .map(|id| id.trim().to_owned())
            .filter(|id| is_id(id))
    }

    /// The paths that differ between two commits. Objects are not checked against their ids, so use this only for a
    /// guess.
    pub fn changed(&self, one: &str, other: &str) -> Vec<String> {
        let mut diff = self.command();
        diff.args([
            "diff-tree",
            "-r",
            "-z",
            "--name-only",
            "--no-renames",
            "--end-of-options",
            one,
            other,
            "--",
        ]);
        paths(&mut diff)
    }

    /// The paths of a commit's files. Like [`changed`](Self::changed), only for a guess.
    pub fn names_in(&self, commit: &str) -> Vec<String> {
        let mut list = self.command();
        list.args(["ls-tree", "-r", "-z", "--name-only", "--full-tree", commit]);
        paths(&mut list)
    }

    pub fn merge_base(&self, one: &str, other: &str) -> Option<String> {
        let base = text(
            self.command()
                .args(["merge-base", "--end-of-options", one, other]),
            b"",
        );
        Some(base.ok()?.trim().to_owned())
    }

    /// The files from which [`refs`](Self::refs) are read.
    pub fn ref_files(&self) -> Vec<PathBuf> {
        let places = ["refs", "packed-refs", "reftable", "logs/refs/stash"];
        let mut places = Vec::from(places.map(|name| self.shared.join(name)));
        places.extend(self.worktrees().map(|folder| folder.join("HEAD")));
        let mut files = Vec::new();
        while let Some(place) = places.pop() {
            match place.read_dir().ok().filter(|_| !place.is_symlink()) {
                Some(entries) => places.extend(entries.flatten().map(|entry| entry.path())),
                None => files.push(place),
            }
        }
        files
    }

    /// The git folder of each worktree, and the shared one.
    fn worktrees(&self) -> impl Iterator<Item = PathBuf> {
        let linked = self.shared.join("worktrees").read_dir().into_iter();
        let linked = linked.flatten().flatten().map(|entry| entry.path());
        linked.chain([self.shared.clone()])
    }

    /// The name and id of each ref, and of each stash under `refs/stash`.
    pub fn refs(&self) -> io::Result<Vec<(String, String)>> {
        let mut listing = text(
            self.command()
                .args(["for-each-ref", "--format=%(refname) %(objectname)"]),
            b"",
        )?;
        if listing.contains("refs/stash ") {
            let stashes = text(
                self.command()
                    .args(["rev-list", "--walk-reflogs", "refs/stash"]),
                b"",
            )?;
            listing.extend(stashes.lines().map(|id| format!("refs/stash {id}\n")));
        }
        for folder in self.worktrees() {
            let head = Some(folder.join("HEAD")).filter(|head| head.is_file());
            let head = head.and_then(|head| fs::read_to_string(head).ok());
            listing += &format!("HEAD {}\n", head.unwrap_or_default().trim());
        }
        let refs = listing
            .lines()
            .filter_map(|line| line.split_once(' '))
            .filter(|(_, id)| is_id(id));
        Ok(refs
            .map(|(name, id)| (name.to_owned(), id.to_owned()))
            .collect())
    }
}

/// What a command lists with `-z`, or nothing if it fails.
fn paths(command: &mut Command) -> Vec<String> {
    let listed = text(command, b"").unwrap_or_default();
    listed.split_terminator('\0').map(str::to_owned).collect()
}
