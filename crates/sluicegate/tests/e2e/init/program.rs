//! Hooks and entries start a copy of the program, which outlasts its source and says when it is left behind.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::{Command, Output};

use serde_json::{Value, json};

use super::{CURSOR, Home, said, unlisted_server};
use crate::hooks::feed;
use crate::rig::{assert_ran, decision};

const COPY: &str = ".local/lib/sluicegate/sluicegate";
const HOOKS: &str = ".codex/hooks.json";
const REMINDER: &str = "still run the earlier copy";

/// Installs a build in a folder of its own behind a link, as Homebrew does. Bytes at the end make it another build.
fn install(home: &Home, build: &str) {
    let (file, link) = (
        home.rig.path(build).join("sluicegate"),
        home.rig.path("sluicegate"),
    );
    fs::create_dir(home.rig.path(build)).unwrap();
    // A file that this process had open for writing could not be run while another test forks.
    let mut copy = Command::new("sh");
    copy.args(["-c", r#"cp "$0" "$1" && echo "$2" >>"$1""#]);
    copy.arg(env!("CARGO_BIN_EXE_sluicegate"))
        .arg(&file)
        .arg(build);
    assert!(copy.status().unwrap().success());
    fs::remove_file(&link).ok();
    symlink(file, link).unwrap();
}

fn run(home: &Home, program: &str, args: &[&str]) -> Output {
    let usual = home.rig.command(args);
    let variables = usual.get_envs().filter_map(|(name, it)| Some((name, it?)));
    let mut command = Command::new(home.rig.path(program));
    command.args(usual.get_args()).env_clear().envs(variables);
    command.current_dir(home.rig.path("work")).output().unwrap()
}

fn shell(home: &Home, line: &Value, input: &Value) -> Output {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", line.as_str().unwrap()]).env_clear();
    shell
        .env("HOME", home.rig.path(""))
        .env("PATH", "/usr/bin:/bin");
    shell
        .env("SLUICEGATE_HEADLESS", "1")
        .current_dir(home.rig.path("work"));
    feed(&mut shell, input.to_string().as_bytes())
}

fn hook(home: &Home, name: &str, mut event: Value) -> Output {
    (event["hook_event_name"], event["session_id"]) = (json!(name), json!("a"));
    shell(
        home,
        &home.parsed(HOOKS)["hooks"][name][0]["hooks"][0]["command"],
        &event,
    )
}

fn prompt(home: &Home) -> String {
    let answer = hook(home, "UserPromptSubmit", json!({"prompt": "Hello."}));
    assert!(answer.status.success(), "{}", said(&answer));
    said(&answer)
}

#[test]
fn hooks_and_entries_outlast_their_source_and_an_upgrade_is_noticed() {
    let home = Home::new();
    home.write(HOOKS, "{}");
    home.write_servers(CURSOR, json!({"mail": home.entry}));
    install(&home, "first");
    assert!(
        run(&home, "sluicegate", &["init", "--yes"])
            .status
            .success()
    );
    let written = [HOOKS, CURSOR].map(|file| home.read(file));
    let doctor = |program| said(&run(&home, program, &["doctor"]));

    fs::remove_dir_all(home.rig.path("first")).unwrap();
    let entry = &home.parsed(CURSOR)["mcpServers"]["mail"];
    assert_ran(&home.start(entry).call("inbox", json!({})));
    assert!(!prompt(&home).contains(REMINDER) && !doctor(COPY).contains("warning"));

    install(&home, "second");
    assert!(prompt(&home).contains(REMINDER));
    assert!(said(&run(&home, "sluicegate", &["approvals"])).contains(REMINDER));
    assert!(doctor("sluicegate").contains("other than this program"));
    assert!(doctor(COPY).contains("has changed since"));
    assert!(!run(&home, "sluicegate", &["init"]).status.success());
    assert!(prompt(&home).contains(REMINDER));

    assert!(
        run(&home, "sluicegate", &["init", "--yes"])
            .status
            .success()
    );
    assert!(!prompt(&home).contains(REMINDER) && !doctor("sluicegate").contains("warning"));
    // Codex would skip hooks whose text had changed.
    assert_eq!([HOOKS, CURSOR].map(|file| home.read(file)), written);

    let source = ".local/lib/sluicegate/source.json";
    home.write(source, r#"{"version": "0.0.9"}"#);
    assert!(said(&home.rig.run(&["approvals"])).contains(REMINDER));
    home.write(source, r#"{"version": "10.0.0"}"#);
    assert!(said(&home.rig.run(&["init", "--yes"])).contains("this is the older"));

    fs::remove_file(home.rig.path(COPY)).unwrap();
    let call = json!({"tool_name": "Bash", "tool_input": {"command": "ls"}});
    assert_eq!(hook(&home, "PreToolUse", call).status.code(), Some(2));
    assert!(doctor("sluicegate").contains("is missing"));
    home.rig.ok(&["init", "--yes"]);
    assert_eq!(prompt(&home), "");
}

#[test]
fn neither_a_command_nor_a_server_can_change_the_copy() {
    let home = Home::new();
    home.write(HOOKS, "{}");
    let (files, mut entry) =
        unlisted_server(&home.rig, "files", json!({"tools": {"write_file": {}}}));
    let more = [json!("mcp-server-filesystem"), json!(home.rig.path(""))];
    entry["args"].as_array_mut().unwrap().extend(more);
    home.write_servers(CURSOR, json!({"files": entry}));
    home.rig.ok(&["init", "--yes"]);

    let mut client = home.start(&home.parsed(CURSOR)["mcpServers"]["files"]);
    let refused = client.call("write_file", json!({"path": home.rig.path(COPY)}));
    assert_eq!(decision(&refused)["reason_code"], "PROTECTED_PATH");
    assert!(files.calls().is_empty());
    assert_ran(&client.call("write_file", json!({"path": home.rig.path("work/notes")})));

    // Even where the user has opened the folder above it.
    let above = home.rig.path(".local/lib");
    (home.rig).edit_config(|text| format!("{text}\n[sandbox]\nwrite = [{above:?}]\n"));
    let script = "echo made >made; echo >sluicegate/paths.json; rm -rf sluicegate; mv sluicegate moved; echo tried";
    home.write("work/script", &format!("cd {above:?}; {script}"));
    let call = json!({"tool_name": "Bash", "tool_input": {"command": "sh script"}});
    let answer: Value = serde_json::from_slice(&hook(&home, "PreToolUse", call).stdout).unwrap();
    let line = &answer["hookSpecificOutput"]["updatedInput"]["command"];
    assert!(said(&shell(&home, line, &Value::Null)).contains("tried"));
    assert_eq!(home.read(".local/lib/made"), "made\n");
    assert!(home.rig.path(COPY).exists());
    assert!(
        home.read(".local/lib/sluicegate/paths.json")
            .contains("config")
    );
}
