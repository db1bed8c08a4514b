//! Each side hears only its own era, and a server's era is found out whatever it makes of the probe.

use serde_json::json;

use super::{ERAS, bridge, echo};
use crate::rig::{Client, Era, Rig, assert_ran, eventually};

const VERSION: &str = "io.modelcontextprotocol/protocolVersion";

#[test]
fn each_side_hears_its_own_era() {
    for eras in ERAS {
        let (_rig, server, mut client) = bridge(eras, echo());
        let listed = client.result("tools/list", json!({}));
        let result = client.call("echo", json!({}));
        if eras.0 == Era::Modern {
            assert_eq!(client.welcome["supportedVersions"], json!(["2026-07-28"]));
            assert_eq!(result["resultType"], "complete");
            for cacheable in [&listed, &client.welcome] {
                assert!(cacheable["ttlMs"] == 0 && cacheable["cacheScope"] == "private");
            }
        } else {
            assert_eq!(client.welcome["protocolVersion"], "2025-11-25");
            assert!(result.get("resultType").is_none() && listed.get("ttlMs").is_none());
        }
        let call = &server.calls()[0];
        match eras.1 {
            Era::Modern => assert_eq!(call["_meta"][VERSION], "2026-07-28"),
            Era::Legacy => assert_eq!(*call, json!({"name": "echo", "arguments": {}})),
        }
    }
}

#[test]
fn a_server_of_both_eras_is_spoken_to_in_the_clients() {
    for era in Era::BOTH {
        let rig = Rig::new("");
        let server = rig.reader("one", json!({"era": "both", "tools": {"echo": {}}}), "");
        assert_ran(&rig.connect(era).call("echo", json!({})));
        assert_eq!(
            server.calls()[0]["_meta"][VERSION].is_string(),
            era == Era::Modern
        );
    }
}

#[test]
fn a_server_may_ignore_or_die_on_the_other_eras_greeting() {
    for (eras, reaction, starts) in [
        ((Era::Modern, Era::Legacy), "ignore", 1),
        ((Era::Modern, Era::Legacy), "exit", 2),
        ((Era::Legacy, Era::Modern), "exit", 2),
    ] {
        let script = json!({"wrong_era": reaction, "tools": {"echo": {}}});
        let (_rig, server, mut client) = bridge(eras, script);
        assert_eq!(client.tool_names(), ["echo"]);
        assert_ran(&client.call("echo", json!({})));
        assert_eq!(server.starts().len(), starts);
    }
}

#[test]
fn a_slow_starter_is_not_mistaken_for_a_legacy_server() {
    for era in ["modern", "both", "legacy"] {
        let rig = Rig::new("");
        let script = json!({"era": era, "on_start": [{"sleep": 2}], "tools": {"echo": {}}});
        let server = rig.reader("one", script, "");
        assert_ran(&rig.connect(Era::Modern).call("echo", json!({})));
        assert_eq!(server.received("initialize").len(), 1);
        assert_eq!(
            server.calls()[0]["_meta"][VERSION].is_string(),
            era != "legacy"
        );
    }
}

#[test]
fn an_older_revision_is_kept_on_both_sides() {
    for (asked, agreed) in [("2024-11-05", "2024-11-05"), ("1999-01-01", "2025-11-25")] {
        let rig = Rig::new("");
        let server = rig.reader("one", echo(), "");
        let mut client = Client::spawn(rig.command(&["mcp"]), Era::Legacy, json!({}));
        let welcome = client.result(
            "initialize",
            json!({"protocolVersion": asked, "capabilities": {}}),
        );
        assert_eq!(welcome["protocolVersion"], agreed);
        assert_eq!(
            server.await_message("initialize")["params"]["protocolVersion"],
            agreed
        );
    }
}

#[test]
fn a_request_must_say_which_era_it_belongs_to() {
    let rig = Rig::new("");
    let server = rig.reader("one", echo(), "");
    let mut client = Client::spawn(rig.command(&["mcp"]), Era::Legacy, json!({}));
    let call = |meta| json!({"name": "echo", "_meta": meta});
    assert_eq!(client.result("ping", json!({})), json!({}));
    assert_eq!(client.error("tools/call", call(json!({})))["code"], -32602);
    assert_eq!(
        client.error("tools/call", call(json!({VERSION: "2026-07-28"})))["code"],
        -32602
    );
    let unsupported = client.error("tools/call", call(json!({VERSION: "2099-01-01"})));
    assert_eq!(unsupported["code"], -32022);
    assert_eq!(
        unsupported["data"],
        json!({"supported": ["2026-07-28"], "requested": "2099-01-01"})
    );
    assert!(server.calls().is_empty());

    let meta = json!({VERSION: "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    assert_ran(&client.result("tools/call", call(meta)));
}

#[test]
fn only_capabilities_that_can_be_labelled_are_mirrored() {
    let declared = json!({
        "roots": {"listChanged": true},
        "elicitation": {"form": {}, "url": {}},
        "sampling": {"context": {}, "tools": {}},
        "tasks": {"list": {}},
        "extensions": {"io.modelcontextprotocol/tasks": {}},
        "experimental": {"x": {}},
    });
    for (client_era, server_era) in ERAS {
        let rig = Rig::new("");
        let script = |tool: &str| json!({"era": server_era.name(), "tools": {tool: {}}});
        let plain = rig.reader("plain", script("a"), "");
        let trusted = rig.reader("trusted", script("b"), "sampling = true");
        let mut client = Client::open(rig.command(&["mcp"]), client_era, declared.clone());
        assert!(client.welcome["capabilities"].get("tasks").is_none());
        assert_eq!(
            client.error("tasks/get", json!({"taskId": "1"}))["code"],
            -32601
        );

        let mut wanted =
            json!({"roots": declared["roots"], "elicitation": declared["elicitation"]});
        for (server, tool) in [(plain, "a"), (trusted, "b")] {
            client.result("tools/call", json!({"name": tool, "task": {"ttl": 1}}));
            let call = eventually("the call", || server.calls().pop());
            let told = match server_era {
                Era::Legacy => server.await_message("initialize")["params"]["capabilities"].take(),
                Era::Modern => call["_meta"]["io.modelcontextprotocol/clientCapabilities"].clone(),
            };
            assert_eq!(told, wanted);
            assert!(call.get("task").is_none());
            wanted["sampling"] = json!({"tools": {}});
        }
    }
}
