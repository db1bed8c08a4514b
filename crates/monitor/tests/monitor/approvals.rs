//! Approvals, grants and outcomes.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use sluicegate_core::{Definition, Pin};
use sluicegate_monitor::{
    Admission, Error, Label, NewSession, Outcome, Principal, Remember, Secrecy, ToolCall, Trust,
};

use crate::desk::{Desk, GO, MAIL, open};

const ASK: &str = "ask TRIFECTA";

fn desk() -> Desk {
    Desk::exposed(MAIL, "Answer my mail")
}

fn mail(body: &str) -> Value {
    json!({"to": ["new@far.example"], "body": body})
}

#[test]
fn an_approval_is_for_the_exact_arguments_once() {
    let desk = desk();
    let with_id = |id: &str| {
        serde_json::from_str::<Value>(&format!(r#"{{"id": {id}, "to": ["new@far.example"]}}"#))
            .unwrap()
    };
    let id = desk.ask("send", with_id("9007199254740992")).decision_id;
    assert_eq!(
        desk.approve("send", with_id("9007199254740992")),
        id,
        "a repeat waits under the same id"
    );
    assert_eq!(desk.call("send", with_id("9007199254740993")), ASK);
    assert_eq!(
        desk.call(
            "send",
            json!({"to": ["new@far.example"], "id": 9007199254740992_u64})
        ),
        GO
    );
    assert_eq!(desk.call("send", with_id("9007199254740992")), ASK);
    assert!(
        desk.monitor
            .store()
            .approval(&id)
            .unwrap()
            .arguments
            .is_none()
    );
}

#[test]
fn an_approval_is_void_when_anything_that_it_binds_changes() {
    let desk = desk();
    desk.approve("send", mail("a"));
    let other = desk
        .monitor
        .open_session(NewSession::ongoing(
            Principal::new("owner", "agent"),
            "elsewhere",
        ))
        .unwrap();
    assert_eq!(
        desk.end(
            desk.monitor
                .admit(&other, ToolCall::function("send", mail("a")))
        ),
        ASK,
        "session"
    );

    let redefined = ToolCall::function("send", mail("a")).defined_by(
        Arc::new(Definition::new(json!({"description": "new"}))),
        Pin::Reviewed,
    );
    assert_eq!(
        desk.end(desk.monitor.admit(&desk.session, redefined)),
        ASK,
        "definition"
    );

    desk.approve("send", mail("b"));
    desk.approve("send", mail("c"));
    let desk = desk.restart(&format!("# only a comment\n{MAIL}"));
    assert_eq!(desk.call("send", mail("b")), GO);
    let desk = desk.restart(&format!("follow_seen_links = true\n{MAIL}"));
    assert_eq!(desk.call("send", mail("c")), ASK, "policy");

    desk.approve("send", mail("d"));
    desk.monitor
        .observe(
            &desk.session,
            "vault",
            Label {
                trust: Trust::Own,
                secrecy: Secrecy::Secret,
            },
        )
        .unwrap();
    assert_eq!(
        desk.call("send", mail("d")),
        "ask SECRET_EGRESS",
        "a new reason"
    );
}

#[test]
fn an_approval_expires() {
    let desk = desk();
    let (approved, pending) = (
        desk.approve("send", mail("a")),
        desk.ask("send", mail("b")).decision_id,
    );
    desk.database()
        .execute("UPDATE approvals SET expires_at = created_at");
    assert!(desk.monitor.store().waiting().unwrap().is_empty());
    assert!(matches!(
        desk.monitor.store().approve(&pending, "approver", None),
        Err(Error::Conflict(_))
    ));
    assert_eq!(
        desk.end(desk.monitor.resume(&desk.session, &approved).unwrap()),
        "deny APPROVAL_UNAVAILABLE"
    );
    assert_eq!(desk.call("send", mail("a")), ASK);
}

#[test]
fn a_denial_holds_until_it_is_revoked_or_the_user_asks_anew() {
    let desk = desk();
    let store = desk.monitor.store();
    let id = desk.ask("send", mail("a")).decision_id;
    store.deny(&id, "approver", None).unwrap();
    assert_eq!(desk.call("send", mail("a")), "deny APPROVAL_DENIED");
    assert!(store.approve(&id, "approver", None).is_err());
    store.revoke(&id, "approver").unwrap();
    store
        .deny(&desk.ask("send", mail("a")).decision_id, "approver", None)
        .unwrap();
    desk.request("Try again");
    assert_eq!(desk.call("send", mail("a")), ASK);
}

#[test]
fn a_waiting_call_follows_the_answer() {
    let desk = desk();
    let store = desk.monitor.store();
    for (body, revoked, want) in [("a", false, GO), ("b", true, "deny APPROVAL_UNAVAILABLE")] {
        let Admission::Wait(waiting) = desk.admit("send", mail(body)) else {
            panic!("it did not wait")
        };
        let Admission::Wait(waiting) = desk.monitor.poll(waiting) else {
            panic!("it did not go on waiting")
        };
        store
            .approve(&waiting.card().decision_id, "approver", None)
            .unwrap();
        if revoked {
            store
                .revoke(&waiting.card().decision_id, "approver")
                .unwrap();
        }
        assert_eq!(desk.end(desk.monitor.poll(waiting)), want);
    }
}

#[test]
fn of_many_racing_for_one_approval_one_runs() {
    let desk = desk();
    let id = desk.approve("send", mail("a"));
    let monitors: Vec<_> = (0..8).map(|_| open(&desk.folder, MAIL)).collect();
    let permits = std::thread::scope(|scope| {
        let racers: Vec<_> = monitors
            .iter()
            .map(|monitor| scope.spawn(|| monitor.resume(&desk.session, &id).unwrap()))
            .collect();
        racers
            .into_iter()
            .map(|racer| racer.join().unwrap())
            .filter(|admission| matches!(admission, Admission::Go(_)))
            .count()
    });
    assert_eq!(permits, 1);
}

#[test]
fn a_grant_covers_one_tool_and_target_until_it_is_revoked() {
    let desk = desk();
    let store = desk.monitor.store();
    let other = desk
        .monitor
        .open_session(NewSession::ongoing(
            Principal::new("owner", "agent"),
            "elsewhere",
        ))
        .unwrap();
    let stranger = desk
        .monitor
        .open_session(NewSession::ongoing(
            Principal::new("guest", "agent"),
            "elsewhere",
        ))
        .unwrap();
    let from = |session| {
        desk.end(
            desk.monitor
                .admit(session, ToolCall::function("send", mail("z"))),
        )
    };
    for (scope, elsewhere) in [(Remember::Session, ASK), (Remember::Always, GO)] {
        let id = desk.ask("send", mail("a")).decision_id;
        store.approve(&id, "approver", Some(scope)).unwrap();
        assert_eq!(
            [desk.call("send", mail("a")), desk.call("send", mail("b"))],
            [GO, GO]
        );
        assert_eq!(
            desk.call("send", json!({"to": ["thief@evil.example"]})),
            ASK
        );
        assert_eq!(
            desk.call("send", mail("evil.example/x")),
            "ask UNVOUCHED_LINK"
        );
        assert_eq!([from(&other), from(&stranger)], [elsewhere, ASK]);
        assert_eq!(store.grants().unwrap()[0].decision_id, id);
        store.revoke(&id, "approver").unwrap();
        assert_eq!(desk.call("send", mail("a")), ASK);
    }
}

#[test]
fn a_grant_never_satisfies_irreversible() {
    let desk = Desk::exposed(
        "tools.delete = { effects = [\"irreversible\"], targets = { \"$.id\" = \"file\" } }",
        "Tidy up",
    );
    let id = desk.ask("delete", json!({"id": 1})).decision_id;
    desk.monitor
        .store()
        .approve(&id, "approver", Some(Remember::Always))
        .unwrap();
    assert_eq!(desk.call("delete", json!({"id": 1})), GO);
    assert_eq!(desk.call("delete", json!({"id": 1})), "ask IRREVERSIBLE");
}

#[test]
fn repeating_an_effect_of_unknown_outcome_asks_until_it_is_resolved() {
    let desk = Desk::exposed(MAIL, "Write to new@far.example");
    let _lost_in_a_crash = (
        desk.permit("send", mail("a")),
        desk.permit("inbox", json!({})),
    );
    let (_, late) = desk
        .monitor
        .hand_over(desk.permit("send", mail("b")), Duration::ZERO)
        .unwrap();
    desk.monitor
        .settle(desk.permit("send", mail("c")), Outcome::Cancelled)
        .unwrap();
    let desk = desk.restart(MAIL);
    for body in ["a", "b", "c"] {
        assert_eq!(
            desk.call("send", mail(body)),
            "ask UNKNOWN_OUTCOME",
            "{body}"
        );
    }
    assert_eq!(desk.call("inbox", json!({})), GO);
    assert!(matches!(
        desk.monitor
            .report(&desk.session, &late.decision_id, Outcome::Failed),
        Err(Error::Conflict(_))
    ));
    assert_eq!(desk.monitor.store().unknown_outcomes().unwrap().len(), 3);
    desk.monitor
        .store()
        .resolve(&late.decision_id, false, "approver")
        .unwrap();
    assert_eq!(desk.call("send", mail("b")), GO);
}

#[test]
fn a_call_of_a_living_process_is_left_alone() {
    let desk = Desk::exposed(MAIL, "Write to new@far.example");
    let permit = desk.permit("send", mail("a"));
    assert!(
        open(&desk.folder, MAIL)
            .store()
            .unknown_outcomes()
            .unwrap()
            .is_empty()
    );
    desk.monitor
        .settle(permit, Outcome::Committed(&Value::Null))
        .unwrap();
}

#[test]
fn a_flood_of_asks_is_cut_off() {
    let desk = desk();
    for number in 0..200 {
        assert_eq!(desk.call("send", mail(&number.to_string())), ASK);
    }
    assert_eq!(
        desk.call("send", mail("one more")),
        "deny APPROVAL_UNAVAILABLE"
    );
}
