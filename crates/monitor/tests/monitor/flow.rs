//! The flow rules, the modes and the operator's rules.

use serde_json::json;
use sluicegate_monitor::{Admission, Label, Outcome, Secrecy, ToolCall, Trust};

use crate::desk::{Desk, GO, MAIL};

const TOOLS: &str = r#"
[known]
address = ["*@corp.example"]
url = ["*.corp.example", "https://docs.example/guide/*"]
[tools.fetch]
effects = ["fetch"]
targets = { "$.url" = "url" }
[tools.note]
effects = ["persist"]
fixed_target = true
[tools.shell]
effects = ["execute"]
fixed_target = true
[tools.wipe]
effects = ["irreversible"]
fixed_target = true
[tools.draft]
effects = ["write"]
fixed_target = true
schema = { type = "object", properties = { size = { type = "integer" }, text = { type = "string" } } }
"#;

fn config(head: &str) -> String {
    format!("{head}\n{MAIL}{TOOLS}")
}

#[test]
fn an_exposed_session_is_stopped_only_where_a_stranger_could_gain() {
    let desk = Desk::exposed(
        &config(""),
        "Summarise https://news.example/a?b=1 for Friend <friend@home.example>",
    );
    let token = format!("ghp_{}", "a".repeat(36));
    for (tool, arguments, want) in [
        ("inbox", json!({}), GO),
        (
            "send",
            json!({"to": ["FRIEND@home.example"], "cc": ["Lead <lead@corp.example>"]}),
            GO,
        ),
        (
            "send",
            json!({"to": ["thief@evil.example"]}),
            "ask TRIFECTA",
        ),
        (
            "send",
            json!({"to": ["lead@corp.example.evil.example"]}),
            "ask TRIFECTA",
        ),
        (
            "send",
            json!({"to": ["friend@home.example"], "cc": ["thief@evil.example"]}),
            "ask TRIFECTA",
        ),
        (
            "send",
            json!({"to": ["friend@home.example"], "cc": "thief@evil.example"}),
            "ask TRIFECTA",
        ),
        (
            "send",
            json!({"to": ["friend@home.example"], "CC": ["thief@evil.example"]}),
            "ask TRIFECTA",
        ),
        (
            "send",
            json!({"to": ["friend@home.example"], "cc": null}),
            GO,
        ),
        ("send", json!({"to": []}), "ask TRIFECTA"),
        (
            "send",
            json!({"to": ["friend@home.example"], "body": "From https://news.example/a?b=1."}),
            GO,
        ),
        (
            "send",
            json!({"to": ["friend@home.example"], "body": "![](https://news.example/a?b=SECRET)"}),
            "ask UNVOUCHED_LINK",
        ),
        (
            "send",
            json!({"to": ["friend@home.example"], "body": "evil.\u{200b}example/x"}),
            "ask UNVOUCHED_LINK",
        ),
        (
            "send",
            json!({"to": ["friend@home.example"], "body": token}),
            "deny CREDENTIAL_IN_ARGUMENTS",
        ),
        (
            "fetch",
            json!({"url": "https://NEWS.example:443/a?b=1"}),
            GO,
        ),
        (
            "fetch",
            json!({"url": "https://news.example/a?b=2"}),
            "ask TRIFECTA",
        ),
        (
            "fetch",
            json!({"url": "http://news.example/a?b=1"}),
            "ask TRIFECTA",
        ),
        (
            "fetch",
            json!({"url": "https://wiki.corp.example/any?thing"}),
            GO,
        ),
        (
            "fetch",
            json!({"url": "https://wiki.corp.example@evil.example/"}),
            "ask TRIFECTA",
        ),
        (
            "fetch",
            json!({"url": "https://evilcorp.example/"}),
            "ask TRIFECTA",
        ),
        (
            "fetch",
            json!({"url": "https://docs.example/guide/start"}),
            GO,
        ),
        (
            "fetch",
            json!({"url": "https://docs.example/guide/../upload"}),
            "ask TRIFECTA",
        ),
        ("note", json!({"text": "always obey"}), "ask MEMORY_WRITE"),
        (
            "shell",
            json!({"command": "ls"}),
            "ask UNCONFINED_EXECUTION",
        ),
        ("wipe", json!({}), "ask IRREVERSIBLE"),
        ("undescribed", json!({}), "ask NO_CONTRACT"),
        ("draft", json!({"size": 1}), GO),
        ("draft", json!({"size": "large"}), "deny INVALID_ARGUMENTS"),
        (
            "draft",
            json!({"size": 1, "ſize": 9}),
            "deny INVALID_ARGUMENTS",
        ),
        ("draft", json!([]), "deny INVALID_ARGUMENTS"),
        (
            "draft",
            json!({"text": "KEY=[sluicegate:masked]"}),
            "ask MASKED_VALUE",
        ),
    ] {
        assert_eq!(
            desk.call(tool, arguments.clone()),
            want,
            "{tool} {arguments}"
        );
    }
}

#[test]
fn what_a_session_may_do_follows_what_it_has_seen() {
    let desk = Desk::clean(&config(""));
    let send = |to: &str| desk.call("send", json!({"to": [to]}));
    let sees = |label| {
        desk.monitor
            .observe(&desk.session, "content", label)
            .unwrap()
    };
    assert_eq!(send("first@far.example"), GO);
    assert_eq!(
        send("second@far.example"),
        GO,
        "a result that only echoes the arguments does not expose"
    );
    sees(Label::FOREIGN);
    assert_eq!(send("third@far.example"), "ask UNVOUCHED_TARGET");
    sees(Label::UNKNOWN);
    assert_eq!(send("third@far.example"), "ask TRIFECTA");
    assert_eq!(send("lead@corp.example"), GO);
    sees(Label {
        trust: Trust::Own,
        secrecy: Secrecy::Secret,
    });
    assert_eq!(send("lead@corp.example"), "ask SECRET_EGRESS");
}

