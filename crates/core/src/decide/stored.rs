//! Stored data keeps the label of the session that wrote it, and passes that label to later readers.

use super::Case;
use crate::model::{Effect, Label, Secrecy};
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
        let written = places.clone();
        places.extend((!is_by_path).then(|| store.clone()));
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
        let label = self.session.label.join(self.stored);
        let persists = self.has(Effect::Persist) && self.session.label != Label::CLEAN;
        let changes_with_secret =
            self.verdict.is_unsafe_to_repeat() && label.secrecy == Secrecy::Secret;
        // A whole group, or a coding agent's project, takes on a secret's label only if the call is known to hold one.
        let holds_secret = changes_with_secret
            && (self.verdict.handles.secrecy == Secrecy::Secret || self.holds_credential()?);
        if persists || holds_secret || changes_with_secret && call.own_hook().is_none() {
            let is_in_group =
                (persists || holds_secret) && (!is_by_path || call.own_hook().is_none());
            self.verdict.stores = written
                .into_iter()
                .chain(is_in_group.then_some(store))
                .collect();
            self.verdict.stored_label = label;
        }
        Ok(())
    }
}
