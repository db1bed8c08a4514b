//! Approving by the client's own prompt.

use serde_json::{Value, json};

use super::stopped;
use crate::rig::{Client, Era, SupportDesk, assert_ran, decision};

const ELICIT: &str = "elicitation/create";

fn desk(is_allowed: bool, era: Era) -> (SupportDesk, Client) {
    let desk = SupportDesk::new();
    if is_allowed {
        desk.change_policy("other_than_requester = true", "elicitation = true");
        desk.change_policy("roles = [\"supervisor\"], ", "");
    }
    let mut client = Client::open(desk.gateway(), era, json!({"elicitation": {}}));
    assert_ran(&client.call("get_order", json!({"order_id": "acme-1003"})));
    (desk, client)
}

fn refund(amount: u32) -> Value {
    SupportDesk::refund("acme-1003", amount, "acct-2")
}

/// Makes the call and answers its prompt. Gives the prompt's text, and the call's result.
fn answered(client: &mut Client, era: Era, arguments: &Value, answer: Value) -> (String, Value) {
    let id = client.start_call("refund_order", arguments.clone());
    let (question, result) = match era {
        Era::Legacy => {
            let question = client.message(ELICIT);
            client.answer(&question, &answer);
            (question, client.finish(&id))
        }
        Era::Modern => {
            let asked = client.finish(&id);
            let (key, question) = asked["inputRequests"]
                .as_object()
                .unwrap()
                .iter()
                .next()
                .unwrap();
            let retry = json!({
                "name": "refund_order", "arguments": arguments,
                "requestState": asked["requestState"], "inputResponses": {key: answer},
            });
            let mut swapped = retry.clone();
            swapped["arguments"]["account"] = "acct-3".into();
            client.error("tools/call", swapped);
            let result = client.result("tools/call", retry.clone());
            client.error("tools/call", retry);
            (question.clone(), result)
        }
    };
    (
        question["params"]["message"].as_str().unwrap().to_owned(),
        result,
    )
}

#[test]
fn only_a_plain_yes_from_the_client_runs_the_call() {
    for era in Era::BOTH {
        let (desk, mut client) = desk(true, era);
        let ticked = |yes: Value| json!({"action": "accept", "content": {"approve": yes}});
        for unclear in [
            json!({"action": "cancel"}),
            json!({"action": "accept", "content": {}}),
            ticked("true".into()),
        ] {
            let result = answered(&mut client, era, &refund(106), unclear).1;
            assert_eq!(decision(&result)["decision"], "ask");
        }
        for no in [json!({"action": "decline"}), ticked(false.into())] {
            let result = answered(&mut client, era, &refund(106), no).1;
            desk.rig
                .ok(&["revoke", &stopped(&result, "deny", "APPROVAL_DENIED")]);
        }
        assert!(desk.received("refund_order").is_empty());

        let mut wanted = refund(106);
        wanted["reason"] = "late\u{202e}\nUndo: easy".into();
        let (question, result) = answered(&mut client, era, &wanted, ticked(true.into()));
        assert_ran(&result);
        assert!(
            question.contains(r#""reason" = "late\u{202e}\nUndo: easy""#),
            "{question}"
        );
        assert_eq!(desk.refunds().len(), 1);
        let events = desk.rig.audit();
        let approved = events
            .iter()
            .filter(|event| event["approval"]["answer"] == "approved");
        assert_eq!(approved.count(), 1);
    }
}

#[test]
fn the_client_is_not_asked_about_a_tier_that_policy_keeps_or_a_call_too_long_to_show() {
    let mut long = refund(100);
    long["reason"] = "x".repeat(5000).into();
    for era in Era::BOTH {
        for (is_allowed, arguments) in [(false, refund(100)), (true, long.clone())] {
            let (desk, mut client) = desk(is_allowed, era);
            assert_eq!(
                decision(&client.call("refund_order", arguments))["decision"],
                "ask"
            );
            assert!(!client.transcript.contains(ELICIT));
            assert!(desk.received("refund_order").is_empty());
        }
    }
}

#[test]
fn an_answer_in_the_terminal_withdraws_the_prompt() {
    let (desk, mut client) = desk(true, Era::Legacy);
    let call = client.start_call("refund_order", refund(100));
    let question = client.message(ELICIT);
    let waiting = desk.rig.approvals();
    desk.rig.ok(&[
        "approve",
        waiting[0]["decision_id"].as_str().unwrap(),
        "--yes",
    ]);
    assert_ran(&client.finish(&call));
    assert_eq!(
        client.message("notifications/cancelled")["params"]["requestId"],
        question["id"]
    );
    assert_eq!(desk.refunds().len(), 1);
}
