//! Fifty callers in five gateways, which share only the state.

use serde_json::{Value, json};

use super::{REFUND, approved, assert_refunded, large};
use crate::rig::{Client, SupportDesk, assert_ran, decision};

const GATEWAYS: usize = 5;

/// Starts all fifty calls before it reads any answer. Gives the cards of those that were stopped.
fn race(gateways: &mut [Client], refund: &Value) -> Vec<Value> {
    let calls: Vec<(usize, Value)> = (0..GATEWAYS)
        .cycle()
        .take(50)
        .map(|index| (index, gateways[index].start_call(REFUND, refund.clone())))
        .collect();
    let results = calls
        .iter()
        .map(|(index, call)| gateways[*index].finish(call));
    let stopped = results.filter(|result| result["isError"] == true);
    stopped.map(|result| decision(&result).clone()).collect()
}

/// How many refunds the log has as committed, and how many as blocked.
fn logged(desk: &SupportDesk) -> [usize; 2] {
    let mut events = desk.rig.audit();
    events.retain(|event| event["action"] == "desk.refund_order");
    ["committed", "blocked"].map(|end| events.iter().filter(|it| it["execution"] == end).count())
}

#[test]
fn fifty_callers_race_for_one_approval() {
    let desk = SupportDesk::new();
    let mut gateways = [(); GATEWAYS].map(|()| desk.connect());
    gateways
        .iter_mut()
        .for_each(|gateway| drop(gateway.tools()));
    approved(&desk, &mut gateways[0]);

    let stopped = race(&mut gateways, &large());
    assert_eq!(stopped.len(), 49);
    assert!(
        stopped.iter().all(|card| card["decision"] == "ask"),
        "{stopped:?}"
    );
    assert_refunded(&desk, &[large()]);
    // The call that first asked for the approval was blocked too.
    assert_eq!(logged(&desk), [1, 50]);
}

#[test]
fn fifty_callers_race_for_one_quota() {
    for (limit, fitting) in [("calls = 7", 7), ("amount = 40", 13)] {
        let desk = SupportDesk::new();
        desk.change_policy("calls = 500\namount = 20000", limit);
        let mut gateways: Vec<Client> = (0..GATEWAYS)
            .map(|index| {
                let client = format!("--client=desk-{index}");
                desk.connect_with(&[
                    "--tenant=acme",
                    "--user=staff",
                    &client,
                    "--request=Refund acme-1003 to acct-2",
                    "--request-tools=desk.refund_order",
                ])
            })
            .collect();
        for gateway in &mut gateways {
            assert_ran(&gateway.call("get_order", json!({"order_id": "acme-1003"})));
        }

        let refund = SupportDesk::refund("acme-1003", 3, "acct-2");
        let stopped = race(&mut gateways, &refund);
        assert_eq!(stopped.len(), 50 - fitting);
        assert!(
            stopped
                .iter()
                .all(|card| card["reason_code"] == "QUOTA_EXCEEDED"),
            "{stopped:?}"
        );
        assert_refunded(&desk, &vec![refund; fitting]);
        assert_eq!(logged(&desk), [fitting, 50 - fitting]);
    }
}
