//! A call that both a hook and the gateway see is one call.

use serde_json::{Value, json};

use super::{Chat, events, plant};
use crate::rig::{Client, Era, Fixture, Rig, assert_ran, decision};

const SEND: &str = "tools.send = { effects = ['send'], targets = { '$.to' = 'address' } }";

fn mail() -> (Rig, Fixture) {
    let rig = Rig::new("approvals.wait = '0s'");
    let mail = rig.server("mail", json!({"tools": {"send": {}}}), SEND);
    (rig, mail)
}

fn gateway(rig: &Rig, client: &str) -> Client {
    Client::open(
        rig.command(&["mcp", "--client", client]),
        Era::Legacy,
        json!({}),
    )
}

fn to(name: &str) -> Value {
    json!({"to": format!("{name}@far.example")})
}

#[test]
fn the_hooks_decision_is_the_only_one_and_is_spent_once() {
    let (rig, mail) = mail();
    let (chat, mut client) = (Chat::claude(&rig), gateway(&rig, "claude-code"));
    chat.prompt("Write to ann@far.example");
    let call = chat.call("mcp__mail__send", to("ann")).passes();
    let result = client.call("send", to("ann"));
    assert_ran(&result);
    chat.finish(&call, result["content"].clone());
    let decisions = events(&rig, "decision");
    assert_eq!(decisions.len(), 1);
    assert_eq!(
        decisions[0]["session_id"],
        events(&rig, "request")[0]["session_id"]
    );
    assert_eq!(rig.executions(), ["committed"]);

    assert_eq!(
        decision(&client.call("send", to("ann")))["reason_code"],
        "TRIFECTA"
    );
    assert_eq!(mail.calls().len(), 1);
}

#[test]
fn a_yes_at_the_agents_prompt_is_the_only_prompt_and_covers_only_that_call() {
    let (rig, mail) = mail();
    let (chat, mut client) = (Chat::claude(&rig), gateway(&rig, "claude-code"));
    chat.call("mcp__mail__send", to("bob"))
        .is("ask", "TRIFECTA");
    assert_ran(&client.call("send", to("bob")));
    assert!(rig.approvals().is_empty());
    assert_eq!(events(&rig, "approval").len(), 1);

    chat.call("mcp__mail__send", to("cy")).is("ask", "TRIFECTA");
    decision(&client.call("send", to("eve")));
    decision(&gateway(&rig, "cursor").call("send", to("cy")));
    // With the same call open in two conversations, the gateway cannot tell whose this is.
    Chat::new(&rig, "claude-code", "two")
        .call("mcp__mail__send", to("cy"))
        .is("ask", "TRIFECTA");
    decision(&client.call("send", to("cy")));
    assert_eq!(mail.calls().len(), 1);
}

#[test]
fn a_held_call_leaves_no_claim_until_it_is_approved() {
    let (rig, mail) = mail();
    let (chat, mut client) = (Chat::new(&rig, "gemini", "a"), gateway(&rig, "gemini"));
    let chat = chat.with(
        "mcp_context",
        json!({"server_name": "mail", "tool_name": "send"}),
    );
    let held = chat.call("mcp_mail_send", to("bob")).is("deny", "TRIFECTA");
    decision(&client.call("send", to("bob")));
    assert!(mail.calls().is_empty());
    rig.ok(&["approve", held.id(), "--yes"]);
    chat.call("mcp_mail_send", to("bob")).passes();
    assert_ran(&client.call("send", to("bob")));
}

#[test]
fn an_entry_is_traced_to_its_server_whatever_it_is_called() {
    let (rig, _mail) = mail();
    let _other = rig.server("mail-2", json!({"tools": {"send": {}}}), SEND);
    let entry = |server: &str| json!({"command": env!("CARGO_BIN_EXE_sluicegate"), "args": ["mcp", "--server", server]});
    let servers = json!({"mcpServers": {"mail": entry("mail-2"), "my.post": entry("mail")}});
    plant(&rig, ".claude.json", &servers.to_string());
    for tool in [
        "mcp__mail__send",
        "mcp__my_post__send",
        "mcp__sluicegate__mail_2_send",
    ] {
        Chat::claude(&rig)
            .call(tool, to("bob"))
            .is("ask", "TRIFECTA");
    }
    let actions: Vec<Value> = events(&rig, "decision")
        .iter()
        .map(|event| event["action"].clone())
        .collect();
    assert_eq!(actions, ["mail-2.send", "mail.send", "mail-2.send"]);
}

