//! What each release stored in PostgreSQL. `tests/released/test_samples.py` does the same for SQLite.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::Fleet;
use super::postgres::psql;

#[test]
fn a_database_of_each_release_opens_whole() {
    ["0.1.0", "0.2.0"].into_iter().for_each(opens_whole);
}

fn opens_whole(version: &str) {
    let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/released");
    let (fleet, sample) = (Fleet::new(), released.join(format!("{version}-postgres")));
    let path = |name| sample.join(name).display().to_string();
    psql(&fleet.database.url(), &format!("\\i {}", path("dump.sql"))).unwrap();
    fs::copy(
        released.join(version).join("sluicegate.toml"),
        fleet.rig.config(),
    )
    .unwrap();
    let read = |name| fs::read_to_string(path(name)).unwrap();
    fs::write(fleet.rig.path("signing.key"), read("signing.key")).unwrap();
    let ids: Value = serde_json::from_str(&read("ids.json")).unwrap();
    let id = |name| ids[name].as_str().unwrap();

    assert_eq!(fleet.ok(&["audit", "export"]), read("events.jsonl"));
    fleet.ok(&["audit", "verify", "--checkpoints", &path("checkpoints")]);
    assert!(fleet.ok(&["resolve"]).contains(id("unknown")));
    assert!(fleet.ok(&["replay"]).contains("0 of 7 decisions change"));
    let waiting: Value = serde_json::from_str(&fleet.ok(&["approvals", "--json"])).unwrap();
    assert_eq!(
        waiting[0]["arguments"],
        json!({"to": "waiting@stranger.example"})
    );
    fleet.ok(&["approve", id("waiting"), "--yes"]);
    assert_eq!(fleet.audit().last().unwrap()["event"], "approval");
}
