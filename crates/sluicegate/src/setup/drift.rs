//! How the live servers differ from the lock file.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;
use similar::TextDiff;
use sluicegate_monitor::{Change, PinnedServer};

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
        let diff = TextDiff::configure()
            .timeout(std::time::Duration::from_secs(2))
            .diff_lines(&pinned, &live);
        // Only a line feed ends a line here: JSON escapes the rest, or `say!` spells them out.
        for line in diff.unified_diff().to_string().split_terminator('\n') {
            say!("{line}")?;
        }
    }
    Ok(say!()?)
}

fn pretty(tool: Option<&Value>) -> String {
    tool.map_or_else(String::new, |tool| {
        let mut sorted = tool.clone();
        sorted.sort_all_objects();
        format!("{sorted:#}\n")
    })
}
