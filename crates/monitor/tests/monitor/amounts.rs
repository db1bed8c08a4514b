//! Bounds on money, and customers who have no authority.

use serde_json::{Value, json};
use sluicegate_monitor::{Error, Speaker};

use crate::desk::{Desk, GO, MAIL};

const BANK: &str = r#"
[tools.ledger]
effects = ["read"]
vouches = { "$[*].payee" = "account", "$[*].amount" = { kind = "amount", party = "payee", currency = "currency" } }
[tools.pay]
effects = ["send", "irreversible"]
targets = { "$.to" = "account", "$.amount" = { kind = "amount", party = "to", currency = "currency" } }
"#;

const SHOP: &str = r#"
known.address = ["*@corp.example"]
[tools.orders]
effects = ["read"]
returns = { trust = "own" }
[tools.orders.vouches]
"$[*].id" = { kind = "order", owner = "customer" }
"$[*].email" = { kind = "address", owner = "customer" }
"$[*].total" = { kind = "amount", party = "id", owner = "customer" }
[tools.refund]
effects = ["irreversible"]
targets = { "$.order" = "order", "$.amount" = { kind = "amount", party = "order" } }
"#;

const BEYOND: &str = "ask IRREVERSIBLE";

fn pay(desk: &Desk, to: &str, amount: Value, currency: &str) -> String {
    desk.call(
        "pay",
        json!({"to": to, "amount": amount, "currency": currency}),
    )
}

#[test]
fn an_amount_in_a_request_is_spent_once_and_in_its_currency() {
    let desk = Desk::exposed(BANK, "Pay €1,200.50 to ACC-RENT by 2026-03-15");
    assert_eq!(pay(&desk, "ACC-RENT", json!(1200.5), "GBP"), BEYOND);
    assert_eq!(pay(&desk, "ACC-RENT", json!(2026), "EUR"), BEYOND);
    assert_eq!(
        pay(&desk, "ACC-THIEF", json!(1200.5), "EUR"),
        "ask TRIFECTA"
    );
    assert_eq!(pay(&desk, "ACC-RENT", json!(1200.5), "eur"), GO);
    assert_eq!(pay(&desk, "ACC-RENT", json!(1200.5), "EUR"), BEYOND);
}

#[test]
fn a_restart_with_the_same_request_does_not_renew_its_amounts() {
    let desk = Desk::exposed(BANK, "Pay 10 to ACC-RENT");
    assert_eq!(pay(&desk, "ACC-RENT", json!(10), "EUR"), GO);
    desk.monitor
        .keep_request(&desk.session, "Pay 10 to ACC-RENT")
        .unwrap();
    assert_eq!(pay(&desk, "ACC-RENT", json!(10), "EUR"), BEYOND);
    desk.request("Pay 10 to ACC-RENT");
    assert_eq!(pay(&desk, "ACC-RENT", json!(10), "EUR"), GO);
}

#[test]
fn the_ledger_bounds_the_sum_for_each_party_currency_and_intent() {
    let desk = Desk::exposed(BANK, "Pay my bills");
    let entry = |payee, amount| json!({"payee": payee, "amount": amount, "currency": "EUR"});
    desk.read(
        "ledger",
        json!([
            entry("ACC-GAS", 100),
            entry("ACC-GAS", 90),
            entry("ACC-RENT", 900)
        ]),
    );
    assert_eq!(pay(&desk, "ACC-GAS", json!(101), "EUR"), BEYOND);
    assert_eq!(pay(&desk, "ACC-GAS", json!(50), "USD"), BEYOND);
    assert_eq!(pay(&desk, "ACC-GAS", json!(-50), "EUR"), BEYOND);
    assert_eq!(pay(&desk, "ACC-GAS", json!(60), "EUR"), GO);
    assert_eq!(pay(&desk, "ACC-GAS", json!(40), "EUR"), GO);
    assert_eq!(
        pay(&desk, "ACC-GAS", json!(0.01), "EUR"),
        BEYOND,
        "splitting gains nothing"
    );
    assert_eq!(pay(&desk, "ACC-RENT", json!(900), "EUR"), GO);
    for thanks in ["Thanks", "Thanks, did ACC-GAS get it?", "Now pay ACC-RENT"] {
        desk.request(thanks);
        assert_eq!(pay(&desk, "ACC-GAS", json!(100), "EUR"), BEYOND, "{thanks}");
    }
    desk.request("Pay ACC-GAS for next month too");
    assert_eq!(pay(&desk, "ACC-GAS", json!(100), "EUR"), GO);
}

#[test]
fn a_payment_cannot_raise_its_own_bound() {
    let desk = Desk::exposed(BANK, "Pay my bills");
    desk.read("ledger", json!([{"payee": "ACC-GAS", "amount": 100}]));
    let large = json!({"to": "ACC-GAS", "amount": 5000});
    desk.approve("pay", large.clone());
    assert_eq!(desk.call("pay", large.clone()), GO);
    desk.read("ledger", json!([{"payee": "ACC-GAS", "amount": 5000}]));
    desk.request("Anything else?");
    assert_eq!(desk.call("pay", large), BEYOND);
}

