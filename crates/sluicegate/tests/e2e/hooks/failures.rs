//! These agents run the tool unless a failing hook exits 2 with words on standard error.

use std::fs::{self, File};
use std::process::Output;

use serde_json::{Value, json};

use super::{Chat, HOSTS};
use crate::init::said;
use crate::rig::Rig;

#[track_caller]
fn assert_blocks(output: &Output, cause: &str) {
    let is_block = output.status.code() == Some(2) && output.stdout.is_empty();
    assert!(is_block && said(output).contains(cause), "{output:?}");
}

fn call(chat: &Chat) -> Value {
    chat.event(
        "PreToolUse",
        json!({"tool_name": chat.shell_tool(), "tool_input": {"command": "ls"}}),
    )
}

fn try_call(chat: &Chat) -> Output {
    chat.feed(call(chat).to_string().as_bytes())
}

#[test]
fn bad_input_blocks() {
    let rig = Rig::new("");
    for host in HOSTS {
        let chat = Chat::new(&rig, host, "a");
        for input in [
            &b""[..],
            b"{",
            b"[]",
            b"\xff",
            br#"{"a":1,"a":2}"#,
            "[".repeat(100_000).as_bytes(),
        ] {
            assert_blocks(&chat.feed(input), "the hook's input");
        }
        for field in ["hook_event_name", "session_id", "tool_name", "tool_input"] {
            let mut event = call(&chat);
            event.as_object_mut().unwrap().remove(field);
            assert_blocks(&chat.feed(event.to_string().as_bytes()), field);
        }
        for input in [json!({}), json!({"command": ["ls"]}), json!("ls")] {
            chat.call(chat.shell_tool(), input)
                .is("deny", "INVALID_ARGUMENTS");
        }
        assert!(
            chat.feed(format!("\u{feff}{}\r\n", call(&chat)).as_bytes())
                .status
                .success()
        );
    }
    let of_another = call(&Chat::new(&rig, "gemini", "a")).to_string();
    assert_blocks(
        &Chat::claude(&rig).feed(of_another.as_bytes()),
        "which agent",
    );
}

#[test]
fn a_broken_config_or_store_blocks_calls_and_withholds_results() {
    for (file, cause) in [
        ("sluicegate.toml", "sluicegate.toml:1"),
        ("state/sluicegate.db", "sluicegate.db"),
    ] {
        let rig = Rig::new("");
        Chat::claude(&rig).shell("ls").confined();
        // This folds in the journal, which would otherwise hold a sound copy of every page.
        rig.ok(&["audit", "verify"]);
        fs::write(rig.path(file), "neither TOML nor SQLite ".repeat(9)).unwrap();
        for host in HOSTS {
            let chat = Chat::new(&rig, host, "a");
            assert_blocks(&try_call(&chat), cause);
            let result = chat.event(
                "PostToolUse",
                json!({"tool_name": "x", "tool_input": {}, "tool_response": {}}),
            );
            let output = chat.feed(result.to_string().as_bytes());
            match host {
                // There, a block would still show the model the result.
                "claude-code" => assert_eq!(
                    serde_json::from_slice::<Value>(&output.stdout).unwrap()["continue"],
                    false
                ),
                _ => assert_blocks(&output, cause),
            }
        }
    }
    let rig = Rig::new("");
    fs::remove_file(rig.config()).unwrap();
    assert_blocks(&try_call(&Chat::claude(&rig)), "sluicegate init");
}

#[test]
fn a_state_that_stays_locked_blocks_at_the_hooks_own_deadline() {
    let rig = Rig::new("");
    Chat::claude(&rig).shell("ls").confined();
    let held = File::create(rig.path("state/sluicegate.guard")).unwrap();
    held.lock().unwrap();
    std::thread::scope(|scope| {
        for chat in HOSTS.map(|host| Chat::new(&rig, host, "a")) {
            scope.spawn(move || assert_blocks(&try_call(&chat), "no decision within 15s"));
        }
    });
    held.unlock().unwrap();
    Chat::claude(&rig).shell("ls").confined();
}

#[test]
fn a_rule_that_stops_being_valid_blocks_even_the_calls_that_it_does_not_cover() {
    let rule = "[[rules]]\nname = 'r'\ntools = ['*.mail']\nthen = 'deny'\nwhen = ";
    let rig = Rig::new(&format!("{rule}'args.to == 1'"));
    let (chat, valid) = (
        Chat::claude(&rig),
        fs::read_to_string(rig.config()).unwrap(),
    );
    for (broken, cause) in [
        ("args.to ==", "not valid CEL"),
        ("to == 1", "not a variable"),
    ] {
        chat.shell("ls").confined();
        fs::write(rig.config(), valid.replace("args.to == 1", broken)).unwrap();
        (0..2).for_each(|_| assert_blocks(&try_call(&chat), cause));
        fs::write(rig.config(), &valid).unwrap();
    }
}