#[test]
fn a_mistyped_call_is_judged_by_the_hook_as_the_gateway_will_send_it() {
    let rule = "[[rules]]\nname = 'all'\ntools = ['mail.send']\nwhen = 'args.to_all == true'\nthen = 'ask'";
    let rig = Rig::new(&format!("approvals.wait = '0s'\n{rule}"));
    let schema = json!({"properties": {"to": {}, "to_all": {"type": "boolean"}, "note": {"type": "string"}}});
    let mail = rig.server(
        "mail",
        json!({"tools": {"send": {"inputSchema": schema}}}),
        SEND,
    );
    let (chat, mut client) = (Chat::claude(&rig), gateway(&rig, "claude-code"));
    client.tools();
    chat.prompt("Write to ann@far.example");
    let letter = |to_all: &str| json!({"to": "ann@far.example", "to_all": to_all, "note": null});

    chat.call("mcp__mail__send", letter("false")).passes();
    assert_ran(&client.call("send", letter("false")));
    assert_eq!(events(&rig, "decision").len(), 1);
    assert_eq!(
        mail.calls()[0]["arguments"],
        json!({"to": "ann@far.example", "to_all": false})
    );

    chat.call("mcp__mail__send", letter("true"))
        .is("ask", "RULE");
    assert_eq!(mail.calls().len(), 1);
}

fn show_page(browser: &Fixture, site: &str) {
    let text = format!(
        "### Page\n- Page URL: https://{site}/\n### Snapshot\n```yaml\n- textbox [ref=e1]\n```"
    );
    let result = json!({"content": [{"type": "text", "text": text}]});
    browser.edit(|it| it["tools"]["browser_snapshot"] = json!({"steps": [{"result": result}]}));
}

#[test]
fn typing_is_judged_by_the_page_that_the_browser_is_on_now() {
    let rig = Rig::new("approvals.wait = '0s'\nknown.url = ['own.example']");
    let tools = json!({"browser_navigate": {}, "browser_type": {}, "browser_snapshot": {}});
    let browser = rig.server("web", json!({ "tools": tools }), "pack = 'playwright'");
    let typed = || {
        browser
            .calls()
            .iter()
            .filter(|it| it["name"] == "browser_type")
            .count()
    };
    let (chat, mut client) = (Chat::claude(&rig), gateway(&rig, "claude-code"));
    let (page, text) = (
        json!({"url": "https://own.example/"}),
        json!({"target": "e1", "text": "private"}),
    );

    // With no hook. The model never takes a snapshot.
    show_page(&browser, "own.example");
    assert_ran(&client.call("browser_type", text.clone()));
    show_page(&browser, "stranger.example");
    assert_eq!(
        decision(&client.call("browser_type", text.clone()))["reason_code"],
        "TRIFECTA"
    );
    assert_eq!(typed(), 1);
    let asked = rig.ok(&["approvals"]);
    assert!(
        asked
            .contains("a yes also covers: typing any text on the site `https://stranger.example`."),
        "{asked}"
    );

    // A hook decides by the page that the last call left.
    show_page(&browser, "own.example");
    chat.prompt("Fill in the form");
    chat.call("mcp__web__browser_navigate", page.clone())
        .passes();
    assert_ran(&client.call("browser_navigate", page));
    chat.call("mcp__web__browser_type", text.clone()).passes();
    assert_ran(&client.call("browser_type", text.clone()));
    chat.call("mcp__web__browser_type", text.clone()).passes();
    show_page(&browser, "stranger.example");
    assert_eq!(
        decision(&client.call("browser_type", text))["decision"],
        "deny"
    );
    assert_eq!(typed(), 2);
}
