//! A replica or the database dies while calls are being made.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use serde_json::{Value, json};

use super::postgres::PASSWORD;
use super::served::{APPROVER, HOST, Reply, Served};
use super::{Fleet, mail};
use crate::rig::{Client, Era, decision, eventually};

/// Hosts that ask, approve, resume and report, and try each step again until it is answered.
struct Load<'a> {
    replicas: [&'a Served; 2],
    is_over: AtomicBool,
    /// The decision of each permit that was received, as often as it was.
    permits: Mutex<Vec<String>>,
    /// The decisions whose approval, and whose outcome, a server acknowledged.
    approved: Mutex<Vec<String>>,
    reported: Mutex<Vec<String>>,
}

impl<'a> Load<'a> {
    /// Runs `mishap` under load, and then holds the audit log against what the hosts were told.
    fn through(fleet: &mut Fleet, replicas: [&'a Served; 2], mishap: impl FnOnce(&mut Fleet)) {
        let load = Self {
            replicas,
            is_over: AtomicBool::new(false),
            permits: Mutex::default(),
            approved: Mutex::default(),
            reported: Mutex::default(),
        };
        let sessions = ["acme", "acme", "other", "third"].map(|it| replicas[0].open_exposed(it));
        std::thread::scope(|scope| {
            scopeguard::defer!(load.is_over.store(true, Relaxed));
            for (host, session) in sessions.iter().enumerate() {
                let load = &load;
                scope.spawn(move || {
                    let mut rounds = (host..).take_while(|_| !load.is_over.load(Relaxed));
                    rounds.try_for_each(|round| load.round(session, round))
                });
            }
            load.await_progress();
            mishap(fleet);
            load.await_progress();
        });
        load.check(fleet);
    }

    fn round(&self, session: &str, round: usize) -> Option<()> {
        let call = mail(&format!("new{round}@far.example"));
        let asked = self.insist(round, HOST, &format!("{session}/calls"), call)?;
        let id = asked.json["decision_id"].as_str().unwrap();
        assert_eq!(asked.json["decision"], "ask", "{asked:?}");
        let approve = format!("/v1/approvals/{id}/approve");
        self.insist(round + 1, APPROVER, &approve, json!({"approver": "lead"}))?;
        self.approved.lock().unwrap().push(id.to_owned());
        let call = format!("{session}/calls/{id}");
        for turn in [round, round + 1] {
            let resumed = self.insist(turn, HOST, &format!("{call}/resume"), json!({}))?;
            if resumed.json["call"].is_object() {
                self.permits.lock().unwrap().push(id.to_owned());
                let outcome = json!({"status": "committed"});
                self.insist(turn, HOST, &format!("{call}/outcome"), outcome)?;
                self.reported.lock().unwrap().push(id.to_owned());
            }
        }
        Some(())
    }

    /// A conflict means that an earlier try got through. `None` once the test is over.
    fn insist(&self, first: usize, token: &str, path: &str, body: Value) -> Option<Reply> {
        for turn in (first..).take_while(|_| !self.is_over.load(Relaxed)) {
            let reply = self.replicas[turn % 2].send(token, path, Some(&body));
            match reply.status {
                200 if reply.json["reason_code"] == "INTERNAL_ERROR" => {
                    assert!(reply.json["call"].is_null())
                }
                200 if !reply.json.is_null() => return Some(reply),
                409 => return Some(reply),
                0 | 200 | 503 => {}
                _ => panic!("{path}: {reply:?}"),
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        None
    }

    fn await_progress(&self) {
        let done = || self.reported.lock().unwrap().len();
        let goal = done() + 12;
        eventually("calls to go through", || (done() >= goal).then_some(()));
    }

    fn check(&self, fleet: &Fleet) {
        let events = fleet.audit();
        let count = |is_wanted: &dyn Fn(&Value) -> bool| {
            let mut counts = BTreeMap::<String, usize>::new();
            for event in events.iter().filter(|event| is_wanted(event)) {
                *counts
                    .entry(event["decision_id"].as_str().unwrap().into())
                    .or_default() += 1;
            }
            assert!(counts.values().all(|count| *count == 1), "{counts:?}");
            counts
        };
        count(&|event| event["duration_ms"].is_u64());
        for (told, recorded) in [
            (&self.approved, count(&|event| event["event"] == "approval")),
            (&self.permits, count(&|event| event["event"] == "dispatch")),
            (
                &self.reported,
                count(&|event| event["execution"] == "committed"),
            ),
        ] {
            let told = told.lock().unwrap();
            assert_eq!(BTreeSet::from_iter(told.iter()).len(), told.len());
            assert_eq!(told.iter().find(|id| !recorded.contains_key(*id)), None);
        }
    }
}

#[test]
fn when_a_replica_is_killed_under_load_nothing_is_lost_or_done_twice() {
    let mut fleet = Fleet::new();
    let (one, two) = (fleet.replica("one"), fleet.replica("two"));
    Load::through(&mut fleet, [&one, &two], |_| one.signal("KILL"));
}

#[test]
fn while_the_database_is_away_calls_are_refused_and_then_service_returns_with_nothing_lost() {
    let mut fleet = Fleet::new();
    let (one, two) = (fleet.replica("one"), fleet.replica("two"));
    let (session, call) = (one.open("acme"), mail("lead@corp.example"));
    Load::through(&mut fleet, [&one, &two], |fleet| {
        fleet.database.crash();
        for replica in [&one, &two] {
            replica.decides(&session, &call, "deny");
            replica.await_status("/readyz", 503);
            assert_eq!(replica.get("/healthz").status, 200);
            assert_eq!(replica.metric("store_up"), Some(0.0));
        }
        fleet.database.resume();
        for replica in [&one, &two] {
            replica.await_status("/readyz", 200);
            replica.decides(&session, &call, "allow");
        }
    });
    one.await_log("store_down");
    one.await_log("store_up");
    assert!(!json!(one.log()).to_string().contains(PASSWORD));
}

#[test]
fn an_effect_that_a_death_cut_off_is_unknown_and_is_not_sent_again() {
    let mut fleet = Fleet::new();
    let pay = |steps| json!({"tools": {"pay": {"steps": steps}}});
    let contract = "tools.pay = { effects = ['write'], fixed_target = true }";
    let bank = fleet
        .rig
        .server("bank", pay(json!([{"wait_for": "go"}])), contract);
    let gateway =
        |fleet: &Fleet, name| Client::open(fleet.command(name, &["mcp"]), Era::Legacy, json!({}));
    let (mut one, mut two) = (gateway(&fleet, "one"), gateway(&fleet, "two"));
    let await_calls =
        |count| eventually("the call", || (bank.calls().len() == count).then_some(()));
    let await_unknown = |fleet: &Fleet, count| {
        let unknown = || {
            fleet
                .audit()
                .iter()
                .filter(|it| it["execution"] == "unknown")
                .count()
        };
        eventually("an unknown outcome", || (unknown() == count).then_some(()));
    };

    one.start_call("pay", json!({"bill": 1}));
    await_calls(1);
    assert!(
        fleet
            .audit()
            .iter()
            .all(|event| event["event"] != "outcome")
    );
    one.signal("KILL");
    await_unknown(&fleet, 1);

    let second = two.start_call("pay", json!({"bill": 2}));
    await_calls(2);
    fleet.database.crash();
    bank.release("go");
    assert_eq!(two.finish(&second)["isError"], true);
    assert_eq!(
        decision(&two.call("pay", json!({"bill": 3})))["reason_code"],
        "INTERNAL_ERROR"
    );
    fleet.database.resume();
    await_unknown(&fleet, 2);
    let is_back = |result: Value| (result["isError"] != true).then_some(());
    eventually("service", || is_back(two.call("pay", json!({"bill": 3}))));

    for bill in [1, 2] {
        let repeat = two.call("pay", json!({"bill": bill}));
        assert_eq!(decision(&repeat)["reason_code"], "UNKNOWN_OUTCOME");
    }
    assert_eq!(bank.calls().len(), 3);
}
