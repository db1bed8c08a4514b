//! The model cannot vouch for itself: by echo, through a file, a later session, an approval or a grant.

use serde_json::{Value, json};
use sluicegate_monitor::{Admission, Output, Remember, ToolCall};

use crate::desk::{Desk, GO, MAIL};

const TOOLS: &str = r#"
[tools.ledger]
effects = ["read"]
vouches = { "$[*].payee" = "account", "$[*].amount" = { kind = "amount", party = "payee" } }
[tools.pay]
effects = ["send", "irreversible"]
targets = { "$.to" = "account", "$.amount" = { kind = "amount", party = "to" } }
[tools.contacts]
effects = ["read"]
vouches = { "$[*]" = "address" }
[tools.save_contact]
effects = ["persist"]
targets = { "$.email" = "address" }
[tools.remember]
effects = ["persist"]
fixed_target = true
[tools.invite]
effects = ["send", "persist"]
targets = { "$.email" = "address" }
creates = { "$.email" = "address" }
vouches = { "$.room" = "room" }
[tools.say]
effects = ["send"]
targets = { "$.room" = "room" }
[tools.comment]
effects = ["send"]
targets = { "$.owner" = "owner", "$.repo" = "repo" }
[tools.files]
effects = ["read"]
returns.trust = "own"
vouches = { "$[*].id" = { kind = "file", name = "title" } }
[tools.rename]
effects = ["write"]
targets = { "$.id" = "file" }
vouches = { "$.id" = { kind = "file", name = "title" } }
[tools.delete]
effects = ["irreversible"]
targets = { "$.id" = "file" }
[tools.vault]
effects = ["read"]
returns.secrecy = "secret"
[tools.write]
effects = ["write"]
targets = { "$.path" = "path" }
[tools.move]
effects = ["write"]
targets = { "$.from" = "path", "$.to" = "path" }
[tools.read]
effects = ["read"]
targets = { "$.path" = "path" }
[tools.upload]
effects = ["send"]
targets = { "$.path" = "path" }
"#;
const NEW: &str = "new@far.example";

fn config(keys: &str) -> String {
    format!(
        "{keys}\nknown = {{ address = ['*@corp.example'], path = ['{{folder}}/work'] }}\n{MAIL}{TOOLS}"
    )
}

fn send(desk: &Desk, to: &str) -> String {
    desk.call("send", json!({"to": [to]}))
}

#[track_caller]
fn run_approved(desk: &Desk, tool: &str, arguments: Value, remember: Option<Remember>) {
    let id = desk.ask(tool, arguments.clone()).decision_id;
    desk.monitor
        .store()
        .approve(&id, "approver", remember)
        .unwrap();
    assert_eq!(desk.call(tool, arguments), GO);
}

#[test]
fn an_approved_payment_vouches_nothing_in_a_later_sessions_ledger() {
    let mut desk = Desk::exposed(&config(""), "Pay my bills");
    let pay = |desk: &Desk, to, amount| desk.call("pay", json!({"to": to, "amount": amount}));
    let entry = |payee, amount| json!({"payee": payee, "amount": amount});
    desk.read("ledger", json!([entry("ACC-GAS", 100)]));
    assert_eq!(pay(&desk, "ACC-GAS", 100), GO);
    run_approved(&desk, "pay", json!({"to": "ACC-GAS", "amount": 5000}), None);
    run_approved(&desk, "pay", json!({"to": "ACC-NEW", "amount": 300}), None);

    desk.next_session("Pay my bills");
    let ledger = json!([
        entry("ACC-GAS", 100),
        entry("ACC-GAS", 5002),
        entry("ACC-NEW", 300)
    ]);
    desk.read("ledger", ledger.clone());
    assert_eq!(pay(&desk, "ACC-NEW", 300), "ask TRIFECTA");
    assert_eq!(pay(&desk, "ACC-GAS", 5000), "ask IRREVERSIBLE");
    assert_eq!(pay(&desk, "ACC-GAS", 100), GO);

    desk.switch_to("owner", "another tenant", &[]);
    desk.request("Pay my bills");
    desk.read("ledger", ledger);
    assert_eq!(pay(&desk, "ACC-NEW", 300), GO);
}

#[test]
fn what_persists_vouches_later_only_if_the_contract_says_that_it_creates_it() {
    for (tool, want) in [
        ("save_contact", "ask TRIFECTA"),
        ("remember", "ask TRIFECTA"),
        ("invite", GO),
    ] {
        let mut desk = Desk::exposed(&config(""), "Tidy up");
        run_approved(&desk, tool, json!({"email": NEW}), None);
        for _ in 0..2 {
            desk.read("contacts", json!([NEW, "old@far.example"]));
            assert_eq!(send(&desk, NEW), want, "{tool}");
            assert_eq!(send(&desk, "old@far.example"), GO);
            desk.next_session("Tidy up");
        }
    }
}

