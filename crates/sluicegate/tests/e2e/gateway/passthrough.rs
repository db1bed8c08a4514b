//! What worked without the gateway works through it, in every pair of eras.

use serde_json::json;

use super::{ERAS, bridge, echo};
use crate::rig::{Era, Rig, assert_ran, text};

#[test]
fn unknown_fields_images_and_numbers_cross_unchanged() {
    let members = concat!(
        r#""content":[{"type":"image","data":"iVBORw0KGgo=","mimeType":"image/png","x-block":1}],"#,
        r#""structuredContent":{"z":12345678901234567890123,"a":0.10000000000000000001,"m":1.50},"#,
        r#""x-result":{"$serde_json::private::Number":"1"},"_meta":{"com.example/k":[null]}"#,
    );
    let arguments = r#"{"z":98765432109876543210987,"a":1.10,"text":"é\n😀"}"#;
    for eras in ERAS {
        let tool = json!({"x-tool": [1], "steps": [{"raw_result": format!("{{{members}}}")}]});
        let (_rig, server, mut client) = bridge(eras, json!({"tools": {"look": tool}}));
        assert_eq!(client.tools()[0]["x-tool"], json!([1]));
        let params = json!({
            "name": "look",
            "arguments": sluicegate_mcp::json::parse(arguments.as_bytes()).unwrap(),
            "x-param": true,
            "_meta": {"traceparent": "00-ab-cd-01"},
        });
        client.result("tools/call", params);
        assert!(client.transcript.contains(members), "{}", client.transcript);
        assert!(server.transcript().contains(arguments));
        assert_eq!(server.calls()[0]["x-param"], true);
        assert_eq!(server.calls()[0]["_meta"]["traceparent"], "00-ab-cd-01");
    }
}

#[test]
fn a_servers_own_errors_pass_through() {
    let error = json!({"code": 42, "message": "no", "data": {"why": "closed"}});
    let failure = json!({"content": [{"type": "text", "text": "no"}], "isError": true});
    let (rig, _server, mut client) = bridge(
        ERAS[0],
        json!({"tools": {"a": {"steps": [{"error": error}]}, "b": {"steps": [{"result": failure}]}}}),
    );
    assert_eq!(client.error("tools/call", json!({"name": "a"})), error);
    assert_eq!(client.call("b", json!({})), failure);
    assert_eq!(
        client.error("tools/call", json!({"name": "c"}))["code"],
        -32602
    );
    assert_eq!(rig.executions(), ["failed", "failed"]);
}

#[test]
fn paged_lists_are_read_to_the_end() {
    let script = json!({
        "page_size": 2,
        "tools": {"a": {}, "b": {}, "c": {}, "d": {}, "e": {}},
        "prompts": [{"name": "p"}, {"name": "q"}, {"name": "r"}],
        "resources": [{"uri": "a:1"}, {"uri": "a:2"}, {"uri": "a:3"}],
        "resourceTemplates": [{"uriTemplate": "b:{x}"}, {"uriTemplate": "c:{x}"}, {"uriTemplate": "d:{x}"}],
    });
    for eras in ERAS {
        let (_rig, _server, mut client) = bridge(eras, script.clone());
        assert_eq!(client.tool_names(), ["a", "b", "c", "d", "e"]);
        for (method, key) in [
            ("prompts/list", "prompts"),
            ("resources/list", "resources"),
            ("resources/templates/list", "resourceTemplates"),
        ] {
            let listed = client.result(method, json!({}));
            assert_eq!(listed[key], script[key]);
            assert!(listed.get("nextCursor").is_none());
        }
    }
}

#[test]
fn a_list_whose_pages_go_round_still_ends() {
    let page =
        json!({"tools": [{"name": "a", "inputSchema": {"type": "object"}}], "nextCursor": "1"});
    let script = json!({"tools": {}, "steps": {"tools/list": [{"result": page}]}});
    let (_rig, _server, mut client) = bridge(ERAS[0], script);
    assert_eq!(client.tool_names(), ["a"]);
}

