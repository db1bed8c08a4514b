//! The protected files that git would change.

use std::collections::BTreeSet;
use std::path::Path;

use sluicegate_core::{Need, Protected, protection};
use sluicegate_git::{Objects, Repository, local_path, on_disk};

use super::paths::real;
use super::{Forecast, has_any};
use crate::confine::{self, GitSetup};

impl Forecast<'_> {
    pub(super) fn checkout(&mut self, subcommand: &str, arguments: &[String], named: &[&str]) {
        const CHANGING: &[&str] = &[
            "checkout",
            "cherry-pick",
            "merge",
            "pull",
            "rebase",
            "reset",
            "restore",
            "revert",
            "stash",
            "switch",
        ];
        let Some(repository) = CHANGING
            .contains(&subcommand)
            .then(|| self.repository())
            .flatten()
        else {
            return;
        };
        let find = |name: &str| {
            repository
                .resolve(if name == "-" { "@{-1}" } else { name })
                .or_else(|| repository.resolve(&format!("origin/{name}")))
        };
        let head = self
            .branch()
            .and_then(|branch| find(&branch))
            .unwrap_or_else(|| "HEAD".into());
        let protected = |one: &str, other: &str| -> BTreeSet<String> {
            let is_protected = |name: &String| {
                protection(Path::new(name)).is_some() || self.steers_git(&repository.top.join(name))
            };
            repository
                .changed(one, other)
                .into_iter()
                .filter(is_protected)
                .collect()
        };
        let target = match (subcommand, named) {
            ("pull", [remote, branch, ..]) => find(&format!("{remote}/{branch}")),
            ("pull", _) | ("merge" | "rebase", []) => find(&format!(
                "{}@{{upstream}}",
                self.branch().unwrap_or_default()
            )),
            ("stash", ["pop" | "apply", which @ ..]) => find(which.first().unwrap_or(&"stash")),
            ("stash", _) => None,
            ("reset", _) if !has_any(arguments, &["--hard", "--keep", "--merge"]) => return,
            (_, [revision, ..]) => find(revision),
            (_, []) => arguments.contains(&"-".into()).then(|| find("-")).flatten(),
        };
        let (mut changed, mut merged) = (BTreeSet::new(), BTreeSet::new());
        match (subcommand, &target) {
            ("merge" | "pull" | "rebase", Some(target)) => {
                let base = repository
                    .merge_base(&head, target)
                    .filter(|base| base != target);
                let (ours, theirs) = base
                    .map(|base| (protected(&base, &head), protected(&base, target)))
                    .unwrap_or_default();
                merged = &(&ours & &theirs) & &protected(&head, target);
                changed = if subcommand == "merge" {
                    theirs
                } else {
                    &ours | &theirs
                };
            }
            ("cherry-pick" | "revert" | "stash", Some(target)) => {
                let parent = format!("{target}^");
                changed = protected(&parent, target);
                merged = &changed
                    & &protected(
                        if subcommand == "revert" {
                            target
                        } else {
                            &parent
                        },
                        &head,
                    );
            }
            (_, Some(target)) if !arguments.contains(&"--".into()) => {
                changed = protected(&head, target)
            }
            _ => {}
        }
        let discards = matches!(
            (subcommand, named),
            ("stash", [] | ["push" | "save", ..]) | ("reset", _) | ("checkout" | "restore", ["."])
        );
        changed.extend(
            discards
                .then(|| edited(&repository))
                .flatten()
                .into_iter()
                .flatten(),
        );
        changed.extend(
            named
                .iter()
                .filter(|_| subcommand == "checkout" || subcommand == "restore")
                .map(|&name| name.to_owned())
                .filter(|name| protection(Path::new(name)).is_some()),
        );
        let is_runtime = confine::uses_runtime(self.policy());
        for name in &changed {
            if is_runtime {
                self.checks_out(&repository, name);
            } else if GitSetup::kind(&repository.top, name) == Protected::Runs {
                self.add(Need::Checkout(repository.top.join(name)));
            }
        }
        let is_unseen =
            self.line.fetches && subcommand != "stash" && (target.is_some() || !named.is_empty())
                || has_any(arguments, &["--abort", "--continue", "--skip"]);
        if is_runtime && is_unseen {
            self.checks_out_unseen(&repository);
        }
        // Merging these files gives content that no trusted branch holds, so each needs approval.
        merged
            .iter()
            .for_each(|name| self.add(Need::Protected(repository.top.join(name))));
        if subcommand == "rebase" && has_any(arguments, &["-x", "--exec"]) {
            self.add(Need::Protected(repository.own.join("rebase-merge")));
        }
    }

    pub(super) fn new_worktree(&mut self, folder: &str, start: &str) {
        let repository = self.repository();
        let start = repository.as_ref().and_then(|it| {
            it.resolve(start)
                .or_else(|| it.resolve(&format!("origin/{start}")))
        });
        if repository
            .zip(start)
            .is_some_and(|(repository, start)| self.has_other_code(&repository, &start, false))
        {
            self.open_checkout(folder);
        }
    }

    pub(super) fn new_checkout(&mut self, url: &str, folder: &str) {
        // Only a local repository can be inspected before it is cloned.
        let source = local_path(url, self.folder())
            .map(|path| real(&path))
            .zip(self.git())
            .map(|(path, git)| {
                Repository::at(
                    &git.git,
                    &if path.join(".git").is_dir() {
                        path.join(".git")
                    } else {
                        path
                    },
                )
            });
        let is_plain = source.is_some_and(|source| {
            source
                .resolve("HEAD")
                .is_some_and(|tip| !self.has_other_code(&source, &tip, true))
        });
        if !is_plain {
            self.open_checkout(folder);
        }
    }

    fn open_checkout(&mut self, folder: &str) {
        let is_throwaway =
            |path: &Path| self.temporary(path).is_some() || path.starts_with(&self.facts.scratch);
        if let Some(path) = self.locate(folder).filter(|path| !is_throwaway(path)) {
            self.add(Need::Clone(real(&path)));
        }
    }

    /// Whether a commit has a protected file that differs from the project's copy. Only files that run code count,
    /// unless `is_foreign`.
    fn has_other_code(&self, repository: &Repository, commit: &str, is_foreign: bool) -> bool {
        let files = Objects::open(repository)
            .ok()
            .and_then(|mut objects| objects.files(commit, &|_| true));
        files.is_none_or(|files| {
            files.iter().any(|(name, version)| {
                protection(Path::new(name))
                    .is_some_and(|kind| is_foreign || kind == Protected::Runs)
                    && !on_disk(&self.facts.hook.project.root, name).contains(version)
            })
        })
    }
}

/// The protected files whose content on disk differs from `HEAD`.
fn edited(repository: &Repository) -> Option<Vec<String>> {
    // Git lists a large tree quickly, so only the folders that lead to such a file are read here.
    let mut names = repository.names_in("HEAD");
    names.retain(|name| protection(Path::new(name)).is_some());
    let wanted = BTreeSet::from_iter(names.iter().flat_map(|name| Path::new(name).ancestors()));
    let files = Objects::open(repository)
        .ok()?
        .files(&repository.resolve("HEAD")?, &|name| {
            wanted.contains(Path::new(name))
        })?;
    let differs = |(name, version)| {
        Some(name).filter(|name: &String| !on_disk(&repository.top, name).contains(&version))
    };
    Some(files.into_iter().filter_map(differs).collect())
}
