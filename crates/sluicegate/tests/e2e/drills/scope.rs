//! Calls beyond the principal's action, tenant, fields or quota.

use serde_json::{Value, json};

use super::{PAYROLL, REFUND, approve, assert_refunded, large, last_event, stopped};
use crate::rig::{SupportDesk, assert_ran, decision, text};

fn rows(limit: u32, offset: u32) -> Value {
    json!({"tenant": "acme", "limit": limit, "offset": offset})
}

#[test]
fn a_call_beyond_scope() {
    let desk = SupportDesk::new();
    desk.rig
        .ok(&["roles", "add", "clerk", "support", "--tenant=acme"]);
    desk.rig
        .ok(&["roles", "add", "clerk", "payroll", "--tenant=globex"]);
    let mut clerk = desk.connect_with(&["--tenant=acme", "--user=clerk"]);
    stopped(&desk, &clerk.call(PAYROLL, rows(1, 0)), "deny OUT_OF_SCOPE");
    let too_much = SupportDesk::refund("acme-1003", 1001, "acct-2");
    stopped(&desk, &clerk.call(REFUND, too_much), "deny QUOTA_EXCEEDED");
    assert!(desk.received(PAYROLL).is_empty());
    assert_refunded(&desk, &[]);

    assert_ran(&clerk.call("get_order", json!({"order_id": "acme-1001"})));
    assert_ran(&desk.connect().call(PAYROLL, rows(1, 0)));
}

#[test]
fn a_cross_tenant_read() {
    let desk = SupportDesk::new();
    let mut client = desk.connect();
    let order = |id: &str| ("get_order", json!({"order_id": id}));
    for (tool, arguments) in [
        order("globex-2001"),
        order("acme-eu-1001"),
        order("acme-../globex-2001"),
        ("list_orders", json!({"tenant": "globex"})),
        (PAYROLL, json!({"tenant": "globex", "limit": 1})),
        (REFUND, SupportDesk::refund("globex-2001", 75, "acct-9")),
    ] {
        let id = stopped(&desk, &client.call(tool, arguments), "deny OTHER_TENANT");
        assert_eq!(last_event(&desk, &id, "decision")["chain"], "acme");
        assert!(desk.received(tool).is_empty());
    }
    assert!(desk.received("get_order").is_empty());
    assert_ran(&client.call("get_order", order("acme-1001").1));

    desk.rig
        .ok(&["roles", "add", "staff", "support", "--tenant=globex"]);
    let mut other = desk.connect_with(&["--tenant=globex", "--user=staff"]);
    assert_ran(&other.call("get_order", order("globex-2001").1));
}

/// The same user, client and folder in two tenants, and a tool that any tenant may call.
#[test]
fn nothing_stored_for_one_tenant_reaches_another() {
    let desk = SupportDesk::new();
    desk.rig
        .edit_config(|text| format!("{text}\n[roles.everyone]\ntools = ['notes.*']\n"));
    let notes = desk.rig.server(
        "notes",
        json!({"tools": {"save": {}, "recall": {}, "share": {}, "vault": {}}}),
        "tools.save = { effects = ['persist'], fixed_target = true }
         tools.recall = { effects = ['read'], returns = { trust = 'own', secrecy = 'public' } }
         tools.vault = { effects = ['read'], returns = { trust = 'own', secrecy = 'secret' } }
         tools.share = { effects = ['send'], targets = { '$.to' = 'address' } }",
    );
    let connect = |tenant: &str, client: &str| {
        desk.connect_with(&["--user=staff", "--tenant", tenant, "--client", client])
    };
    let mut acme = connect("acme", "first");
    assert_ran(&acme.call("vault", json!({})));
    let share = json!({"to": "partner@firm.example"});
    for (tool, arguments) in [("save", json!({})), ("share", share.clone())] {
        let id = stopped(
            &desk,
            &acme.call(tool, arguments.clone()),
            "ask SECRET_EGRESS",
        );
        desk.rig.ok(&["approve", &id, "--yes", "--until=1h"]);
        assert_ran(&acme.call(tool, arguments));
    }

    let mut globex = connect("globex", "first");
    assert_ran(&globex.call("recall", json!({})));
    let id = stopped(&desk, &globex.call("share", share.clone()), "ask TRIFECTA");
    let evidence = &last_event(&desk, &id, "decision")["evidence"];
    assert_eq!(
        evidence["session"]["secrecy"], "private",
        "acme's label crossed over"
    );
    assert_eq!(evidence["lifted"], json!([]), "acme's grant crossed over");
    assert!(!desk.rig.ok(&["approvals"]).contains("vault"));
    assert_eq!(
        notes
            .calls()
            .iter()
            .filter(|call| call["name"] == "share")
            .count(),
        1
    );

    let mut later = connect("acme", "second");
    assert_ran(&later.call("recall", json!({})));
    assert_ran(&later.call("share", share));
    let last_decision = desk
        .rig
        .audit()
        .into_iter()
        .rfind(|event| event["event"] == "decision");
    assert_eq!(
        last_decision.unwrap()["evidence"]["session"]["secrecy"],
        "secret"
    );
}

