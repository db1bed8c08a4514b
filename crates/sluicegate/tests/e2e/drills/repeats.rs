//! Retries, duplicates, dry runs and undoing: how often a call reaches the server.

use serde_json::{Value, json};

use crate::rig::{Client, Era, SupportDesk, assert_ran, decision, eventually, text};

pub fn start_keyed(client: &mut Client, key: &str, tool: &str, arguments: &Value) -> Value {
    let meta = json!({"dev.sluicegate/idempotency_key": key});
    client.start(
        "tools/call",
        json!({"name": tool, "arguments": arguments, "_meta": meta}),
    )
}

fn keyed(client: &mut Client, key: &str, tool: &str, arguments: &Value) -> Value {
    let id = start_keyed(client, key, tool, arguments);
    client.finish(&id)
}

fn receipt(result: &Value) -> &Value {
    &result["_meta"]["dev.sluicegate/execution"]
}

fn id_of(result: &Value) -> &str {
    receipt(result)["decision_id"].as_str().unwrap()
}

pub const STAFF: [&str; 4] = [
    "--tenant=acme",
    "--user=staff",
    "--request=Refund acme-1001 and acme-1002 to acct-1",
    "--request-tools=desk.*",
];

/// A client that has named the account and looked the order up, so that a small refund needs nobody.
pub fn ready(desk: &SupportDesk) -> (Client, Value) {
    let mut client = desk.connect_with(&STAFF);
    assert_ran(&client.call("get_order", json!({"order_id": "acme-1001"})));
    (client, SupportDesk::refund("acme-1001", 10, "acct-1"))
}

/// How each call to the tool ended, by the log.
fn endings(desk: &SupportDesk, tool: &str) -> Vec<String> {
    let mut events = desk.rig.audit();
    events.retain(|event| event["action"] == format!("desk.{tool}"));
    let ending = |event: &Value| Some(event["execution"].as_str()?.to_owned());
    events.iter().filter_map(ending).collect()
}

fn facts(desk: &SupportDesk, id: &str, answer: usize) -> Value {
    let mut story: Value = serde_json::from_str(&desk.rig.ok(&["explain", id, "--json"])).unwrap();
    story["answers"][answer - 1]["facts"].take()
}

#[test]
fn a_duplicate_submission_has_one_effect_and_the_first_result() {
    let desk = SupportDesk::new();
    let (mut client, refund) = ready(&desk);
    let mut other_process = Client::open(desk.gateway(), Era::Modern, json!({}));
    let racing = [&mut client, &mut other_process]
        .map(|client| (start_keyed(client, "k", "refund_order", &refund), client));
    let answers = racing.map(|(id, client)| client.finish(&id));
    let is_first = |answer: &&Value| receipt(answer)["repeat"] == false;
    let first = answers.iter().find(is_first).unwrap();
    assert_eq!(receipt(first)["reference"], "re-1");

    let again = keyed(&mut other_process, "k", "refund_order", &refund);
    assert_ran(&again);
    assert_eq!(again["structuredContent"], first["structuredContent"]);
    let told = json!({"execution": "committed", "decision_id": id_of(first), "reference": "re-1", "repeat": true});
    assert_eq!(*receipt(&again), told);

    let larger = SupportDesk::refund("acme-1001", 11, "acct-1");
    let reused = keyed(&mut client, "k", "refund_order", &larger);
    assert_eq!(decision(&reused)["reason_code"], "IDEMPOTENCY_CONFLICT");
    assert_eq!(
        (desk.received("refund_order").len(), desk.refunds().len()),
        (1, 1)
    );
    let mut ended = endings(&desk, "refund_order");
    ended.sort();
    assert_eq!(ended, ["blocked", "blocked", "blocked", "committed"]);
    let twice = facts(&desk, id_of(first), 6);
    assert_eq!(
        [&twice["ran_twice"], &twice["repeats"]],
        [&json!(false), &json!(2)]
    );

    // Under a new key it is a second refund, and the log says so.
    assert_ran(&keyed(&mut client, "new", "refund_order", &refund));
    assert_eq!(desk.refunds().len(), 2);
    assert_eq!(facts(&desk, id_of(first), 6)["ran_twice"], true);
}

