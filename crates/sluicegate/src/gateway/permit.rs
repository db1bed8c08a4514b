//! A permitted call on its way to a server, and the record of how it ended.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use sluicegate_mcp::{self as mcp, Reply, Stopped};
use sluicegate_monitor::{Monitor, Outcome, Permit};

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
        let record = |outcome: Outcome| {
            let recorded = monitor.settle(permit, outcome);
            recorded.map_err(|error| unknown(&format!("it could not be recorded ({error})")))
        };
        match outcome {
            mcp::Outcome::Answered(mut reply) => {
                let (Ok(content) | Err(content)) = &mut reply;
                monitor.contain(content);
                disown(content);
                record(outcome_of(&reply))?;
                Ok(reply)
            }
            mcp::Outcome::NotSent(why) => {
                record(Outcome::Failed)?;
                Err(unanswered("failed", format!("Nothing was sent: {why}.")))
            }
            mcp::Outcome::Unknown(why) => {
                record(Outcome::Unknown)?;
                Err(unknown(&why))
            }
            mcp::Outcome::Cancelled => {
                record(Outcome::Cancelled)?;
                Err(unknown("the client cancelled it"))
            }
        }
    }
}

fn outcome_of(reply: &Reply) -> Outcome<'_> {
    match reply {
        Ok(result) if result["isError"] != true => {
            let blocks = result["content"].as_array().into_iter().flatten();
            let first_text = || {
                blocks
                    .map(|block| &block["text"])
                    .find(|text| text.is_string())
            };
            let structured = Some(&result["structuredContent"]).filter(|found| !found.is_null());
            Outcome::Committed(structured.or_else(first_text).unwrap_or(&Value::Null))
        }
        _ => Outcome::Failed,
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
