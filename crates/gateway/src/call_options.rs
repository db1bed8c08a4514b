//! Options that go with a call, from the client's `_meta` or from the command that started the gateway.

use serde_json::{Map, Value};
use sluicegate_core::{Effect, Undoing};
use sluicegate_mcp::Stopped;
use sluicegate_monitor::{Policy, ToolCall};

use crate::permit::GRANT;

const IDEMPOTENCY_KEY: &str = "dev.sluicegate/idempotency_key";
const DRY_RUN: &str = "dev.sluicegate/dry_run";

/// The options that apply to every call through one door.
#[derive(Default)]
pub struct CallOptions {
    /// Only reads and fetches are sent.
    pub dry_run: bool,
    pub undoes: Option<Undoing>,
    /// The roles that the caller's token states.
    pub roles: Option<Vec<String>>,
    /// The client is on another machine, so it must not claim a call that a local hook has permitted.
    pub is_remote: bool,
}

impl CallOptions {
    /// An unknown key in `meta` stops the call, since a misspelt dry run must not be a real one.
    pub fn apply(
        &self,
        policy: &Policy,
        call: &mut ToolCall,
        meta: Map<String, Value>,
    ) -> Result<(), Stopped> {
        let changes_nothing = |effect: &Effect| matches!(effect, Effect::Read | Effect::Fetch);
        call.dry_run = self.dry_run
            && !(policy.contract_of(call))
                .is_some_and(|it| it.effects().iter().all(changes_nothing));
        call.undoes.clone_from(&self.undoes);
        call.stated_roles.clone_from(&self.roles);
        for (key, value) in meta {
            match (key.as_str(), value) {
                (IDEMPOTENCY_KEY, Value::String(key)) => call.idempotency_key = Some(key),
                (DRY_RUN, Value::Bool(is_dry)) => call.dry_run |= is_dry,
                // A grant from the client is dropped: the server gets only one that this gateway
                // signed.
                (GRANT, _) => {}
                _ => {
                    return Err(format!(
                        "Nothing was sent: `_meta` may hold a string under `{IDEMPOTENCY_KEY}` and a boolean under `{DRY_RUN}`, but not this `{key:.64}`."
                    )
                    .into());
                }
            }
        }
        Ok(())
    }
}