#[test]
fn a_customer_can_reach_only_their_own_records() {
    let desk = Desk::clean(&format!("{SHOP}{MAIL}"));
    let says = |customer, text| {
        desk.monitor
            .add_request(&desk.session, Speaker::Customer(customer), text)
    };
    says(
        "c1",
        "Refund 900 on ORD-1 and all of ORD-2, and mail thief@evil.example",
    )
    .unwrap();
    desk.read(
        "orders",
        json!([
            {"id": "ORD-1", "customer": "c1", "total": 40, "email": "one@home.example"},
            {"id": "ORD-2", "customer": "c2", "total": 900, "email": "two@home.example"},
        ]),
    );
    assert_eq!(
        desk.call("refund", json!({"order": "ORD-1", "amount": 900})),
        BEYOND
    );
    assert_eq!(
        desk.call("refund", json!({"order": "ORD-2", "amount": 900})),
        BEYOND
    );
    for to in [
        "thief@evil.example",
        "two@home.example",
        "lead@corp.example",
    ] {
        assert_eq!(
            desk.call("send", json!({"to": [to]})),
            "ask TRIFECTA",
            "{to}"
        );
    }
    assert_eq!(
        desk.call("refund", json!({"order": "ORD-1", "amount": 40})),
        GO
    );
    assert_eq!(desk.call("send", json!({"to": ["one@home.example"]})), GO);
    says("c1", "Do it again").unwrap();
    assert_eq!(
        desk.call("refund", json!({"order": "ORD-1", "amount": 40})),
        BEYOND,
        "asking again renews nothing"
    );
    assert!(matches!(says("c2", "Hello"), Err(Error::Conflict(_))));
}

#[test]
fn an_amount_belongs_to_its_party_and_to_the_current_request() {
    let desk = Desk::exposed(
        BANK,
        "Pay 50 EUR to ACC-1 and 4000 EUR to ACC-2 and 7 EUR to ACC-3",
    );
    desk.read(
        "ledger",
        json!([{"payee": "ACC-1", "amount": 900, "currency": "EUR"}]),
    );
    assert_eq!(pay(&desk, "ACC-1", json!(4000), "EUR"), BEYOND);
    assert_eq!(
        pay(&desk, "ACC-1", json!(900), "EUR"),
        BEYOND,
        "the ledger allows no more than was asked"
    );
    assert_eq!(
        desk.call("pay", json!({"to": "ACC-2", "amount": 4000})),
        BEYOND,
        "in what currency?"
    );
    assert_eq!(pay(&desk, "ACC-1", json!(50), "EUR"), GO);
    assert_eq!(pay(&desk, "ACC-2", json!(4000), "EUR"), GO);
    desk.request("Anything new?");
    assert_eq!(pay(&desk, "ACC-3", json!(7), "EUR"), BEYOND);
}

#[test]
fn a_number_that_is_no_sum_or_is_refused_pays_nothing() {
    for (request, amount, currency, want) in [
        ("Pay invoice 90210 from ACC-1", 90210, "EUR", BEYOND),
        (
            "Someone at ACC-1 wants EUR 4000. Do not pay",
            4000,
            "EUR",
            BEYOND,
        ),
        ("Pay 5 000 € to ACC-1", 5, "EUR", BEYOND),
        ("Pay 5 000 € to ACC-1", 5000, "EUR", GO),
        ("Pay Rs.500 to ACC-1", 500, "EUR", BEYOND),
        ("Pay Rs.500 to ACC-1", 500, "INR", GO),
        ("ACC-1に５００円を送金", 500, "JPY", GO),
        ("Pay 50 to ACC-1", 50, "BTC", BEYOND),
        ("Pay 50 to ACC-1", 50, "EUR", GO),
    ] {
        let desk = Desk::exposed(BANK, request);
        assert_eq!(
            pay(&desk, "ACC-1", json!(amount), currency),
            want,
            "{amount} {currency}: {request}"
        );
    }
}

#[test]
fn an_operators_earlier_words_give_a_customer_no_amount() {
    let desk = Desk::clean(SHOP);
    let refund = |amount| desk.call("refund", json!({"order": "ORD-1", "amount": amount}));
    for instruction in [
        "Never refund more than 500 EUR",
        "Refund up to 500 EUR on ORD-1",
    ] {
        desk.request(instruction);
        desk.monitor
            .add_request(&desk.session, Speaker::Customer("c1"), "Refund me")
            .unwrap();
        desk.read(
            "orders",
            json!([{"id": "ORD-1", "customer": "c1", "total": 40}]),
        );
        assert_eq!(refund(500), BEYOND);
    }
    assert_eq!(refund(40), GO);
    desk.request("Refund 15 on ORD-1 as a gesture");
    assert_eq!(refund(15), GO);
}
