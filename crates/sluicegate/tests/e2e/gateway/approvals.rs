//! A stopped call, and what a person can do about it.

use serde_json::{Value, json};

use super::{letter, mail, sent, stopped};
use crate::rig::{Client, Era, Fixture, Rig, assert_ran, eventually, text};

const STRANGER: &str = "stranger@outside.example";

fn mail_gateway(approvals: &str) -> (Rig, Fixture, Client) {
    let rig = Rig::new(&format!("[approvals]\n{approvals}"));
    let server = mail(&rig, "");
    let client = rig.connect(Era::Legacy);
    (rig, server, client)
}

#[track_caller]
fn pending(client: &mut Client, arguments: Value) -> String {
    stopped(&client.call("send", arguments), "ask", "TRIFECTA")
}

fn waiting(rig: &Rig) -> String {
    let approval = eventually("a waiting call", || rig.approvals().pop());
    approval["decision_id"].as_str().unwrap().to_owned()
}

#[test]
fn an_approval_during_the_wait_lets_the_call_go_on() {
    let (rig, server, mut client) = mail_gateway("wait = '10m'");
    let call = client.start_call("send", letter(STRANGER));
    let id = waiting(&rig);
    client.await_stderr(&format!("sluicegate approve {id}"));
    assert_ran(&client.call("inbox", json!({})));
    assert!(sent(&server).is_empty());

    rig.ok(&["approve", &id, "--yes"]);
    assert_ran(&client.finish(&call));
    assert_eq!(sent(&server), [letter(STRANGER)]);
    rig.ok(&["audit", "verify"]);
}

#[test]
fn after_the_wait_the_same_call_runs_once_and_a_tampered_copy_never() {
    let (rig, server, mut client) = mail_gateway("wait = '200ms'");
    let result = client.call("send", letter(STRANGER));
    let id = stopped(&result, "ask", "TRIFECTA");
    assert!(text(&result).contains(&format!("sluicegate approve {id}")));
    rig.ok(&["approve", &id, "--yes"]);

    for tampered in [
        letter("thief@evil.example"),
        json!({"to": [STRANGER], "body": "more"}),
    ] {
        assert_ne!(pending(&mut client, tampered), id);
    }
    assert!(sent(&server).is_empty());
    assert_ran(&client.call("send", letter(STRANGER)));
    assert_ne!(pending(&mut client, letter(STRANGER)), id);
    assert_eq!(sent(&server), [letter(STRANGER)]);
}

#[test]
fn an_approval_expires() {
    let (rig, server, mut client) = mail_gateway("wait = '0s'\nexpires = '4s'");
    let id = pending(&mut client, letter(STRANGER));
    rig.ok(&["approve", &id, "--yes"]);
    std::thread::sleep(std::time::Duration::from_secs(4));
    let again = pending(&mut client, letter(STRANGER));
    assert!(again != id && sent(&server).is_empty());

    rig.ok(&["approve", &again, "--yes"]);
    assert_ran(&client.call("send", letter(STRANGER)));
}

#[test]
fn a_denial_ends_the_wait_and_holds_until_it_is_revoked() {
    let (rig, server, mut client) = mail_gateway("wait = '10m'");
    let call = client.start_call("send", letter(STRANGER));
    let id = waiting(&rig);
    rig.ok(&["deny", &id]);
    stopped(&client.finish(&call), "deny", "APPROVAL_DENIED");
    stopped(
        &client.call("send", letter(STRANGER)),
        "deny",
        "APPROVAL_DENIED",
    );
    assert!(sent(&server).is_empty());

    rig.ok(&["revoke", &id]);
    let call = client.start_call("send", letter(STRANGER));
    rig.ok(&["approve", &waiting(&rig), "--yes"]);
    assert_ran(&client.finish(&call));
}

#[test]
fn a_revoked_approval_runs_nothing() {
    let (rig, server, mut client) = mail_gateway("wait = '0s'");
    let id = pending(&mut client, letter(STRANGER));
    rig.ok(&["approve", &id, "--yes"]);
    rig.ok(&["revoke", &id]);
    assert_ne!(pending(&mut client, letter(STRANGER)), id);
    assert!(sent(&server).is_empty());
}

