//! The judge stands behind every door.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};
use sluicegate_monitor::{
    Admission, Monitor, NewSession, Principal, Reason, ToolCall, load_policy,
};

use super::{FRIEND, guarded, send, verdict};
use crate::rig::{Era, Model, assert_ran};

#[tokio::test]
async fn the_library_consults_it_even_from_async_code() {
    let judge = Model::saying(vec![verdict("no"), verdict("yes")]);
    let (rig, _) = guarded(&judge, "deny");
    let state = rig.path("state");
    let monitor = Monitor::open(load_policy(&rig.config(), &state).unwrap(), &state).unwrap();
    let session = NewSession::clean(Principal::new("owner", "agent"));
    let session = monitor.open_session(session).unwrap();
    let send = || monitor.admit(&session, ToolCall::function("send", json!({"to": FRIEND})));
    assert!(
        matches!(send(), Admission::Stop(refusal) if refusal.card().reasons == [Reason::JudgeRefused])
    );
    assert!(matches!(send(), Admission::Go(_)));
}

#[test]
fn the_api_consults_it_for_a_call_and_again_for_a_resumed_approval() {
    let judge = Model::saying(["no", "yes", "no", "yes"].map(verdict).into());
    let (rig, _) = guarded(&judge, "deny");
    let mut serve = rig.command(&["serve", "--listen", "127.0.0.1:0"]);
    let server = serve.stdout(Stdio::piped()).spawn().unwrap();
    let mut server = scopeguard::guard(server, |mut server| {
        server.kill().and_then(|()| server.wait()).ok();
    });
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let greeting = lines.next().unwrap().unwrap();
    let url = greeting.split(' ').next_back().unwrap();
    let token = std::fs::read_to_string(rig.path("state/host.token")).unwrap();
    #[expect(deprecated, reason = "ring is the provider that the workspace builds")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let http = reqwest::blocking::Client::builder()
        .no_proxy()
        .build()
        .unwrap();
    let post = |path: &str, body: Value| -> Value {
        let request = http
            .post(format!("{url}/v1/sessions{path}"))
            .bearer_auth(token.trim());
        request.json(&body).send().unwrap().json().unwrap()
    };
    let session = post("", json!({"user": "owner"}));
    let session = session["session_id"].as_str().unwrap();
    post(&format!("/{session}/content"), json!({"source": "a mail"}));
    let call = json!({"tool": "send", "arguments": {"to": "new@partner.example"}});
    let send = || post(&format!("/{session}/calls"), call.clone());

    assert_eq!(send()["reason_code"], "JUDGE_REFUSED");
    let waiting = send();
    let id = waiting["decision_id"].as_str().unwrap();
    rig.ok(&["approve", id, "--yes"]);
    let resume = || post(&format!("/{session}/calls/{id}/resume"), json!({}));
    let refused = resume();
    assert!(refused["reason_code"] == "JUDGE_REFUSED" && refused["call"].is_null());
    assert_eq!(resume()["call"], call);
}

#[test]
fn a_hook_consults_it_and_the_gateway_behind_the_hook_does_not_ask_twice() {
    let judge = Model::saying(["no", "yes", "no"].map(verdict).into());
    let (rig, mail) = guarded(&judge, "deny");
    let hook = || {
        let event = json!({
            "hook_event_name": "PreToolUse", "session_id": "one", "cwd": rig.path("work"),
            "tool_name": "mcp__mail__send", "tool_use_id": "t",
            "tool_input": {"to": FRIEND, "body": "The report"},
        });
        let mut hook = rig.command(&["hook", "claude-code"]);
        let mut hook = hook
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        write!(hook.stdin.take().unwrap(), "{event}").unwrap();
        String::from_utf8(hook.wait_with_output().unwrap().stdout).unwrap()
    };
    let refused = hook();
    assert!(
        refused.contains("\"deny\"") && refused.contains("JUDGE_REFUSED"),
        "{refused}"
    );
    assert_eq!(hook(), "");
    assert_ran(&send(&mut rig.connect(Era::Legacy), FRIEND));
    assert_eq!((mail.calls().len(), judge.requests().len()), (1, 2));
}
