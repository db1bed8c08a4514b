//! What is recorded, and that replaying it under the same policy changes nothing.

use std::time::Duration;

use serde_json::json;
use sluicegate_monitor::{Decision, Delegation, Label, Policy, Remember, Replayed};

use crate::desk::{Desk, GO, MAIL};

const MORE: &str = r#"
[tools.vault]
effects = ["read"]
returns = { secrecy = "secret" }
[recording]
keep = "1h"
"#;

fn recording() -> String {
    format!("{MAIL}{MORE}")
}

fn replay(desk: &Desk, config: &str) -> Vec<Replayed> {
    let policy = Policy::parse(&format!("version = 1\n{config}"), Default::default()).unwrap();
    let (mut calls, scratch) = (Vec::new(), tempfile::tempdir().unwrap());
    let store = desk.monitor.store();
    store
        .replay(policy, scratch.path(), |call| calls.push(call))
        .unwrap();
    calls
}

fn afters(calls: &[Replayed]) -> Vec<Decision> {
    calls.iter().map(|call| call.after.decision).collect()
}

fn send(desk: &Desk, to: &str) -> String {
    desk.call("send", json!({ "to": [to] }))
}

#[test]
fn grants_delegations_and_resets_replay_as_they_happened() {
    let mut desk = Desk::clean(&recording());
    desk.request("Write to lead@corp.example");
    let parent = desk.session.clone();
    let wanted = Delegation::new(["inbox", "send"]);
    desk.session = desk.monitor.delegate(&parent, &wanted).unwrap().session;
    desk.read("inbox", json!("a stranger's words"));
    assert_eq!(send(&desk, "lead@corp.example"), GO);
    desk.monitor.hand_back(&desk.session).unwrap();
    desk.session = parent;

    let id = desk
        .ask("send", json!({ "to": ["a@b.example"] }))
        .decision_id;
    let store = desk.monitor.store();
    store
        .approve(&id, "owner", Some(Remember::Session))
        .unwrap();
    assert_eq!(
        [send(&desk, "a@b.example"), send(&desk, "a@b.example")],
        [GO, GO]
    );
    store.reset_session(&desk.session, "owner").unwrap();
    assert_eq!(send(&desk, "c@d.example"), GO);

    let calls = replay(&desk, MAIL);
    use Decision::{Allow, Ask};
    assert_eq!(afters(&calls), [Allow, Allow, Ask, Ask, Allow]);
    for call in &calls {
        assert!(
            call.before.reasons == call.after.reasons && !call.after_gap,
            "{call:?}"
        );
    }
}

#[test]
fn a_persons_denial_is_not_taken_for_the_policys_answer() {
    let refund = r#"
[tools.refund]
effects = ["write"]
targets."$.order" = "order"
resource = "$.order"
[[rules]]
name = "large"
tools = ["refund"]
when = "args.amount > 100"
then = "ask"
"#;
    let config = format!("{}{refund}", recording());
    let desk = Desk::clean(&config);
    let of = |amount| json!({ "order": "o-1", "amount": amount });
    let id = desk.ask("refund", of(900)).decision_id;
    let store = desk.monitor.store();
    store.deny(&id, "owner", None).unwrap();
    assert_eq!(desk.call("refund", of(20)), "deny APPROVAL_DENIED");

    let calls = replay(&desk, &config);
    assert_eq!(afters(&calls), [Decision::Ask, Decision::Allow]);
    assert!((calls.iter()).all(|call| call.before.reasons == call.after.reasons));
    // The small refund never ran, so a scenario must not run it.
    let case = store.case(&desk.session).unwrap();
    assert_eq!(case["steps"].as_array().unwrap().len(), 1, "{case}");
}

#[test]
fn a_reason_that_both_asks_and_denies_is_listed_once() {
    let desk = Desk::exposed(&recording(), "Hello");
    desk.ask("send", json!({ "to": ["a@b.example"] }));
    let calls = replay(&desk, &format!("mode = 'strict'\n{MAIL}"));
    let after = &calls.last().unwrap().after;
    let trifectas = after.reasons.iter().filter(|it| it.as_str() == "TRIFECTA");
    assert_eq!((after.decision, trifectas.count()), (Decision::Deny, 1));
}

#[test]
fn a_new_quota_counts_the_calls_that_ran() {
    let desk = Desk::clean(&recording());
    (0..60).for_each(|_| assert_eq!(send(&desk, "a@b.example"), GO));
    let quota = "[[quotas]]\nname = 'mails'\ntools = ['send']\nper = 'hour'\ncalls = 58";
    let afters = afters(&replay(&desk, &format!("{MAIL}{quota}")));
    assert_eq!(
        afters[57..],
        [Decision::Allow, Decision::Deny, Decision::Deny]
    );
}

#[test]
fn a_session_whose_start_is_missing_says_so() {
    let desk = Desk::exposed(MAIL, "Write to lead@corp.example").restart(&recording());
    assert_eq!(send(&desk, "lead@corp.example"), GO);
    let calls = replay(&desk, MAIL);
    assert!(calls[0].after_gap && afters(&calls) == [Decision::Ask]);
}

#[test]
fn secrets_are_not_recorded_and_steps_expire() {
    const KEY: &str = "canary-5Kq8vT2mXw9Lr4Zp";
    let desk = Desk::clean(&recording());
    desk.monitor
        .observe_content(&desk.session, "page", Label::FOREIGN, json!("in the open"))
        .unwrap();
    let permit = desk.permit("vault", json!({}));
    let secret = sluicegate_monitor::Output::value(json!({ "api_key": KEY }));
    desk.monitor.deliver(permit, secret).unwrap();
    let leak = json!({ "to": ["a@b.example"], "body": KEY });
    assert_eq!(desk.call("send", leak), "deny CREDENTIAL_IN_ARGUMENTS");
    let case = desk
        .monitor
        .store()
        .case(&desk.session)
        .unwrap()
        .to_string();
    assert!(
        case.contains("in the open") && !case.contains(KEY),
        "{case}"
    );
    assert_eq!(replay(&desk, &recording()).len(), 1);

    let desk = desk.restart(&recording().replace("1h", "1ms"));
    desk.read("inbox", json!("soon gone"));
    std::thread::sleep(Duration::from_millis(5));
    assert_eq!(replay(&desk, &recording()).len(), 1);
    desk.monitor.store().prune(Duration::ZERO, "owner").unwrap();
    assert!(replay(&desk, &recording()).is_empty());
}
