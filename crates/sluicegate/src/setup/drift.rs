//! How the live servers differ from the lock file.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;
use sluicegate_monitor::{Change, PinnedServer};
use sluicegate_runtime::{Context, tool_diff, user};

use super::inventory::{Inventory, Listings};
use crate::terminal::say;

/// The servers that are not as pinned, each with what it has now. One that has left the config has
/// nothing.
pub struct Drift(pub BTreeMap<String, Option<PinnedServer>>);

impl Drift {
    /// Prints each difference as a diff. Servers that did not answer are passed over.
    pub fn show(inventory: &Inventory, live: &Listings) -> Result<Self> {
        let mut drifted = BTreeMap::new();
        for (server, listing) in live {
            let Ok(listing) = listing else { continue };
            let unpinned = PinnedServer::new(Value::Null, &[]);
            let pinned = inventory.pinned(server);
            let changes = pinned.unwrap_or(&unpinned).changes(listing);
            if pinned.is_none() {
                say!("server `{server}` is not pinned yet")?;
            }
            changes
                .iter()
                .try_for_each(|change| show_change(server, change))?;
            if pinned.is_none() || !changes.is_empty() {
                drifted.insert(server.clone(), Some(listing.clone()));
            }
        }
        let configured = inventory.policy.servers();
        let pinned = inventory.lock.iter().flat_map(|lock| lock.servers.keys());
        for server in pinned
            .filter(|server| live.len() == configured.len() && !configured.contains_key(*server))
        {
            say!("server `{server}` is pinned, but is no longer in the config")?;
            drifted.insert(server.clone(), None);
        }
        Ok(Self(drifted))
    }

    /// Pins the servers as they were shown. Nothing is pinned unless the audit log has it.
    pub fn accept(self, context: &Context) -> Result<()> {
        let (store, nothing) = (context.store()?, PinnedServer::new(Value::Null, &[]));
        context.pins().update(|lock| {
            let (mut servers, mut changes) = (lock.servers.clone(), Vec::new());
            for (server, live) in self.0 {
                let pinned = servers.remove(&server).unwrap_or_else(|| nothing.clone());
                let changed = pinned.changes(live.as_ref().unwrap_or(&nothing));
                changes.extend(changed.into_iter().map(|change| (server.clone(), change)));
                servers.extend(live.map(|live| (server, pinned.updated_to(live))));
            }
            store.note_accepted(&changes, &user())?;
            lock.servers = servers;
            Ok(())
        })?
    }
}

fn show_change(server: &str, change: &Change) -> Result<()> {
    let what = match (&change.pinned, &change.live) {
        (None, _) => "is new",
        (_, None) => "is gone",
        _ => "has changed",
    };
    say!("{server}.{} {what}", change.tool)?;
    if change.live.is_some() {
        for line in tool_diff::lines(change) {
            say!("{line}")?;
        }
    }
    Ok(say!()?)
}
