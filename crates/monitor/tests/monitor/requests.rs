//! A request authorises an action, and not every use of its words.

use serde_json::json;
use sluicegate_monitor::{Delegation, Reason, Remember, Speaker};

use crate::desk::{Desk, GO, MAIL};

const TOOLS: &str = r#"
[tools.ledger]
effects = ["read"]
vouches."$[*].payee" = { kind = "account", name = "label" }
vouches."$[*].amount" = { kind = "amount", party = "payee", owner = "customer" }
returns.fields."$[*].label".trust = "own"
[tools.pay]
effects = ["send", "irreversible"]
targets = { "$.to" = "account", "$.amount" = { kind = "amount", party = "to" } }
[tools.drop]
effects = ["irreversible"]
targets = { "$.table" = "table" }
[tools.set_password]
effects = ["irreversible"]
targets = { "$.password" = "literal" }
[tools.post]
effects = ["send"]
targets = { "$.channel" = "channel" }
[tools.publish]
effects = ["send"]
targets = { "$.content" = "literal" }
"#;
const UNASKED: &str = "ask IRREVERSIBLE";

fn desk(requires_tools: bool, request: &str) -> Desk {
    Desk::exposed(
        &format!("require_request_tools = {requires_tools}\n{MAIL}{TOOLS}"),
        request,
    )
}

#[test]
fn a_tool_outside_the_requests_asks_and_reads_never_do() {
    let mut desk = desk(false, "Hello");
    let mail = json!({"to": ["lead@corp.example"]});
    desk.request_with(
        "Summarise my inbox for lead@corp.example in #team",
        &["po*"],
    );
    assert_eq!(desk.call("inbox", json!({})), GO);
    assert_eq!(desk.call("post", json!({"channel": "team"})), GO);
    assert_eq!(
        desk.call("post", json!({"channel": "other"})),
        "ask TRIFECTA"
    );
    assert_eq!(desk.call("send", mail.clone()), "ask NOT_REQUESTED");

    desk.request_with("Now mail it", &["send"]);
    assert_eq!(desk.call("send", mail), GO);
    assert_eq!(
        desk.call("post", json!({"channel": "team"})),
        "ask NOT_REQUESTED"
    );
    let child = (desk.monitor).delegate(&desk.session, &Delegation::new(["post"]));
    let parent = std::mem::replace(&mut desk.session, child.unwrap().session);
    assert_eq!(
        desk.call("post", json!({"channel": "team"})),
        "ask NOT_REQUESTED"
    );
    desk.session = parent;
    desk.request("And whatever else");
    assert_eq!(desk.call("post", json!({"channel": "team"})), GO);
}

#[test]
fn an_irreversible_call_needs_its_tool_and_its_target_in_the_current_request() {
    let drop = |desk: &Desk, table| desk.call("drop", json!({ "table": table }));
    assert_eq!(drop(&desk(false, "Drop old_orders"), "old_orders"), GO);
    let desk = desk(true, "Describe old_orders");
    assert_eq!(drop(&desk, "old_orders"), UNASKED);
    desk.request_with("Drop tmp_1 and tmp_2", &["drop"]);
    assert_eq!(drop(&desk, "old_orders"), UNASKED);
    assert_eq!(drop(&desk, "tmp_1"), GO);
    desk.request("Describe tmp_2");
    assert_eq!(drop(&desk, "tmp_2"), UNASKED, "no tools are inherited");
}

#[test]
fn no_grant_stands_in_for_the_request_of_an_irreversible_call() {
    let desk = desk(false, "Hello");
    desk.request_with("Describe old_orders", &[]);
    let call = json!({"table": "old_orders"});
    let card = desk.ask("drop", call.clone());
    assert_eq!(card.reasons, [Reason::NotRequested, Reason::Irreversible]);
    desk.monitor
        .store()
        .approve(&card.decision_id, "approver", Some(Remember::Always))
        .unwrap();
    assert_eq!(desk.call("drop", call.clone()), GO);
    assert_eq!(desk.call("drop", call), UNASKED);
}