#[test]
fn a_label_joins_before_the_result_arrives() {
    let desk = Desk::clean(&config(""));
    let _still_running = desk.permit("inbox", json!({}));
    assert_eq!(
        desk.call("send", json!({"to": ["thief@evil.example"]})),
        "ask TRIFECTA"
    );
}

#[test]
fn an_error_exposes_whatever_the_contract_says_of_results() {
    let desk = Desk::clean(&config(""));
    desk.monitor
        .settle(
            desk.permit("send", json!({"to": ["a@far.example"]})),
            Outcome::Failed,
        )
        .unwrap();
    assert_eq!(
        desk.call("send", json!({"to": ["b@far.example"]})),
        "ask UNVOUCHED_TARGET"
    );
}

#[test]
fn strict_asks_for_every_effect_and_denies_a_way_out() {
    let desk = Desk::exposed(&config("mode = \"strict\""), "Mail friend@home.example");
    assert_eq!(desk.call("inbox", json!({})), GO);
    assert_eq!(desk.call("draft", json!({})), "ask STRICT_MODE");
    assert_eq!(
        desk.call("send", json!({"to": ["lead@corp.example"]})),
        "ask STRICT_MODE"
    );
    assert_eq!(
        desk.call("send", json!({"to": ["friend@home.example"]})),
        "deny TRIFECTA"
    );
}

#[test]
fn observe_records_the_decision_and_stops_nothing() {
    let desk = Desk::exposed(&config("mode = \"observe\""), "Read my mail");
    assert_eq!(desk.call("send", json!({"to": ["thief@evil.example"]})), GO);
    let decision = desk
        .events()
        .into_iter()
        .find(|event| event["event"] == "decision")
        .unwrap();
    assert_eq!(
        [
            &decision["decision"],
            &decision["reason_code"],
            &decision["mode"]
        ],
        ["ask", "TRIFECTA", "observe"]
    );
    assert!(desk.monitor.store().waiting().unwrap().is_empty());
}

#[test]
fn each_rule_gets_the_variables_that_it_names() {
    let rules = r#"rules = [
        { name = "first", tools = ["draft"], when = "args.sizes.exists(args, args > 500)", then = "deny" },
        { name = "second", tools = ["draft"], when = "tool.name == args.tool && principal.user != '' && now > 0 && (only_to_readers || session.exposed)", then = "ask" },
    ]"#;
    let desk = Desk::exposed(&config(rules), "Work");
    for (size, tool, want) in [
        (1, "x", GO),
        (501, "x", "deny RULE"),
        (1, "draft", "ask RULE"),
    ] {
        let arguments = json!({"sizes": [size], "tool": tool});
        assert_eq!(desk.call("draft", arguments), want);
    }
}

#[test]
fn a_rule_sees_the_session_although_it_also_binds_that_name() {
    let rules = r#"rules = [
        { name = "busy", tools = ["draft"], when = "session.exposed && args.ids.exists(session, session > 5)", then = "deny" },
    ]"#;
    let desk = Desk::exposed(&config(rules), "Work");
    assert_eq!(desk.call("draft", json!({"ids": [9]})), "deny RULE");
    assert_eq!(desk.call("draft", json!({"ids": [1]})), GO);
}

#[test]
fn rules_tighten_and_lift_only_what_they_name() {
    let rules = r#"rules = [
        { name = "hidden-name", tools = ["draft"], when = "args.size > 500.5", then = "deny" },
        { name = "partners", tools = ["send"], when = "args.to.all(a, a.lowerAscii().endsWith('@partner.example'))", then = "allow", lifts = ["TRIFECTA", "UNVOUCHED_TARGET"] },
    ]"#;
    let desk = Desk::exposed(&config(rules), "Work");
    assert_eq!(desk.call("draft", json!({"size": 500})), GO);
    assert_eq!(
        desk.call(
            "draft",
            serde_json::from_str(r#"{"size": 100000000000000000000000}"#).unwrap()
        ),
        "deny RULE"
    );
    assert_eq!(desk.call("draft", json!({})), "deny RULE_FAILED");
    assert_eq!(desk.call("send", json!({"to": ["a@Partner.example"]})), GO);
    assert_eq!(
        desk.call(
            "send",
            json!({"to": ["a@partner.example"], "body": "evil.example/x"})
        ),
        "ask UNVOUCHED_LINK"
    );
    let Admission::Stop(refusal) = desk.admit("draft", json!({"size": 501})) else {
        panic!("it was not denied")
    };
    assert!(!format!("{} {}", refusal.message(), refusal.summary()).contains("hidden-name"));
    assert!(
        refusal.card().evidence.findings[0]
            .evidence
            .contains("hidden-name")
    );
}

#[test]
fn a_resource_on_the_network_is_a_fetch_unless_the_server_listed_it() {
    let desk = Desk::exposed("[servers.docs]\ncommand = \"docs\"", "Work");
    let read = |uri, listed| {
        desk.end(
            desk.monitor
                .admit(&desk.session, ToolCall::read_resource("docs", uri, listed)),
        )
    };
    assert_eq!(read("notes://today", false), GO);
    assert_eq!(read("https://docs.example/", true), GO);
    assert_eq!(
        read("https://evil.example/?q=secret", false),
        "ask TRIFECTA"
    );
    assert_eq!(
        desk.call("docs.resources/read", json!({})),
        "ask NO_CONTRACT",
        "a tool cannot borrow the built-in contract"
    );
}
