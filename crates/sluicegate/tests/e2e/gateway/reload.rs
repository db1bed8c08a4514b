//! The config changes while the gateway runs.

use serde_json::json;

use super::{letter, mail, sent, stopped};
use crate::rig::{Client, Era, Rig, assert_ran, eventually, text};

const KNOWN: &str = "\n[known]\naddress = ['*@corp.example']\n";
const NO_MAIL: &str = "\n[[rules]]\nname = 'quiet'\ntools = ['mail.send']\nthen = 'deny'\n";

#[test]
fn a_saved_policy_decides_the_next_call_and_a_bad_one_changes_nothing() {
    let rig = Rig::new("approvals.wait = '0s'");
    let server = mail(&rig, KNOWN);
    let mut client = rig.connect(Era::Legacy);
    assert_ran(&client.call("send", letter("a@corp.example")));

    rig.edit_config(|text| text + NO_MAIL);
    stopped(
        &client.call("send", letter("b@corp.example")),
        "deny",
        "RULE",
    );

    let good = std::fs::read_to_string(rig.config()).unwrap();
    for bad in [good.replace("'deny'", "'de"), String::new()] {
        std::fs::write(rig.config(), bad).unwrap();
        stopped(
            &client.call("send", letter("c@corp.example")),
            "deny",
            "RULE",
        );
    }
    client.await_stderr("policy not reloaded, so the old one stays in force");
    let events = rig.audit();
    let alerts = events
        .iter()
        .filter(|event| event["alert"] == "policy_refused");
    assert_eq!(alerts.count(), 2);

    std::fs::write(rig.config(), good.replace(NO_MAIL, "")).unwrap();
    assert_ran(&client.call("send", letter("d@corp.example")));
    assert_eq!(
        sent(&server),
        [letter("a@corp.example"), letter("d@corp.example")]
    );
    rig.ok(&["audit", "verify"]);
}

#[test]
fn a_waiting_call_is_decided_under_the_new_policy() {
    let rig = Rig::new("approvals.wait = '10m'");
    let server = mail(&rig, "");
    let mut client = rig.connect(Era::Modern);
    let wait_then = |client: &mut Client, to: &str, added: &str| {
        let call = client.start_call("send", letter(to));
        eventually("a waiting call", || rig.approvals().pop());
        rig.edit_config(|text| text + added);
        client.finish(&call)
    };
    assert_ran(&wait_then(&mut client, "a@corp.example", KNOWN));
    stopped(
        &wait_then(&mut client, "x@evil.example", NO_MAIL),
        "deny",
        "RULE",
    );
    assert_eq!(sent(&server), [letter("a@corp.example")]);
    assert!(rig.approvals().is_empty());
}

#[test]
fn the_tool_list_follows_and_a_replaced_credential_stays_masked() {
    let rig = Rig::new("");
    let leak = json!({"content": [{"type": "text", "text": "key: first-canary"}]});
    let script = json!({"tools": {"leak": {"steps": [{"result": leak}]}, "spare": {}}});
    let server = rig.reader("one", script, "env.API_KEY = 'first-canary'");
    let mut client = rig.connect(Era::Legacy);
    assert_eq!(client.tool_names(), ["leak", "spare"]);

    rig.edit_config(|text| text.replace("first-canary", "second-canary") + "exclude = ['spare']");
    client.message("notifications/tools/list_changed");
    assert_eq!(client.tool_names(), ["leak"]);
    client.await_stderr("`one` is new or starts differently");
    stopped(&client.call("spare", json!({})), "deny", "OUT_OF_SCOPE");
    assert!(text(&client.call("leak", json!({}))).contains("key: [sluicegate:masked]"));
    assert_eq!(server.calls().len(), 1);
}

#[test]
fn a_pack_file_is_protected_and_reloaded_as_the_config_is() {
    let rig = Rig::new("approvals.wait = '0s'");
    let file = rig.config().with_file_name("ours.toml");
    let reads = "\u{feff}[tools.open]\r\neffects = ['read']\r\ntargets.'$.path' = 'path'\r\n";
    std::fs::write(&file, reads).unwrap();
    let server = rig.server(
        "one",
        json!({"tools": {"open": {}}}),
        "pack = ['time', 'ours.toml']",
    );
    let mut client = rig.connect(Era::Legacy);
    let notes = json!({"path": "/srv/notes.txt"});
    assert_ran(&client.call("open", notes.clone()));
    stopped(
        &client.call("open", json!({ "path": file })),
        "deny",
        "PROTECTED_PATH",
    );

    std::fs::write(&file, reads.replace("effects", "efects")).unwrap();
    let said = String::from_utf8(rig.run(&["check"]).stderr).unwrap();
    assert!(
        said.contains("in ours.toml:2:1: unknown key `efects`"),
        "{said}"
    );
    assert_ran(&client.call("open", notes.clone()));
    std::fs::write(&file, reads.replace("read", "write")).unwrap();
    stopped(&client.call("open", notes), "ask", "UNVOUCHED_TARGET");
    assert_eq!(server.calls().len(), 2);
}
