//! `sluicegate mcp`: first as a gateway, then as a door to the monitor.

mod approvals;
mod containment;
mod conversions;
mod elicitation;
mod eras;
mod limits;
mod names;
mod notices;
mod outcomes;
mod passthrough;
mod pins;
mod policy;
mod questions;
mod reload;
mod schemas;
mod secrets;
mod shutdown;
mod supervision;

use serde_json::{Value, json};

use crate::rig::{Client, Era, Fixture, Rig};

/// Each pair of a client's era and a server's.
const ERAS: [(Era, Era); 4] = [
    (Era::Legacy, Era::Legacy),
    (Era::Legacy, Era::Modern),
    (Era::Modern, Era::Legacy),
    (Era::Modern, Era::Modern),
];

/// A gateway in front of one server, whose tools only read.
fn bridge((client, server): (Era, Era), mut script: Value) -> (Rig, Fixture, Client) {
    println!("a {client:?} client and a {server:?} server");
    script["era"] = server.name().into();
    let rig = Rig::new("");
    let fixture = rig.reader("one", script, "");
    let client = rig.connect(client);
    (rig, fixture, client)
}

fn echo() -> Value {
    json!({"tools": {"echo": {}}})
}

const MAIL_CONTRACTS: &str = r#"
tools.inbox.effects = ["read"]
tools.contacts = { effects = ["read"], returns = { trust = "own" }, vouches = { "$.contacts[*]" = "address" } }
tools.send = { effects = ["send"], targets = { "$.to[*]" = "address" } }
"#;

/// A mail server. `send` is stopped unless its recipients are vouched for.
fn mail(rig: &Rig, settings: &str) -> Fixture {
    let contacts =
        json!({"content": [], "structuredContent": {"contacts": ["sales@partner.example"]}});
    let to = json!({"type": "array", "items": {"type": "string"}});
    let script = json!({"tools": {
        "inbox": {},
        "contacts": {"steps": [{"result": contacts}]},
        "send": {"inputSchema": {"type": "object", "properties": {"to": to}, "required": ["to"]}},
    }});
    rig.server("mail", script, &format!("{MAIL_CONTRACTS}{settings}"))
}

fn letter(to: &str) -> Value {
    json!({"to": [to], "body": "the figures"})
}

/// The arguments of each `send` that reached the server.
fn sent(server: &Fixture) -> Vec<Value> {
    let sends = server
        .calls()
        .into_iter()
        .filter(|call| call["name"] == "send");
    sends.map(|mut call| call["arguments"].take()).collect()
}

/// Asserts that a call was stopped with this decision and reason, and gives its decision id.
#[track_caller]
fn stopped(result: &Value, decision: &str, reason: &str) -> String {
    let card = crate::rig::decision(result);
    assert!(
        card["decision"] == decision && card["reason_code"] == reason,
        "{result}"
    );
    card["decision_id"].as_str().unwrap().to_owned()
}
