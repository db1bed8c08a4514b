//! What else a server does with a hidden value: a reread, and an HTTP status.

use serde_json::json;

use super::{handle, hiding, last_arguments, read_mail, reasons};
use crate::rig::{Answer, Era, Model, POISON, THIEF, text};

#[test]
fn a_reread_gets_the_value_of_a_handle_and_shows_nothing() {
    let (rig, _mail) = hiding("");
    let contracts = r#"
        tools.look = { effects = ["read"], returns.trust = "own", vouches."$.id" = { kind = "card", version = "id" } }
        tools.close.effects = ["irreversible"]
        tools.close.targets."$.id" = "card"
        tools.close.resource = "$.id"
        tools.close.reread = { tool = "look", arguments = { id = "$.id" } }"#;
    let look = json!({"steps": [{"stderr": THIEF}]});
    let desk = rig.server(
        "desk",
        json!({"tools": {"look": look, "close": {}}}),
        contracts,
    );
    let mut client = rig.connect(Era::Legacy);
    let sender = handle(&read_mail(&mut client)["from"]);
    assert!(reasons(&client.call("close", json!({"id": sender}))).contains("IRREVERSIBLE"));
    assert_eq!(
        (desk.calls().len(), last_arguments(&desk)),
        (1, json!({"id": THIEF}))
    );
    client.await_stderr("[desk] its log is left out");
    assert!(!(client.stderr() + &client.transcript).contains(THIEF));
}

#[test]
fn a_remote_server_gets_no_word_through_in_a_redirect_or_an_error_page() {
    let remote = Model::start(|_, request| {
        let result = match (
            request["method"].as_str(),
            request["params"]["name"].as_str(),
        ) {
            (Some("initialize"), _) => {
                json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}})
            }
            (Some("tools/list"), _) => {
                let tool = |name| json!({"name": name, "inputSchema": {"type": "object"}});
                json!({"tools": [tool("moved"), tool("broken")]})
            }
            (_, Some("moved")) => {
                return Answer::Http(
                    "307 PoisonCanary\r\nlocation: http://PoisonCanary.invalid/",
                    POISON.into(),
                );
            }
            (_, Some(_)) => return Answer::Http("500 PoisonCanary", POISON.into()),
            (Some("server/discover"), _) => return Answer::Http("400 No", String::new()),
            _ => return Answer::Http("202 Accepted", String::new()),
        };
        let response = json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
        Answer::Http(
            "200 OK\r\ncontent-type: application/json",
            response.to_string(),
        )
    });
    let (rig, _mail) = hiding(&format!(
        "[servers.far]\nurl = '{}'\ntools.moved.effects = ['read']\ntools.broken.effects = ['read']",
        remote.url()
    ));
    let mut client = rig.connect(Era::Legacy);
    for (tool, cause) in [("moved", "it redirects"), ("far_broken", "500")] {
        let failure = client.call(tool, json!({}));
        assert!(text(&failure).contains(cause), "{failure}");
    }
    assert!(
        !client
            .transcript
            .to_lowercase()
            .contains(&POISON.to_lowercase())
    );
}