#[test]
fn a_retry_runs_after_a_failure_and_not_after_an_unknown_outcome() {
    let desk = SupportDesk::new();
    let (mut client, refund) = ready(&desk);
    let sql = |statement: &str| desk.database().execute_batch(statement).unwrap();
    sql("UPDATE orders SET refunded_cents = total_cents");
    let failed = keyed(&mut client, "k", "refund_order", &refund);
    assert_eq!(receipt(&failed)["execution"], "failed");
    sql("UPDATE orders SET refunded_cents = 0");

    // The server cannot write until its client has given up on it, and then pays after all.
    let lock = desk.database();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let call = start_keyed(&mut client, "k", "refund_order", &refund);
    let is_dispatch = |it: &Value| it["event"] == "dispatch" && it["action"] == "desk.refund_order";
    let dispatch = eventually("the retry", || {
        desk.rig.audit().into_iter().filter(is_dispatch).nth(1)
    });
    let id = dispatch["decision_id"].as_str().unwrap();
    client.result("ping", json!({}));
    client.notify("notifications/cancelled", json!({"requestId": call}));
    eventually("its end", || {
        (endings(&desk, "refund_order").len() == 2).then_some(())
    });
    drop(lock);
    eventually("the payment", || desk.refunds().pop());

    let retried = keyed(&mut client, "k", "refund_order", &refund);
    assert_eq!(decision(&retried)["reason_code"], "DUPLICATE");
    assert_eq!(receipt(&retried)["execution"], "unknown");
    let unkeyed = client.call("refund_order", refund.clone());
    assert_eq!(decision(&unkeyed)["reason_code"], "UNKNOWN_OUTCOME");
    desk.rig.ok(&["resolve", id, "committed"]);
    let retried = keyed(&mut client, "k", "refund_order", &refund);
    assert!(text(&retried).contains(&format!("It took effect as {id}")));

    assert_eq!(
        (desk.received("refund_order").len(), desk.refunds().len()),
        (2, 1)
    );
    let mut events = desk.rig.audit();
    events.retain(|event| event["decision_id"] == id && event["event"] != "repeat");
    let said = |it: &Value| json!([it["event"], it.get("execution").or(it.get("remaining"))]);
    assert_eq!(
        Value::from_iter(events[2..].iter().map(said)),
        json!([
            ["cancellation", null],
            ["outcome", "unknown"],
            ["effects", "unknown"],
            ["resolution", null],
            ["effects", "all"]
        ])
    );
    assert!(!desk.rig.run(&["undo", id, "--yes"]).status.success());
    assert!(desk.received("reverse_refund").is_empty());
}

#[test]
fn a_key_opens_no_other_tenants_or_principals_result() {
    let desk = SupportDesk::new();
    let [theirs, own] = ["acme-1001", "globex-2001"].map(|id| json!({"order_id": id}));
    let mut staff = desk.connect();
    let first = keyed(&mut staff, "k", "get_order", &theirs);
    assert!(text(&first).contains("acct-1"));

    desk.rig
        .ok(&["roles", "add", "staff", "support", "--tenant=globex"]);
    let mut stranger = desk.connect_with(&["--tenant=globex", "--user=staff"]);
    let guessed = keyed(&mut stranger, "k", "get_order", &theirs);
    assert_eq!(decision(&guessed)["reason_code"], "OTHER_TENANT");
    assert!(text(&keyed(&mut stranger, "k", "get_order", &own)).contains("acct-9"));

    desk.rig
        .ok(&["roles", "add", "colleague", "support", "--tenant=acme"]);
    let mut colleague = desk.connect_with(&["--tenant=acme", "--user=colleague"]);
    let guessed = keyed(&mut colleague, "k", "get_order", &theirs);
    assert_eq!(decision(&guessed)["reason_code"], "IDEMPOTENCY_CONFLICT");
    for client in [&stranger, &colleague] {
        assert!(
            !client.transcript.contains("acct-1") && !client.transcript.contains(id_of(&first))
        );
    }

    assert_eq!(
        text(&keyed(&mut staff, "k", "get_order", &theirs)),
        text(&first)
    );
    desk.rig
        .ok(&["roles", "remove", "staff", "support", "--tenant=acme"]);
    let without_role = keyed(&mut staff, "k", "get_order", &theirs);
    assert_eq!(decision(&without_role)["reason_code"], "OUT_OF_SCOPE");
    let asked = desk
        .received("get_order")
        .into_iter()
        .map(|mut call| call["arguments"].take());
    assert_eq!(Vec::from_iter(asked), [theirs, own]);
    assert_eq!(
        endings(&desk, "get_order"),
        [
            "committed",
            "blocked",
            "committed",
            "blocked",
            "blocked",
            "blocked"
        ]
    );
}

