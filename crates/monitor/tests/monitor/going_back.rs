//! Going back in time revives nothing.

use std::time::Duration;

use serde_json::json;
use sluicegate_monitor::{Assignment, GapCause, Label, Login, Remember, Secrecy, Store};

use crate::desk::{Desk, GO, MAIL};

#[test]
fn recovering_voids_all_that_could_have_been_spent_or_taken_back() {
    let mut desk = Desk::exposed(MAIL, "Write to friend@home.example");
    let (store, state) = (desk.monitor.store(), desk.folder.path().join("state"));
    let mails = [
        "once@far.example",
        "always@far.example",
        "friend@home.example",
    ];
    let [once, always, requested] = mails.map(|to| json!({ "to": [to] }));
    desk.approve("send", once.clone());
    let id = desk.ask("send", always.clone()).decision_id;
    store.approve(&id, "lead", Some(Remember::Session)).unwrap();
    for mail in [&always, &always, &requested] {
        assert_eq!(desk.call("send", mail.clone()), GO);
    }
    let (login, hour) = (Login::new("lead", None).unwrap(), Duration::from_secs(3600));
    let code = store.issue_login("code", &login, hour).unwrap();
    let role = Assignment::new("acme", "lead", "staff");
    store.add_role(&role, "setup").unwrap();
    let running = desk.permit(
        "send",
        json!({"to": ["friend@home.example"], "body": "last"}),
    );

    let restored = Store::recover_state(None, &state, "owner").unwrap();
    assert_eq!(
        (restored.gap.cause, restored.roles),
        (GapCause::Restored, vec![role])
    );
    drop(running);
    desk = desk.restart(MAIL);
    let store = desk.monitor.store();
    let session = store.session(&desk.session).unwrap();
    assert_eq!(session.summary.label.secrecy, Secrecy::Secret);
    assert!(session.requests.is_empty() && store.grants().unwrap().is_empty());
    assert!(store.roles().unwrap().is_empty());
    assert!(store.take_login("code", &code).unwrap().is_none());
    assert_eq!(store.unknown_outcomes().unwrap().len(), 1);
    for mail in [once, always, requested.clone()] {
        assert!(desk.call("send", mail).starts_with("ask"));
    }
    let events = desk.events();
    assert_eq!(events.iter().filter(|it| it["event"] == "gap").count(), 2);
    assert!(store.verify().unwrap().latest_gap.is_some());
    desk.next_session("Write to friend@home.example");
    assert_eq!(desk.call("send", requested), GO);
}

#[test]
fn a_restore_keeps_the_labels_and_roles_of_the_state_that_it_replaces() {
    let config = "[tools.save]\neffects = ['write']\ntargets = { '$.path' = 'path' }";
    let mut desk = Desk::clean(config);
    let (state, backup) = (
        desk.folder.path().join("state"),
        desk.folder.path().join("b"),
    );
    let [stays, goes] = ["stays", "goes"].map(|user| Assignment::new("acme", user, "staff"));
    let store = desk.monitor.store();
    for role in [&stays, &goes] {
        store.add_role(role, "setup").unwrap();
    }
    if store.is_shared() {
        assert!(
            store
                .back_up(&backup)
                .unwrap_err()
                .to_string()
                .contains("pg_dump")
        );
        let refused = Store::restore(None, &state, &backup, "owner").unwrap_err();
        return assert!(refused.to_string().contains("pg_restore"));
    }
    store.back_up(&backup).unwrap();
    store.remove_role(&goes, "setup").unwrap();
    desk.monitor
        .observe(&desk.session, "mail", Label::FOREIGN)
        .unwrap();
    desk.database().execute(
        r#"INSERT INTO stored VALUES ('default', '/notes', '{"trust":"untrusted","secrecy":"secret"}', 's-lost', '/notes')"#,
    );

    let restored = Store::restore(None, &state, &backup, "owner").unwrap();
    assert!(restored.has_stored_labels && restored.roles.is_empty());
    desk = desk.restart(config);
    let store = desk.monitor.store();
    let mut held = store.roles().unwrap();
    held.retain(|it| it.ends_at.is_none());
    assert_eq!(held, [stays]);
    assert_eq!(store.stored_labels().unwrap()[0].place, "/notes");
    store.clear_stored_label("/notes", "owner").unwrap();
}

#[test]
fn a_files_label_outlives_the_whole_state_folder_unless_it_was_cleared() {
    let config = "[tools.save]\neffects = ['write']\ntargets = { '$.path' = 'path' }
        [tools.open]\neffects = ['read']\ntargets = { '$.path' = 'path' }
        returns = { trust = 'own', secrecy = 'public' }";
    let mut desk = Desk::clean(config);
    if desk.monitor.store().is_shared() {
        return;
    }
    let secret = Label {
        secrecy: Secrecy::Secret,
        ..Label::FOREIGN
    };
    (desk.monitor.observe(&desk.session, "vault", secret)).unwrap();
    for path in ["/notes/kept", "/notes/cleared"] {
        let call = json!({ "path": path });
        if desk.call("save", call.clone()) != GO {
            desk.approve("save", call.clone());
            assert_eq!(desk.call("save", call), GO);
        }
    }
    let store = desk.monitor.store();
    store.clear_stored_label("/notes/cleared", "owner").unwrap();

    std::fs::remove_dir_all(desk.folder.path().join("state")).unwrap();
    desk = desk.restart(config);
    for (path, is_secret) in [("/notes/cleared", false), ("/notes/kept", true)] {
        desk.next_session("Read my notes");
        assert_eq!(desk.call("open", json!({ "path": path })), GO);
        let session = desk.monitor.store().session(&desk.session).unwrap();
        assert_eq!(session.summary.label.secrecy == Secrecy::Secret, is_secret);
    }
}
