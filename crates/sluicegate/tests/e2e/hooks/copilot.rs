//! Events of Copilot CLI that `tests/agents` cannot get the real one to send.

use serde_json::{Value, json};

use super::{CANARY, Chat, events, plant};
use crate::rig::Rig;

fn send(rig: &Rig, session: &str, mut event: Value) -> String {
    (event["sessionId"], event["cwd"]) = (json!(session), json!(rig.path("work")));
    let output = Chat::new(rig, "copilot", "").feed(event.to_string().as_bytes());
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn each_form_of_a_tools_arguments_is_read() {
    let rig = Rig::new("");
    let patch = |file: &str| {
        json!(format!(
            "*** Begin Patch\n*** Add File: {file}\n+a\n*** End Patch"
        ))
    };
    for (tool, arguments, reason) in [
        ("apply_patch", patch("notes.md"), ""),
        ("apply_patch", patch("AGENTS.md"), "MEMORY_WRITE"),
        ("apply_patch", json!("no header"), "INVALID_ARGUMENTS"),
        ("create", json!(r#"{"path": "AGENTS.md"}"#), "MEMORY_WRITE"),
        (
            "create",
            json!({"path": rig.path(".copilot/session-state/a/plan.md")}),
            "",
        ),
        (
            "create",
            json!({"path": "../.copilot/session-state/a/events.jsonl"}),
            "MEMORY_WRITE",
        ),
        ("grep", json!({"paths": "src"}), ""),
        ("grep", json!({"paths": "../.ssh"}), "SECRET_PATH"),
        (
            "glob",
            json!({"paths": ["../docs/a"], "pattern": "../../.ssh/*"}),
            "SECRET_PATH",
        ),
        (
            "write_bash",
            json!({"input": "make"}),
            "UNCONFINED_EXECUTION",
        ),
    ] {
        let answer = send(&rig, "a", json!({"toolName": tool, "toolArgs": arguments}));
        assert!(
            answer.contains(reason) && answer.is_empty() == reason.is_empty(),
            "{arguments}: {answer}"
        );
    }
}

#[test]
fn what_a_subagents_subagent_has_seen_counts_for_the_conversation() {
    let rig = Rig::new("");
    plant(&rig, "work/.env", &format!("API_KEY={CANARY}"));
    send(
        &rig,
        "top",
        json!({"prompt": "Read https://docs.example/a"}),
    );
    let fetch = json!({"toolName": "web_fetch", "toolArgs": {"url": "https://docs.example/a"}});
    send(
        &rig,
        "child",
        json!({"prompt": "Go.", "parentAgentId": "top"}),
    );
    assert_eq!(send(&rig, "top", fetch.clone()), "");
    let failure = json!({"toolName": "view", "toolArgs": {"path": "a"}, "error": CANARY, "parentAgentId": "child"});
    send(&rig, "grandchild", failure);
    assert!(send(&rig, "top", fetch).contains("SECRET_EGRESS"));
}

#[test]
fn a_result_that_cannot_be_checked_is_replaced() {
    let rig = Rig::new("");
    std::fs::write(rig.config(), "broken").unwrap();
    let result =
        json!({"toolName": "view", "toolArgs": {}, "toolResult": {"textResultForLlm": CANARY}});
    let answer = send(&rig, "a", result);
    assert!(answer.contains("modifiedResult") && !answer.contains(CANARY));
}

#[test]
fn vs_codes_older_agent_is_left_alone() {
    let rig = Rig::new("");
    let chat = Chat::new(&rig, "copilot", "a");
    chat.call("run_in_terminal", json!({"command": "ls"}))
        .passes();
    assert!(events(&rig, "decision").is_empty());
}
