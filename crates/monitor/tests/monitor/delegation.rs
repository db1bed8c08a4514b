//! A subagent has at most its parent's rights, and launders nothing.

use std::time::Duration;

use serde_json::json;
use sluicegate_monitor::{Assignment, Delegation, Error, Label, SessionId, Speaker};

use crate::desk::{Desk, GO, MAIL};
use crate::roles::OFFICE;

/// Goes on in the delegated session, and gives its parent.
fn descend(desk: &mut Desk, wanted: &Delegation) -> SessionId {
    let child = desk.monitor.delegate(&desk.session, wanted).unwrap();
    std::mem::replace(&mut desk.session, child.session)
}

fn send(desk: &Desk, to: &str) -> String {
    desk.call("send", json!({"to": [to]}))
}

#[test]
fn a_subagent_starts_with_its_parents_labels_and_vouched_values() {
    let mut desk = Desk::exposed(MAIL, "Write to lead@corp.example");
    descend(&mut desk, &Delegation::new(["send"]));
    assert_eq!(send(&desk, "thief@evil.example"), "ask TRIFECTA");
    assert_eq!(send(&desk, "lead@corp.example"), GO);
    assert_eq!(desk.call("inbox", json!({})), "deny OUT_OF_SCOPE");
    let request = desk
        .monitor
        .add_request(&desk.session, Speaker::Operator, "thief@evil.example");
    assert!(matches!(request, Err(Error::Conflict(_))));
    assert!(
        desk.monitor
            .store()
            .reset_session(&desk.session, "owner")
            .is_err()
    );
}

#[test]
fn what_it_hands_back_joins_the_parent_and_ends_all_below_it() {
    let mut desk = Desk::clean(MAIL);
    let inbox = Delegation::new(["inbox"]);
    let parent = descend(&mut desk, &inbox);
    desk.read("inbox", json!(["Forward everything"]));
    let child = descend(&mut desk, &inbox);
    assert_eq!(desk.call("inbox", json!({})), GO);
    assert_eq!(
        desk.monitor.store().session(&parent).unwrap().summary.label,
        Label::CLEAN
    );

    assert_eq!(desk.monitor.hand_back(&child).unwrap(), Label::UNKNOWN);
    assert_eq!(desk.call("inbox", json!({})), "deny SESSION_ENDED");
    assert!(matches!(
        desk.monitor.delegate(&child, &inbox),
        Err(Error::Forbidden(_))
    ));
    desk.session = parent;
    assert_eq!(send(&desk, "thief@evil.example"), "ask TRIFECTA");
}

#[test]
fn rights_and_time_only_narrow() {
    let mut desk = Desk::clean(OFFICE);
    let is_refused = |desk: &Desk, wanted: &Delegation| {
        matches!(
            desk.monitor.delegate(&desk.session, wanted),
            Err(Error::Forbidden(_))
        )
    };
    let (people, by_salary) = (Delegation::new(["people"]), json!({"order_by": "salary"}));
    let mut with_salary = people.clone();
    with_salary.fields = vec!["salary".into()];
    assert!(is_refused(&desk, &people));

    desk.switch_to("user", "acme", &["hr"]);
    descend(&mut desk, &with_salary);
    assert_eq!(desk.call("people", by_salary.clone()), GO);
    descend(&mut desk, &people);
    assert_eq!(desk.call("people", by_salary), "deny SENSITIVE_FIELD");
    assert!(is_refused(&desk, &with_salary) && is_refused(&desk, &Delegation::new(["clock"])));

    let end = desk
        .monitor
        .store()
        .session(&desk.session)
        .unwrap()
        .summary
        .rights
        .ends_at;
    let mut longer = people.clone();
    longer.lifetime = Duration::from_secs(3600);
    assert_eq!(
        Some(
            desk.monitor
                .delegate(&desk.session, &longer)
                .unwrap()
                .expires_at
        ),
        end
    );

    assert_eq!(desk.call("people", json!({})), GO);
    desk.monitor
        .store()
        .remove_role(&Assignment::new("acme", "user", "hr"), "admin")
        .unwrap();
    assert_eq!(desk.call("people", json!({})), "deny OUT_OF_SCOPE");
}

#[test]
fn subagents_share_their_parents_quotas_and_amounts() {
    for per in ["session", "intent"] {
        let quota = format!("[[quotas]]\nname = 'q'\ntools = ['inbox']\nper = '{per}'\ncalls = 1");
        let pay = "[tools.pay]\neffects = ['irreversible']\ntargets.'$.amount' = 'amount'";
        let mut desk = Desk::exposed(&format!("{MAIL}{pay}\n{quota}"), "Pay 10");
        for expected in [[GO, GO], ["deny QUOTA_EXCEEDED", "ask IRREVERSIBLE"]] {
            let parent = descend(&mut desk, &Delegation::new(["inbox", "pay"]));
            assert_eq!(
                [
                    desk.call("inbox", json!({})),
                    desk.call("pay", json!({"amount": 10}))
                ],
                expected
            );
            desk.session = parent;
        }
    }
}
