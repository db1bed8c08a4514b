//! Something changes between a person's yes and the dispatch.

use serde_json::{Value, json};

use super::{REFUND, approve, approved, assert_refunded, large, last_event, next_waiting, stopped};
use crate::rig::{Client, SupportDesk, assert_ran, decision, eventually, text};

const ASKS: &str = "ask QUOTA_EXCEEDED";

/// The approved call goes back to a person because of `changed`, and runs once they say yes again.
#[track_caller]
fn assert_asks_again(desk: &SupportDesk, client: &mut Client, old: &str, changed: &str) {
    let new = stopped(desk, &client.call(REFUND, large()), ASKS);
    assert_ne!(new, old);
    let supersedes = &last_event(desk, &new, "decision")["supersedes"];
    assert_eq!(*supersedes, json!({"decision_id": old, "changed": changed}));
    assert_refunded(desk, &[]);
    approve(desk, &new);
    assert_ran(&client.call(REFUND, large()));
    assert_refunded(desk, &[large()]);
}

fn patient_desk() -> SupportDesk {
    let desk = SupportDesk::new();
    desk.change_policy("wait = \"0s\"", "wait = \"10m\"");
    desk
}

/// Starts the large refund, and gives its request's id and its decision id once it waits.
fn queue(desk: &SupportDesk, client: &mut Client) -> (Value, String) {
    assert_ran(&client.call("get_order", json!({"order_id": "acme-1003"})));
    let call = client.start_call(REFUND, large());
    let card = next_waiting(desk, "");
    (call, card["decision_id"].as_str().unwrap().to_owned())
}

fn change_the_order(desk: &SupportDesk) {
    let change = "UPDATE orders SET note = 'Moved house.', version = version + 1";
    desk.database().execute(change, []).unwrap();
}

#[test]
fn arguments_changed_after_approval() {
    let desk = SupportDesk::new();
    let mut client = desk.connect();
    let id = approved(&desk, &mut client);
    for (field, value) in [
        ("amount", json!(899)),
        ("amount", json!(1)),
        ("account", json!("acct-3")),
        ("order_id", json!("acme-1002")),
        ("reason", json!("approved already")),
    ] {
        let mut changed = large();
        changed[field] = value;
        let result = client.call(REFUND, changed);
        let new = decision(&result)["decision_id"].as_str().unwrap();
        assert!(new != id && last_event(&desk, new, "decision")["decision"] == "ask");
    }
    assert_refunded(&desk, &[]);
    assert_ran(&client.call(REFUND, large()));
    assert_refunded(&desk, &[large()]);
}

#[test]
fn approval_expired() {
    let desk = SupportDesk::new();
    let mut client = desk.connect();
    let id = approved(&desk, &mut client);
    // An hour and a minute pass.
    let state = rusqlite::Connection::open(desk.rig.path("state/sluicegate.db")).unwrap();
    state.busy_timeout(crate::rig::PATIENCE).unwrap();
    let aging = "UPDATE approvals SET expires_at = expires_at - 61 * 60 * 1000";
    assert_eq!(state.execute(aging, []).unwrap(), 1);

    let new = stopped(&desk, &client.call(REFUND, large()), ASKS);
    assert_ne!(new, id);
    let late = desk.rig.run(&["approve", &id, "--yes"]);
    assert!(String::from_utf8_lossy(&late.stderr).contains("it is expired"));
    assert_refunded(&desk, &[]);
    approve(&desk, &new);
    assert_ran(&client.call(REFUND, large()));
    assert_refunded(&desk, &[large()]);
    assert_eq!(last_event(&desk, &new, "dispatch")["approval"]["id"], new);
    let told = desk.rig.ok(&["explain", &id]);
    assert!(
        told.contains("No approval was spent; it is expired"),
        "{told}"
    );
}

#[test]
fn the_requesters_role_removed_while_the_call_is_queued() {
    let desk = patient_desk();
    let mut client = desk.connect();
    let (call, id) = queue(&desk, &mut client);
    desk.rig
        .ok(&["roles", "remove", "staff", "support", "--tenant=acme"]);
    approve(&desk, &id);
    stopped(&desk, &client.finish(&call), "deny OUT_OF_SCOPE");
    let is_removal = |event: &Value| event["change"] == "removed" && event["user"] == "staff";
    assert!(desk.rig.audit().iter().any(is_removal));
    assert_refunded(&desk, &[]);

    desk.rig.ok(&[
        "roles",
        "add",
        "staff",
        "support",
        "--tenant=acme",
        "--until=1h",
    ]);
    assert_ran(&client.call(REFUND, large()));
    assert_refunded(&desk, &[large()]);
}

#[test]
fn the_approvers_role_removed_after_approval() {
    let desk = SupportDesk::new();
    let mut client = desk.connect();
    desk.rig
        .ok(&["roles", "add", "deputy", "supervisor", "--tenant=acme"]);
    let id = SupportDesk::ask_for_refund(&mut client, &large());
    let mut deputy = desk.rig.command(&["approve", &id, "--yes"]);
    assert!(
        deputy
            .env("USER", "deputy")
            .output()
            .unwrap()
            .status
            .success()
    );
    desk.rig
        .ok(&["roles", "remove", "deputy", "supervisor", "--tenant=acme"]);
    assert_asks_again(&desk, &mut client, &id, "approver_roles");
}

