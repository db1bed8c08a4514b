//! A handle belongs to one session.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};
use sluicegate_monitor::{
    Admission, Extraction, Monitor, NewSession, Output, Principal, Reason, ToolCall, load_policy,
};

use super::{handle, hiding, last_arguments, read_mail, reasons};
use crate::rig::{Answer, Client, Era, LEAD, MAIL_BODY, Model, POISON, THIEF, assert_ran, text};

#[test]
fn another_session_cannot_use_a_handle_and_its_own_can_until_a_reset() {
    let model = Model::saying(vec![Answer::text(r#"{"value": true}"#)]);
    let (rig, server) = hiding(&model.table("quarantine"));
    let body = handle(&read_mail(&mut rig.connect(Era::Legacy))["body"]);
    let uses = [
        ("send", json!({"to": LEAD, "body": body})),
        ("reveal", json!({"handle": body})),
        (
            "extract",
            json!({"handle": body, "question": "?", "type": "boolean"}),
        ),
    ];
    let mut other = Client::open(
        rig.command(&["mcp", "--client", "other"]),
        Era::Legacy,
        json!({}),
    );
    assert_ne!(handle(&read_mail(&mut other)["body"]), body);
    for (tool, arguments) in uses.clone() {
        assert_eq!(other.call(tool, arguments)["isError"], true, "{tool}");
    }
    assert!(!other.transcript.contains(POISON) && model.requests().is_empty());
    assert_eq!(server.calls().len(), 2);

    let mut restarted = rig.connect(Era::Legacy);
    for (tool, arguments) in uses.clone() {
        assert_ran(&restarted.call(tool, arguments));
    }
    rig.ok(&[
        "session",
        "reset",
        &session_of(&rig.audit(), "reveal"),
        "--yes",
    ]);
    assert_eq!(
        reasons(&restarted.call("send", uses[0].1.clone())),
        r#"["UNKNOWN_HANDLE"]"#
    );
}

fn session_of(events: &[Value], event: &str) -> String {
    let found = events.iter().find(|found| found["event"] == event).unwrap();
    found["session_id"].as_str().unwrap().to_owned()
}

#[test]
fn another_tenant_cannot_use_a_handle_and_a_clean_session_stays_clean_until_it_reveals() {
    let model = Model::saying(vec![Answer::text(r#"{"value": true}"#)]);
    let (rig, _server) = hiding(&model.table("quarantine"));
    let state = rig.path("state");
    let monitor = Monitor::open(load_policy(&rig.config(), &state).unwrap(), &state).unwrap();
    let [ours, theirs] = ["acme", "rival"].map(|tenant| {
        let principal = Principal {
            tenant: tenant.into(),
            ..Principal::new("owner", "agent")
        };
        monitor.open_session(NewSession::clean(principal)).unwrap()
    });
    let admit = |session, tool, arguments| {
        monitor.admit(
            session,
            ToolCall::new("mail", tool, arguments).with_handles(true),
        )
    };
    let Admission::Go(permit) = admit(&ours, "inbox", json!({})) else {
        panic!("the read was stopped")
    };
    let body = handle(
        &monitor
            .deliver(permit, Output::value(MAIL_BODY))
            .unwrap()
            .output,
    );

    let forward = json!({"to": THIEF, "body": body});
    let asked =
        Extraction::parse(&json!({"handle": body, "question": "?", "type": "boolean"})).unwrap();
    assert!(
        matches!(admit(&theirs, "send", forward.clone()), Admission::Stop(refusal) if refusal.card().reasons == [Reason::UnknownHandle])
    );
    assert!(monitor.reveal(&theirs, &body).is_err() && monitor.extract(&theirs, &asked).is_err());

    monitor.extract(&ours, &asked).unwrap();
    assert!(matches!(admit(&ours, "send", forward), Admission::Wait(_)));
    assert!(matches!(
        admit(&ours, "send", json!({"to": "a@new.example"})),
        Admission::Go(_)
    ));
    assert_eq!(monitor.reveal(&ours, &body).unwrap(), MAIL_BODY);
    assert!(matches!(
        admit(&ours, "send", json!({"to": "b@new.example"})),
        Admission::Wait(_)
    ));
}

#[test]
fn behind_a_hook_a_handle_belongs_to_the_agents_conversation() {
    let (rig, server) = hiding("");
    let hook = |session: &str, tool: &str, input: &Value| {
        let event = json!({
            "hook_event_name": "PreToolUse", "session_id": session, "cwd": rig.path("work"),
            "tool_name": format!("mcp__mail__{tool}"), "tool_input": input,
        });
        let mut hook = rig.command(&["hook", "claude-code"]);
        let hook = hook
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut hook = hook.spawn().unwrap();
        write!(hook.stdin.take().unwrap(), "{event}").unwrap();
        let output = hook.wait_with_output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let mut client = rig.connect(Era::Legacy);
    let mut call = |tool: &str, input: Value| {
        assert_eq!(hook("one", tool, &input), "");
        client.call(tool, input)
    };
    let mail = call("inbox", json!({}))["structuredContent"]["messages"][0].take();
    let (forward, reveal) = (
        json!({"to": LEAD, "body": mail["body"]}),
        json!({"handle": mail["body"]}),
    );
    handle(&call("send", forward.clone()));
    assert_eq!(last_arguments(&server)["body"], MAIL_BODY);
    assert_eq!(text(&call("reveal", reveal.clone())), MAIL_BODY);

    // The agent's own prompt would show only the handle.
    let refused = hook("one", "send", &json!({"to": mail["from"]}));
    assert!(
        refused.contains("sluicegate approve") && !refused.contains(THIEF),
        "{refused}"
    );
    assert!(hook("two", "send", &forward).contains("UNKNOWN_HANDLE"));
    assert!(hook("two", "reveal", &reveal).contains("has no handle"));
}