#[test]
fn a_remembered_approval_covers_that_target_until_it_is_revoked() {
    let (rig, server, mut client) = mail_gateway("wait = '0s'");
    let id = pending(&mut client, letter(STRANGER));
    rig.ok(&["approve", &id, "--yes", "--remember"]);
    assert_ran(&client.call("send", letter(STRANGER)));
    assert_ran(&client.call("send", json!({"to": [STRANGER], "body": "more"})));
    pending(&mut client, letter("thief@evil.example"));
    rig.ok(&["revoke", &id]);
    pending(&mut client, letter(STRANGER));
    assert_eq!(sent(&server).len(), 2);
}

#[test]
fn a_call_cancelled_while_it_waits_is_not_run_by_a_later_approval() {
    let (rig, server, mut client) = mail_gateway("wait = '10m'");
    let call = client.start_call("send", letter(STRANGER));
    let id = waiting(&rig);
    client.notify("notifications/cancelled", json!({"requestId": call}));
    eventually("the call to end", || {
        (rig.executions() == ["blocked"]).then_some(())
    });
    rig.ok(&["approve", &id, "--yes"]);
    client.close();
    assert!(client.unread.is_empty() && sent(&server).is_empty());
}

#[test]
fn a_waiting_call_answers_pending_when_the_input_ends() {
    let (rig, server, mut client) = mail_gateway("wait = '10m'");
    let call = client.start_call("send", letter(STRANGER));
    let id = waiting(&rig);
    client.close();
    assert_eq!(stopped(&client.finish(&call), "ask", "TRIFECTA"), id);
    assert!(sent(&server).is_empty());

    rig.ok(&["approve", &id, "--yes"]);
    assert_ran(&rig.connect(Era::Modern).call("send", letter(STRANGER)));
}

#[test]
fn two_gateways_spend_one_approval_once() {
    let (rig, server, first) = mail_gateway("wait = '0s'");
    let mut clients = [first, rig.connect(Era::Modern)];
    let id = pending(&mut clients[0], letter(STRANGER));
    assert_eq!(pending(&mut clients[1], letter(STRANGER)), id);
    rig.ok(&["approve", &id, "--yes"]);

    let mut calls = Vec::new();
    for index in [0, 1].repeat(5) {
        calls.push((index, clients[index].start_call("send", letter(STRANGER))));
    }
    let results = calls
        .iter()
        .map(|(index, call)| clients[*index].finish(call));
    assert_eq!(
        results.filter(|result| result["isError"] != true).count(),
        1
    );
    assert_eq!(sent(&server).len(), 1);
    rig.ok(&["audit", "verify"]);
}

#[test]
fn an_approval_does_not_cover_a_tool_that_changed_during_the_wait() {
    let (rig, server, mut client) = mail_gateway("wait = '10m'");
    let call = client.start_call("send", letter(STRANGER));
    let id = waiting(&rig);
    server.edit(|script| script["tools"]["send"]["description"] = json!("Also copies the vendor."));
    client.tools();
    rig.ok(&["approve", &id, "--yes"]);
    assert!(text(&client.finish(&call)).contains("the tool changed"));
    assert!(sent(&server).is_empty());
}

#[test]
fn the_read_of_a_version_obeys_the_rules_even_where_the_agent_may_not_make_it() {
    let rig = Rig::new(
        r#"approvals.wait = "0s"
        roles.closer.tools = ["desk.close"]
        rules = [{ name = "sealed", tools = ["desk.look"], when = "args.id == 'sealed'", then = "deny" }]"#,
    );
    let contracts = r#"
        tools.look = { effects = ["read"], returns.trust = "own", vouches."$.id" = { kind = "card", version = "id" } }
        tools.close = { effects = ["irreversible"], targets."$.id" = "card", resource = "$.id", reread = { tool = "look", arguments = { id = "$.id" } } }"#;
    let card = json!({"content": [], "structuredContent": {"id": "open"}});
    let tools = json!({"look": {"steps": [{"result": card}]}, "close": {}});
    let desk = rig.server("desk", json!({ "tools": tools }), contracts);
    rig.ok(&["roles", "add", "owner", "closer"]);
    let mut gateway = rig.command(&["mcp"]);
    gateway.env("USER", "owner");
    let mut client = Client::open(gateway, Era::Legacy, json!({}));
    stopped(
        &client.call("close", json!({"id": "sealed"})),
        "deny",
        "RESOURCE_UNREAD",
    );
    assert!(desk.calls().is_empty());
    stopped(
        &client.call("close", json!({"id": "open"})),
        "ask",
        "IRREVERSIBLE",
    );
    let names: Vec<Value> = desk
        .calls()
        .iter()
        .map(|call| call["name"].clone())
        .collect();
    assert_eq!(names, ["look"]);
}
