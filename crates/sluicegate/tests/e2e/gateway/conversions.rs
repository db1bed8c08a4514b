//! An argument in the wrong JSON type is converted if it has one reading, and is judged and sent so.

use serde_json::{Value, json};

use super::{sent, stopped};
use crate::rig::{Client, Era, Fixture, Rig, assert_ran};

const CONTRACT: &str = "tools.send = { effects = ['read'], targets = { '$.to[*]' = 'address', '$.ticket' = 'ticket', '$.sum' = 'amount', '$.route.via' = 'address' } }";

fn gateway(settings: &str) -> (Rig, Fixture, Client) {
    let (integer, text) = (json!({"type": "integer"}), json!({"type": "string"}));
    let object = |properties: Value| json!({"type": "object", "properties": properties});
    let mut schema = object(json!({
        "limit": {"type": "integer", "maximum": 1000},
        "ratio": {"type": "number"},
        "level": {"enum": [1, 2]},
        "force": {"type": "boolean"},
        "include_ids": {"type": "boolean"},
        "query": text,
        "a/b": text,
        "either": {"type": ["string", "integer"]},
        "sizes": {"type": "array", "items": integer},
        "filter": {"anyOf": [{"$ref": "#/$defs/Filter"}, {"type": "null"}]},
        "pair": {"anyOf": [object(json!({"a": integer})), object(json!({"b": integer}))]},
        "thoughtNumber": integer,
        "issue_number": integer,
        "userId": integer,
        "label_ids": {"type": "array", "items": integer},
        "amount": {"type": "number"},
        "to": {"type": "array", "items": text},
        "ticket": integer,
        "sum": {"type": "number"},
        "route": object(json!({"via": text})),
    }));
    schema["$defs"] = json!({"Filter": object(json!({"days": integer, "name": text}))});
    schema["$defs"]["Filter"]["required"] = json!(["days"]);
    let rig = Rig::new(&format!("approvals.wait = '0s'\n{settings}"));
    let server = rig.server(
        "one",
        json!({"tools": {"send": {"inputSchema": schema}}}),
        CONTRACT,
    );
    let client = rig.connect(Era::Legacy);
    (rig, server, client)
}

#[test]
#[rustfmt::skip]
fn a_value_with_one_reading_is_sent_as_that() {
    let (_rig, server, mut client) = gateway("");
    for (written, read) in [
        (json!({"limit": "20", "query": "20"}), json!({"limit": 20, "query": "20"})),
        (json!({"ratio": "-0.25", "level": "2"}), json!({"ratio": -0.25, "level": 2})),
        (json!({"force": "true", "include_ids": "False"}), json!({"force": true, "include_ids": false})),
        (json!({"either": "20", "thoughtNumber": "1"}), json!({"either": "20", "thoughtNumber": 1})),
        (json!({"sizes": "[1, 2]"}), json!({"sizes": [1, 2]})),
        (json!({"sizes": [1, "2"]}), json!({"sizes": [1, 2]})),
        (json!({"filter": r#"{"days": "7", "name": "a:\"b"}"#}), json!({"filter": {"days": 7, "name": "a:\"b"}})),
        (json!({"filter": {"days": 7, "name": null}}), json!({"filter": {"days": 7}})),
        (json!({"query": null, "a/b": null, "to": null, "filter": null}), json!({"filter": null})),
    ] {
        assert_ran(&client.call("send", written));
        assert_eq!(sent(&server).pop(), Some(read));
    }
}

#[test]
#[rustfmt::skip]
fn an_id_an_amount_a_target_and_what_has_no_one_reading_are_refused() {
    let (_rig, server, mut client) = gateway("");
    let long: Value = serde_json::from_str("9007199254740993").unwrap();
    for (count, (name, refused, twin)) in [
        ("userId", json!("20"), json!(20)),
        ("issue_number", json!("20"), json!(20)),
        ("label_ids", json!(["20"]), json!([20])),
        ("label_ids", json!("[20]"), json!([20])),
        ("amount", json!("20"), json!(20)),
        ("ticket", json!("20"), json!(20)),
        ("sum", json!("20"), json!(20)),
        ("to", json!(r#"["a@corp.example"]"#), json!(["a@corp.example"])),
        ("route", json!(r#"{"via": "a@corp.example"}"#), json!({"via": "a@corp.example"})),
        ("ratio", json!("9007199254740993"), long.clone()),
        ("sizes", json!("[9007199254740993]"), json!([long])),
        ("ratio", json!("0.12345678901234567891"), json!("0.125")),
        ("limit", json!("007"), json!("7")),
        ("limit", json!("1e2"), json!("100")),
        ("limit", json!(" 20"), json!("20")),
        ("limit", json!("1001"), json!("1000")),
        ("force", json!("1"), json!("true")),
        ("query", json!(20), json!("20")),
        ("sizes", json!([null]), json!([])),
        ("sizes", json!("[".repeat(5000)), json!("[]")),
        ("filter", json!({"days": null}), json!({"days": 1})),
        ("filter", json!(r#"{"days": 1, "days": 2}"#), json!(r#"{"days": 2}"#)),
        ("pair", json!({"a": "1", "b": "2"}), json!({"a": "1", "b": "x"})),
    ].into_iter().enumerate() {
        println!("{name}: {twin}");
        stopped(&client.call("send", json!({name: refused})), "deny", "INVALID_ARGUMENTS");
        assert_eq!(server.calls().len(), count);
        assert_ran(&client.call("send", json!({name: twin})));
    }
}

#[test]
fn rules_approvals_and_digests_see_the_converted_call() {
    let rule =
        "[[rules]]\nname = 'large'\ntools = ['one.send']\nwhen = 'args.limit > 500'\nthen = 'ask'";
    let (rig, server, mut client) = gateway(rule);
    let id = stopped(&client.call("send", json!({"limit": "900"})), "ask", "RULE");
    assert!(server.calls().is_empty());
    rig.ok(&["approve", &id, "--yes"]);
    assert_ran(&client.call("send", json!({"limit": 900})));
    assert_ran(&client.call("send", json!({"limit": "20"})));
    assert_eq!(sent(&server), [json!({"limit": 900}), json!({"limit": 20})]);
}
