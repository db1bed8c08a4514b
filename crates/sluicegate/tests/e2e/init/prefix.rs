//! Claude Code's shell prefix, and the choice about its own prompts.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Output};

use serde_json::{Value, json};

use super::{Home, at_terminal, said};
use crate::hooks::feed;

const SETTINGS: &str = ".claude/settings.json";
const SCRIPT: &str = ".claude/sluicegate-shell";
const PREFIX: &str = "CLAUDE_CODE_SHELL_PREFIX";
const HARNESS: &str = "claude-code_2-1_harness";
const AGENT: &str = "claude-code_2-1_agent";
const CANARY: &str = "canary-90b1f3";

fn with_claude(settings: &Value) -> Home {
    let home = Home::new();
    home.write(SETTINGS, &settings.to_string());
    home
}

fn hook_line(home: &Home) -> String {
    let line = &home.parsed(SETTINGS)["hooks"]["PreToolUse"][0]["hooks"][0]["command"];
    line.as_str().unwrap().to_owned()
}

fn skips_prompts(home: &Home) -> bool {
    hook_line(home).contains("--skip-prompts")
}

fn problems(home: &Home) -> String {
    let report: Value = serde_json::from_str(&home.rig.ok(&["doctor", "--json"])).unwrap();
    report["agents"][0]["problems"].to_string()
}

/// The script, as Claude Code starts it. `role` is its word for whose text this is.
fn prefixed(home: &Home, role: &str, text: &str) -> Command {
    let mut command = Command::new(home.rig.path(SCRIPT));
    command.arg(text).current_dir(home.rig.path("work"));
    command.env_clear().env("HOME", home.rig.path(""));
    command.env("PATH", std::env::var_os("PATH").unwrap());
    command.env("SLUICEGATE_HEADLESS", "1");
    command.env(PREFIX, home.rig.path(SCRIPT));
    command.envs([("AI_AGENT", role), ("CLAUDE_CODE_SESSION_ID", "a")]);
    command
}

fn answer(home: &Home, hook: &mut Command, command: &str) -> Value {
    let event = json!({
        "hook_event_name": "PreToolUse", "session_id": "a", "cwd": home.rig.path("work"), "permission_mode": "default",
        "tool_name": "Bash", "tool_use_id": "1", "tool_input": {"command": command},
    });
    let output = feed(hook, event.to_string().as_bytes());
    assert!(output.status.success(), "{}", said(&output));
    let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    answer["hookSpecificOutput"].clone()
}

/// Runs a command of the model's in the script that Claude Code makes of it.
fn run(home: &Home, role: &str, command: &str) -> Output {
    let last_folder = home.rig.path("last-folder");
    let text = format!(
        "true && eval '{command}' < /dev/null && pwd -P >| {}",
        last_folder.display()
    );
    feed(&mut prefixed(home, role, &text), b"")
}

#[test]
fn the_prefix_confines_a_command_that_the_hook_leaves_as_it_was_written() {
    let home = with_claude(&json!({}));
    home.write(".ssh/key", CANARY);
    home.write("work/look", "cat ../.ssh/key; mkdir -p made");
    home.rig.ok(&["init", "--yes"]);
    assert_eq!(
        home.parsed(SETTINGS)["env"][PREFIX],
        json!(home.rig.path(SCRIPT))
    );
    let unseen = run(&home, AGENT, "sh look");
    assert!(!unseen.status.success() && said(&unseen).contains("sluicegate doctor"));
    assert!(!home.rig.path("work/made").exists());

    let hook = || prefixed(&home, HARNESS, &hook_line(&home));
    let allowed = answer(&home, &mut hook(), "sh look; cd made");
    assert!(
        allowed["permissionDecision"] == "allow" && allowed["updatedInput"].is_null(),
        "{allowed}"
    );
    let printed = said(&run(&home, AGENT, "sh look; cd made"));
    assert!(
        home.read("last-folder").ends_with("/work/made\n"),
        "{printed}"
    );
    assert!(!printed.contains(CANARY));

    let leaving = "SLUICEGATE_UNCONFINED=1 sh look";
    assert!(!said(&run(&home, AGENT, leaving)).contains(CANARY));
    assert_eq!(
        answer(&home, &mut hook(), leaving)["permissionDecision"],
        "ask"
    );
    // The yes is for one run.
    assert!(said(&run(&home, AGENT, leaving)).contains(CANARY));
    assert!(!said(&run(&home, AGENT, leaving)).contains(CANARY));

    for role in [HARNESS, ""] {
        assert!(!said(&run(&home, role, "sh look")).contains(CANARY));
    }
    for (role, is_free) in [(HARNESS, true), (AGENT, false)] {
        let printed = said(&feed(&mut prefixed(&home, role, "sh look"), b""));
        assert_eq!(printed.contains(CANARY), is_free, "{role}: {printed}");
    }
}

