//! A subagent that reaches the desk with a delegated token.

use serde_json::json;

use super::{PAYROLL, REFUND, assert_refunded, large, stopped};
use crate::fleet::served::{HOST, Served};
use crate::rig::{SupportDesk, assert_ran};

#[test]
fn a_subagent_has_only_the_delegated_tools_and_fields_until_it_is_handed_back() {
    let desk = SupportDesk::new();
    let served = Served::start(desk.rig.command(&["serve"]));
    let staff = json!({"user": "staff", "tenant": "acme"});
    let opened = served.post(HOST, "/v1/sessions", staff);
    let [parent_id, parent] = ["session_id", "agent_token"].map(|it| opened[it].as_str().unwrap());
    let rights = json!({"tools": ["desk.get_order", "desk.export_payroll"]});
    let made = served.post(
        parent,
        &format!("/v1/sessions/{parent_id}/delegate"),
        rights,
    );
    let [child_id, child] = ["session_id", "agent_token"].map(|it| made[it].as_str().unwrap());

    let order = json!({"order_id": "acme-1003"});
    assert_ran(&served.call_tool(child, "get_order", order.clone()));
    let refund = served.call_tool(child, REFUND, large());
    stopped(&desk, &refund, "deny OUT_OF_SCOPE");
    assert_refunded(&desk, &[]);

    let salaries = json!({"tenant": "acme", "limit": 1, "fields": ["salary"]});
    let export = served.call_tool(child, PAYROLL, salaries.clone());
    stopped(&desk, &export, "deny SENSITIVE_FIELD");
    assert!(desk.received(PAYROLL).is_empty());
    assert_ran(&served.call_tool(parent, PAYROLL, salaries));

    let hand_back = format!("/v1/sessions/{child_id}/hand-back");
    served.post(child, &hand_back, json!({}));
    let late = served.call_tool(child, "get_order", order);
    stopped(&desk, &late, "deny SESSION_ENDED");
    assert_eq!(desk.received("get_order").len(), 1);
}
