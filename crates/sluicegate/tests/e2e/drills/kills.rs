//! SIGKILL at random moments of a gateway's life.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::repeats::{ready, start_keyed};
use crate::rig::{Client, Era, SupportDesk};

const KILLS: usize = 96;
const SEED: u64 = 0x5eed_0005;
const HOST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/drills/desk_host.py");

/// Starting Python for every gateway would take most of the time. Like a remote server, this one
/// also outlives the gateway, and goes on with what it was sent.
fn keep_server_alive(desk: &SupportDesk) -> Child {
    let mut python = Command::new("python3");
    python.arg(HOST).current_dir(desk.rig.path("work"));
    let mut host = python
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let port = BufReader::new(host.stdout.take().unwrap()).lines().next();
    let port = port.unwrap().unwrap();
    let relay = format!("exec 3<>/dev/tcp/127.0.0.1/{port}; cat <&3 & cat >&3; kill $!");
    desk.change_policy("\"python3\"", "\"bash\"");
    desk.change_policy(
        r#"["server.py", "desk.db"]"#,
        &json!(["-c", relay]).to_string(),
    );
    host
}

/// From 0 to 1, by xorshift.
fn fraction(state: &mut u64) -> f64 {
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    (*state >> 11) as f64 / (1_u64 << 53) as f64
}

fn submit(client: &mut Client, number: usize) -> Value {
    let key = format!("refund {number}");
    let refund =
        json!({"order_id": "acme-1001", "amount": 0.01, "account": "acct-1", "reason": key});
    start_keyed(client, &key, "refund_order", &refund)
}

fn decision_of(call: &Value) -> String {
    let token = call["_meta"]["dev.sluicegate/grant"].as_str().unwrap();
    let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap());
    let claims: Value = serde_json::from_slice(&claims.unwrap()).unwrap();
    claims["decision_id"].as_str().unwrap().to_owned()
}

#[test]
fn sigkill_leaves_no_effect_without_a_record_and_none_twice() {
    let desk = SupportDesk::new();
    let mut host = keep_server_alive(&desk);
    drop(ready(&desk));
    let (mut random, mut starting) = (SEED, Duration::ZERO);
    for round in 0..KILLS {
        let (moment, began) = (fraction(&mut random), Instant::now());
        // Some die while they open the state, and end the calls that the last one left open.
        if round % 8 == 7 {
            let _client = Client::spawn(desk.gateway(), Era::Legacy, json!({}));
            std::thread::sleep(starting.mul_f64(moment));
            continue;
        }
        let mut client = desk.connect();
        starting = began.elapsed();
        // Each retries the refund that the last one died on, which may or may not have been paid.
        let retry = submit(&mut client, 2 * round.saturating_sub(1) + 1);
        client.finish(&retry);
        // A whole call is timed, so that the kills spread over one however loaded the machine is.
        let (began, whole) = (Instant::now(), submit(&mut client, 2 * round));
        client.finish(&whole);
        let calling = began.elapsed();
        submit(&mut client, 2 * round + 1);
        std::thread::sleep(calling.mul_f64(1.2 * moment));
    }
    drop(host.stdin.take());
    assert!(host.wait().unwrap().success());

    desk.rig.ok(&["audit", "verify"]);
    let mut events = desk.rig.audit();
    events.retain(|event| event["action"] == "desk.refund_order");
    let mut endings = BTreeMap::new();
    for dispatch in events.iter().filter(|event| event["event"] == "dispatch") {
        let is_its_end =
            |it: &&Value| it["event"] == "outcome" && it["call_id"] == dispatch["call_id"];
        let [outcome] = events.iter().filter(is_its_end).collect::<Vec<_>>()[..] else {
            panic!("not one outcome: {dispatch}");
        };
        let id = dispatch["decision_id"].as_str().unwrap().to_owned();
        assert!(
            endings
                .insert(id, outcome["execution"].as_str().unwrap())
                .is_none()
        );
    }
    let count = |ending: &str| endings.values().filter(|it| **it == ending).count();
    assert_eq!(count("committed") + count("unknown"), endings.len());

    let mut sent = BTreeMap::new();
    for call in desk.received("refund_order") {
        let (id, reason) = (decision_of(&call), call["arguments"]["reason"].to_string());
        assert!(
            endings.contains_key(&id),
            "an effect without a record: {call}"
        );
        assert!(sent.insert(reason, id).is_none(), "sent twice: {call}");
    }
    assert_eq!(desk.refunds().len(), sent.len());
    let was_sent = |id: &String| sent.values().any(|sent| sent == id);
    assert!(
        endings
            .iter()
            .all(|(id, ending)| *ending == "unknown" || was_sent(id))
    );
    let open: Vec<Value> = serde_json::from_str(&desk.rig.ok(&["resolve", "--json"])).unwrap();
    assert_eq!(open.len(), count("unknown"));

    let paid_unknown = sent.len() - count("committed");
    println!(
        "{} committed, {} unknown, of which {paid_unknown} were paid",
        count("committed"),
        open.len()
    );
    assert!(
        paid_unknown > 0,
        "no kill came between a payment and its outcome"
    );
}
