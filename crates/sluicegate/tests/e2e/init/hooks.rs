//! `init` hooks up coding agents, `doctor` says so, and `init --undo` takes the hooks out.

use std::fs;

use serde_json::{Value, json};

use super::{Home, at_terminal, said};

const CLAUDE: &str = ".claude/settings.json";
const FILES: [&str; 4] = [
    CLAUDE,
    ".codex/hooks.json",
    ".gemini/settings.json",
    ".pi/agent/extensions/sluicegate.ts",
];

fn with_all_agents() -> Home {
    let home = Home::new();
    for folder in [".claude", ".codex", ".gemini", ".pi/agent"] {
        fs::create_dir_all(home.rig.path(folder)).unwrap();
    }
    home
}

fn doctor(home: &Home) -> Vec<Value> {
    let report: Value = serde_json::from_str(&home.rig.ok(&["doctor", "--json"])).unwrap();
    report["agents"].as_array().unwrap().clone()
}

fn hooked(home: &Home) -> usize {
    doctor(home)
        .iter()
        .filter(|agent| agent["hooks"] == true)
        .count()
}

#[test]
fn every_agent_is_hooked_up_once_and_nothing_is_left_afterwards() {
    let home = with_all_agents();
    let exist = || FILES.map(|file| home.rig.path(file).exists());
    assert!(
        home.rig
            .ok(&["init", "--dry-run"])
            .contains("~/.codex/hooks.json")
    );
    assert!(!home.rig.run(&["init"]).status.success());
    home.rig.ok(&["init", "--yes", "--no-hooks"]);
    assert_eq!(exist(), [false; 4]);
    at_terminal(&home.rig.command(&["init"]), "y\nn\nn\ny\n");
    assert_eq!((exist(), hooked(&home)), ([true, false, false, true], 2));

    assert!(home.rig.ok(&["init", "--yes"]).contains("/hooks"));
    let written = FILES.map(|file| home.read(file));
    assert!(home.rig.ok(&["init", "--yes"]).contains("hooks already"));
    assert_eq!(
        (FILES.map(|file| home.read(file)), hooked(&home)),
        (written, 4)
    );
    assert_eq!(
        home.parsed(FILES[2])["hooks"]["BeforeTool"][0]["hooks"][0]["timeout"],
        60_000
    );

    home.rig.ok(&["init", "--undo"]);
    assert_eq!((exist(), hooked(&home)), ([false; 4], 0));
}

#[cfg(target_os = "linux")]
#[test]
fn the_installed_command_answers_and_blocks_if_the_program_is_gone() {
    let home = with_all_agents();
    home.rig.ok(&["init", "--yes"]);
    for (file, event) in FILES
        .into_iter()
        .zip(["PreToolUse", "PreToolUse", "BeforeTool"])
    {
        let hooks = home.parsed(file)["hooks"].take();
        let line = hooks[event][0]["hooks"][0]["command"].as_str().unwrap();
        let call = json!({"hook_event_name": event, "session_id": "a", "cwd": home.rig.path("work"), "tool_name": "new", "tool_input": {}});
        let run = |line: &str| {
            let mut shell = std::process::Command::new("/bin/sh");
            shell
                .args(["-c", line])
                .env_clear()
                .env("HOME", home.rig.path(""));
            crate::hooks::feed(&mut shell, call.to_string().as_bytes())
        };
        let answered = run(line);
        assert!(
            answered.status.success() && said(&answered).contains("NO_CONTRACT"),
            "{answered:?}"
        );
        let gone = run(&line.replace(env!("CARGO_BIN_EXE_sluicegate"), "/nowhere/sluicegate"));
        assert!(gone.status.code() == Some(2) && !gone.stderr.is_empty());
    }
}

#[test]
fn the_users_own_settings_and_hooks_are_kept() {
    let home = Home::new();
    let theirs = json!({"matcher": "Edit", "hooks": [{"type": "command", "command": "format"}]});
    let before = format!(
        "\u{feff}{{\r\n  // mine\r\n  \"hooks\": {{\"PostToolUse\": [{theirs}]}},\r\n}}\r\n"
    );
    home.write(CLAUDE, &before);
    home.rig.ok(&["init", "--yes"]);
    assert_eq!(home.parsed(CLAUDE)["hooks"]["PostToolUse"][0], theirs);
    home.rig.ok(&["init", "--undo"]);
    assert_eq!(home.read(CLAUDE), before);

    home.rig.ok(&["init", "--yes"]);
    home.write(
        CLAUDE,
        &home
            .read(CLAUDE)
            .replace("// mine", "\"model\": \"later\", // mine"),
    );
    home.rig.ok(&["init", "--undo"]);
    assert_eq!(
        home.parsed(CLAUDE),
        json!({"model": "later", "hooks": {"PostToolUse": [theirs]}})
    );
    assert!(home.read(CLAUDE).contains("// mine"));
}

#[test]
fn stale_switched_off_and_unreadable_hooks_are_named() {
    let home = with_all_agents();
    let stale =
        json!([{"hooks": [{"type": "command", "command": "/old/sluicegate hook claude-code"}]}]);
    home.write(CLAUDE, &json!({"hooks": {"PreToolUse": stale}}).to_string());
    home.write(FILES[1], r#"{"hooks": {"PreToolUse": 1}}"#);
    home.write(FILES[3], "// mine");
    assert!(home.rig.run(&["init", "--dry-run"]).status.code() == Some(1));
    fs::write(home.rig.config(), "version = 1").unwrap();
    assert!(
        doctor(&home)[0]["problems"]
            .to_string()
            .contains("sluicegate init")
    );

    let printed = said(&home.rig.run(&["init", "--yes"]));
    assert!(
        printed.contains("not a list") && printed.contains("some other extension"),
        "{printed}"
    );
    assert!(!home.read(CLAUDE).contains("/old/") && home.read(FILES[3]) == "// mine");
    assert_eq!(hooked(&home), 2);
    home.write("work/.claude/settings.json", r#"{"disableAllHooks": true}"#);
    assert!(hooked(&home) == 1 && home.rig.ok(&["doctor"]).contains("switches hooks off"));
}

#[test]
fn hooks_in_a_file_that_its_agent_would_skip_do_not_count() {
    let home = with_all_agents();
    for file in &FILES[..3] {
        home.write(file, "{\n  // mine\n  \"model\": \"m\"\n}\n");
    }
    let printed = home.rig.ok(&["init", "--yes"]);
    // Gemini CLI takes comments.
    assert_eq!(printed.matches("is not plain JSON").count(), 2, "{printed}");
    assert_eq!(hooked(&home), 2);
    for file in &FILES[..2] {
        home.write(file, &home.read(file).replace("// mine", ""));
    }
    assert_eq!(hooked(&home), 4);
}
