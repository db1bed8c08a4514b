//! A message that cannot be forwarded faithfully fails alone.

use serde_json::{Value, json};

use super::{ERAS, bridge, echo};
use crate::rig::{assert_ran, text};

const MIB: usize = 1024 * 1024;

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

/// A call with these members in `params`, and the id last.
fn call(members: &str) -> String {
    format!(
        r#"{{"jsonrpc":"2.0","method":"tools/call","params":{{"name":"echo",{members}}},"id":"x"}}"#
    )
}

#[test]
fn a_clients_bad_message_gets_an_error_and_never_reaches_a_server() {
    let (_rig, server, mut client) = bridge(ERAS[0], echo());
    for (members, cause) in [
        (
            r#""arguments":{"to":"a","to":"b"}"#.to_owned(),
            "duplicate key",
        ),
        (
            r#""arguments":{"x":[{"to":"a","t\u006f":"b"}]}"#.to_owned(),
            "duplicate key",
        ),
        (r#""name":"other""#.to_owned(), "duplicate key"),
        (
            r#""arguments":{},"Argumentſ":{"to":"b"}"#.to_owned(),
            "could be read as",
        ),
        (r#""arguments":[1]"#.to_owned(), "must be an object"),
        (
            format!(r#""arguments":{{"x":{}}}"#, nested(126)),
            "128 levels",
        ),
        (
            format!(r#""arguments":{{"x":{}}}"#, nested(200_000)),
            "128 levels",
        ),
        (
            format!(r#""arguments":{{"x":"{}"}}"#, "y".repeat(32 * MIB)),
            "32 MiB",
        ),
    ] {
        client.send_line(&call(&members));
        let error = client.response(&json!("x"))["error"].take();
        assert!(
            error["message"].as_str().unwrap().contains(cause),
            "{error}"
        );
    }
    for (line, code) in [
        ("not json", -32700),
        ("[]", -32600),
        (r#"{"jsonrpc":"2.0"}"#, -32600),
    ] {
        client.send_line(line);
        assert_eq!(client.response(&Value::Null)["error"]["code"], code);
    }
    assert!(server.calls().is_empty());

    client.send_line(&call(&format!(r#""arguments":{{"x":{}}}"#, nested(125))));
    assert_ran(&client.finish(&json!("x")));
    assert!(server.transcript().contains(&nested(125)));
}

#[test]
fn a_servers_bad_answer_fails_only_that_call() {
    let raw = |result: &str| json!({"steps": [{"raw_result": result}]});
    let script = json!({"tools": {
        "32 MiB": {"steps": [{"big_result": 32 * MIB}]},
        "128 levels": raw(&format!(r#"{{"x":{}}}"#, nested(127))),
        "duplicate key": raw(r#"{"content":[],"content":[]}"#),
        "not an object": raw("7"),
        "not supported": raw(r#"{"resultType":"task","taskId":"1"}"#),
        "large": {"steps": [{"big_result": 4 * MIB}]},
    }});
    let (_rig, server, mut client) = bridge(ERAS[0], script);
    for cause in [
        "32 MiB",
        "128 levels",
        "duplicate key",
        "not an object",
        "not supported",
    ] {
        let result = client.call(cause, json!({}));
        assert!(
            result["isError"] == true && text(&result).contains(cause),
            "{result}"
        );
    }
    assert_eq!(text(&client.call("large", json!({}))).len(), 4 * MIB + 2);
    assert_eq!(server.starts().len(), 1);
}

#[test]
fn half_an_emoji_does_not_lose_the_result() {
    let result = r#"{"content":[{"type":"text","text":"cut \ud83d"}]}"#;
    let script = json!({"tools": {"cut": {"steps": [{"raw_result": result}]}}});
    let (_rig, _server, mut client) = bridge(ERAS[0], script);
    assert_eq!(text(&client.call("cut", json!({}))), "cut \u{fffd}");
}

#[test]
fn an_id_cannot_be_used_by_two_open_requests() {
    let script = json!({"tools": {"echo": {"steps": [{"wait_for": "go"}]}}});
    let (_rig, server, mut client) = bridge(ERAS[0], script);
    client.send_line(&call(r#""arguments":{"n":1}"#));
    client.send_line(&call(r#""arguments":{"n":2}"#));
    assert_eq!(client.response(&json!("x"))["error"]["code"], -32600);
    server.release("go");
    assert_eq!(client.finish(&json!("x"))["structuredContent"]["n"], 1);
    assert_eq!(server.calls().len(), 1);
}
