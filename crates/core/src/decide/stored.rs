//! Stored data keeps the label of the session that wrote it, and passes that label to later readers.

use super::Case;
use crate::model::{Effect, Label};
use crate::session::HistoryError;

impl Case<'_> {
    /// Notes the places that the call stores to, and joins in the labels of those that it may read. A place is a file's
    /// path, or else `SERVER:GROUP`: nobody can tell which entries a memory search will return, so all the tools of
    /// that group share one label.
    pub(super) fn follow_stored_labels(&mut self) -> Result<(), HistoryError> {
        let (policy, call) = (self.policy, self.call);
        let mut places: Vec<String> = self
            .paths
            .iter()
            .map(|path| path.to_string_lossy().into_owned())
            .collect();
        let is_by_path = !places.is_empty();
        let store = format!("{}:{}", policy.scope(&call.server), policy.group_of(call));
        if self.has(Effect::Persist) && self.session.label != Label::CLEAN {
            self.verdict.stores.clone_from(&places);
            self.verdict
                .stores
                .extend((!is_by_path || call.own_hook().is_none()).then(|| store.clone()));
        }
        places.extend((!is_by_path).then_some(store));
        // Agents load instruction files without a call, and another session may have changed them since this one began.
        places.extend(
            call.hook()
                .into_iter()
                .flat_map(|hook| hook.project.loaded_places(&policy.host)),
        );
        places.sort();
        places.dedup();
        for place in &places {
            self.stored = self.stored.join(self.session.history.stored(place)?);
        }
        self.verdict.returns = self.verdict.returns.join(self.stored);
        Ok(())
    }
}