#[test]
fn resources_prompts_and_completions_reach_only_their_own_server() {
    for (client_era, server_era) in ERAS {
        let rig = Rig::new("");
        let link = json!({"content": [{"type": "resource_link", "name": "n", "uri": "blob:7"}]});
        let [left, right] = ["left", "right"].map(|name| {
            let script = json!({
                "era": server_era.name(),
                "tools": {name: {"steps": [{"result": link}]}},
                "prompts": [{"name": "greet"}],
                "resources": [{"uri": format!("notes://{name}"), "name": name}],
                "resourceTemplates": [{"uriTemplate": format!("db://{name}/{{id}}"), "name": name}],
            });
            rig.reader(name, script, "")
        });
        let mut client = rig.connect(client_era);
        client.call("right", json!({}));
        for uri in ["notes://right", "db://right/7", "blob:7"] {
            let read = client.result("resources/read", json!({"uri": uri}));
            assert_eq!(read["contents"], json!([{"uri": uri, "text": "right"}]));
        }
        let prompt = client.result(
            "prompts/get",
            json!({"name": "right_greet", "arguments": {"who": "me"}}),
        );
        assert_eq!(prompt["messages"][0]["content"]["text"], "right greet");
        assert_eq!(
            right.received("prompts/get")[0]["params"]["arguments"],
            json!({"who": "me"})
        );
        for reference in [
            json!({"type": "ref/prompt", "name": "right_greet"}),
            json!({"type": "ref/resource", "uri": "db://right/{id}"}),
        ] {
            let params = json!({"ref": reference, "argument": {"name": "id", "value": ""}});
            let completed = client.result("completion/complete", params);
            assert_eq!(completed["completion"]["values"], json!(["right"]));
        }
        let missing = client.error("resources/read", json!({"uri": "other:1"}));
        assert_eq!(
            missing["code"],
            if client_era == Era::Legacy {
                -32002
            } else {
                -32602
            }
        );
        assert_eq!(right.received("resources/read").len(), 3);
        for method in ["resources/read", "prompts/get", "completion/complete"] {
            assert!(left.received(method).is_empty());
        }
        assert_eq!(rig.executions(), ["committed"; 5]);
    }
}

#[test]
fn calls_run_concurrently() {
    let script = json!({"tools": {"slow": {"steps": [{"wait_for": "go"}]}, "echo": {}}});
    let (_rig, server, mut client) = bridge(ERAS[0], script);
    let slow: Vec<_> = (0..20)
        .map(|n| client.start_call("slow", json!({"n": n})))
        .collect();
    assert_ran(&client.call("echo", json!({})));
    crate::rig::eventually("every call", || (server.calls().len() == 21).then_some(()));
    server.release("go");
    for (n, id) in slow.iter().enumerate() {
        assert_eq!(client.finish(id)["structuredContent"], json!({"n": n}));
    }
}

#[test]
fn instructions_pass_through() {
    let rig = Rig::new("");
    rig.reader("one", json!({"instructions": "Search first."}), "");
    let mut client = rig.connect(Era::Legacy);
    // The first answer does not wait long for a server, and the machine may be busy.
    client.tools();
    let again = client.result("initialize", json!({"protocolVersion": "2025-11-25"}));
    assert_eq!(again["instructions"], "Search first.");
}

#[test]
fn one_unlistable_tool_does_not_spoil_the_list_for_a_legacy_client() {
    let result = json!({"content": [], "structuredContent": [1, 2]});
    let tool = json!({"inputSchema": {}, "outputSchema": {"type": "array"}, "steps": [{"result": result}]});
    let script = json!({"tools": {"rows": tool}});

    let (_rig, _server, mut legacy) = bridge((Era::Legacy, Era::Modern), script.clone());
    assert_eq!(
        legacy.tools(),
        [json!({"name": "rows", "inputSchema": {"type": "object"}})]
    );
    let result = legacy.call("rows", json!({}));
    assert_eq!(
        (text(&result), result.get("structuredContent")),
        ("[1,2]", None)
    );

    let (_rig, _server, mut modern) = bridge((Era::Modern, Era::Modern), script);
    assert_eq!(modern.tools()[0]["outputSchema"]["type"], "array");
    assert_eq!(
        modern.call("rows", json!({}))["structuredContent"],
        json!([1, 2])
    );
}

#[test]
fn request_ids_keep_their_type_and_digits() {
    let (_rig, _server, mut client) = bridge(ERAS[0], echo());
    for id in [r#""7""#, "123456789012345678901234567890"] {
        let params = r#""method":"tools/call","params":{"name":"echo"}"#;
        client.send_line(&format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},{params}}}\r"));
        assert_ran(&client.finish(&serde_json::from_str(id).unwrap()));
    }
}
