//! The tools that differed from their pins when a gateway last listed them, so that another process can show how.

use std::collections::BTreeMap;

use serde_json::Value;
use sluicegate_core::{Pin, Principal};

use crate::config::pins::{Change, ListedTool, PinnedServer};
use crate::store::sql::{Durability, Scope};
use crate::store::tables::settings;
use crate::{Error, Store};

/// The most bytes of definitions that are kept for one server. Past it, a tool is kept by its name alone.
const MOST_BYTES: usize = 1 << 20;
const MOST_TOOLS: usize = 1_000;
const LONGEST_NAME: usize = 128;

impl Store {
    /// Keeps those of a server's `live` tools, with credentials masked, that `listed` has as new or changed.
    #[doc(hidden)]
    pub fn note_listing(
        &self,
        server: &str,
        listed: &[ListedTool],
        live: &[Value],
    ) -> Result<(), Error> {
        let mut room = MOST_BYTES;
        let differing = listed.iter().filter(|tool| tool.pin != Pin::Reviewed);
        let differing = differing.take(MOST_TOOLS).map(|tool| {
            let definition = live.iter().find(|it| it["name"] == *tool.name);
            room = room.saturating_sub(definition.map_or(0, |it| it.to_string().len()));
            let name = format!("{:.LONGEST_NAME$}", tool.name);
            (name, definition.filter(|_| room > 0))
        });
        let text = serde_json::to_string(&BTreeMap::from_iter(differing))?;
        let kept = self.peek(|db| settings::text(db, &key(server)))?;
        if kept.as_deref().unwrap_or("{}") == text {
            return Ok(());
        }
        let tenant = Principal::new("", "").tenant;
        self.write_in(Scope::Tenant(&tenant), Durability::Relaxed, |tx| {
            settings::set(tx, &key(server), &text)
        })
    }

    /// The tools of that listing that still differ from `pinned`. One that was too large to keep is `Null` there.
    #[doc(hidden)]
    pub fn tool_changes(&self, server: &str, pinned: &PinnedServer) -> Result<Vec<Change>, Error> {
        let kept = self.read(|db| settings::text(db, &key(server)))?;
        let mut live = PinnedServer::new(Value::Null, &[]);
        live.tools = serde_json::from_str(kept.as_deref().unwrap_or("{}"))?;
        let mut changes = pinned.changes(&live);
        changes.retain(|change| change.live.is_some());
        Ok(changes)
    }
}

fn key(server: &str) -> String {
    format!("changed tools of {server}")
}
