//! A permitted call on its way to a server, and the record of how it ended.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use sluicegate_mcp::{self as mcp, Reply, Stopped};
use sluicegate_monitor::{Error, Monitor, Outcome, Output, Permit};

/// The `_meta` key that says why a call was stopped.
pub const DECISION: &str = "dev.sluicegate/decision";
/// The `_meta` key that says how a permitted call ended without an answer.
const EXECUTION: &str = "dev.sluicegate/execution";

pub struct Dispatch {
    monitor: Arc<Monitor>,
    permit: Permit,
}

impl Dispatch {
    pub fn new(monitor: &Arc<Monitor>, permit: Permit) -> Self {
        let monitor = Arc::clone(monitor);
        Self { monitor, permit }
    }
}

impl mcp::Permit for Dispatch {
    fn arguments(&self) -> &Value {
        self.permit.arguments()
    }

    fn settle(self: Box<Self>, outcome: mcp::Outcome) -> Result<Reply, Stopped> {
        let Self { monitor, permit } = *self;
        let id = permit.card().decision_id.clone();
        let unanswered = |execution: &str, text: String| Stopped {
            text: monitor.policy().secrets().mask(&text).into_owned(),
            meta: Map::from_iter([(
                EXECUTION.to_owned(),
                json!({"execution": execution, "decision_id": id}),
            )]),
        };
        let unknown = |why: &str| {
            let text = format!(
                "The outcome of this call is unknown: {why}. It was not retried. If it changes \
                 anything, do not repeat it; ask the user to check whether it took effect and to \
                 run `sluicegate resolve {id} committed` or `failed`."
            );
            unanswered("unknown", text)
        };
        let unrecorded = |error: Error| unknown(&format!("it could not be recorded ({error})"));
        match outcome {
            mcp::Outcome::Answered(mut reply) => {
                let (Ok(content) | Err(content)) = &mut reply;
                disown(content);
                let is_result = reply.is_ok();
                let output = reply.map_or_else(Output::mcp_error, Output::mcp_result);
                let shown = monitor.deliver(permit, output).map_err(unrecorded)?.output;
                Ok(if is_result { Ok(shown) } else { Err(shown) })
            }
            mcp::Outcome::NotSent(why) => {
                monitor
                    .settle(permit, Outcome::Failed)
                    .map_err(unrecorded)?;
                Err(unanswered("failed", format!("Nothing was sent: {why}.")))
            }
            mcp::Outcome::Unknown(why) => {
                monitor
                    .settle(permit, Outcome::Unknown)
                    .map_err(unrecorded)?;
                Err(unknown(&why))
            }
            mcp::Outcome::Cancelled => {
                monitor
                    .settle(permit, Outcome::Cancelled)
                    .map_err(unrecorded)?;
                Err(unknown("the client cancelled it"))
            }
        }
    }
}

/// A server must not be able to speak in Sluicegate's name.
fn disown(content: &mut Value) {
    for place in ["_meta", "data"] {
        if let Some(Value::Object(members)) = content.get_mut(place) {
            members.retain(|key, _| !key.starts_with("dev.sluicegate/"));
        }
    }
}
