//! Roles, scopes and time.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use sluicegate_monitor::{Assignment, NewSession, Obligation, Output, Principal};

use crate::desk::{Desk, GO};

const OUT: &str = "deny OUT_OF_SCOPE";

pub const OFFICE: &str = r#"
[tools.clock]
effects = ["read"]
[tools.people]
effects = ["read"]
sensitive = { fields = ["salary", "tax-id"], named_in = ["$.order_by", "$.where"] }
[tools.file]
effects = ["read"]
scope."$.names[*]" = "homes/{user}/*"
[roles.everyone]
tools = ["clock", "file"]
[roles.clerk]
tools = ["people"]
[roles.hr]
tools = ["people"]
fields = ["salary"]
[roles.former]
tools = ["*"]
until = 2020-01-01
[roles.robot]
tools = ["*"]
agents = ["batch-*"]
"#;

#[test]
fn a_role_counts_while_it_is_stated_or_assigned_and_has_not_ended() {
    let mut desk = Desk::clean(OFFICE);
    let people = |desk: &Desk| desk.call("people", json!({}));
    desk.switch_to("user", "acme", &["former", "robot", "undefined"]);
    assert_eq!(
        (desk.call("clock", json!({})), people(&desk)),
        (GO.into(), OUT.into())
    );

    desk.switch_to("user", "acme", &["clerk"]);
    assert_eq!(people(&desk), GO);
    let mut clerk = Assignment::new("acme", "user", "clerk");
    assert!(!desk.monitor.store().remove_role(&clerk, "admin").unwrap());
    assert_eq!(people(&desk), OUT);
    desk.switch_to("user", "acme", &["clerk"]);
    assert_eq!(
        people(&desk),
        OUT,
        "stating it again does not bring it back"
    );

    desk.switch_to("user", "acme", &[]);
    clerk.ends_at = Some(Timestamp::now() + SignedDuration::from_hours(1));
    desk.monitor.store().add_role(&clerk, "admin").unwrap();
    assert_eq!(people(&desk), GO);
    desk.database()
        .execute("UPDATE roles SET ends_at = ends_at - 3600000");
    assert_eq!(people(&desk), OUT);
}

#[test]
fn a_rule_sees_the_current_roles() {
    for when in [
        "!('admin' in principal.roles)",
        "!principal.roles.exists(principal, principal == 'admin')",
    ] {
        let mut desk = Desk::clean(&format!(
            "tools.clock.effects = ['read']
             [[rules]]\nname = 'r'\nwhen = \"{when}\"\nthen = 'deny'"
        ));
        desk.switch_to("user", "acme", &["admin"]);
        assert_eq!(desk.call("clock", json!({})), GO);
        let admin = Assignment::new("acme", "user", "admin");
        desk.monitor.store().remove_role(&admin, "admin").unwrap();
        assert_eq!(desk.call("clock", json!({})), "deny RULE", "{when}");
    }
}

#[test]
fn a_session_ends_on_time_and_a_reset_does_not_revive_it() {
    let mut desk = Desk::clean(OFFICE);
    for (minutes, expected) in [(60, GO), (0, "deny SESSION_ENDED")] {
        let end = Timestamp::now() + SignedDuration::from_mins(minutes);
        let new = NewSession::clean(Principal::new("user", "agent")).until(end);
        desk.session = desk.monitor.open_session(new).unwrap();
        desk.monitor
            .store()
            .reset_session(&desk.session, "user")
            .unwrap();
        assert_eq!(desk.call("clock", json!({})), expected);
    }
}

#[test]
fn every_value_of_a_scoped_argument_must_be_the_holders() {
    let desk = Desk::clean(OFFICE);
    assert_eq!(
        desk.call(
            "file",
            json!({"names": ["homes/owner/a-1", "homes/owner/计划"]})
        ),
        GO
    );
    for arguments in [
        json!({}),
        json!({"names": []}),
        json!({"names": "homes/owner/a"}),
        json!({"names": ["homes/owner/a", "homes/owner2/a"]}),
        json!({"names": ["homes/owner/a"], "Names": ["homes/other/a"]}),
        json!({"names": ["homes/owner/../other/a"]}),
        json!({"names": ["homes/owner/%2e%2e"]}),
        json!({"names": ["homes/owner/"]}),
    ] {
        assert_eq!(
            desk.call("file", arguments.clone()),
            "deny NOT_THEIRS",
            "{arguments}"
        );
    }
}

#[test]
fn a_sensitive_field_is_neither_shown_nor_sorted_or_filtered_by() {
    let mut desk = Desk::clean(OFFICE);
    let rows = json!({"rows": [{"name": "A", "Salary": 1, "ids": {"TAX-ID": 2}}]});
    for (role, shown) in [
        ("hr", json!({"name": "A", "Salary": 1, "ids": {}})),
        ("clerk", json!({"name": "A", "ids": {}})),
    ] {
        desk.switch_to("user", "acme", &[role]);
        let permit = desk.permit("people", json!({"order_by": "name, salary_band"}));
        assert_eq!(permit.card().obligations, [Obligation::RemoveFields]);
        let delivery = desk
            .monitor
            .deliver(permit, Output::value(rows.clone()))
            .unwrap();
        assert_eq!(delivery.output, json!({"rows": [shown]}));
    }
    for arguments in [
        json!({"order_by": "name,SALARY desc"}),
        json!({"order_by": ["-salary"]}),
        json!({"where": {"person.salary": {"over": 5}}}),
    ] {
        assert_eq!(desk.call("people", arguments), "deny SENSITIVE_FIELD");
    }
}
