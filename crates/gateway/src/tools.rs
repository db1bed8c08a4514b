//! Each server's tools as last listed, and whether each matches its pin.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value;
use sluicegate_core::{Definition, Pin};
use sluicegate_monitor::{Error, ListedTool, Pins};

pub struct Tools {
    pins: Pins,
    servers: Mutex<HashMap<String, Listed>>,
}

struct Listed {
    declared: Value,
    live: Vec<Value>,
    reviewed: HashMap<String, ListedTool>,
}

impl Tools {
    pub fn new(pins: Pins) -> Self {
        let servers = Mutex::default();
        Self { pins, servers }
    }

    /// Takes a server's whole list, already masked.
    pub fn review(
        &self,
        server: &str,
        declared: Value,
        live: Vec<Value>,
    ) -> Result<Vec<ListedTool>, Error> {
        let tools = self.pins.review(server, &declared, &live)?;
        let reviewed = tools
            .iter()
            .map(|tool| (tool.name.clone(), tool.clone()))
            .collect();
        self.servers().insert(
            server.to_owned(),
            Listed {
                declared,
                live,
                reviewed,
            },
        );
        Ok(tools)
    }

    /// A tool that was found changed is compared again, since the user may have accepted it.
    pub fn find(&self, server: &str, name: &str) -> Option<ListedTool> {
        let mut servers = self.servers();
        let listed = servers.get_mut(server)?;
        let tool = listed.reviewed.get_mut(name)?;
        if tool.pin != Pin::Reviewed
            && let Ok(again) = self.pins.review(server, &listed.declared, &listed.live)
        {
            *tool = again.into_iter().find(|again| again.name == name)?;
        }
        Some(tool.clone())
    }

    pub fn pinned_names(&self, server: &str) -> Vec<String> {
        let lock = self.pins.read().ok().flatten();
        let pinned = lock.and_then(|mut lock| lock.servers.remove(server));
        pinned.map_or_else(Vec::new, |pinned| pinned.tools.into_keys().collect())
    }

    fn servers(&self) -> MutexGuard<'_, HashMap<String, Listed>> {
        self.servers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether one pin would cover both definitions.
pub fn are_same(one: &Value, other: &Value) -> bool {
    Definition::new(one.clone()).is_same_as(&Definition::new(other.clone()))
}