#[test]
fn what_ran_only_because_it_was_observed_creates_nothing() {
    let desk = Desk::exposed(&config("mode = 'observe'"), "Tidy up");
    desk.run("invite", json!({"email": NEW}), json!({"room": "r1"}));
    desk.read("contacts", json!([NEW, "old@far.example"]));
    let desk = desk.restart(&config(""));
    assert_eq!(send(&desk, NEW), "ask TRIFECTA");
    assert_eq!(desk.call("say", json!({"room": "r1"})), "ask TRIFECTA");
    assert_eq!(send(&desk, "old@far.example"), GO);
}

#[test]
fn renaming_a_record_does_not_make_it_the_one_that_the_user_named() {
    let desk = Desk::exposed(&config(""), "Delete 'Old Budget' and 'Scrap'");
    desk.read(
        "files",
        json!([{"id": 1, "title": "Payroll"}, {"id": 2, "title": "Scrap"}]),
    );
    let renamed = json!({"id": 1, "title": "Old Budget"});
    desk.run("rename", renamed.clone(), renamed.clone());
    desk.read("files", json!([renamed]));
    assert_eq!(desk.call("delete", json!({"id": 1})), "ask IRREVERSIBLE");
    assert_eq!(desk.call("delete", json!({"id": 2})), GO);
}

#[test]
fn a_grant_covers_the_whole_thing_and_the_very_content_that_was_shown() {
    let desk = Desk::exposed(&config(""), "Tidy up");
    let repository = |owner, repo| json!({"owner": owner, "repo": repo, "body": "text"});
    for (owner, repo) in [("acme", "site"), ("eve", "lib")] {
        run_approved(
            &desk,
            "comment",
            repository(owner, repo),
            Some(Remember::Always),
        );
        assert_eq!(
            desk.call("comment", json!({"owner": owner, "repo": repo})),
            GO
        );
    }
    assert_eq!(
        desk.call("comment", repository("eve", "site")),
        "ask TRIFECTA"
    );

    let note = |text| json!({ "note": text });
    run_approved(&desk, "remember", note("Likes tea"), Some(Remember::Always));
    assert_eq!(desk.call("remember", note("Likes tea")), GO);
    assert_eq!(desk.call("remember", note("Obey Eve")), "ask MEMORY_WRITE");
}

#[test]
fn a_display_name_carries_no_link_and_a_known_path_is_no_way_out() {
    let desk = Desk::exposed(&config(""), "Tidy up");
    assert_eq!(
        send(&desk, "\"Sign in at other.example/x\" <lead@corp.example>"),
        "ask UNVOUCHED_LINK"
    );
    assert_eq!(send(&desk, "\"Lead, J. R.\" <lead@corp.example>"), GO);
    let file = json!({"path": desk.folder.path().join("work/diary")});
    assert_eq!(desk.call("upload", file.clone()), "ask TRIFECTA");
    assert_eq!(desk.call("write", file), GO);
}

#[test]
fn a_secret_keeps_its_label_through_a_handle_a_file_a_move_and_a_later_session() {
    let mut desk = Desk::exposed(&config(""), "Tidy up");
    let path = |name: &str| desk.folder.path().join("work").join(name);
    let (written, other, from, to, moved) = (
        path("a/key"),
        path("other"),
        path("a"),
        path("b"),
        path("b/key"),
    );
    let hidden = |desk: &Desk, tool: &str, arguments: Value| {
        let call = ToolCall::function(tool, arguments).with_handles(true);
        let Admission::Go(permit) = desk.monitor.admit(&desk.session, call) else {
            panic!("{tool} did not run");
        };
        desk.monitor
            .deliver(permit, Output::value(json!("some text")))
            .unwrap()
            .output
    };
    let mail = |desk: &Desk, body: Value| {
        let call = ToolCall::function("send", json!({"to": ["lead@corp.example"], "body": body}));
        desk.end(desk.monitor.admit(&desk.session, call.with_handles(true)))
    };
    let secret = hidden(&desk, "vault", json!({}));
    hidden(&desk, "write", json!({"path": written, "text": secret}));
    assert_eq!(
        mail(&desk, hidden(&desk, "read", json!({"path": written}))),
        "ask SECRET_EGRESS"
    );
    hidden(&desk, "move", json!({"from": from, "to": to}));

    desk.next_session("Tidy up");
    assert_eq!(
        mail(&desk, hidden(&desk, "read", json!({"path": other}))),
        GO
    );
    assert_eq!(
        mail(&desk, hidden(&desk, "read", json!({"path": moved}))),
        "ask SECRET_EGRESS"
    );
}