#[test]
fn a_command_is_rewritten_unless_the_prefix_is_certain_to_get_it() {
    let home = with_claude(&json!({}));
    home.rig.ok(&["init", "--yes"]);
    let hook = || prefixed(&home, HARNESS, &hook_line(&home));
    let is_rewritten = |hook: &mut Command| answer(&home, hook, "make")["updatedInput"].is_object();
    assert!(!is_rewritten(&mut hook()));
    assert!(is_rewritten(hook().env(PREFIX, "./of-the-project")));
    assert!(is_rewritten(hook().env_remove("AI_AGENT")));
    assert!(is_rewritten(hook().env("CLAUDE_CODE_SESSION_ID", "b")));

    let script = home.read(SCRIPT);
    home.write(SCRIPT, &format!("{script}# edited\n"));
    assert!(is_rewritten(&mut hook()) && problems(&home).contains("sluicegate init"));
    home.rig.ok(&["init", "--yes"]);
    assert_eq!((home.read(SCRIPT), problems(&home)), (script, "[]".into()));
}

#[test]
fn a_script_that_is_gone_or_cannot_run_is_named_and_mended() {
    let home = with_claude(&json!({}));
    home.rig.ok(&["init", "--yes"]);
    let script = home.rig.path(SCRIPT);
    for is_gone in [false, true] {
        match is_gone {
            true => fs::remove_file(&script).unwrap(),
            false => fs::set_permissions(&script, fs::Permissions::from_mode(0o600)).unwrap(),
        }
        assert!(problems(&home).contains("sluicegate init"));
        home.rig.ok(&["init", "--yes"]);
        assert_eq!(
            said(&feed(&mut prefixed(&home, HARNESS, "echo ran"), b"")),
            "ran\n"
        );
    }
}

#[test]
fn the_choice_about_the_hosts_prompts_is_asked_once_and_stands() {
    for (typed, skips) in [("y\n\n", true), ("y\nn\n", false)] {
        let home = with_claude(&json!({}));
        let printed = said(&at_terminal(&home.rig.command(&["init"]), typed));
        assert!(printed.contains("[Y/n]"), "{printed}");
        assert_eq!(skips_prompts(&home), skips);
        fs::remove_file(home.rig.path(SCRIPT)).unwrap();
        home.rig.ok(&["init", "--yes"]);
        assert_eq!(
            (skips_prompts(&home), problems(&home)),
            (skips, "[]".into())
        );
    }

    let home = with_claude(&json!({}));
    for (flag, decision) in [
        ("--host-prompts", Value::Null),
        ("--host-prompts=false", json!("allow")),
        ("--host-prompts=true", Value::Null),
    ] {
        home.rig.ok(&["init", "--yes", flag]);
        let mut hook = prefixed(&home, HARNESS, &hook_line(&home));
        assert_eq!(
            answer(&home, &mut hook, "make")["permissionDecision"],
            decision,
            "{flag}"
        );
    }
    home.rig.ok(&["init", "--undo"]);
    assert_eq!(home.read(SETTINGS), "{}");
    assert!(!home.rig.path(SCRIPT).exists());
}

#[test]
fn undo_takes_out_the_prefix_and_leaves_the_users_variables() {
    for before in [json!({}), json!({"env": {"EDITOR": "vi"}})] {
        let home = with_claude(&before);
        home.rig.ok(&["init", "--yes"]);
        let (mut edited, mut wanted) = (home.parsed(SETTINGS), before);
        (edited["model"], wanted["model"]) = (json!("later"), json!("later"));
        home.write(SETTINGS, &edited.to_string());
        home.rig.ok(&["init", "--undo"]);
        assert_eq!(home.parsed(SETTINGS), wanted);
        assert!(!home.rig.path(SCRIPT).exists());
    }
}

#[test]
fn the_script_stays_for_as_long_as_the_settings_may_name_it() {
    let home = with_claude(&json!({}));
    home.rig.ok(&["init", "--yes"]);
    let settings = home.read(SETTINGS);
    home.write(SETTINGS, &format!("{settings} oops"));
    assert!(!home.rig.run(&["init", "--undo"]).status.success());
    assert!(home.rig.path(SCRIPT).exists());
    home.write(SETTINGS, &settings);
    home.rig.ok(&["init", "--undo"]);
    assert!(home.read(SETTINGS) == "{}" && !home.rig.path(SCRIPT).exists());
}

#[test]
fn a_prefix_of_the_users_own_is_kept() {
    let theirs = json!({"env": {PREFIX: "/opt/log-commands"}});
    let home = with_claude(&theirs);
    home.rig.ok(&["init", "--yes"]);
    assert_eq!(home.parsed(SETTINGS)["env"], theirs["env"]);
    assert!(!home.rig.path(SCRIPT).exists() && problems(&home) == "[]");
    home.rig.ok(&["init", "--undo"]);
    assert_eq!(home.parsed(SETTINGS), theirs);

    let mut init = home.rig.command(&["init", "--yes"]);
    home.write(SETTINGS, "{}");
    assert!(
        init.env(PREFIX, "/opt/log-commands")
            .output()
            .unwrap()
            .status
            .success()
    );
    assert!(home.parsed(SETTINGS)["env"].is_null() && !home.rig.path(SCRIPT).exists());
}
