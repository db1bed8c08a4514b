//! Elicitation, sampling and roots: a legacy server's requests and a modern one's `input_required`.

use serde_json::{Value, json};

use super::ERAS;
use crate::rig::{Client, Era, Fixture, Rig, assert_ran, text};

fn elicitation() -> Value {
    let params = json!({"message": "Sure?", "requestedSchema": {"type": "object"}});
    json!({"method": "elicitation/create", "params": params})
}

fn sampling() -> Value {
    json!({"method": "sampling/createMessage", "params": {"messages": [], "maxTokens": 5}})
}

fn accept() -> Value {
    json!({"action": "accept", "content": {}})
}

/// A gateway whose tool `ask` puts these questions, one after another.
fn asking(
    (client, server): (Era, Era),
    questions: &[Value],
    settings: &str,
) -> (Rig, Fixture, Client) {
    println!("a {client:?} client and a {server:?} server");
    let steps: Vec<_> = questions
        .iter()
        .map(|question| json!({"ask": question}))
        .collect();
    let rig = Rig::new("");
    let script = json!({"era": server.name(), "tools": {"ask": {"steps": steps}}});
    let fixture = rig.reader("one", script, settings);
    let capabilities = json!({"elicitation": {}, "sampling": {}, "roots": {"listChanged": true}});
    let client = Client::open(rig.command(&["mcp"]), client, capabilities);
    (rig, fixture, client)
}

/// The parameters that continue `call` after `pending`, an `input_required` with one question.
fn retry(call: &Value, pending: &Value, answer: &Value) -> Value {
    assert_eq!(pending["resultType"], "input_required", "{pending}");
    let key = pending["inputRequests"]
        .as_object()
        .unwrap()
        .keys()
        .next()
        .unwrap();
    let mut retry = call.clone();
    retry["requestState"] = pending["requestState"].clone();
    retry["inputResponses"] = json!({key: answer});
    retry
}

#[test]
fn questions_are_bridged_within_one_execution() {
    let questions = [elicitation(), sampling(), json!({"method": "roots/list"})];
    let answers = [
        accept(),
        json!({"role": "assistant", "model": "m"}),
        json!({"roots": []}),
    ];
    let call = json!({"name": "ask", "arguments": {"n": 1}});
    for eras in ERAS {
        let (rig, server, mut client) = asking(eras, &questions, "sampling = true");
        let mut id = client.start("tools/call", call.clone());
        for (question, answer) in questions.iter().zip(&answers) {
            let asked = if eras.0 == Era::Legacy {
                let request = client.message(question["method"].as_str().unwrap());
                client.answer(&request, answer);
                request
            } else {
                let pending = client.finish(&id);
                id = client.start("tools/call", retry(&call, &pending, answer));
                pending["inputRequests"]
                    .as_object()
                    .unwrap()
                    .values()
                    .next()
                    .unwrap()
                    .clone()
            };
            assert_eq!(asked["method"], question["method"]);
            assert!(question["params"].is_null() || asked["params"] == question["params"]);
        }
        assert_eq!(
            client.finish(&id)["structuredContent"]["answers"],
            json!(answers)
        );
        assert_eq!(
            server.calls().len(),
            if eras.1 == Era::Legacy { 1 } else { 4 }
        );
        assert!(
            server
                .calls()
                .iter()
                .all(|sent| sent["arguments"] == call["arguments"])
        );
        assert_eq!(rig.executions(), ["committed"]);
    }
}

#[test]
fn a_continuation_is_good_once_and_only_for_its_own_request() {
    let call = json!({"name": "ask", "arguments": {"a": 1, "b": 2}});
    for server_era in Era::BOTH {
        let (_rig, server, mut client) = asking((Era::Modern, server_era), &[elicitation()], "");
        let pending = client.result("tools/call", call.clone());
        let honest = retry(&call, &pending, &accept());
        let before = server.transcript();
        for (member, forged) in [
            ("arguments", json!({"a": 1, "b": 3})),
            ("name", json!("other")),
            ("requestState", json!(format!("0.{}", "0".repeat(64)))),
            ("requestState", json!("[]")),
            ("requestState", Value::Null),
        ] {
            let mut params = honest.clone();
            params[member] = forged;
            assert_eq!(client.error("tools/call", params)["code"], -32602);
        }
        assert_eq!(server.transcript(), before);

        let mut reordered = honest.clone();
        reordered["arguments"] = json!({"b": 2, "a": 1});
        assert_ran(&client.result("tools/call", reordered));
        let before = server.transcript();
        assert_eq!(client.error("tools/call", honest)["code"], -32602);
        assert_eq!(server.transcript(), before);
    }
}

#[test]
fn sampling_is_off_unless_the_server_is_allowed_it() {
    for eras in ERAS {
        let (_rig, _server, mut client) = asking(eras, &[sampling()], "");
        let result = client.call("ask", json!({}));
        assert!(text(&result).contains("sampling is off"), "{result}");
        assert!(!client.transcript.contains("sampling/createMessage"));
    }
}

#[test]
fn a_client_is_not_asked_what_it_cannot_answer() {
    for eras in ERAS {
        let (rig, _server, _capable) = asking(eras, &[elicitation()], "");
        let mut client = rig.connect(eras.0);
        let result = client.call("ask", json!({}));
        assert!(
            text(&result).contains("does not support elicitation"),
            "{result}"
        );
        assert!(client.unread.is_empty());
    }
}

#[test]
fn the_time_that_a_person_takes_does_not_time_the_call_out() {
    let call = json!({"name": "ask"});
    let waiting = ERAS.map(|eras| {
        let (rig, server, mut client) = asking(eras, &[elicitation()], "timeout = '3s'");
        let id = client.start("tools/call", call.clone());
        let asked = match eras.0 {
            Era::Legacy => client.message("elicitation/create"),
            Era::Modern => client.finish(&id),
        };
        (eras.0, client, id, asked, server, rig)
    });
    std::thread::sleep(std::time::Duration::from_secs(4));
    for (era, mut client, mut id, asked, _server, _rig) in waiting {
        match era {
            Era::Legacy => client.answer(&asked, &accept()),
            Era::Modern => id = client.start("tools/call", retry(&call, &asked, &accept())),
        }
        assert_ran(&client.finish(&id));
    }
}

#[test]
fn a_question_that_is_never_answered_leaves_the_outcome_unknown() {
    let (rig, _server, mut client) = asking(ERAS[3], &[elicitation()], "");
    assert_eq!(
        client.call("ask", json!({}))["resultType"],
        "input_required"
    );
    client.close();
    assert_eq!(rig.executions(), ["unknown"]);
}

#[test]
fn a_legacy_server_gets_the_roots_at_its_start_and_hears_of_changes() {
    let rig = Rig::new("");
    let server = rig.reader(
        "one",
        json!({"on_ready": [{"ask": {"method": "roots/list"}}]}),
        "",
    );
    let capabilities = json!({"roots": {"listChanged": true}});
    let mut client = Client::open(rig.command(&["mcp"]), Era::Legacy, capabilities);
    let request = client.message("roots/list");
    client.answer(&request, &json!({"roots": [{"uri": "file:///srv/notes"}]}));
    client.notify("notifications/roots/list_changed", json!({}));
    server.await_message("notifications/roots/list_changed");
    crate::rig::eventually("the roots", || {
        server.transcript().find("file:///srv/notes")
    });
}
