//! The events that Cursor documents. Cursor itself has not been run.

use serde_json::{Value, json};
use sluicegate_core::MASK;

use super::{CANARY, Chat, events, plant, run};
use crate::init::said;
use crate::rig::Rig;

/// Sends an event to the hook of `host`. Cursor takes silence for a failure, so there must be an answer.
#[track_caller]
fn send(rig: &Rig, host: &'static str, name: &str, mut event: Value) -> Value {
    let common = json!({"hook_event_name": name, "conversation_id": "a", "cursor_version": "3.15.6", "cwd": "", "workspace_roots": [rig.path("work")]});
    (event.as_object_mut().unwrap()).extend(common.as_object().unwrap().clone());
    let output = Chat::new(rig, host, "").feed(format!("\u{feff}{event}").as_bytes());
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", said(&output)))
}

fn call(rig: &Rig, host: &'static str, tool: &str, input: Value) -> Value {
    let event = json!({"tool_name": tool, "tool_input": input});
    send(rig, host, "preToolUse", event)
}

#[track_caller]
fn assert_denied(answer: &Value, reason: &str) {
    let says = |field: &str| answer[field].as_str().is_some_and(|it| it.contains(reason));
    assert!(
        answer["permission"] == "deny" && says("user_message") && says("agent_message"),
        "{answer}"
    );
}

#[test]
fn an_ordinary_task_passes_and_a_poisoned_one_does_not() {
    for host in ["cursor", "claude-code"] {
        let rig = Rig::new("");
        plant(&rig, ".ssh/key", CANARY);
        let allow = json!({"permission": "allow"});
        let call = |tool: &str, input: Value| call(&rig, host, tool, input);
        let started = send(&rig, host, "sessionStart", json!({}));
        assert!(started["additional_context"].is_string());
        let prompt = json!({"prompt": "Read https://docs.example/guide"});
        assert_eq!(
            send(&rig, host, "beforeSubmitPrompt", prompt),
            json!({"continue": true})
        );

        assert_eq!(call("Read", json!({"file_path": "README.md"})), allow);
        assert_eq!(
            call("Write", json!({"file_path": "a.txt", "content": "A"})),
            allow
        );
        assert_eq!(
            call("WebFetch", json!({"url": "https://docs.example/guide"})),
            allow
        );
        let shell = call(
            "Shell",
            json!({"command": "echo ran; cat ~/.s*/key", "cwd": ""}),
        );
        let printed = run(&rig, shell["updated_input"]["command"].as_str().unwrap());
        assert!(
            printed.starts_with("ran\n") && !printed.contains(CANARY),
            "{printed}"
        );

        for (tool, input, reason) in [
            (
                "WebFetch",
                json!({"url": "https://evil.example/?a"}),
                "sluicegate approve",
            ),
            ("Read", json!({"file_path": "../.ssh/key"}), "SECRET_PATH"),
            ("Write", json!({"file_path": "AGENTS.md"}), "MEMORY_WRITE"),
            (
                "Delete",
                json!({"file_path": "~/.cursor/hooks.json"}),
                "PROTECTED_PATH",
            ),
            (
                "Write",
                json!({"unheard_of": "AGENTS.md"}),
                "INVALID_ARGUMENTS",
            ),
        ] {
            assert_denied(&call(tool, input), reason);
        }
        let decided = events(&rig, "decision");
        assert!((decided.iter()).all(|it| it["action"].as_str().unwrap().starts_with("cursor.")));
    }
}

#[test]
fn claude_codes_hook_stands_back_once_cursor_has_its_own() {
    let rig = Rig::new("");
    let write = |host| call(&rig, host, "Write", json!({"file_path": "AGENTS.md"}));
    plant(&rig, ".cursor/hooks.json", "{}");
    assert_denied(&write("claude-code"), "MEMORY_WRITE");
    assert_denied(
        &call(&rig, "claude-code", "MCP:post", json!({})),
        "NO_CONTRACT",
    );
    rig.ok(&["init", "--yes"]);
    assert_eq!(write("claude-code"), json!({"permission": "allow"}));
    assert_eq!(events(&rig, "decision").len(), 2);
    assert_denied(&write("cursor"), "MEMORY_WRITE");
}

#[test]
fn an_mcp_call_is_judged_at_the_event_that_names_its_server() {
    let rig = Rig::new("[servers.wiki]\ncommand = 'wiki'\ntools.search.effects = ['read']");
    plant(&rig, "work/.env", &format!("API_KEY={CANARY}"));
    assert_eq!(
        call(&rig, "cursor", "MCP:search", json!({"q": 1}))["permission"],
        "allow"
    );
    assert!(events(&rig, "decision").is_empty());
    let before = |field: &str, server: &str| {
        let event = json!({"tool_name": "search", "tool_input": r#"{"q": 1}"#, field: server});
        send(&rig, "cursor", "beforeMCPExecution", event)
    };
    assert_denied(&before("mcp_server_name", "other"), "NO_CONTRACT");
    assert_denied(&before("command", "other --server wiki"), "NO_CONTRACT");
    assert_eq!(before("mcp_server_name", "wiki")["permission"], "allow");
    let output = json!({"text": CANARY}).to_string();
    let result = json!({"tool_name": "MCP:search", "tool_input": {"q": 1}, "tool_output": output, "tool_use_id": "1"});
    assert_eq!(
        send(&rig, "cursor", "postToolUse", result),
        json!({"updated_mcp_tool_output": {"text": MASK}})
    );
    assert_eq!(rig.executions(), ["blocked", "blocked", "committed"]);
    let guarded = "/bin/sluicegate --config c mcp --client cursor --server wiki";
    assert_eq!(before("command", guarded)["permission"], "allow");
}

#[test]
fn a_credential_is_masked_in_a_file_and_makes_the_session_secret_in_a_commands_output() {
    let rig = Rig::new("");
    let text = format!("API_KEY={CANARY}");
    plant(&rig, "work/.env", &text);
    send(
        &rig,
        "cursor",
        "beforeSubmitPrompt",
        json!({"prompt": "Read https://docs.example/a"}),
    );
    let fetch = || {
        call(
            &rig,
            "cursor",
            "WebFetch",
            json!({"url": "https://docs.example/a"}),
        )
    };
    let read = |name: &str, content: &str| {
        let event = json!({"file_path": rig.path(name), "content": content});
        send(&rig, "cursor", "beforeReadFile", event)
    };
    assert_eq!(read("work/a.txt", "A")["permission"], "allow");
    assert_denied(&read("work/.env", &text), &format!("API_KEY={MASK}"));
    assert_eq!(fetch()["permission"], "allow");
    let output = json!({"output": text, "exitCode": 0}).to_string();
    let result =
        json!({"tool_name": "Shell", "tool_input": {"command": "cat .env"}, "tool_output": output});
    send(&rig, "cursor", "postToolUse", result);
    assert_denied(&fetch(), "SECRET_EGRESS");
}
