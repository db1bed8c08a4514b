//! Finds the user's git, and the workspace's repository and settings.

use sluicegate_core::{Protected, protection};
use sluicegate_git::{Git, Ledger, Repository, Settings};
use sluicegate_sandbox::View;
use std::path::{Path, PathBuf};

pub struct GitSetup {
    pub git: Git,
    pub workspace: PathBuf,
    pub project: Option<Repository>,
    pub settings: Settings,
    pub ledgers: PathBuf,
}

impl GitSetup {
    /// `None` if every `git` on `PATH` is where a confined command could have planted it.
    pub fn find(view: &View, workspace: &Path, home: &Path, state: &Path) -> Option<Self> {
        let git = Git {
            program: view.trusted_program("git")?,
            search_path: crate::confine::trusted_path(view),
        };
        let project = Repository::around(&git, workspace);
        Some(Self {
            settings: Settings::read(&git, project.as_ref(), home),
            workspace: workspace.to_owned(),
            ledgers: state.join("repositories"),
            project,
            git,
        })
    }

    pub fn ledger(&self, repository: &Repository) -> Ledger {
        Ledger::new(&self.ledgers, repository.clone())
    }

    pub fn is_projects(&self, repository: &Repository) -> bool {
        self.project
            .as_ref()
            .is_some_and(|project| project.shared == repository.shared)
    }

    /// How a file of the worktree at `top` is protected. A file that is protected only through a symlink or a git
    /// setting counts as code that runs, unless an instruction file links to it.
    pub fn kind(top: &Path, name: &str) -> Protected {
        let is_linked = |link: &&str| {
            top.join(link)
                .canonicalize()
                .is_ok_and(|real| top.join(name).starts_with(real))
                || std::fs::read_link(top.join(link)).is_ok_and(|target| target == Path::new(name))
        };
        let linked = || {
            Protected::Instructs
                .patterns()
                .iter()
                .any(is_linked)
                .then_some(Protected::Instructs)
        };
        protection(Path::new(name))
            .or_else(linked)
            .unwrap_or(Protected::Runs)
    }
}
