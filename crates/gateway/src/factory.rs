//! Makes a door, with its servers, for each principal of `sluicegate serve`.

use std::collections::BTreeMap;
use std::sync::Arc;

use sluicegate_mcp::{Backing, ServerSpec, Shared};
use sluicegate_monitor::{Monitor, SessionId};
use sluicegate_runtime::LiveMonitor;

use crate::call_options::CallOptions;
use crate::door::Door;
use crate::log::Log;
use crate::servers::server_spec;

pub struct DoorFactory {
    live: Arc<LiveMonitor>,
    /// The monitor at start-up. Its policy says how servers start, so that all principals get the same.
    at_start: Arc<Monitor>,
    log: Arc<Log>,
    /// The specs that all principals have in common: those of servers that run in no sandbox.
    common: BTreeMap<String, ServerSpec>,
}

impl DoorFactory {
    pub fn new(live: Arc<LiveMonitor>) -> anyhow::Result<Self> {
        let (at_start, context) = (live.current(), live.context());
        let (policy, mut common) = (at_start.policy(), BTreeMap::new());
        for (name, server) in policy.servers() {
            // A damaged lock file would otherwise show only as an empty list of tools.
            context.pins().read()?;
            if policy.sandbox_of(name).is_none()
                && let Ok(spec) = server_spec(policy, context, name, None)
            {
                let spec = match server.shared {
                    true => Shared::around(spec),
                    false => spec,
                };
                common.insert(name.clone(), spec);
            }
        }
        Ok(Self {
            log: Arc::new(Log::of_server()),
            live,
            at_start,
            common,
        })
    }

    /// `roles` are those that the caller's token states, if it states any.
    pub fn build(&self, session: &SessionId, roles: Option<Vec<String>>) -> Backing {
        let (policy, context) = (self.at_start.policy(), self.live.context());
        let door = Door::new(
            Arc::clone(&self.live),
            Arc::clone(&self.at_start),
            session.clone(),
            context.pins(),
            Arc::clone(&self.log),
        )
        .with_options(CallOptions {
            roles,
            is_remote: true,
            ..CallOptions::default()
        });
        let entries = door.entries(&[], |name| match self.common.get(name) {
            Some(spec) => Ok(spec.clone()),
            None => server_spec(policy, context, name, Some(session)),
        });
        (entries, Arc::new(door))
    }
}