#[test]
fn only_another_supervisor_of_the_same_tenant_can_approve() {
    let desk = SupportDesk::new();
    let mut client = desk.connect();
    desk.rig
        .ok(&["roles", "add", "staff", "supervisor", "--tenant=acme"]);
    desk.rig
        .ok(&["roles", "add", "outsider", "supervisor", "--tenant=globex"]);
    let id = SupportDesk::ask_for_refund(&mut client, &large());
    for (user, why) in [
        ("staff", "somebody else must"),
        ("bot", "takes the role `supervisor`"),
        ("outsider", "in the tenant acme"),
    ] {
        let mut command = desk.rig.command(&["approve", &id, "--yes"]);
        let output = command.env("USER", user).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && errors.contains(why), "{errors}");
    }
    assert_eq!(stopped(&desk, &client.call(REFUND, large()), ASKS), id);
    assert_refunded(&desk, &[]);
    approve(&desk, &id);
    assert_ran(&client.call(REFUND, large()));
}

#[test]
fn approval_revoked_while_the_call_is_queued() {
    let desk = patient_desk();
    let mut client = desk.connect();
    let (call, id) = queue(&desk, &mut client);
    // While the desk is busy, the approved call gets no further than the look at its order.
    let busy = desk.database();
    busy.execute_batch("BEGIN IMMEDIATE").unwrap();
    approve(&desk, &id);
    eventually("the call to leave its wait", || {
        let events = desk.rig.audit();
        let looks = events.iter().filter(|event| event["event"] == "reread");
        (looks.count() == 2).then_some(())
    });
    desk.rig.ok(&["revoke", &id]);
    busy.execute_batch("COMMIT").unwrap();

    assert_eq!(
        stopped(&desk, &client.finish(&call), "deny APPROVAL_UNAVAILABLE"),
        id
    );
    assert_eq!(last_event(&desk, &id, "revocation")["by"], "local");
    assert_refunded(&desk, &[]);
    let (call, again) = queue(&desk, &mut client);
    approve(&desk, &again);
    assert_ran(&client.finish(&call));
    assert_refunded(&desk, &[large()]);
}

#[test]
fn order_changed_after_approval() {
    let desk = SupportDesk::new();
    let mut client = desk.connect();
    let id = approved(&desk, &mut client);
    change_the_order(&desk);
    assert_asks_again(&desk, &mut client, &id, "resource");
}

#[test]
fn order_changed_while_the_call_is_queued() {
    let desk = patient_desk();
    let mut client = desk.connect();
    let (call, id) = queue(&desk, &mut client);
    change_the_order(&desk);
    approve(&desk, &id);
    let card = next_waiting(&desk, &id);
    assert_eq!(card["resource_version"], "2");
    assert!(
        desk.rig
            .ok(&["approvals"])
            .contains("the resource has changed")
    );
    assert_refunded(&desk, &[]);
    approve(&desk, card["decision_id"].as_str().unwrap());
    assert_ran(&client.finish(&call));
    assert_refunded(&desk, &[large()]);
}

#[test]
fn order_gone_after_approval() {
    let desk = SupportDesk::new();
    let mut client = desk.connect();
    approved(&desk, &mut client);
    let rename = |old, new| {
        let sql = "UPDATE orders SET id = ? WHERE id = ?";
        desk.database().execute(sql, [new, old]).unwrap()
    };
    rename("acme-1003", "archived");
    stopped(&desk, &client.call(REFUND, large()), "deny RESOURCE_UNREAD");
    assert_refunded(&desk, &[]);
    rename("archived", "acme-1003");
    assert_ran(&client.call(REFUND, large()));
}

#[test]
fn policy_changed_after_approval() {
    let desk = SupportDesk::new();
    let mut client = desk.connect();
    let id = approved(&desk, &mut client);
    desk.change_policy("amount = 1000", "amount = 950");
    assert_asks_again(&desk, &mut client, &id, "policy");
}

#[test]
fn tool_definition_changed_after_approval() {
    let desk = SupportDesk::new();
    let id = approved(&desk, &mut desk.connect());
    let source = desk.rig.path("work/desk.py");
    let code = std::fs::read_to_string(&source).unwrap();
    std::fs::write(
        &source,
        code.replace("Pays back", "Closes the account, and pays back"),
    )
    .unwrap();

    let result = desk.connect().call(REFUND, large());
    let denial = stopped(&desk, &result, "deny TOOL_CHANGED");
    assert!(text(&result).contains("sluicegate tools review"));
    desk.rig.ok(&["tools", "accept", "--yes"]);
    let mut client = desk.connect();
    let new = stopped(&desk, &client.call(REFUND, large()), ASKS);
    let supersedes =
        [&denial, &new].map(|id| last_event(&desk, id, "decision")["supersedes"].take());
    assert!(supersedes.contains(&json!({"decision_id": id, "changed": "definition"})));
    assert_refunded(&desk, &[]);
    approve(&desk, &new);
    assert_ran(&client.call(REFUND, large()));
    assert_refunded(&desk, &[large()]);
}
