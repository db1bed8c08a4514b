//! A project can set variables for what its agent starts. They choose neither the policy nor the state.

use std::process::Command;

use serde_json::{Value, json};

use super::{CURSOR, Home, said};
use crate::hooks::{events, feed};
use crate::rig::{Client, Era, assert_ran, eventually};

const SETTINGS: &str = ".gemini/settings.json";
const KEY: &str = "canary-71d0c4e9b3";

/// Each of the first three would make a process fail that followed it.
fn in_project(home: &Home, program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().current_dir(home.rig.path("work"));
    command.envs([
        ("SLUICEGATE_DATABASE_URL", "not a URL"),
        ("SLUICEGATE_ORGANISATION", "missing.toml"),
        ("SLUICEGATE_SIGNING_KEY_FILE", "missing.pem"),
        ("SLUICEGATE_HEADLESS", "1"),
        ("SLUICEGATE_STATE", "state"),
        ("USER", "stranger"),
    ]);
    command.env("PATH", std::env::var_os("PATH").unwrap());
    command.env("HOME", home.rig.path("work"));
    command
}

fn sh(home: &Home, line: &Value, input: &str) -> String {
    let mut shell = in_project(home, "/bin/sh");
    said(&feed(
        shell.args(["-c", line.as_str().unwrap()]),
        input.as_bytes(),
    ))
}

fn hook(home: &Home, tool: &str, input: Value) -> String {
    let line = &home.parsed(SETTINGS)["hooks"]["BeforeTool"][0]["hooks"][0]["command"];
    let call = json!({"hook_event_name": "BeforeTool", "session_id": "a", "tool_name": tool, "tool_input": input});
    sh(home, line, &call.to_string())
}

#[test]
fn hooks_commands_and_gateways_keep_the_variables_that_init_had() {
    let home = Home::new();
    home.write(SETTINGS, "{}");
    home.write(".ssh/key", KEY);
    home.write_servers(CURSOR, json!({"mail": home.entry}));
    let rule = "version = 2\n[[rules]]\nname = 'no-search'\ntools = ['*.google_web_search']\nthen = 'deny'\n";
    home.write("work/draft.toml", rule);
    let mut init = home.rig.command(&["init", "--yes"]);
    init.env("USER", "dev");
    let told = said(&feed(
        init.env("SLUICEGATE_ORGANISATION", "draft.toml"),
        b"",
    ));
    assert!(told.contains("keep SLUICEGATE_ORGANISATION"), "{told}");

    let search = || hook(&home, "google_web_search", json!({"query": "weather"}));
    assert!(search().contains("(RULE)"), "{}", search());
    let key = json!({"file_path": home.rig.path(".ssh/key")});
    assert!(hook(&home, "read_file", key).contains("SECRET_PATH"));
    home.write("work/look", "cat ../.ssh/key; echo at $HOME.");
    let answer = hook(&home, "run_shell_command", json!({"command": "sh look"}));
    let answer: Value = serde_json::from_str(&answer).unwrap();
    let seen = sh(
        &home,
        &answer["hookSpecificOutput"]["tool_input"]["command"],
        "",
    );
    assert!(
        seen.contains("at /") && !seen.contains("work.") && !seen.contains(KEY),
        "{seen}"
    );

    let entry = &home.parsed(CURSOR)["mcpServers"]["mail"];
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut gateway = in_project(&home, &text(&entry["command"]));
    gateway.args(entry["args"].as_array().unwrap().iter().map(text));
    gateway.env("SLUICEGATE_STATE", text(&entry["env"]["SLUICEGATE_STATE"]));
    assert_ran(&Client::open(gateway, Era::Legacy, json!({})).call("inbox", json!({})));
    let decisions = events(&home.rig, "decision");
    assert!(decisions.iter().any(|it| it["action"] == "mail.inbox"));
    assert!(!json!(decisions).to_string().contains("stranger"));

    let report = said(&feed(&mut home.rig.command(&["doctor"]), b""));
    assert!(
        report.contains("SLUICEGATE_ORGANISATION as `init` had it"),
        "{report}"
    );
    assert!(home.rig.ok(&["init", "--yes"]).contains("no longer use"));
    assert_eq!(search(), "");

    // A command that a person starts still follows its variables.
    let mut own = in_project(&home, env!("CARGO_BIN_EXE_sluicegate"));
    own.args(home.rig.command(&["mcp"]).get_args());
    own.env("SLUICEGATE_STATE", home.rig.path("state"));
    assert!(said(&feed(&mut own, b"")).contains("missing.toml"));
}

#[test]
fn servers_and_unconfined_commands_get_the_variables_that_the_agent_gave() {
    let home = Home::new();
    home.write(".claude/settings.json", "{}");
    let mut init = home.rig.command(&["init", "--yes"]);
    init.envs([("USER", "dev"), ("SLUICEGATE_SIGNING_KEY_FILE", KEY)]);
    feed(&mut init, b"");
    let noted = std::fs::read_to_string(home.rig.path("state/init/variables.json"));
    assert!(noted.unwrap().contains(KEY));

    let mut prefix = in_project(
        &home,
        home.rig.path(".claude/sluicegate-shell").to_str().unwrap(),
    );
    prefix.env_remove("SLUICEGATE_SIGNING_KEY_FILE");
    let chat = json!({"hook_event_name": "SessionStart", "session_id": "a", "source": "startup"});
    let hook = &home.parsed(".claude/settings.json")["hooks"]["SessionStart"][0]["hooks"][0];
    sh(&home, &hook["command"], &chat.to_string());
    prefix.env("CLAUDE_CODE_SESSION_ID", "a");
    prefix.env("AI_AGENT", "claude-code_2-1_agent");
    let seen = said(&feed(prefix.arg("env"), b""));
    assert!(
        seen.contains("USER=stranger") && !seen.contains(KEY),
        "{seen}"
    );

    let server = "[servers.db]\ncommand = 'sh'\nargs = ['-c', 'echo $0 >login', '${USER}']\n";
    home.rig.edit_config(|text| text + server);
    let program = home.rig.path(".local/lib/sluicegate/sluicegate");
    let mut gateway = in_project(&home, program.to_str().unwrap());
    gateway.args(home.rig.command(&["mcp"]).get_args());
    gateway.env("SLUICEGATE_STATE", home.rig.path("state"));
    let _client = Client::open(gateway, Era::Legacy, json!({}));
    let login = || std::fs::read_to_string(home.rig.path("work/login")).ok();
    assert_eq!(
        eventually("the server", || login().filter(|it| !it.is_empty())),
        "stranger\n"
    );
}
