//! The audit log and the database under it.

use serde_json::json;
use sluicegate_monitor::Store;

use crate::database::Database;
use crate::desk::{Desk, GO, MAIL};

fn busy_desk() -> Desk {
    let desk = Desk::exposed(MAIL, "Answer my confidential mail");
    let mail = json!({"to": ["new@far.example"], "body": "confidential, see https://far.example/confidential"});
    desk.approve("send", mail.clone());
    assert_eq!(desk.call("send", mail), GO);
    desk
}

#[test]
fn every_call_has_a_start_and_an_end_and_no_content_is_kept() {
    let events = busy_desk().events();
    let names: Vec<&str> = events
        .iter()
        .map(|event| event["event"].as_str().unwrap())
        .collect();
    assert_eq!(
        names,
        [
            "request", "decision", "outcome", "approval", "decision", "dispatch", "outcome"
        ]
    );
    assert_eq!(
        [&events[2]["execution"], &events[6]["execution"]],
        ["blocked", "committed"]
    );
    assert!(events[2].get("duration_ms").is_none() && events[6]["duration_ms"].is_u64());
    assert_eq!(events[5]["approval"]["approver"], "approver");
    assert_eq!(events[5]["resource"], "address:new@far.example");
    assert!(!json!(events).to_string().contains("confidential"));
}

#[test]
fn digests_are_salted() {
    let digest = || busy_desk().events()[1]["input_digest"].clone();
    assert_ne!(digest(), digest());
}

#[test]
fn any_tampering_is_found() {
    for statement in [
        "UPDATE events SET payload = replace(payload, 'far.example', 'corp.example') WHERE position = 5",
        "UPDATE events SET payload_hash = previous WHERE position = 3",
        "UPDATE events SET position = 99 WHERE position = 2",
        "DELETE FROM events WHERE position = 1",
        "DELETE FROM events WHERE position = 4",
        "DELETE FROM events WHERE position = 7",
        "DELETE FROM events",
        "DELETE FROM chains",
    ] {
        let desk = busy_desk();
        assert_eq!(desk.monitor.store().verify().unwrap().events, 7);
        desk.database().execute(statement);
        assert!(desk.monitor.store().verify().is_err(), "{statement}");
    }
}

#[test]
fn nothing_is_permitted_or_spent_while_the_log_cannot_be_written() {
    for head in ["", "mode = \"observe\"\n"] {
        let desk = Desk::exposed(MAIL, "Answer my mail");
        let mail = json!({"to": ["new@far.example"]});
        desk.approve("send", mail.clone());
        let desk = desk.restart(&format!("{head}{MAIL}"));
        desk.database().either(
            "CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(FAIL, 'disk full'); END",
            "ALTER TABLE events ADD CONSTRAINT no_room CHECK (false) NOT VALID",
        );
        assert_eq!(desk.call("inbox", json!({})), "deny INTERNAL_ERROR");
        assert_eq!(desk.call("send", mail.clone()), "deny INTERNAL_ERROR");
        desk.database().either(
            "DROP TRIGGER full",
            "ALTER TABLE events DROP CONSTRAINT no_room",
        );
        assert_eq!(desk.call("send", mail), GO);
    }
}

#[test]
fn a_database_from_a_newer_version_is_refused() {
    let desk = busy_desk();
    desk.database().either(
        "PRAGMA user_version = 999",
        "UPDATE settings SET value = '999' WHERE name = 'version'",
    );
    let error = Store::open(&desk.folder.path().join("state"))
        .err()
        .unwrap();
    assert!(error.to_string().contains("newer Sluicegate"));
}

#[cfg(unix)]
#[test]
fn the_state_is_for_its_owner_alone() {
    use std::os::unix::fs::PermissionsExt;
    let desk = busy_desk();
    let paths: &[&str] = match desk.database() {
        Database::Sqlite(_) => &["state", "state/sluicegate.db", "state/sluicegate.db-wal"],
        Database::Postgres(_) => &["state"],
    };
    for path in paths {
        assert_eq!(
            desk.folder
                .path()
                .join(path)
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o077,
            0,
            "{path}"
        );
    }
}
