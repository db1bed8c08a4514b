//! `suggest`, and following the audit log with `export`.

use serde_json::{Value, json};

use crate::init::{at_terminal, said};
use crate::rig::{Client, Era, Fixture, Rig, assert_ran, decision};

fn mail(settings: &str) -> (Rig, Fixture, Client) {
    let rig = Rig::new(&format!("approvals.wait = '0s'\n{settings}"));
    let contract = "tools.send = { effects = ['send'], targets = { '$.to' = 'address' } }";
    let server = rig.server("mail", json!({"tools": {"send": {}}}), contract);
    let client = rig.connect(Era::Legacy);
    (rig, server, client)
}

fn proposals(rig: &Rig) -> Vec<(String, bool)> {
    let all: Vec<Value> = serde_json::from_str(&rig.ok(&["suggest", "--json"])).unwrap();
    let row = |it: &Value| {
        (
            it["setting"]["value"].as_str().unwrap().into(),
            it["is_proposed"] == true,
        )
    };
    all.iter().map(row).collect()
}

#[test]
fn only_what_people_kept_approving_is_proposed_and_only_a_pick_is_applied() {
    let (rig, server, mut client) = mail("");
    for (to, answers) in [
        ("drop@stranger.example", &["", "", "", "", "approve"][..]),
        ("sales@partner.example", &["approve", "approve", "approve"]),
        ("desk@partner.example", &["approve", "approve"]),
        ("old@partner.example", &["approve", "approve", "deny"]),
        ("*@partner.example", &["approve", "approve"]),
    ] {
        for (number, answer) in answers.iter().enumerate() {
            let result = client.call("send", json!({"to": to, "body": number}));
            let id = decision(&result)["decision_id"].as_str().unwrap();
            match *answer {
                "approve" => drop(rig.ok(&["approve", id, "--yes"])),
                "deny" => drop(rig.ok(&["deny", id])),
                _ => {}
            }
        }
    }
    let want = [
        ("sales@partner", true),
        ("desk@partner", true),
        ("drop@stranger", false),
        ("old@partner", false),
    ];
    assert_eq!(
        proposals(&rig),
        want.map(|(name, is)| (format!("{name}.example"), is))
    );

    let printed = said(&at_terminal(&rig.command(&["suggest"]), "y\nn\n"));
    assert!(printed.contains("Approved 3 times by"), "{printed}");
    decision(&client.call("send", json!({"to": "desk@partner.example"})));
    assert!(server.calls().is_empty());
    assert_ran(&client.call("send", json!({"to": "sales@partner.example"})));
    assert_eq!(proposals(&rig)[0].0, "desk@partner.example");
}

#[test]
fn a_call_that_ran_under_observe_was_not_approved() {
    let (rig, _server, mut client) = mail("mode = 'observe'");
    for number in 0..3 {
        assert_ran(&client.call(
            "send",
            json!({"to": "drop@stranger.example", "body": number}),
        ));
    }
    assert_eq!(proposals(&rig), [("drop@stranger.example".into(), false)]);
}

#[test]
fn an_export_goes_on_from_its_cursor_or_from_a_time() {
    let (rig, _server, mut client) = mail("mode = 'observe'");
    let cursor = rig.path("cursor").display().to_string();
    let export = |options: &[&str]| rig.ok(&[&["audit", "export"], options].concat());
    client.call("send", json!({"to": "a@corp.example"}));
    let first = export(&["--cursor", &cursor]);
    assert_eq!(export(&["--cursor", &cursor]), "");

    std::thread::sleep(std::time::Duration::from_millis(5));
    let between = jiff::Timestamp::now().to_string();
    client.call("send", json!({"to": "b@corp.example"}));
    let second = export(&["--cursor", &cursor]);
    assert!(first.contains("a@corp") && second.contains("b@corp"));
    assert_eq!(export(&["--since", &between]), second);
    assert_eq!(export(&["--since", "1h"]), first + &second);

    // The cursor of another log would skip events in silence.
    std::fs::write(&cursor, "1 0000").unwrap();
    let output = rig.run(&["audit", "export", "--cursor", &cursor]);
    assert!(!output.status.success() && said(&output).contains("another log"));
}