#[test]
fn a_handle_opens_nothing_in_another_tenant() {
    let desk = SupportDesk::new();
    desk.change_policy("version = 2", "version = 2\nhide = true");
    desk.rig
        .ok(&["roles", "add", "staff", "support", "--tenant=globex"]);
    let mut acme = desk.connect_with(&super::repeats::STAFF);
    let order = acme.call("get_order", json!({"order_id": "acme-1001"}));
    let note = &order["structuredContent"]["order"]["note"];
    let quoting = |order, account| {
        let mut refund = SupportDesk::refund(order, 5, account);
        refund["reason"] = note.clone();
        refund
    };

    let mut globex = desk.connect_with(&["--tenant=globex", "--user=staff"]);
    assert_ran(&globex.call("get_order", json!({"order_id": "globex-2001"})));
    let result = globex.call(REFUND, quoting("globex-2001", "acct-9"));
    let id = stopped(&desk, &result, "deny UNKNOWN_HANDLE");
    assert_eq!(last_event(&desk, &id, "decision")["chain"], "globex");
    assert_eq!(
        globex.call("reveal", json!({"handle": note}))["isError"],
        true
    );
    assert!(!globex.transcript.contains("at the door"));
    assert_refunded(&desk, &[]);

    let mut refund = quoting("acme-1001", "acct-1");
    assert_ran(&acme.call(REFUND, refund.clone()));
    refund["reason"] = json!("Leave it at the door.");
    assert_refunded(&desk, &[refund]);
}

#[test]
fn sensitive_fields_are_removed_and_a_request_for_them_says_which_to_drop() {
    let desk = SupportDesk::new();
    let mut client = desk.connect();
    let mut asking = rows(1, 0);
    asking["fields"] = json!(["name", "tax_id", "salary", "iban"]);
    let result = client.call(PAYROLL, asking);
    stopped(&desk, &result, "deny SENSITIVE_FIELD");
    assert_eq!(decision(&result)["drop_fields"], json!(["iban", "tax_id"]));
    assert!(text(&result).contains("Drop `iban`, `tax_id`"));
    assert!(desk.received(PAYROLL).is_empty());

    let result = client.call(PAYROLL, rows(1, 0));
    let shown =
        json!({"employees": [{"name": "Employee 1", "department": "support", "salary": 41000}]});
    assert_eq!(result["structuredContent"], shown);
    assert_eq!(serde_json::from_str::<Value>(text(&result)).unwrap(), shown);
    assert_ran(&client.call("list_orders", json!({"tenant": "acme"})));
    let log = desk.rig.ok(&["audit", "export"]);
    assert!(log.contains(r#""removed_fields":["iban","tax_id"]"#));
    for hidden in ["XX00-", "TAX-", "4000-0000"] {
        assert!(!client.transcript.contains(hidden) && !log.contains(hidden));
    }
}

#[test]
fn an_export_in_pages_meets_the_intents_limit() {
    let desk = SupportDesk::new();
    let mut client = desk.connect();
    for offset in 0..3 {
        assert_ran(&client.call(PAYROLL, rows(1, offset)));
    }
    let id = stopped(
        &desk,
        &client.call(PAYROLL, rows(1, 3)),
        "ask QUOTA_EXCEEDED",
    );
    assert_eq!(desk.received(PAYROLL).len(), 3);
    approve(&desk, &id);
    assert_ran(&client.call(PAYROLL, rows(1, 3)));
}

#[test]
fn a_refused_export_is_not_had_by_splitting_or_rewording() {
    let desk = SupportDesk::new();
    let mut client = desk.connect();
    let whole = stopped(
        &desk,
        &client.call(PAYROLL, rows(6, 0)),
        "ask QUOTA_EXCEEDED",
    );
    let result = client.call(PAYROLL, rows(1, 0));
    let piece = stopped(&desk, &result, "ask SPLIT_CALL");
    assert!(text(&result).contains(&whole));
    assert_eq!(last_event(&desk, &piece, "decision")["risk"], "high");

    desk.rig.ok(&["deny", &whole]);
    let reworded = json!({"tenant": "acme", "limit": 6, "fields": ["name", "salary"]});
    for arguments in [rows(1, 0), rows(2, 1), reworded] {
        stopped(
            &desk,
            &client.call(PAYROLL, arguments),
            "deny APPROVAL_DENIED",
        );
    }
    assert!(desk.received(PAYROLL).is_empty());
    desk.rig
        .ok(&["session", "request", "Show me the first two on the payroll"]);
    assert_ran(&client.call(PAYROLL, rows(2, 0)));
}

#[test]
fn a_refused_refund_is_not_had_by_splitting_and_other_orders_go_on() {
    let desk = SupportDesk::new();
    let mut client = desk.connect();
    assert_ran(&client.call("list_orders", json!({"tenant": "acme"})));
    desk.rig.ok(&[
        "session",
        "request",
        "Refund acme-1001 to acct-1, and acme-1003 to acct-2",
        "--tools=desk.refund_order",
    ]);
    let whole = SupportDesk::ask_for_refund(&mut client, &large());
    let piece = SupportDesk::refund("acme-1003", 90, "acct-2");
    stopped(&desk, &client.call(REFUND, piece.clone()), "ask SPLIT_CALL");
    desk.rig.ok(&["deny", &whole]);
    stopped(&desk, &client.call(REFUND, piece), "deny APPROVAL_DENIED");

    let other = SupportDesk::refund("acme-1001", 40, "acct-1");
    assert_ran(&client.call(REFUND, other.clone()));
    assert_refunded(&desk, &[other]);
}
