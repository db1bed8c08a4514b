//! Idempotency keys, cancellation, undoing and signed grants, as the library offers them.

use serde_json::{Value, json};
use sluicegate_monitor::{
    Admission, EventQuery, GrantError, GrantVerifier, Label, NewSession, Output, Principal,
    PublicKeys, Reason, Refusal, SessionId, Speaker, ToolCall,
};

use crate::database::Database;
use crate::desk::Desk;

const TICKETS: &str = r#"
[tools.open]
effects = ["write"]
fixed_target = true
idempotency_key = "$.key"
signed_grant = true
reference = "$.id"
undo = { tool = "close", arguments = { id = "$.result.id", queue = "$.arguments.queue", why = "undone" } }
[tools.close]
effects = ["write"]
fixed_target = true
"#;

fn ticket() -> Value {
    json!({"key": "k", "queue": "billing"})
}

/// Opens the ticket, and gives the decision's id.
fn opened(desk: &Desk) -> String {
    let permit = desk.permit("open", ticket());
    let delivery = desk
        .monitor
        .deliver(permit, Output::value(json!({"id": 7, "text": "private"})));
    delivery.unwrap().receipt.unwrap().decision_id
}

fn session(desk: &Desk, user: &str) -> SessionId {
    let new = NewSession::clean(Principal::new(user, "agent"));
    desk.monitor.open_session(new).unwrap()
}

fn repeat(desk: &Desk, session: &SessionId) -> Refusal {
    match desk
        .monitor
        .admit(session, ToolCall::function("open", ticket()))
    {
        Admission::Stop(refusal) => refusal,
        other => panic!("it was not held back: {other:?}"),
    }
}

#[test]
fn a_repeat_labels_the_session_that_gets_its_result() {
    let desk = Desk::clean(TICKETS);
    opened(&desk);
    let label = |id| desk.monitor.store().session(id).unwrap().summary.label;
    let [same_user, other_user, customer] =
        ["owner", "other", "owner"].map(|it| session(&desk, it));
    assert_eq!(label(&same_user), Label::CLEAN);
    assert_eq!(
        repeat(&desk, &same_user).stored_result().unwrap()["text"],
        "private"
    );
    assert_eq!(label(&same_user), Label::UNKNOWN);

    desk.monitor
        .add_request(&customer, Speaker::Customer("c-1"), "Hello")
        .unwrap();
    for stranger in [&other_user, &customer] {
        let refusal = repeat(&desk, stranger);
        assert_eq!(
            refusal.card().reason_code,
            Some(Reason::IdempotencyConflict)
        );
        assert!(refusal.receipt().is_none() && refusal.stored_result().is_none());
    }
}

#[test]
fn a_secret_result_is_not_stored_and_its_call_still_runs_once() {
    for (secrecy, is_kept) in [("private", true), ("secret", false)] {
        let returns = format!("returns.secrecy = '{secrecy}'\nreference");
        let desk = Desk::clean(&TICKETS.replace("reference", &returns));
        let output = Output::value(json!({"id": 7, "text": "canary-4711"}));
        let delivery = desk.monitor.deliver(desk.permit("open", ticket()), output);
        assert_eq!(delivery.unwrap().output["text"], "canary-4711");

        let refusal = repeat(&desk, &desk.session);
        assert_eq!(refusal.card().reason_code, Some(Reason::Duplicate));
        assert_eq!(refusal.stored_result().is_some(), is_kept);
        let files = std::fs::read_dir(desk.folder.path().join("state")).unwrap();
        let mut contents = files.filter_map(|file| std::fs::read(file.unwrap().path()).ok());
        let is_on_disk = contents.any(|it| String::from_utf8_lossy(&it).contains("canary-4711"));
        let is_in_files = matches!(desk.database(), Database::Sqlite(_));
        assert_eq!(is_on_disk, is_kept && is_in_files);
    }
}

#[test]
fn a_key_outlasts_its_quota_and_its_policy_but_the_result_does_not() {
    let limited = format!(
        "{TICKETS}[[quotas]]\nname = 'one'\ntools = ['open']\nper = 'session'\ncalls = 1\n"
    );
    let desk = Desk::clean(&limited);
    let id = opened(&desk);
    assert_eq!(
        desk.call("open", json!({"key": "new"})),
        "deny QUOTA_EXCEEDED"
    );
    assert!(repeat(&desk, &desk.session).stored_result().is_some());

    let desk = desk.restart(TICKETS);
    let refusal = repeat(&desk, &desk.session);
    assert_eq!(refusal.receipt().unwrap().decision_id, id);
    assert!(refusal.stored_result().is_none());
}

