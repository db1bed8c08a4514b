//! What a command needs under sandbox-runtime, which keeps a protected file whole or not at all.

use sluicegate_core::Need;
use sluicegate_git::Repository;

use super::{Forecast, has_any};
use crate::confine;

impl Forecast<'_> {
    /// The need that says what a yes would really open, if it would open anything.
    pub(super) fn as_enforced(&mut self, need: Need) -> Option<Need> {
        match need {
            _ if !confine::uses_runtime(self.policy()) => {}
            Need::GitSetting { .. } => self.changes_git_settings(),
            Need::Serve(port) => {
                let what = format!(
                    "on this machine, nothing outside a command reaches its server on port {port}"
                );
                self.notes.push(confine::with_way_forward(&what, ""));
                return None;
            }
            _ => {}
        }
        Some(need)
    }

    /// Git is about to change the protected file `name`.
    pub(super) fn checks_out(&mut self, repository: &Repository, name: &str) {
        self.add(match confine::can_wait(name) {
            true => Need::Checkout(repository.top.clone()),
            false => Need::Protected(repository.top.join(name)),
        });
    }

    /// Git is about to check out what cannot be read yet, such as a commit that the same command fetches.
    pub(super) fn checks_out_unseen(&mut self, repository: &Repository) {
        let names = repository.names_in("HEAD");
        if names.iter().any(|name| confine::can_wait(name)) {
            self.add(Need::Checkout(repository.top.clone()));
        }
    }

    /// Whether git would move or remove the settings of a branch.
    pub(super) fn drops_tracking(&self, name: &str, rest: &[String], named: &[&str]) -> bool {
        let is_tracking = |branch: &&str| {
            let key = format!("branch.{branch}.remote");
            self.with_settings(|settings| settings.get(&key).is_some()) == Some(true)
        };
        name == "branch"
            && confine::uses_runtime(self.policy())
            && (has_any(rest, &["-m", "-M", "--move"])
                || has_any(rest, &["-d", "-D", "--delete"]) && named.iter().any(is_tracking))
    }

    /// Git writes a submodule's settings anew whenever it updates it, and the project's when it first does.
    pub(super) fn updates_submodule(&mut self, place: &std::path::Path) {
        if !confine::uses_runtime(self.policy()) {
            return;
        }
        let git = self.git().filter(|_| place.join(".git").exists());
        match git.and_then(|git| Repository::around(&git.git, place)) {
            Some(own) => self.add(Need::Protected(own.shared.join("config"))),
            None => self.changes_git_settings(),
        }
    }

    /// Whether git would make a branch from a remote's, and so record that as its upstream.
    pub(super) fn starts_tracking(&self, name: &str, rest: &[String], named: &[&str]) -> bool {
        let is_checkout = ["checkout", "switch", "worktree"].contains(&name);
        let start = named
            .last()
            .filter(|_| is_checkout && confine::uses_runtime(self.policy()));
        start.is_some_and(|start| {
            self.repository().is_some_and(|repository| {
                let has = |kind: &str| {
                    repository
                        .resolve(&format!("refs/{kind}/{start}"))
                        .is_some()
                };
                let may_arrive = self.line.fetches && repository.resolve(start).is_none();
                match has_any(rest, &["-b", "-B", "-c", "-C"]) {
                    true => has("remotes") || may_arrive,
                    false => (has("remotes/origin") || may_arrive) && !has("heads"),
                }
            })
        })
    }

    /// Nothing listens on this port of the machine, so the model may mean a server that it started earlier.
    pub(super) fn note_closed_port(&mut self, port: u16) {
        if confine::uses_runtime(self.policy()) {
            self.notes.push(format!(
                "In Sluicegate's sandbox on this machine, a server on port {port} is reached only by the command that \
                 started it."
            ));
        }
    }

    /// Git is about to change its repository's settings, if only harmless ones.
    pub(super) fn changes_git_settings(&mut self) {
        if confine::uses_runtime(self.policy())
            && let Some(config) = self.repository().map(|it| it.shared.join("config"))
            && self.view().is_some_and(|view| view.protects(&config))
        {
            self.add(Need::Protected(config));
        }
    }
}
