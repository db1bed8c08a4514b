//! The `Monitor` type. Its methods are spread over the other modules, by task.

use std::path::Path;
use std::sync::atomic::AtomicI64;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::Value;
use sluicegate_core::Policy;

use crate::store::Owner;
use crate::store::sql::Connection;
use crate::types::Card;
use crate::{Error, Store};

/// One policy over one store. It can be shared between threads, and the store between processes.
/// Its calls block, usually for well under a millisecond; one that a rule puts to the judge,
/// for as long as the judge takes.
pub struct Monitor {
    pub(crate) policy: Policy,
    pub(crate) store: Arc<Store>,
    pub(crate) owner: Arc<Owner>,
    pub(crate) models: sluicegate_model::Client,
    pub(crate) watcher: Arc<OnceLock<Watcher>>,
    pub(crate) last_runs: Arc<LastRuns>,
}

type Watcher = Box<dyn Fn(&Card, Duration) + Send + Sync>;

/// When each periodic task last ran, as far as this process knows, in milliseconds since 1970.
#[derive(Default)]
pub(crate) struct LastRuns {
    pub checkpoints: AtomicI64,
    pub pruning: AtomicI64,
    pub tidying: AtomicI64,
}

impl Monitor {
    /// Opens the store in the folder `state`, which is created if need be.
    pub fn open(policy: Policy, state: &Path) -> Result<Self, Error> {
        Self::with_store(policy, Store::open(state)?)
    }

    /// For a store that was opened by [`Store::connect`]. Its password is masked from here on.
    pub fn with_store(policy: Policy, store: Store) -> Result<Self, Error> {
        let policy = masking_password(policy, &store)?;
        let store = Arc::new(store);
        Ok(Self {
            policy,
            models: Default::default(),
            watcher: Arc::default(),
            last_runs: Arc::default(),
            owner: Arc::new(Owner::claim(&store)?),
            store,
        })
    }

    /// A monitor over the same store, which can settle this one's permits and poll its waiting
    /// calls. It also masks this one's credentials, since running servers still hold them.
    pub fn with_policy(&self, mut policy: Policy) -> Result<Self, Error> {
        policy.keep_masking(&self.policy).map_err(Error::Invalid)?;
        Ok(Self {
            policy,
            models: Default::default(),
            store: Arc::clone(&self.store),
            watcher: Arc::clone(&self.watcher),
            last_runs: Arc::clone(&self.last_runs),
            owner: Arc::clone(&self.owner),
        })
    }

    /// The same as a new monitor of `policy`, without opening the store again.
    #[doc(hidden)]
    pub fn renewed(self, policy: Policy) -> Result<Self, Error> {
        let policy = masking_password(policy, &self.store)?;
        Ok(Self { policy, ..self })
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Approvals, grants, sessions and the audit log.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// [`Store::write_unlocked`], unless sessions are recorded, which no journal entry can hold.
    pub(crate) fn write_unlocked<T>(
        &self,
        work: impl FnMut(&Connection) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        match self.policy.recording() {
            Some(_) => Ok(None),
            None => self.store.write_unlocked(work),
        }
    }

    /// Masks the credentials in a message for the model. A call's own output goes through
    /// [`deliver`](Self::deliver), which does this and more.
    pub fn contain(&self, value: &mut Value) {
        self.policy.secrets().mask_json(value);
    }
}

fn masking_password(mut policy: Policy, store: &Store) -> Result<Policy, Error> {
    if !store.credentials().is_empty() {
        (policy.add_secrets(store.credentials())).map_err(Error::Invalid)?;
    }
    Ok(policy)
}
