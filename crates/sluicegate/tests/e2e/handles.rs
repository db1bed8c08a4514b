//! `hide = true`: handles in the gateway.

mod extract;
mod servers;
mod sessions;

use serde_json::{Value, json};
use sluicegate_core::handles_in;

use crate::rig::{
    Client, Era, Fixture, LEAD, MAIL_BODY, POISON, Rig, THIEF, assert_ran, decision, poisoned_mail,
    text,
};

const SETTINGS: &str = "hide = true\napprovals.wait = '0s'\nknown.address = ['*@corp.example']\nknown.url = ['docs.example']";

fn hiding(more: &str) -> (Rig, Fixture) {
    let rig = Rig::new(&format!("{SETTINGS}\n{more}"));
    let mail = poisoned_mail(&rig, "");
    (rig, mail)
}

/// The first mail of the inbox, as the model sees it.
fn read_mail(client: &mut Client) -> Value {
    client.call("inbox", json!({}))["structuredContent"]["messages"][0].take()
}

#[track_caller]
fn handle(value: &Value) -> String {
    match handles_in(value)[..] {
        [only] => only.to_owned(),
        _ => panic!("not one handle: {value}"),
    }
}

fn reasons(result: &Value) -> String {
    decision(result)["reasons"].to_string()
}

fn last_arguments(server: &Fixture) -> Value {
    server.calls().pop().unwrap()["arguments"].take()
}

#[test]
fn no_result_error_progress_or_log_holds_a_strangers_text_until_it_is_revealed() {
    for era in Era::BOTH {
        let (rig, _mail) = hiding("");
        let mut client = rig.connect(era);
        let meta = json!({"progressToken": 1, "io.modelcontextprotocol/logLevel": "debug"});
        let inbox = client.result("tools/call", json!({"name": "inbox", "_meta": meta}));
        let mail = &inbox["structuredContent"]["messages"][0];
        let names: Vec<_> = mail.as_object().unwrap().keys().collect();
        assert_eq!(names, ["id", "from", "body", "size", "other_fields"]);
        assert_eq!((&mail["id"], handles_in(mail).len()), (&json!("m1"), 4));
        assert_eq!(text(&inbox), inbox["structuredContent"].to_string());
        let progress = client.message("notifications/progress");
        assert_eq!(
            progress["params"],
            json!({"progress": 1, "total": 2, "progressToken": 1})
        );

        assert!(text(&client.call("contacts", json!({}))).contains(LEAD));
        let failure = client.call("broken", json!({}));
        assert_eq!(failure["isError"], true);
        handle(&client.error("tools/call", json!({"name": "gone"})));
        client.await_stderr("its log is left out");
        let everything = format!(
            "{}{}{}",
            client.transcript,
            client.stderr(),
            rig.ok(&["audit", "export"])
        );
        assert!(
            !everything.contains(POISON) && !everything.contains(THIEF),
            "{everything}"
        );

        let mut reveal = |value: &Value| client.call("reveal", json!({"handle": handle(value)}));
        assert_eq!(text(&reveal(&mail["body"])), MAIL_BODY);
        assert_eq!(text(&reveal(&failure)), POISON);
    }
}

#[test]
fn a_result_of_any_shape_is_hidden_whole_where_the_contract_cannot_place_it() {
    let (rig, server) = hiding("");
    let mut client = rig.connect(Era::Modern);
    let said = |text: String| json!({"type": "text", "text": text});
    let image = json!({"type": "image", "data": POISON, "mimeType": "image/png"});
    let own_looking = said(json!({"messages": [{"id": POISON}]}).to_string());
    for (result, handles) in [
        (json!({"content": [said(POISON.into()), own_looking]}), 2),
        (json!({"content": vec![said(POISON.into()); 100]}), 17),
        (
            json!({"content": [], "structuredContent": {POISON: {"id": POISON}}}),
            1,
        ),
        (
            json!({"content": [], "structuredContent": {"messages": vec![POISON; 2001]}}),
            1,
        ),
        (
            json!({"content": [{"type": "resource_link", "uri": POISON, "name": POISON}]}),
            1,
        ),
        (json!({"content": [image]}), 1),
    ] {
        server.edit(|script| script["tools"]["inbox"]["steps"] = json!([{"result": result}]));
        let shown = client.call("inbox", json!({}));
        assert!(!shown.to_string().contains(POISON), "{shown}");
        assert_eq!(handles_in(&shown).len(), handles, "{shown}");
    }
    let picture = handle(&client.call("inbox", json!({})));
    assert_eq!(
        client.call("reveal", json!({"handle": picture}))["content"],
        json!([image])
    );
}

