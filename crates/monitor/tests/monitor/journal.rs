//! Reads that change nothing take no lock, and are in the log all the same.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use sluicegate_monitor::{Assignment, Error, Execution, Outcome, Store};

use crate::database::Database;
use crate::desk::{Desk, GO, MAIL};

/// A desk whose next read changes nothing. `None` on PostgreSQL, which has no such file.
fn with_file() -> Option<(Desk, PathBuf)> {
    let desk = warm(MAIL);
    let file = desk.folder.path().join("state/reads.journal");
    matches!(desk.database(), Database::Sqlite(_)).then_some((desk, file))
}

fn warm(config: &str) -> Desk {
    let desk = Desk::exposed(config, "Mail lead@corp.example");
    desk.read("inbox", json!("first"));
    desk
}

/// The kind of each event of a call, or how it ended.
fn story(desk: &Desk) -> Vec<String> {
    desk.monitor.store().verify().unwrap();
    let of_calls = desk
        .events()
        .into_iter()
        .filter(|it| it["call_id"].is_string());
    let told = |it: Value| {
        it.get("execution")
            .unwrap_or(&it["event"])
            .as_str()
            .unwrap()
            .to_owned()
    };
    of_calls.map(told).collect()
}

fn calls(count: usize) -> Vec<&'static str> {
    ["decision", "dispatch", "committed"].repeat(count)
}

#[test]
fn a_read_runs_while_another_process_holds_the_lock_and_any_reader_then_sees_it() {
    let Some((desk, file)) = with_file() else {
        return;
    };
    let Database::Sqlite(path) = desk.database() else {
        return;
    };
    let before = desk.database().count("events");
    let other = rusqlite::Connection::open(path).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let permit = desk.permit("inbox", json!({"page": 2}));
    let id = permit.card().decision_id.clone();
    assert!(fs::read_to_string(file).unwrap().contains(&id));
    other.execute_batch("COMMIT").unwrap();
    assert!(desk.database().count("events") <= before + 1);

    let reader = Store::open(&desk.folder.path().join("state")).unwrap();
    let last = reader.events_after(0, 100).unwrap().pop().unwrap().1;
    assert_eq!(
        (&last["event"], &last["decision_id"]),
        (&json!("dispatch"), &json!(id))
    );
    desk.monitor
        .settle(permit, Outcome::Committed(&json!("second")))
        .unwrap();
    assert_eq!(story(&desk), calls(2));
}

#[test]
fn an_effect_is_in_the_database_before_it_runs_and_only_its_outcome_is_journalled() {
    let Some((desk, file)) = with_file() else {
        return;
    };
    let mail = json!({"to": ["lead@corp.example"]});
    let permit = desk.permit("send", mail.clone());
    let (id, before) = (
        permit.card().decision_id.clone(),
        desk.database().count("events"),
    );
    let is_journalled = || fs::read_to_string(&file).unwrap_or_default().contains(&id);
    assert!(!is_journalled());
    let sent = Outcome::Committed(&json!("sent"));
    desk.monitor.settle(permit, sent).unwrap();
    assert!(is_journalled() || desk.database().count("events") > before);

    let desk = desk.restart(MAIL);
    assert!(desk.monitor.store().unknown_outcomes().unwrap().is_empty());
    assert_eq!(desk.call("send", mail), GO);
    assert_eq!(story(&desk), calls(3));
}

#[test]
fn many_threads_reads_and_effects_are_each_logged_once_and_in_order() {
    let desk = warm(MAIL);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for number in 0..100 {
                    desk.run("inbox", json!({ "page": number }), json!("text"));
                    if number % 25 == 0 {
                        assert_eq!(desk.call("send", json!({"to": ["lead@corp.example"]})), GO);
                    }
                }
            });
        }
    });
    assert_eq!(story(&desk).len(), 3 * 417);
    let mut by_call = std::collections::BTreeMap::<_, Vec<_>>::new();
    for event in desk.events().iter().filter(|it| it["call_id"].is_string()) {
        by_call
            .entry(event["call_id"].to_string())
            .or_default()
            .push(event["event"].clone());
    }
    assert!(
        by_call
            .values()
            .all(|it| *it == ["decision", "dispatch", "outcome"])
    );
    assert!(desk.database().count("passages") > 99);
}

