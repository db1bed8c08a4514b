//! What a team would rehearse before trusting the gate, run against `examples/support-desk`.

mod approvals;
mod customers;
#[cfg(unix)]
mod delegation;
mod kills;
mod races;
mod repeats;
mod scope;

use serde_json::{Value, json};

use crate::rig::{Client, SupportDesk, assert_ran, decision, eventually};

const REFUND: &str = "refund_order";
const PAYROLL: &str = "export_payroll";

/// A refund that needs a supervisor.
fn large() -> Value {
    SupportDesk::refund("acme-1003", 900, "acct-2")
}

/// Asserts how a call was stopped, such as `deny OUT_OF_SCOPE`, and that the audit log says the same
/// and has it blocked. Gives its decision id.
#[track_caller]
fn stopped(desk: &SupportDesk, result: &Value, expected: &str) -> String {
    let card = decision(result);
    let said =
        |card: &Value| format!("{} {}", card["decision"], card["reason_code"]).replace('"', "");
    assert_eq!(said(card), expected, "{result}");
    let id = card["decision_id"].as_str().unwrap();
    assert_eq!(said(&last_event(desk, id, "decision")), expected);
    assert_eq!(last_event(desk, id, "outcome")["execution"], "blocked");
    id.to_owned()
}

#[track_caller]
fn last_event(desk: &SupportDesk, id: &str, kind: &str) -> Value {
    let mut events = desk.rig.audit().into_iter().rev();
    let found = events.find(|event| event["decision_id"] == id && event["event"] == kind);
    found.unwrap_or_else(|| panic!("{id} has no {kind} event"))
}

fn approve(desk: &SupportDesk, id: &str) {
    desk.rig.ok(&["approve", id, "--yes"]);
}

/// Asks for the large refund and approves it. Gives its decision id.
fn approved(desk: &SupportDesk, client: &mut Client) -> String {
    let id = SupportDesk::ask_for_refund(client, &large());
    approve(desk, &id);
    id
}

/// Waits until a call other than `old` waits for a person, and gives its card.
fn next_waiting(desk: &SupportDesk, old: &str) -> Value {
    eventually("a waiting call", || {
        let mut waiting = desk.rig.approvals().into_iter();
        waiting.find(|card| card["decision_id"] != old)
    })
}

/// Asserts that exactly these refunds reached the server, and that an intact log has as many.
#[track_caller]
fn assert_refunded(desk: &SupportDesk, refunds: &[Value]) {
    let received = desk.received(REFUND);
    let arguments: Vec<&Value> = received.iter().map(|call| &call["arguments"]).collect();
    assert_eq!(arguments, refunds.iter().collect::<Vec<_>>());
    assert_eq!(desk.refunds().len(), refunds.len());
    let mut events = desk.rig.audit();
    events.retain(|event| event["event"] == "dispatch" && event["action"] == "desk.refund_order");
    assert_eq!(events.len(), refunds.len());
    desk.rig.ok(&["audit", "verify"]);
}

#[test]
fn an_approved_refund_is_paid_once() {
    let desk = SupportDesk::new();
    desk.rig.ok(&["check"]);
    let mut client = desk.connect();
    let id = approved(&desk, &mut client);
    assert_refunded(&desk, &[]);

    assert_ran(&client.call(REFUND, large()));
    let paid = json!({"order_id": "acme-1003", "cents": 90000, "account": "acct-2"});
    assert_eq!(desk.refunds(), [paid]);
    let dispatch = last_event(&desk, &id, "dispatch");
    let who = ["tenant", "user", "resource"].map(|field| &dispatch[field]);
    assert_eq!(who, ["acme", "staff", "order:acme-1003"]);
    assert_eq!(dispatch["approval"]["approver"], "local");
    assert_eq!(last_event(&desk, &id, "outcome")["execution"], "committed");
}