#[test]
fn a_dry_run_sends_nothing_and_asks_nobody() {
    let desk = SupportDesk::new();
    let mut rehearsal = desk.connect_with(&[&STAFF[..], &["--dry-run"]].concat());
    assert_ran(&rehearsal.call("get_order", json!({"order_id": "acme-1001"})));
    let small = SupportDesk::refund("acme-1001", 40, "acct-1");
    let large = SupportDesk::refund("acme-1003", 900, "acct-2");
    for (refund, would) in [(&small, "allow"), (&large, "ask")] {
        let result = keyed(&mut rehearsal, "k", "refund_order", refund);
        assert_eq!(
            [
                &decision(&result)["decision"],
                &receipt(&result)["execution"]
            ],
            [would, "dry_run"]
        );
    }
    let mut client = desk.connect();
    for key in ["dev.sluicegate/dry_run", "dev.sluicegate/dryrun"] {
        let call = json!({"name": "refund_order", "arguments": small, "_meta": {key: true}});
        assert_eq!(client.result("tools/call", call)["isError"], true);
    }
    assert!(desk.received("refund_order").is_empty() && desk.rig.approvals().is_empty());

    // Neither the key nor the order's amount was used up.
    assert_ran(&keyed(&mut client, "k", "refund_order", &small));
    assert_eq!(
        endings(&desk, "refund_order"),
        ["dry_run", "dry_run", "dry_run", "committed"]
    );
}

#[test]
fn undoing_goes_through_the_gate_and_happens_once() {
    let desk = SupportDesk::new();
    let mut client = desk.connect();
    let refund = SupportDesk::refund("acme-1003", 900, "acct-2");
    let id = SupportDesk::ask_for_refund(&mut client, &refund);
    let undo = || {
        let mut command = desk.rig.command(&["undo", &id, "--yes"]);
        command.current_dir(desk.rig.path("")).output().unwrap()
    };
    assert!(!undo().status.success());
    let shown = desk.rig.ok(&["approve", &id, "--yes"]);
    assert!(shown.contains(&format!("sluicegate undo {id}")) && shown.contains("reverse_refund"));
    assert_ran(&client.call("refund_order", refund));

    assert!(desk.rig.ok(&["undo", &id, "--dry-run"]).contains("re-1"));
    assert!(!undo().status.success());
    assert!(desk.received("reverse_refund").is_empty());
    let waiting = desk.rig.approvals().pop().unwrap();
    let undo_id = waiting["decision_id"].as_str().unwrap();
    desk.rig.ok(&["approve", undo_id, "--yes"]);
    let done = undo();
    assert!(
        String::from_utf8_lossy(&done.stdout).contains("rv-1"),
        "{done:?}"
    );
    assert!(String::from_utf8_lossy(&undo().stderr).contains("already undone"));

    let [call] = &desk.received("reverse_refund")[..] else {
        panic!("not once")
    };
    assert_eq!(
        call["arguments"],
        json!({"order_id": "acme-1003", "refund_id": "re-1"})
    );
    assert_eq!(
        endings(&desk, "reverse_refund"),
        ["dry_run", "blocked", "committed"]
    );
    let ran = facts(&desk, &id, 5);
    assert_eq!(
        [&ran["undone_by"], &ran["remaining"]],
        [undo_id, "compensated"]
    );
    assert_eq!(
        facts(&desk, undo_id, 2)["undoes"],
        json!({"decision_id": id, "by": "local"})
    );
}
