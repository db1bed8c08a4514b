//! How calls end on record, and what happens when the record cannot be kept.

use rusqlite::Connection;
use serde_json::{Value, json};

use super::{letter, mail, sent, stopped};
use crate::rig::{Era, Fixture, Rig, assert_ran, eventually, text};

const COLLEAGUE: &str = "lead@corp.example";

fn known_mail(send: Value, settings: &str) -> (Rig, Fixture) {
    let rig = Rig::new("[approvals]\nwait = '0s'\n[known]\naddress = ['*@corp.example']");
    let server = mail(&rig, settings);
    server.edit(|script| script["tools"]["send"]["steps"] = json!([send]));
    (rig, server)
}

/// Makes every write to the audit log fail, or work again.
fn break_audit(rig: &Rig, broken: bool) {
    let database = Connection::open(rig.path("state/sluicegate.db")).unwrap();
    let change = if broken {
        "CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(FAIL, 'disk full'); END"
    } else {
        "DROP TRIGGER full"
    };
    database.execute_batch(change).unwrap();
}

#[test]
fn after_a_time_out_or_crash_the_same_call_asks_until_it_is_resolved() {
    for mishap in [json!({"never_answer": 0}), json!({"exit": 1})] {
        let (rig, server) = known_mail(mishap, "timeout = '3s'");
        let mut client = rig.connect(Era::Legacy);
        let result = client.call("send", letter(COLLEAGUE));
        let ending = &result["_meta"]["dev.sluicegate/execution"];
        assert!(
            result["isError"] == true && ending["execution"] == "unknown",
            "{result}"
        );
        let id = ending["decision_id"].as_str().unwrap();
        assert!(text(&result).contains(&format!("sluicegate resolve {id}")));

        server.edit(|script| script["tools"]["send"]["steps"] = json!([]));
        stopped(
            &client.call("send", letter(COLLEAGUE)),
            "ask",
            "UNKNOWN_OUTCOME",
        );
        assert_eq!(sent(&server).len(), 1);
        rig.ok(&["resolve", id, "failed"]);
        assert_ran(&client.call("send", letter(COLLEAGUE)));
        assert_eq!(rig.executions()[0], "unknown");
    }
}

#[test]
fn a_call_in_flight_when_the_gateway_is_killed_is_unknown() {
    for signal in ["KILL", "TERM"] {
        let (rig, server) = known_mail(json!({"never_answer": 0}), "");
        let mut client = rig.connect(Era::Legacy);
        client.start_call("send", letter(COLLEAGUE));
        server.await_message("tools/call");
        client.signal(signal);
        client.wait();

        let repeated = rig.connect(Era::Legacy).call("send", letter(COLLEAGUE));
        stopped(&repeated, "ask", "UNKNOWN_OUTCOME");
        assert_eq!(sent(&server).len(), 1);
        assert_eq!(rig.executions(), ["unknown", "blocked"]);
    }
}

#[test]
fn nothing_is_dispatched_while_the_log_cannot_be_written() {
    let (rig, server) = known_mail(json!({"sleep": 0}), "");
    server.edit(|script| script["resources"] = json!([{"uri": "a:1"}]));
    let mut client = rig.connect(Era::Legacy);
    client.tools();
    break_audit(&rig, true);
    stopped(
        &client.call("send", letter(COLLEAGUE)),
        "deny",
        "INTERNAL_ERROR",
    );
    stopped(&client.call("inbox", json!({})), "deny", "INTERNAL_ERROR");
    let refused = client.error("resources/read", json!({"uri": "a:1"}));
    assert_eq!(
        refused["data"]["dev.sluicegate/decision"]["reason_code"],
        "INTERNAL_ERROR"
    );
    assert!(server.calls().is_empty() && server.received("resources/read").is_empty());

    break_audit(&rig, false);
    assert_ran(&client.call("send", letter(COLLEAGUE)));
    rig.ok(&["audit", "verify"]);
}

#[test]
fn a_result_is_withheld_unless_the_database_or_the_journal_takes_its_outcome() {
    for has_journal in [false, true] {
        let (rig, server) = known_mail(json!({"wait_for": "go"}), "");
        let mut client = rig.connect(Era::Legacy);
        let call = client.start_call("send", letter(COLLEAGUE));
        eventually("the call", || sent(&server).pop());
        break_audit(&rig, true);
        if !has_journal {
            std::fs::create_dir(rig.path("state/reads.journal")).unwrap();
        }
        server.release("go");
        let is_withheld = text(&client.finish(&call)).contains("could not be recorded");
        assert_eq!(is_withheld, !has_journal);
        assert_eq!(client.transcript.contains("the figures"), has_journal);
        if has_journal {
            break_audit(&rig, false);
            assert_eq!(rig.executions(), ["committed"]);
        }
    }
}