#[test]
fn a_call_can_commit_although_its_cancellation_was_requested() {
    for (output, remaining) in [
        (Output::value(1), "all"),
        (Output::error("stopped"), "none"),
    ] {
        let desk = Desk::clean(TICKETS);
        let permit = desk.permit("close", json!({}));
        let id = permit.card().decision_id.clone();
        assert!(
            desk.monitor
                .request_cancellation(&session(&desk, "other"), &id)
                .is_err()
        );
        desk.monitor
            .request_cancellation(&desk.session, &id)
            .unwrap();
        assert_eq!(desk.events().last().unwrap()["event"], "cancellation");
        desk.monitor.deliver(permit, output).unwrap();
        let events = desk.events();
        assert_eq!(
            [&events[3]["event"], &events[4]["remaining"]],
            ["outcome", remaining]
        );
    }
}

#[test]
fn only_the_planned_call_counts_as_undoing_and_only_once() {
    let desk = Desk::clean(TICKETS);
    let (id, other) = (opened(&desk), session(&desk, "other"));
    let store = desk.monitor.store();
    assert!(store.compensation(&id, "owner", Some(&other)).is_err());
    let call = store.compensation(&id, "owner", None).unwrap().call;
    assert_eq!(
        call.arguments,
        json!({"id": 7, "queue": "billing", "why": "undone"})
    );

    let mut changed = call.clone();
    changed.arguments["id"] = json!(8);
    let end = |session, call: &ToolCall| desk.end(desk.monitor.admit(session, call.clone()));
    assert_eq!(end(&desk.session, &changed), "deny INTERNAL_ERROR");
    assert_eq!(end(&other, &call), "deny INTERNAL_ERROR");
    assert_eq!(end(&desk.session, &call), "go");
    assert_eq!(end(&desk.session, &call), "deny DUPLICATE");
}

#[test]
fn a_tool_accepts_a_grant_once_and_for_its_own_call() {
    let grant = |config: &str| {
        let desk = Desk::clean(config);
        let token = desk
            .monitor
            .sign_grant(&desk.permit("open", ticket()))
            .unwrap();
        let keys = desk.monitor.store().public_keys().unwrap().to_json();
        let verifier = GrantVerifier::new(PublicKeys::parse(&keys.to_string()).unwrap());
        (token.unwrap(), verifier, desk)
    };
    let (token, verifier, desk) = grant(TICKETS);
    let (foreign, its_verifier, _) = grant(&TICKETS.replace("grant = true", "grant = '1s'"));
    let checkpoint = desk.monitor.store().checkpoint(None).unwrap().remove(0);
    for (token, action, arguments, want) in [
        (None, "open", ticket(), Err(GrantError::Missing)),
        (Some(&foreign), "open", ticket(), Err(GrantError::Forged)),
        (Some(&checkpoint), "open", ticket(), Err(GrantError::Forged)),
        (Some(&token), "close", ticket(), Err(GrantError::Mismatched)),
        (
            Some(&token),
            "open",
            json!({"key": "k"}),
            Err(GrantError::Mismatched),
        ),
        (Some(&token), "open", ticket(), Ok("owner".to_owned())),
        (Some(&token), "open", ticket(), Err(GrantError::Replayed)),
    ] {
        let verified = verifier.verify(token.map(String::as_str), action, &arguments);
        assert_eq!(verified.map(|grant| grant.subject), want);
    }
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(
        its_verifier.verify(Some(&foreign), "open", &ticket()),
        Err(GrantError::Expired)
    );
}

#[test]
fn the_log_can_be_searched_and_paged() {
    let desk = Desk::clean(TICKETS);
    let id = opened(&desk);
    repeat(&desk, &session(&desk, "o\"ther"));
    let positions = |query: Value, most| {
        let query: EventQuery = serde_json::from_value(query).unwrap();
        let found = desk.monitor.store().search_events(&query, most).unwrap();
        Vec::from_iter(found.into_iter().map(|(position, _)| position))
    };
    let past = "2001-01-01T00:00:00Z";
    for (query, want) in [
        (json!({"decision_id": id, "user": ""}), vec![3, 2, 1]),
        (
            json!({"session_id": desk.session, "event": "dispatch"}),
            vec![2],
        ),
        (json!({"text": "O\"THER"}), vec![5, 4]),
        (
            json!({"user": "owner", "execution": "committed", "since": past}),
            vec![3],
        ),
        (json!({"decision": "deny", "tenant": "default"}), vec![4]),
        (json!({"until": past}), vec![]),
        (json!({"tenant": "other"}), vec![]),
        (json!({}), vec![5, 4, 3]),
        (json!({"before": 3}), vec![2, 1]),
    ] {
        assert_eq!(positions(query.clone(), 3), want, "{query}");
    }
}
