//! The client's first request: it starts the servers, and is answered on behalf of them all.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::Gateway;
use super::caller::{self, Caller};
use super::guard::Topic;
use super::server::Server;
use crate::lock;
use crate::message::{Object, member};
use crate::protocol::{self, Era, LEGACY_VERSIONS, META_SERVER, MODERN_VERSION};
use crate::upstream::Greeting;

/// How long the opening request waits for the servers' instructions.
const INSTRUCTIONS_PATIENCE: Duration = Duration::from_secs(4);

impl Gateway {
    pub(super) fn start_servers(&self, caller: &Caller, params: &Object) {
        let mut supervisors = lock(&self.supervisors);
        let only_a_ping =
            caller.era == Era::Legacy && caller.client.legacy_capabilities().is_none();
        if supervisors.is_some() || only_a_ping {
            return;
        }
        let supervisors = supervisors.insert(JoinSet::new());
        self.catalog.begin_grace();
        supervisors.spawn(self.follow_offers());
        for server in &self.servers {
            let mut capabilities = caller::mirror(&caller.capabilities, server.entry.sampling);
            // A server caches the roots that it is given, so declare none if it serves several clients.
            if let (false, Some(declared)) = (caller.client.is_sole, capabilities.as_object_mut()) {
                declared.shift_remove("roots");
            }
            let greeting = Greeting {
                era: caller.era,
                legacy_version: legacy_version(params),
                capabilities,
            };
            supervisors.spawn(Arc::clone(server).supervise(greeting, self.stopping.subscribe()));
        }
    }

    /// The result of `initialize` or `server/discover`.
    pub(super) async fn welcome(&self, caller: &Caller, params: &Object) -> Value {
        let all_started = async {
            for server in &self.servers {
                server.started().await;
            }
        };
        timeout(INSTRUCTIONS_PATIENCE, all_started).await.ok();
        let mut welcome = match caller.era {
            Era::Legacy => json!({
                "protocolVersion": legacy_version(params),
                "serverInfo": protocol::identity(),
            }),
            Era::Modern => json!({
                "supportedVersions": [MODERN_VERSION],
                "_meta": {META_SERVER: protocol::identity()},
            }),
        };
        // A server may arrive late, and capabilities cannot be added then.
        welcome["capabilities"] = json!({
            "tools": {"listChanged": true},
            "prompts": {"listChanged": true},
            "resources": {"listChanged": true, "subscribe": true},
            "completions": {},
            "logging": {},
        });
        let sections = self
            .servers
            .iter()
            .filter_map(|server| self.instructions(server));
        let instructions = sections.collect::<Vec<_>>().join("\n\n");
        if !instructions.is_empty() {
            welcome["instructions"] = instructions.into();
        }
        welcome
    }

    fn instructions(&self, server: &Server) -> Option<String> {
        let mut instructions = server.current()?.welcome.get("instructions")?.clone();
        server.inspect(Topic::Itself, &mut instructions).ok()?;
        let text = instructions.as_str().filter(|text| !text.is_empty())?;
        Some(match self.servers.len() {
            1 => text.to_owned(),
            _ => format!("# {}\n{text}", server.entry.name),
        })
    }
}

/// The revision that `initialize` asks for if it is known, or else the newest legacy one.
fn legacy_version(params: &Object) -> &'static str {
    let requested = member(params, "protocolVersion");
    let known = LEGACY_VERSIONS.into_iter().find(|known| requested == known);
    known.unwrap_or(LEGACY_VERSIONS[0])
}
