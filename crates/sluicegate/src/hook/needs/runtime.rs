//! What a command needs under sandbox-runtime, which keeps a protected file whole or not at all.

use sluicegate_core::Need;

use super::Forecast;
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
