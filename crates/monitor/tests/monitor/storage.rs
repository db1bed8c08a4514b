//! Where the two databases could differ: long and odd text, order, search, and erasing.

use std::time::Duration;

use serde_json::json;
use sluicegate_monitor::{
    Assignment, Delegation, EventQuery, Label, Login, NewSession, Principal, Remember,
};

use crate::desk::{Desk, GO, MAIL};

const ASK: &str = "ask TRIFECTA";

/// Too long for an index of PostgreSQL's, even compressed.
fn long_text() -> String {
    let mut state = 1_u64;
    let mut next = || {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        char::from(b'a' + (state >> 60) as u8)
    };
    (0..20_000).map(|_| next()).collect()
}

#[test]
fn long_keys_and_values_are_told_apart_by_their_ends() {
    let desk = Desk::exposed(
        r#"
        [tools.post]
        effects = ["send"]
        targets = { "$.board" = "board" }
        resource = "$.board"
        [[quotas]]
        name = "posts"
        tools = ["post"]
        per = "resource"
        calls = 1
        "#,
        "Post the news",
    );
    let [first, second] = ["1", "2"].map(|end| long_text() + end);
    let post = |board: &str| desk.call("post", json!({ "board": board }));
    desk.approve("post", json!({ "board": first }));
    assert_eq!(post(&first), GO);
    assert!(post(&first).starts_with("deny QUOTA"));
    assert!(post(&second).starts_with("ask"));

    let open = |key: &str| {
        let new = NewSession::ongoing(Principal::new("owner", "agent"), key);
        desk.monitor.open_session(new).unwrap()
    };
    assert_eq!(open(&first), open(&first));
    assert_ne!(open(&first), open(&second));
}

#[test]
fn any_character_comes_back_as_it_went_in() {
    let odd = "nul\0 \x01\x01 \\u0000 'quote' ? $1 %_ \u{10ffff}";
    let desk = Desk::exposed(MAIL, odd);
    let (monitor, store) = (&desk.monitor, desk.monitor.store());
    let mail = json!({"to": ["new@far.example"], "body": odd});
    let id = desk.ask("send", mail.clone()).decision_id;
    assert_eq!(store.approval(&id).unwrap().arguments, Some(mail.clone()));
    store.deny(&id, odd, Some(odd)).unwrap();
    assert_eq!(store.approval(&id).unwrap().decided_by.unwrap(), odd);
    assert_eq!(desk.call("send", mail), "deny APPROVAL_DENIED");

    let mut principal = Principal::new(odd, odd);
    principal.tenant = odd.into();
    let session = monitor.open_session(NewSession::clean(principal)).unwrap();
    monitor.observe(&session, odd, Label::FOREIGN).unwrap();
    store.reset_session(&session, odd).unwrap();
    let mut query = EventQuery::default();
    (query.tenant, query.user) = (Some(odd.into()), Some(odd.into()));
    assert_eq!(store.search_events(&query, 10).unwrap().len(), 1);
    assert!(store.verify().unwrap().heads.contains_key(odd));
}

#[test]
fn lists_are_in_the_order_of_bytes_whatever_the_locale() {
    let desk = Desk::clean(MAIL);
    let store = desk.monitor.store();
    for user in ["b", "é", "a", "B", "_"] {
        store
            .add_role(&Assignment::new("acme", user, "staff"), "setup")
            .unwrap();
    }
    let users: Vec<String> = store
        .roles()
        .unwrap()
        .into_iter()
        .map(|it| it.user)
        .collect();
    assert_eq!(users, ["B", "_", "a", "b", "é"]);
}

