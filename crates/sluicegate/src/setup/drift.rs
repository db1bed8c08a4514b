//! How the live servers differ from the lock file.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::Value;
use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, capture_diff_slices_deadline, group_diff_ops};
use sluicegate_monitor::{Change, PinnedServer};
use sluicegate_runtime::{Context, user};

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
        let (pinned, live) = (pretty(change.pinned.as_ref()), pretty(change.live.as_ref()));
        show_diff(&pinned, &live)?;
    }
    Ok(say!()?)
}

/// `TextDiff` would do this, at the cost of half a megabyte of code.
fn show_diff(old: &str, new: &str) -> Result<()> {
    // Only a line feed ends a line here: JSON escapes the rest, or `say!` spells them out.
    let [old, new] = [old, new].map(|text| text.lines().collect::<Vec<_>>());
    let deadline = Instant::now().checked_add(Duration::from_secs(2));
    let steps = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline);
    for hunk in group_diff_ops(steps, 3) {
        say!("{}", UnifiedHunkHeader::new(&hunk))?;
        for line in hunk.iter().flat_map(|step| step.iter_changes(&old, &new)) {
            say!("{}{}", line.tag(), line.value())?;
        }
    }
    Ok(())
}

fn pretty(tool: Option<&Value>) -> String {
    tool.map_or_else(String::new, |tool| {
        let mut sorted = tool.clone();
        sorted.sort_all_objects();
        format!("{sorted:#}\n")
    })
}
