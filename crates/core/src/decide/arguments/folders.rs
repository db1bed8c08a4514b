//! Paths that make a call do more than read or write one file of this machine.

use std::path::{Path, PathBuf};

use crate::decide::Case;
use crate::decide::paths::is_within;
use crate::model::{Contract, Effect, Reason};
use crate::values::protected::persists_remotely;

impl Case<'_> {
    pub(super) fn check_folders(&mut self, contract: &Contract) {
        self.check_remote_paths(contract);
        let arguments = &self.call.arguments;
        for target in contract.targets_for(arguments) {
            for text in target
                .path
                .pick(arguments)
                .iter()
                .filter_map(|it| it.value.as_str())
            {
                if target.is_git_repository {
                    self.check_git_repository(text);
                }
                if target.is_recursive {
                    self.check_recursive(text);
                }
            }
        }
    }

    /// Adds `persist` if a path on another machine, however a server may decode it, is one that runs or instructs.
    fn check_remote_paths(&mut self, contract: &Contract) {
        let mut paths = contract
            .remote_paths
            .iter()
            .flat_map(|it| it.pick(&self.call.arguments));
        if paths.any(|it| {
            it.value
                .as_str()
                .filter(|_| it.fits)
                .is_none_or(persists_remotely)
        }) {
            self.add_effect(Effect::Persist);
        }
    }

    /// Adds `execute` unless git will take its config from the folder's `.git`, which is protected.
    fn check_git_repository(&mut self, text: &str) {
        let exists = |path: &Path| self.session.files.may_exist(path);
        let is_unusual = |path: PathBuf| {
            exists(&path) && (exists(&path.join("HEAD")) || !exists(&path.join(".git")))
        };
        // GitPython expands variables, `~user` and `./~`.
        let is_expanded = text.contains(['$', '%'])
            || text
                .strip_prefix("~/")
                .unwrap_or(text)
                .trim_start_matches(['.', '/'])
                .starts_with('~');
        if is_expanded
            || self
                .places_of(text)
                .flat_map(|it| self.readings(&it))
                .any(is_unusual)
        {
            self.add_effect(Effect::Execute);
        }
    }

    /// Asks before a tool reads all the files below a folder that has Sluicegate's own.
    fn check_recursive(&mut self, text: &str) {
        let folders = Vec::from_iter(self.places_of(text).flat_map(|it| self.readings(&it)));
        let mut own = self
            .policy
            .host
            .protected
            .iter()
            .flat_map(|it| self.readings(it));
        if own.any(|it| folders.iter().any(|folder| is_within(&it, folder))) {
            self.ask(
                Reason::SecretPath,
                text,
                "the folder holds Sluicegate's own config or state",
            );
        }
    }
}
