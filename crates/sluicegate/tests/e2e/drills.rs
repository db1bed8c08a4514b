//! What a team would rehearse before trusting the gate, run against `examples/support-desk`.

use serde_json::json;

use crate::rig::{SupportDesk, assert_ran};

#[test]
fn an_approved_refund_is_paid_once() {
    let desk = SupportDesk::new();
    let mut client = desk.connect();
    let refund = SupportDesk::refund("acme-1003", 900, "acct-2");
    let id = SupportDesk::ask_for_refund(&mut client, &refund);
    assert!(desk.received("refund_order").is_empty());

    desk.rig.ok(&["approve", &id, "--yes"]);
    assert_ran(&client.call("refund_order", refund));
    let paid = json!({"order_id": "acme-1003", "cents": 90000, "account": "acct-2"});
    assert_eq!(desk.refunds(), [paid]);
}
