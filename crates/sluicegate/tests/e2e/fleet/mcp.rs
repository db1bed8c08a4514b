//! `/mcp` behind a balancer that sends each request to any replica.

use std::io::Write;

use serde_json::{Value, json};

use super::Fleet;
use super::served::{HOST, Reply, Served, request};
use crate::rig::{assert_ran, decision};

const CONTRACTS: &str = r#"
tools.vault = { effects = ["read"], returns = { secrecy = "secret" } }
tools.send = { effects = ["send"], targets = { "$.to" = "address" } }
"#;

fn call(replica: &Served, token: &str, session: &str, tool: &str) -> Value {
    let params = json!({"name": tool, "arguments": {"to": "lead@corp.example"}});
    let mut reply = post(replica, token, session, "tools/call", params);
    assert_eq!(reply.status, 200, "{reply:?}");
    reply.json["result"].take()
}

fn post(replica: &Served, token: &str, session: &str, method: &str, params: Value) -> Reply {
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    let headers = format!("\r\n{session}\r\n");
    let text = request(token, "/mcp", Some(&body)).replacen("\r\n", &headers, 1);
    let mut stream = replica.connect().unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    Reply::read(stream)
}

#[test]
fn a_clients_token_session_and_labels_hold_on_both_replicas() {
    let fleet = Fleet::new();
    let script = json!({"tools": {"vault": {}, "send": {}}});
    let mail = fleet.rig.server("mail", script, CONTRACTS);
    let (one, two) = (fleet.replica("one"), fleet.replica("two"));
    let mut issuing = fleet.command("laptop", &["token", "ana"]);
    let token = issuing.env("SLUICEGATE_HOST_TOKEN", HOST).output().unwrap();
    let token = std::str::from_utf8(&token.stdout).unwrap().trim();
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}});
    let welcome = post(&one, token, "Accept: */*", "initialize", hello);
    let mut headers = welcome.head.lines();
    let session = headers
        .find(|line| line.starts_with("mcp-session-id:"))
        .unwrap();

    assert_ran(&call(&two, token, session, "send"));
    assert_ran(&call(&one, token, session, "vault"));
    let stopped = call(&two, token, session, "send");
    assert_eq!(decision(&stopped)["reason_code"], "SECRET_EGRESS");
    assert_eq!(mail.calls().len(), 2);

    one.answer(
        decision(&stopped)["decision_id"].as_str().unwrap(),
        "approve",
    );
    assert_ran(&call(&one, token, session, "send"));
    decision(&call(&two, token, session, "send"));
    assert_eq!(mail.calls().len(), 3);
}
