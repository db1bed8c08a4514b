//! What a session keeps, and for how long.

use serde_json::json;
use sluicegate_monitor::{Label, NewSession, Principal};

use crate::desk::{Desk, GO, MAIL};

#[test]
fn an_ongoing_session_starts_exposed_and_is_found_again_by_its_key() {
    let desk = Desk::clean(MAIL);
    let open = |desk: &Desk, user, key| {
        desk.monitor
            .open_session(NewSession::ongoing(Principal::new(user, "agent"), key))
            .unwrap()
    };
    let first = open(&desk, "owner", "/project");
    let desk = desk.restart(MAIL);
    assert_eq!(open(&desk, "owner", "/project"), first);
    assert_ne!(open(&desk, "owner", "/other"), first);
    assert_ne!(open(&desk, "guest", "/project"), first);
    assert_eq!(
        desk.monitor.store().session(&first).unwrap().summary.label,
        Label::UNKNOWN
    );
}

#[test]
fn idleness_expires_vouches_and_never_labels() {
    let desk = Desk::exposed(MAIL, "Write to friend@home.example").restart(MAIL);
    let send = || desk.call("send", json!({"to": ["friend@home.example"]}));
    assert_eq!(send(), GO);
    desk.database()
        .change_sessions("UPDATE sessions SET active_at = active_at - 13 * 3600 * 1000");
    assert_eq!(send(), "ask TRIFECTA");
}

#[test]
fn the_end_of_a_long_call_counts_as_activity() {
    let desk = Desk::exposed(MAIL, "Write to friend@home.example");
    let permit = desk.permit("inbox", json!({}));
    let pass_hours = |hours: u32| {
        let ago = hours * 3600 * 1000;
        let database = desk.database();
        database.change_sessions(&format!(
            "UPDATE sessions SET active_at = active_at - {ago}"
        ));
        database.execute(&format!("UPDATE calls SET started_at = started_at - {ago}"));
    };
    pass_hours(7);
    let ended = sluicegate_monitor::Outcome::Committed(&json!("nothing new"));
    desk.monitor.settle(permit, ended).unwrap();
    pass_hours(7);
    let mail = json!({"to": ["friend@home.example"]});
    assert_eq!(desk.call("send", mail), GO);
}

#[test]
fn a_reset_returns_a_session_to_how_it_began() {
    let desk = Desk::exposed(MAIL, "Write to friend@home.example");
    desk.ask("send", json!({"to": ["new@far.example"]}));
    let store = desk.monitor.store();
    store.reset_session(&desk.session, "owner").unwrap();
    let session = store.session(&desk.session).unwrap();
    assert_eq!(session.summary.label, Label::CLEAN);
    assert!(
        session.requests.is_empty()
            && session.sources.is_empty()
            && store.waiting().unwrap().is_empty()
    );
    assert_eq!(desk.events().last().unwrap()["event"], "reset");
}
