//! Risk tiers, grants that end, and resources that change.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use sluicegate_monitor::{Approver, Assignment, Changed, Error, Label, Outcome, Remember, Risk};

use crate::desk::{Desk, GO, MAIL};

const LEADS: &str = "approvals.high = { roles = ['lead'], expires = '10m' }";

fn with_a_lead(config: &str) -> Desk {
    let desk = Desk::clean(&format!("{LEADS}\n{config}"));
    let lead = Assignment::new("default", "lead", "lead");
    desk.monitor.store().add_role(&lead, "admin").unwrap();
    desk
}

#[track_caller]
fn assert_forbidden(answer: Result<(), Error>) {
    assert!(matches!(answer, Err(Error::Forbidden(_))), "{answer:?}");
}

#[test]
fn a_lower_tier_is_no_way_into_a_higher_one() {
    let desk = with_a_lead(MAIL);
    let (store, letter) = (desk.monitor.store(), json!({"to": ["new@firm.example"]}));
    desk.monitor
        .observe(&desk.session, "a page", Label::FOREIGN)
        .unwrap();
    let medium = desk.ask("send", letter.clone());
    assert_eq!(medium.risk, Risk::Medium);
    assert_forbidden(store.approve(&medium.decision_id, "owner", Some(Remember::Session)));
    store
        .approve(&medium.decision_id, Approver::client("owner"), None)
        .unwrap();

    desk.read("inbox", json!([]));
    let high = desk.ask("send", letter.clone());
    assert_eq!(high.supersedes.unwrap().changed, Changed::Reasons);
    assert!(high.expires_at.unwrap() <= Timestamp::now() + SignedDuration::from_mins(10));
    let id = &high.decision_id;
    assert_forbidden(store.approve(id, "owner", None));
    assert_forbidden(store.approve(id, Approver::client("lead"), None));
    let stranger = Approver::new("lead").within("elsewhere");
    assert!(matches!(
        store.approve(id, stranger, None),
        Err(Error::NotFound(_))
    ));
    assert_eq!(desk.call("send", letter.clone()), "ask TRIFECTA");
    store
        .approve(id, Approver::new("lead").within("default"), None)
        .unwrap();
    assert_eq!(desk.call("send", letter), GO);
}

#[test]
fn anybody_may_refuse_but_only_an_approver_lifts_anothers_refusal() {
    let desk = with_a_lead(&format!(
        "{MAIL}[[rules]]\nname = 'r'\nthen = 'ask'\nrisk = 'high'"
    ));
    let (store, id) = (
        desk.monitor.store(),
        desk.ask("inbox", json!({})).decision_id,
    );
    store.deny(&id, "bystander", None).unwrap();
    assert_forbidden(store.revoke(&id, "owner"));
    assert_eq!(desk.call("inbox", json!({})), "deny APPROVAL_DENIED");
    store.revoke(&id, "lead").unwrap();
    assert_eq!(desk.call("inbox", json!({})), "ask RULE");
}

#[test]
fn a_grant_until_a_date_is_listed_and_lifts_until_then() {
    let desk = Desk::exposed(MAIL, "Answer my mail");
    let (store, letter) = (desk.monitor.store(), json!({"to": ["new@firm.example"]}));
    let id = desk.ask("send", letter.clone()).decision_id;
    let until = |hours| {
        Some(Remember::Until(
            Timestamp::now() + SignedDuration::from_hours(hours),
        ))
    };
    assert!(matches!(
        store.approve(&id, "owner", until(-1)),
        Err(Error::Invalid(_))
    ));
    store.approve(&id, "owner", until(1)).unwrap();
    assert_eq!([(); 2].map(|()| desk.call("send", letter.clone())), [GO; 2]);
    assert!(store.grants().unwrap()[0].expires_at.is_some());

    desk.database()
        .execute("UPDATE grants SET expires_at = expires_at - 3600000");
    assert_eq!(desk.call("send", letter), "ask TRIFECTA");
    assert!(store.grants().unwrap().is_empty());
}

#[test]
fn a_version_seen_in_any_session_of_the_tenant_sends_an_approval_back() {
    let mut desk = Desk::clean(
        r#"
        [tools.order]
        effects = ["read"]
        vouches."$.id" = { kind = "order", version = "etag" }
        [tools.cancel]
        effects = ["irreversible"]
        targets."$.id" = "order"
        resource = "$.id"
        "#,
    );
    let (order, first) = (json!({"id": "A"}), desk.session.clone());
    let version = |etag: &str| json!({"id": "A", "etag": etag});
    desk.read("order", version("v1"));
    desk.approve("cancel", order.clone());
    let slow = desk.permit("order", json!({}));
    desk.database()
        .execute("UPDATE calls SET started_at = started_at - 1000");

    desk.switch_to("colleague", "default", &[]);
    desk.read("order", version("v2"));
    desk.switch_to("colleague", "elsewhere", &[]);
    desk.read("order", version("v9"));
    desk.monitor
        .settle(slow, Outcome::Committed(&version("v1")))
        .unwrap();

    desk.session = first;
    let card = desk.ask("cancel", order.clone());
    assert_eq!(card.resource_version.as_deref(), Some("v2"));
    assert_eq!(card.supersedes.unwrap().changed, Changed::Resource);
    desk.approve("cancel", order.clone());
    assert_eq!(desk.call("cancel", order), GO);
}
