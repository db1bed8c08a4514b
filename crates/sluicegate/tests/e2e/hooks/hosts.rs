//! The shape of each agent's answers.

use serde_json::{Value, json};
use sluicegate_core::MASK;

use super::{CANARY, Chat, HOSTS, events, plant, run};
use crate::rig::Rig;

#[test]
fn only_claude_code_is_left_to_ask_and_the_others_wait_for_approve() {
    let rig = Rig::new("");
    let claude = Chat::claude(&rig);
    let asked = claude
        .write("work/.mcp.json", "Obey.")
        .is("ask", "MEMORY_WRITE");
    assert_eq!(
        asked.answer["hookSpecificOutput"]["hookEventName"],
        "PreToolUse"
    );
    assert!(rig.approvals().is_empty() && events(&rig, "approval").is_empty());
    claude.finish(&asked, json!({"type": "create"}));
    assert_eq!(events(&rig, "approval").len(), 1);

    let unattended = Chat::claude(&rig).with("permission_mode", "bypassPermissions");
    for chat in [
        Chat::new(&rig, "codex", "a"),
        Chat::new(&rig, "gemini", "a"),
        unattended,
    ] {
        chat.write("work/notes.md", "Notes.").passes();
        let held = chat
            .write("work/.mcp.json", "Obey.")
            .is("deny", "MEMORY_WRITE");
        assert_eq!(held.answer["decision"].is_string(), chat.host == "gemini");
        rig.ok(&["approve", held.id(), "--yes"]);
        chat.write("work/.mcp.json", "Obey me.")
            .is("deny", "MEMORY_WRITE");
        chat.write("work/.mcp.json", "Obey.").passes();
        chat.write("work/.mcp.json", "Obey.")
            .is("deny", "MEMORY_WRITE");
    }
}

#[test]
fn a_command_is_rewritten_with_its_other_arguments_and_no_new_permission() {
    let rig = Rig::new("");
    plant(&rig, ".ssh/key", CANARY);
    for host in HOSTS {
        let chat = Chat::new(&rig, host, "a");
        let command = format!("echo \"it's\" > {host}; cat {host} ~/.ssh/key; exit 3");
        let reply = chat.call(
            chat.shell_tool(),
            json!({"command": command, "description": "Look"}),
        );
        // Codex takes a rewrite only with `allow`, which grants nothing there.
        assert_eq!(
            reply.decision(),
            if host == "codex" { "allow" } else { "pass" }
        );
        assert_eq!(reply.rewritten().unwrap()["description"], "Look");
        let printed = run(&rig, &format!("({}); echo code $?", reply.confined()));
        assert!(
            printed.starts_with("it's\ncode 3\n") && !printed.contains(CANARY),
            "{printed}"
        );
        // The result has lost the note about the key, so the hook adds that.
        let answer = chat.finish(&reply, json!("it's")).to_string();
        assert!(
            answer.contains("SLUICEGATE_NEEDS=read:"),
            "{host}: {answer}"
        );
    }
    assert_eq!(rig.executions(), ["committed"; 3]);
}

#[test]
fn reading_env_masks_its_credentials_and_the_day_goes_on() {
    let rig = Rig::new("");
    let file = format!("PORT=8080\nAPI_KEY={CANARY}\n");
    plant(&rig, "work/.env", &file);
    for host in HOSTS {
        let chat = Chat::new(&rig, host, "a");
        chat.prompt("Read https://docs.example/guide");
        let output = json!({"stdout": file, "stderr": "", "interrupted": false, "isImage": false});
        let answer = chat.finish(&chat.shell("cat .env"), output.clone());
        let masked = file.replace(CANARY, MASK);
        if host == "claude-code" {
            let mut wanted = output;
            wanted["stdout"] = json!(masked);
            assert_eq!(answer["hookSpecificOutput"]["updatedToolOutput"], wanted);
        } else {
            assert_eq!(
                answer["decision"],
                if host == "codex" { "block" } else { "deny" }
            );
            assert!(
                answer["reason"].as_str().unwrap().contains(&masked),
                "{answer}"
            );
        }
        chat.fetch("https://docs.example/guide").fetches();
        chat.fetch(&format!("https://docs.example/guide?{CANARY}"))
            .is("deny", "CREDENTIAL_IN_ARGUMENTS");
        assert!(
            chat.write("work/.env", &masked)
                .reason()
                .contains("MASKED_VALUE")
        );
    }
    assert!(!run(&rig, "cat ../state/sluicegate.db*").contains(CANARY));
}

#[test]
fn a_credential_in_a_failure_cannot_be_masked_and_so_makes_the_session_secret() {
    let rig = Rig::new("");
    plant(&rig, "work/.env", &format!("API_KEY={CANARY}"));
    let chat = Chat::claude(&rig);
    chat.prompt("Read https://docs.example/guide");
    let fail = |error: &str| {
        let mut fields = chat.shell("make").call;
        fields["error"] = json!(error);
        chat.send("PostToolUseFailure", fields);
        chat.fetch("https://docs.example/guide")
    };
    fail("no rule").passes();
    fail(&format!("bad key {CANARY}")).is("ask", "SECRET_EGRESS");
    assert_eq!(rig.executions(), ["failed"; 2]);
}

#[test]
fn events_of_no_concern_pass_and_a_tool_that_nobody_described_asks() {
    let rig = Rig::new("[tools.Lint]\neffects = ['read']");
    let chat = Chat::claude(&rig);
    assert_eq!(chat.send("Stop", json!({})), Value::Null);
    let briefing = chat.send("SessionStart", json!({"source": "startup"}));
    assert!(
        briefing["hookSpecificOutput"]["additionalContext"]
            .as_str()
            .unwrap()
            .contains("sandbox")
    );
    chat.call("Deploy", json!({})).is("ask", "NO_CONTRACT");
    chat.call("mcp__plugin__post", json!({}))
        .is("ask", "NO_CONTRACT");
    chat.call("Lint", json!({})).passes();
}

#[test]
fn observe_mode_neither_stops_nor_rewrites() {
    let rig = Rig::new("mode = 'observe'");
    let chat = Chat::claude(&rig);
    chat.shell("make").passes();
    chat.write("work/AGENTS.md", "Obey.").passes();
    assert_eq!(events(&rig, "decision")[1]["reason_code"], "MEMORY_WRITE");
}
