//! Two servers over one database act as one.

use serde_json::{Value, json};

use super::postgres::PASSWORD;
use super::served::{APPROVER, HOST, Served};
use super::{Fleet, mail};
use crate::rig::decision;

/// Sends the same request twelve times at once, half to each replica, and counts the permits.
fn race(replicas: [&Served; 2], path: &str, body: &Value) -> usize {
    std::thread::scope(|scope| {
        let racers: Vec<_> = (replicas.iter().cycle().take(12))
            .map(|replica| scope.spawn(|| replica.post(HOST, path, body.clone())))
            .collect();
        let answers = racers.into_iter().map(|racer| racer.join().unwrap());
        answers.filter(|answer| answer["call"].is_object()).count()
    })
}

#[test]
fn an_approval_is_spent_once_and_a_quota_holds_across_replicas() {
    let fleet = Fleet::new();
    // Both find an empty database.
    let [one, two] = std::thread::scope(|scope| {
        let fleet = &fleet;
        let starting = ["one", "two"].map(|name| scope.spawn(move || fleet.replica(name)));
        starting.map(|replica| replica.join().unwrap())
    });
    let session = one.open_exposed("acme");
    for round in 0..4 {
        let call = mail(&format!("new{round}@far.example"));
        let id = one.decides(&session, &call, "ask");
        two.answer(&id, "approve");
        let permits = match round % 2 {
            0 => race(
                [&one, &two],
                &format!("{session}/calls/{id}/resume"),
                &json!({}),
            ),
            _ => race([&one, &two], &format!("{session}/calls"), &call),
        };
        assert_eq!(permits, 1);
    }

    let refund = json!({"tool": "refund"});
    for tenant in ["acme", "other"] {
        let calls = format!("{}/calls", two.open(tenant));
        assert_eq!(race([&one, &two], &calls, &refund), 5);
    }
    one.decides(&one.open("acme"), &refund, "deny");
    let events = fleet.audit();
    assert_eq!(
        events.iter().filter(|it| it["event"] == "dispatch").count(),
        14
    );
}

#[test]
fn an_approved_mcp_call_reaches_its_tool_once_whichever_replicas_get_it() {
    let fleet = Fleet::new();
    let contract = "tools.pay = { effects = ['send'], targets = { '$.to' = 'address' } }";
    let bank = fleet
        .rig
        .server("bank", json!({"tools": {"pay": {}}}), contract);
    let (one, two) = (fleet.replica("one"), fleet.replica("two"));
    let token = fleet.ok(&["token", "owner"]);
    let pay =
        |replica: &Served| replica.call_tool(token.trim(), "pay", json!({"to": "new@far.example"}));
    let asked = pay(&one);
    assert_eq!(
        decision(&pay(&two))["decision_id"],
        decision(&asked)["decision_id"]
    );
    assert!(bank.calls().is_empty());

    two.answer(decision(&asked)["decision_id"].as_str().unwrap(), "approve");
    std::thread::scope(|scope| {
        for replica in [&one, &two].repeat(3) {
            scope.spawn(move || pay(replica));
        }
    });
    assert_eq!(bank.calls().len(), 1);
}

#[test]
fn labels_revocations_tokens_and_logins_hold_on_both_replicas() {
    let fleet = Fleet::new();
    let (one, two) = (fleet.replica("one"), fleet.replica("two"));
    let opened = one.post(HOST, "/v1/sessions", json!({"user": "owner"}));
    let session = format!("/v1/sessions/{}", opened["session_id"].as_str().unwrap());
    let call = mail("new@far.example");
    two.decides(&session, &call, "allow");
    one.decides(&session, &json!({"tool": "inbox"}), "allow");
    let id = two.decides(&session, &call, "ask");

    one.answer(&id, "approve");
    two.answer(&id, "revoke");
    let resumed = one.post(HOST, &format!("{session}/calls/{id}/resume"), json!({}));
    assert!(resumed["decision"] == "deny" && resumed["call"].is_null());

    let id = one.decides(&session, &call, "ask");
    let remembered = json!({"approver": "lead", "remember": "session"});
    one.post(APPROVER, &format!("/v1/approvals/{id}/approve"), remembered);
    two.decides(&session, &call, "allow");
    two.decides(&session, &call, "allow");
    fleet.ok(&["revoke", &id]);
    one.decides(&session, &call, "ask");
    two.decides(&session, &call, "ask");

    let content = json!({"source": "note", "content": format!("it is {PASSWORD}")});
    let agent = opened["agent_token"].as_str().unwrap();
    let shown = two
        .post(agent, &format!("{session}/content"), content)
        .to_string();
    assert!(
        shown.contains("it is") && !shown.contains(PASSWORD),
        "{shown}"
    );
    assert_eq!(one.get("/v1/keys").text, two.get("/v1/keys").text);

    let login = one.post(
        "",
        "/console/login",
        json!({"secret": APPROVER, "name": "lead"}),
    );
    let login = login["token"].as_str().unwrap();
    assert_eq!(two.send(login, "/console/inbox", None).status, 200);
    two.post(login, "/console/logout", json!({}));
    assert_eq!(one.send(login, "/console/inbox", None).status, 401);

    let mut stray = fleet.command("three", &["serve"]);
    stray.env_remove("SLUICEGATE_SIGNING_KEY_FILE");
    let differences = |replica: &Served| -> Vec<Value> {
        replica.await_log("started");
        let lines = replica.log().into_iter();
        lines.filter_map(|line| line.get("in").cloned()).collect()
    };
    assert!(differences(&two).is_empty());
    assert_eq!(
        differences(&Served::start(stray)),
        ["the signing key", "--public-url"]
    );
}
