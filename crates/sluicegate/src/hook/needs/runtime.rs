//! What a command needs under sandbox-runtime, which keeps a protected file whole or not at all.

use sluicegate_core::Need;

use super::{Forecast, has_any};
use crate::confine;

impl Forecast<'_> {
    /// The need that says what a yes would really open, if it would open anything.
    pub(super) fn as_enforced(&mut self, need: Need) -> Option<Need> {
        match need {
            _ if !confine::uses_runtime(self.policy()) => {}
            Need::Checkout(path) => return Some(Need::Protected(path)),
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
                match has_any(rest, &["-b", "-B", "-c", "-C"]) {
                    true => has("remotes"),
                    false => has("remotes/origin") && !has("heads"),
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