#[test]
fn a_read_is_checked_against_the_labels_and_roles_as_they_are_now() {
    let config = format!("{MAIL}[roles.staff]\ntools = ['*']");
    let desk = Desk::clean(&config);
    let (store, role) = (
        desk.monitor.store(),
        Assignment::new("default", "owner", "staff"),
    );
    store.add_role(&role, "admin").unwrap();
    (0..2).for_each(|_| desk.read("inbox", json!("text")));
    store.reset_session(&desk.session, "admin").unwrap();
    let permit = desk.permit("inbox", json!({}));
    assert!(store.session(&desk.session).unwrap().summary.exposed);

    // A result that comes after a reset labels the session again.
    store.reset_session(&desk.session, "admin").unwrap();
    desk.monitor
        .settle(permit, Outcome::Committed(&json!("text")))
        .unwrap();
    assert!(store.session(&desk.session).unwrap().summary.exposed);

    store.remove_role(&role, "admin").unwrap();
    assert_eq!(desk.call("inbox", json!({})), "deny OUT_OF_SCOPE");
    assert_eq!(
        story(&desk),
        [calls(3), vec!["decision", "blocked"]].concat()
    );
}

#[test]
fn a_journalled_call_ends_once() {
    let desk = warm(MAIL);
    let (monitor, done) = (&desk.monitor, Outcome::Committed(&Value::Null));
    for is_reported_first in [true, false] {
        let permit = desk.permit("inbox", json!({}));
        let id = permit.card().decision_id.clone();
        let report = || monitor.report(&desk.session, &id, done);
        let (first, second) = match is_reported_first {
            true => (report(), monitor.settle(permit, done)),
            false => (monitor.settle(permit, done), report()),
        };
        assert_eq!(first.unwrap(), Execution::Committed);
        assert!(matches!(second, Err(Error::Conflict(_))), "{second:?}");
    }
    assert_eq!(story(&desk), calls(3));

    let permit = desk.permit("inbox", json!({}));
    monitor
        .request_cancellation(&desk.session, &permit.card().decision_id)
        .unwrap();
    monitor.settle(permit, done).unwrap();
    assert_eq!(
        story(&desk)[9..],
        [
            "decision",
            "dispatch",
            "cancellation",
            "committed",
            "effects"
        ]
    );
}

#[test]
fn a_journal_that_comes_back_after_a_loss_of_power_is_not_stored_twice() {
    let Some((desk, file)) = with_file() else {
        return;
    };
    let permit = desk.permit("inbox", json!({}));
    let old = fs::read(&file).unwrap();
    desk.monitor
        .settle(permit, Outcome::Committed(&json!("text")))
        .unwrap();
    let desk = desk.restart(MAIL);
    assert_eq!(fs::read(&file).unwrap(), b"");

    fs::write(&file, old).unwrap();
    desk.read("inbox", json!("text"));
    assert_eq!(story(&desk), calls(3));
    // This time it is the database that is ahead.
    fs::write(&file, "").unwrap();
    (0..3).for_each(|_| desk.read("inbox", json!("text")));
    assert_eq!(story(&desk), calls(6));
}

#[test]
fn a_line_that_was_cut_short_spoils_no_other_and_raises_an_alert() {
    let Some((desk, file)) = with_file() else {
        return;
    };
    let mut end = fs::File::options().append(true).open(&file).unwrap();
    std::io::Write::write_all(&mut end, b"\n{\"tenant\":\"def").unwrap();
    assert_eq!(story(&desk), calls(1));
    desk.read("inbox", json!("text"));
    assert_eq!(story(&desk), calls(2));
    let alerts = desk
        .events()
        .into_iter()
        .filter(|it| it["alert"] == "journal_damaged");
    assert_eq!(alerts.count(), 1);
}

#[test]
fn a_line_with_a_changed_byte_is_not_chained() {
    let Some((desk, file)) = with_file() else {
        return;
    };
    let _permit = desk.permit("inbox", json!({}));
    let text = fs::read_to_string(&file).unwrap();
    fs::write(&file, text.replace("\"dispatch\"", "'dispatch\"")).unwrap();
    assert_eq!(story(&desk), calls(1));
    let events = desk.events();
    assert!(events.iter().any(|it| it["alert"] == "journal_damaged"));
}

#[test]
fn a_session_that_only_reads_does_not_rest() {
    let desk = warm(&format!("sessions.idle = '1h'\n{MAIL}"));
    let age = || {
        desk.database()
            .change_sessions("UPDATE sessions SET active_at = active_at - 2400000")
    };
    for _ in 0..2 {
        age();
        desk.read("inbox", json!("text"));
        story(&desk);
    }
    let send = || desk.call("send", json!({"to": ["lead@corp.example"]}));
    assert_eq!(send(), GO);
    story(&desk);
    (0..2).for_each(|_| age());
    assert_eq!(send(), "ask TRIFECTA");
}
