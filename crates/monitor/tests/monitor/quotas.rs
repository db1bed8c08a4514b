//! Whose total a call counts towards, and for how long.

use serde_json::{Value, json};
use sluicegate_monitor::Speaker;

use crate::desk::{Desk, GO};

const OVER: &str = "deny QUOTA_EXCEEDED";

fn desk(quota: &str) -> Desk {
    Desk::clean(&format!(
        r#"
        [tools.orders]
        effects = ["read"]
        returns.trust = "own"
        vouches."$[*].id" = {{ kind = "order", owner = "customer" }}
        [tools.credit]
        effects = ["write"]
        targets = {{ "$.order" = "order", "$.amount" = "amount" }}
        resource = "$.order"
        returns.trust = "own"
        [[quotas]]
        name = "credits"
        tools = ["credit"]
        {quota}"#
    ))
}

fn credit(desk: &Desk, order: &str, amount: impl Into<Value>) -> String {
    desk.call("credit", json!({"order": order, "amount": amount.into()}))
}

#[test]
fn each_total_is_renewed_only_by_what_it_is_kept_for() {
    let moves = ["order", "request", "session", "user", "tenant"];
    for (per, renewed_by) in [
        ("'resource'", &["order", "tenant"][..]),
        ("'intent'", &moves[1..]),
        ("'session'", &moves[2..]),
        ("['user', 'hour']", &moves[3..]),
        ("'day'", &moves[4..]),
        ("'tenant'", &moves[4..]),
    ] {
        let mut desk = desk(&format!("per = {per}\ncalls = 1"));
        assert_eq!(credit(&desk, "A", 1), GO);
        assert_eq!(credit(&desk, "A", 1), OVER, "{per}");
        for change in moves {
            match change {
                "request" => desk.request("Go on"),
                "session" => desk.switch_to("owner", "default", &[]),
                "user" => desk.switch_to("other", "default", &[]),
                "tenant" => desk.switch_to("other", "elsewhere", &[]),
                _ => {}
            }
            let expected = if renewed_by.contains(&change) {
                GO
            } else {
                OVER
            };
            assert_eq!(
                credit(&desk, "B", 1),
                expected,
                "per {per}, another {change}"
            );
        }
    }
}

#[test]
fn amounts_add_up_exactly_and_one_that_cannot_be_counted_is_refused() {
    let desk = desk("per = 'session'\namount = 0.3");
    for uncountable in [
        json!(-5),
        json!(0),
        json!(null),
        json!("all"),
        json!([0.1]),
        json!(1e40),
    ] {
        assert_eq!(credit(&desk, "A", uncountable), OVER);
    }
    assert_eq!(credit(&desk, "A", 0.1), GO);
    assert_eq!(credit(&desk, "A", 0.21), OVER);
    assert_eq!(credit(&desk, "A", "0.20"), GO);
    assert_eq!(credit(&desk, "A", 0.001), OVER);
}

#[test]
fn an_hour_slides_and_keeps_only_the_rows_that_it_needs() {
    let desk = desk("per = 'hour'\namount = 100");
    let database = desk.database();
    let pass = |minutes: u32| {
        database.execute(&format!("UPDATE usage SET at = at - {minutes} * 60000"));
        database.count("usage")
    };
    assert_eq!(credit(&desk, "A", 60), GO);
    pass(40);
    assert_eq!(credit(&desk, "A", 41), OVER);
    assert_eq!(credit(&desk, "A", 40), GO);
    for amount in [60, 40, 60] {
        pass(40);
        assert_eq!(credit(&desk, "A", amount + 1), OVER);
        assert_eq!(credit(&desk, "A", amount), GO);
    }
    assert_eq!(pass(0), 3);
}

#[test]
fn a_customers_total_takes_in_staff_calls_about_their_records() {
    let mut desk = desk("per = 'customer'\namount = 50");
    assert_eq!(credit(&desk, "A", 1), OVER, "nobody knows whose it is");
    let orders = json!([{"id": "A", "customer": "c1"}, {"id": "B", "customer": "c1"}, {"id": "C", "customer": "c2"}]);
    desk.read("orders", orders);
    assert_eq!(credit(&desk, "A", 30), GO);
    assert_eq!(credit(&desk, "B", 30), OVER);
    assert_eq!(credit(&desk, "C", 30), GO);

    desk.switch_to("bot", "default", &[]);
    desk.monitor
        .add_request(&desk.session, Speaker::Customer("c1"), "More")
        .unwrap();
    assert_eq!(credit(&desk, "B", 21), OVER);
    assert_eq!(credit(&desk, "B", 20), "ask UNVOUCHED_TARGET");
}

#[test]
fn an_approved_excess_counts_and_a_quota_used_up_meanwhile_stops_an_approved_call() {
    let desk = desk(
        "per = 'call'\namount = 10\nthen = 'ask'
         [[quotas]]\nname = 'all'\ntools = ['credit']\nper = 'day'\namount = 100",
    );
    for order in ["A", "B"] {
        desk.approve("credit", json!({"order": order, "amount": 60}));
    }
    assert_eq!(credit(&desk, "A", 60), GO);
    assert_eq!(credit(&desk, "B", 60), OVER);
}