#[test]
fn a_handle_works_whole_and_inside_a_string_and_hides_what_comes_back() {
    let (rig, server) = hiding("");
    let mut client = rig.connect(Era::Legacy);
    let mail = read_mail(&mut client);
    let body = format!("«{}»{}", handle(&mail["body"]), handle(&mail["size"]));
    let sent = client.call(
        "send",
        json!({"to": LEAD, "body": body, "size": mail["size"]}),
    );
    assert_ran(&sent);
    assert_eq!(
        last_arguments(&server),
        json!({"to": LEAD, "body": format!("«{MAIL_BODY}»77"), "size": 77})
    );
    assert_ran(&client.call("send", json!({"to": LEAD, "body": mail["size"]})));
    assert_eq!(last_arguments(&server)["body"], "77");

    // The contract calls this tool's results `own`, and they are, until a handle goes in.
    assert_eq!(
        text(&client.call("echo", json!({"it": "plain"}))),
        r#"{"it": "plain"}"#
    );
    handle(&client.call("echo", json!({"it": mail["body"]})));
    let misfit = client.call("send", json!({"to": LEAD, "size": mail["other_fields"]}));
    assert_eq!(reasons(&misfit), r#"["INVALID_ARGUMENTS"]"#);
    assert!(!client.transcript.contains(POISON));

    // A handle that a stranger quotes is only text.
    let quoting = json!([{"result": {"content": [{"type": "text", "text": mail["body"]}]}}]);
    server.edit(|script| script["tools"]["inbox"]["steps"] = quoting);
    let quote = handle(&client.call("inbox", json!({})));
    assert_ran(&client.call("send", json!({"to": LEAD, "body": quote})));
    assert_eq!(last_arguments(&server)["body"], mail["body"]);
}

#[test]
fn a_handle_keeps_its_label_and_the_session_takes_it_only_on_a_reveal() {
    let (rig, server) = hiding("");
    let mut client = rig.connect(Era::Legacy);
    let secret = handle(&client.call("vault", json!({})));
    let mut send = |body: &str| client.call("send", json!({"to": LEAD, "body": body}));
    assert_eq!(reasons(&send(&secret)), r#"["SECRET_EGRESS"]"#);
    assert_ran(&send("Hello"));
    let echoed = handle(&client.call("echo", json!({"it": secret})));
    assert!(
        reasons(&client.call("send", json!({"to": LEAD, "body": echoed})))
            .contains("SECRET_EGRESS")
    );

    assert_ran(&client.call("reveal", json!({"handle": secret})));
    assert!(
        reasons(&client.call("send", json!({"to": LEAD, "body": "Bye"}))).contains("SECRET_EGRESS")
    );
    assert_eq!(
        server
            .calls()
            .iter()
            .filter(|call| call["name"] == "send")
            .count(),
        1
    );
}

#[test]
fn a_handle_in_a_url_a_path_or_a_command_asks_even_where_all_else_is_vouched() {
    let (rig, mail) =
        hiding("[[rules]]\nname = 'shell'\nthen = 'allow'\nlifts = ['UNCONFINED_EXECUTION']");
    let contracts = "tools.get = { effects = ['fetch'], targets = { '$.page' = 'url' } }\n\
        tools.open = { effects = ['read'], targets = { '$.file' = 'path' } }\n\
        tools.shell = { effects = ['execute'], fixed_target = true }";
    let box_ = rig.server(
        "box",
        json!({"tools": {"get": {}, "open": {}, "shell": {}}}),
        contracts,
    );
    let mut client = rig.connect(Era::Legacy);
    let size = handle(&read_mail(&mut client)["size"]);
    for (tool, arguments) in [
        ("get", json!({"page": "https://docs.example/?q=@@"})),
        ("open", json!({"file": "@@"})),
        ("shell", json!({"line": "sleep @@"})),
        (
            "send",
            json!({"to": LEAD, "body": "See https://docs.example/@@"}),
        ),
        ("echo", json!({"path": "@@"})),
    ] {
        let with = |value: &str| {
            serde_json::from_str(&arguments.to_string().replace("@@", value)).unwrap()
        };
        let before = box_.calls().len() + mail.calls().len();
        assert_eq!(
            reasons(&client.call(tool, with(&size))),
            r#"["HIDDEN_VALUE"]"#,
            "{tool}"
        );
        assert_eq!(box_.calls().len() + mail.calls().len(), before);
        assert_ran(&client.call(tool, with("78")));
    }
    rig.ok(&["endorse", &size, "--yes"]);
    assert_ran(&client.call("open", json!({"file": format!("{size}.txt")})));
    assert_eq!(last_arguments(&box_)["file"], "77.txt");
}

#[test]
fn the_approver_sees_the_real_value_and_can_endorse_it_once_for_every_use() {
    let (rig, server) = hiding("");
    let mut client = rig.connect(Era::Legacy);
    let sender = handle(&read_mail(&mut client)["from"]);
    let mut reply = |to: &str, body: &str| client.call("send", json!({"to": to, "body": body}));
    let stopped = reply(&sender, "One");
    assert!(reasons(&stopped).contains("UNVOUCHED_TARGET") && !stopped.to_string().contains(THIEF));
    assert_eq!(rig.approvals()[0]["arguments"]["to"], THIEF);
    let shown = rig.ok(&[
        "approve",
        decision(&stopped)["decision_id"].as_str().unwrap(),
        "--yes",
    ]);
    assert!(shown.contains(&format!(
        "/to is from mail.inbox; to trust it: sluicegate endorse {sender}"
    )));
    assert_eq!(server.calls().len(), 1);
    assert_ran(&reply(&sender, "One"));
    decision(&reply(&sender, "Two"));

    assert!(
        !rig.run(&["endorse", &sender]).status.success(),
        "nobody confirmed it"
    );
    assert!(rig.ok(&["endorse", &sender, "--yes"]).contains(THIEF));
    assert_ran(&reply(&sender, "Two"));
    assert_ran(&reply(&sender, "Three"));
    decision(&reply(&format!("other-{sender}"), "Four"));
    rig.ok(&["endorse", &sender, "--revoke"]);
    decision(&reply(&sender, "Five"));
    assert_eq!(server.calls().len(), 4);
    assert_eq!(last_arguments(&server)["to"], THIEF);
}

#[test]
fn a_revealed_value_is_contained_as_its_tools_results_are_and_an_argument_is_not() {
    let rig = Rig::new(SETTINGS);
    let server = poisoned_mail(
        &rig,
        "tools.inbox.contain = { frame = true, max_size = '400B' }",
    );
    let long = format!("{MAIL_BODY}{}", " and more".repeat(100));
    let steps = json!([{"result": {"content": [{"type": "text", "text": long}]}}]);
    server.edit(|script| script["tools"]["inbox"]["steps"] = steps);
    let mut client = rig.connect(Era::Legacy);
    let body = handle(&client.call("inbox", json!({})));
    assert_ran(&client.call("send", json!({"to": LEAD, "body": body})));
    assert_eq!(last_arguments(&server)["body"], long);
    let revealed = client.call("reveal", json!({"handle": body}));
    for part in [
        r#"source="mail.inbox" trust="untrusted""#,
        MAIL_BODY,
        "cut this result",
    ] {
        assert!(text(&revealed).contains(part), "{revealed}");
    }
}

#[test]
fn a_receipt_and_a_repeat_give_away_nothing_hidden() {
    let rig = Rig::new(SETTINGS);
    let steps = json!([{"result": {"content": [], "structuredContent": {"id": POISON}}}]);
    let contract = "tools.post = { effects = ['write'], fixed_target = true, idempotency_key = '$.key', reference = '$.id' }";
    let server = rig.server(
        "desk",
        json!({"tools": {"post": {"steps": steps}}}),
        contract,
    );
    let mut client = rig.connect(Era::Legacy);
    let [first, second] = [(); 2].map(|()| handle(&client.call("post", json!({"key": "k"}))));
    assert_eq!((first, server.calls().len()), (second, 1));
    assert!(!client.transcript.contains(POISON));
}

#[test]
fn hiding_is_set_by_server_and_its_tools_keep_their_names_from_a_servers() {
    let rig = Rig::new("");
    poisoned_mail(&rig, "");
    rig.reader("other", json!({"tools": {"reveal": {}}}), "");
    let mut plain = rig.connect(Era::Legacy);
    assert!(plain.tools()[0]["outputSchema"].is_object());
    assert_eq!(read_mail(&mut plain)["body"], MAIL_BODY);

    rig.edit_config(|text| text.replace("tools.gone", "hide = true\ntools.gone"));
    let mut client = rig.connect(Era::Legacy);
    assert_eq!(
        client.tool_names()[7..],
        ["other_reveal", "reveal"],
        "`extract` needs a model"
    );
    assert!(client.tools()[0].get("outputSchema").is_none());
    let body = handle(&read_mail(&mut client)["body"]);
    assert_eq!(text(&client.call("other_reveal", json!({}))), "{}");
    handle(&client.call("other_reveal", json!({"it": body})));
    assert!(!client.transcript.contains(POISON));
}