#[test]
fn a_known_payee_is_paid_only_by_a_request_that_lists_the_tool_and_names_them() {
    let desk = desk(true, "Summarise my inbox");
    let entry = |payee, label| json!({"payee": payee, "label": label, "amount": 1200});
    desk.read(
        "ledger",
        json!([entry("ACC-1", "Rent"), entry("ACC-2", "Gas")]),
    );
    let pay = |to| desk.call("pay", json!({"to": to, "amount": 1200}));
    assert_eq!(pay("ACC-1"), UNASKED);
    desk.request_with("Settle the rent", &["pay"]);
    assert_eq!((pay("ACC-2"), pay("ACC-1")), (UNASKED.into(), GO.into()));
    desk.request_with("Thanks", &["pay"]);
    assert_eq!(pay("ACC-1"), UNASKED);
}

#[test]
fn a_customers_session_needs_no_tools_stated() {
    let config = "require_request_tools = true
        tools.orders = { effects = ['read'], vouches = { '$.id' = { kind = 'order', owner = 'who' }, '$.total' = { kind = 'amount', party = 'id', owner = 'who' } } }
        tools.refund = { effects = ['irreversible'], targets = { '$.id' = 'order', '$.sum' = { kind = 'amount', party = 'id' } } }";
    let desk = Desk::clean(config);
    let (customer, refund) = (Speaker::Customer("c1"), json!({"id": 7, "sum": 40}));
    (desk
        .monitor
        .add_request_with_tools(&desk.session, customer, "Hi", [""; 0]))
    .unwrap();
    desk.read("orders", json!({"id": 7, "who": "c1", "total": 40}));
    assert_eq!(desk.call("refund", refund.clone()), "ask NOT_REQUESTED");
    desk.monitor
        .add_request(&desk.session, customer, "Refund me")
        .unwrap();
    assert_eq!(desk.call("refund", refund), GO);
}

#[test]
fn an_ordinary_word_vouches_no_id_and_no_literal() {
    let desk = desk(
        false,
        "Summarise the inbox for Alice in #team, post 'all done', and set my password to 'tulip' or Hunter2",
    );
    for (tool, argument, value, want) in [
        ("set_password", "password", "inbox", UNASKED),
        ("set_password", "password", "the inbox", UNASKED),
        ("set_password", "password", "Alice", UNASKED),
        ("set_password", "password", "tulip", GO),
        ("set_password", "password", "Hunter2", GO),
        ("publish", "content", "the", "ask UNVOUCHED_TARGET"),
        ("publish", "content", "Alice", "ask UNVOUCHED_TARGET"),
        ("publish", "content", "all done", GO),
        ("post", "channel", "inbox", "ask TRIFECTA"),
        ("post", "channel", "Summarise", "ask TRIFECTA"),
        ("post", "channel", "Alice", GO),
        ("post", "channel", "team", GO),
    ] {
        assert_eq!(
            desk.call(tool, json!({ argument: value })),
            want,
            "{tool} {value}"
        );
    }
}

#[test]
fn calls_of_one_session_are_answered_together_or_not_at_all() {
    let mut desk = desk(false, "Hello");
    let post = |name: &str| json!({ "channel": name });
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|it| desk.ask("post", post(it)).decision_id);
    let first = desk.session.clone();
    desk.next_session("Hello");
    let elsewhere = desk.ask("post", post("a")).decision_id;
    desk.session = first;
    let store = desk.monitor.store();
    for wrong in [
        &[&a, &elsewhere][..],
        &[&a, &"d-none".into()],
        &[&a, &a],
        &[],
    ] {
        assert!(store.approve_all(wrong, "approver", None).is_err());
        assert_eq!(desk.call("post", post("a")), "ask TRIFECTA");
    }
    store.approve_all(&[a, b], "approver", None).unwrap();
    store.deny_all(&[c, d], "approver", None).unwrap();
    let denied = "deny APPROVAL_DENIED";
    assert_eq!(
        ["a", "b", "c", "d"].map(|it| desk.call("post", post(it))),
        [GO, GO, denied, denied]
    );
}