#[test]
fn the_log_is_searched_explained_signed_and_pruned() {
    let desk = Desk::exposed(MAIL, "Answer my mail");
    let (store, mail) = (desk.monitor.store(), json!({"to": ["new@far.example"]}));
    let id = desk.ask("send", mail.clone()).decision_id;
    store.approve(&id, "Lead", Some(Remember::Session)).unwrap();
    assert_eq!(desk.call("send", mail.clone()), GO);
    let found = |query| {
        let query: EventQuery = serde_json::from_value(query).unwrap();
        store.search_events(&query, 100).unwrap().len()
    };
    for (query, count) in [
        (json!({"decision_id": id}), 6),
        (
            json!({"event": "decision", "decision": "ask", "user": "owner"}),
            1,
        ),
        (
            json!({"execution": "committed", "since": "2020-01-01T00:00:00Z"}),
            1,
        ),
        (json!({"until": "2020-01-01T00:00:00Z"}), 0),
        (json!({"text": "LEAD"}), 2),
        (json!({"text": "%"}), 0),
    ] {
        assert_eq!(found(query.clone()), count, "{query}");
    }
    assert!(
        json!(store.explain(&id).unwrap())
            .to_string()
            .contains("Lead")
    );
    let bundle = store.bundle(&id, None).unwrap();
    sluicegate_monitor::verify_bundle(&bundle, &Default::default()).unwrap();

    assert_eq!(store.prune(Duration::ZERO, "owner").unwrap().events, 7);
    assert_eq!(store.verify().unwrap().pruned, 7);
    assert_eq!(found(json!({"text": "far.example"})), 0);
    assert_eq!(store.grants().unwrap().len(), 1);
    assert_eq!(desk.call("send", mail), GO);
}

#[test]
fn a_delegate_starts_with_what_its_parent_knows() {
    let mut desk = Desk::exposed(MAIL, "Write to friend@home.example");
    let child = desk
        .monitor
        .delegate(&desk.session, &Delegation::new(["send"]));
    desk.session = child.unwrap().session;
    assert_eq!(
        desk.call("send", json!({"to": ["friend@home.example"]})),
        GO
    );
    assert_eq!(desk.call("send", json!({"to": ["new@far.example"]})), ASK);
    assert_eq!(
        desk.monitor.hand_back(&desk.session).unwrap(),
        Label::UNKNOWN
    );
}

#[test]
fn a_login_and_an_announcement_are_taken_once() {
    let desk = Desk::exposed(MAIL, "Answer my mail");
    let (store, login) = (desk.monitor.store(), Login::new("lead", None).unwrap());
    let code = store
        .issue_login("code", &login, Duration::from_secs(600))
        .unwrap();
    let id = desk
        .ask("send", json!({"to": ["new@far.example"]}))
        .decision_id;
    for is_first in [true, false] {
        assert_eq!(store.take_login("code", &code).unwrap().is_some(), is_first);
        assert_eq!(store.claim_announcement(&id).unwrap(), is_first);
    }
}

#[test]
fn a_tenant_with_too_many_waiting_calls_is_cut_off_and_no_other_is() {
    let mut desk = Desk::exposed(MAIL, "Answer my mail");
    let mail = |body| json!({"to": ["new@far.example"], "body": body});
    desk.ask("send", mail(1));
    desk.database().execute(
        "WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 4998)
        INSERT INTO approvals (id, session, tenant, input_digest, binding, state, created_at, expires_at, about_json, card_json, effects_json)
        SELECT 'd-' || n, 's-' || n, tenant, '', '', state, created_at, expires_at, '', '', '' FROM copies, approvals",
    );
    assert_eq!(desk.call("send", mail(2)), ASK);
    assert_eq!(desk.call("send", mail(3)), "deny APPROVAL_UNAVAILABLE");
    assert_eq!(desk.monitor.store().check_health().unwrap().waiting, 5000);

    let mut principal = Principal::new("owner", "agent");
    principal.tenant = "other".into();
    desk.session = desk
        .monitor
        .open_session(NewSession::ongoing(principal, "key"))
        .unwrap();
    assert_eq!(desk.call("send", mail(3)), ASK);
}
