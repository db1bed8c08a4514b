//! `sluicegate init`, in a throwaway home.

mod clients;
mod consent;
mod hooks;
#[cfg(target_os = "linux")]
mod managed;
#[cfg(target_os = "linux")]
mod prefix;
#[cfg(target_os = "linux")]
mod program;
mod undo;
#[cfg(target_os = "linux")]
mod variables;

use std::fs;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

use crate::rig::{Client, Era, Fixture, Rig, assert_ran, decision};

const CURSOR: &str = ".cursor/mcp.json";

/// A home with no config, and a mail server that no client knows of yet.
struct Home {
    rig: Rig,
    mail: Fixture,
    /// A client's entry for the mail server.
    entry: Value,
}

impl Home {
    fn new() -> Self {
        let rig = Rig::new("");
        let to = json!({"type": "object", "properties": {"to": {"type": "array", "items": {"type": "string"}}}});
        let reads = json!({"readOnlyHint": true, "openWorldHint": false});
        let tools = json!({"inbox": {"annotations": reads}, "send": {"inputSchema": to}});
        let (mail, entry) = unlisted_server(&rig, "mail", json!({"tools": tools}));
        Self { rig, mail, entry }
    }

    /// The mail server's entry with further settings. Its `args` come after the server's own.
    fn entry_with(&self, settings: Value) -> Value {
        let mut entry = self.entry.clone();
        for (key, value) in settings.as_object().unwrap() {
            match (entry[key].as_array_mut(), value.as_array()) {
                (Some(list), Some(more)) => list.extend(more.clone()),
                _ => entry[key] = value.clone(),
            }
        }
        entry
    }

    fn write(&self, file: &str, text: &str) {
        let path = self.rig.path(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn write_servers(&self, file: &str, servers: Value) -> String {
        let text = format!("{:#}\n", json!({"mcpServers": servers}));
        self.write(file, &text);
        text
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.rig.path(file)).unwrap()
    }

    fn parsed(&self, file: &str) -> Value {
        let text = self.read(file);
        let text = text.trim_start_matches('\u{feff}');
        if file.ends_with(".toml") {
            return toml::from_str(text).unwrap();
        }
        jsonc_parser::parse_to_serde_value(text, &Default::default()).unwrap()
    }

    /// Starts an entry as a client would that expands nothing and passes on only `PATH` and `HOME`.
    fn start(&self, entry: &Value) -> Client {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let mut command = Command::new(text(&entry["command"]));
        command.args(entry["args"].as_array().unwrap().iter().map(text));
        command
            .env_clear()
            .env("HOME", self.rig.path(""))
            .env("PATH", std::env::var_os("PATH").unwrap());
        command.envs(
            entry["env"]
                .as_object()
                .unwrap()
                .iter()
                .map(|(name, value)| (name, text(value))),
        );
        command.current_dir(self.rig.path("work"));
        Client::open(command, Era::Legacy, json!({}))
    }

    fn stop_waiting_for_approvals(&self) {
        self.rig
            .edit_config(|text| text + "\n[approvals]\nwait = '0s'\n");
    }
}

/// A fixture server and a client's entry for it. It leaves the rig with no config.
fn unlisted_server(rig: &Rig, name: &str, script: Value) -> (Fixture, Value) {
    fs::write(rig.config(), "").unwrap();
    let fixture = rig.server(name, script, "");
    fs::remove_file(rig.config()).unwrap();
    let entry = toml::from_str(&fixture.launch()).unwrap();
    (fixture, entry)
}

/// All that a command printed.
pub fn said(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr[..]].concat()).into_owned()
}

/// Runs a command at a terminal, at which `answers` have been typed.
pub fn at_terminal(command: &Command, answers: &str) -> Output {
    let script = "import os, pty, subprocess, sys
keyboard, terminal = pty.openpty()
os.write(keyboard, sys.argv[1].encode() + b'\\x04' * 8)
sys.exit(subprocess.call(sys.argv[2:], stdin=terminal))";
    let mut python = Command::new("python3");
    python
        .args(["-ISc", script, answers])
        .arg(command.get_program())
        .args(command.get_args());
    python.env_clear().envs(
        command
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    python
        .current_dir(command.get_current_dir().unwrap())
        .stdin(Stdio::null())
        .output()
        .unwrap()
}

#[test]
fn a_rewired_client_is_guarded_by_the_drafted_contracts() {
    let home = Home::new();
    home.write_servers(CURSOR, json!({"mail": home.entry}));
    let printed = home.rig.ok(&["init", "--yes"]);
    assert!(
        printed.contains("1 read, 1 act on what you name"),
        "{printed}"
    );
    assert!(home.read("sluicegate.lock").contains("inbox"));
    home.rig.ok(&["check", "--locked"]);

    home.stop_waiting_for_approvals();
    let mut client = home.start(&home.parsed(CURSOR)["mcpServers"]["mail"]);
    let mail = json!({"to": ["stranger@far.example"]});
    let stopped = client.call("send", mail.clone());
    assert_eq!(decision(&stopped)["reason_code"], "TRIFECTA");
    assert!(home.mail.calls().is_empty());
    assert_ran(&client.call("inbox", json!({})));
    home.rig.ok(&[
        "approve",
        decision(&stopped)["decision_id"].as_str().unwrap(),
        "--yes",
    ]);
    assert_ran(&client.call("send", mail));
}

#[test]
fn the_users_own_domain_is_asked_for_and_a_shared_one_is_refused() {
    let home = Home::new();
    home.write_servers(CURSOR, json!({"mail": home.entry}));
    let output = home.rig.run(&["init", "--yes", "--own-site", "github.com"]);
    assert!(!output.status.success() && said(&output).contains("strangers publish"));
    let printed = said(&at_terminal(
        &home.rig.command(&["init"]),
        "y\nGMail.com\n@corp.example, me@gmail.com\n",
    ));
    assert!(printed.contains("anybody can have an address"), "{printed}");
    let config: Value = toml::from_str(&fs::read_to_string(home.rig.config()).unwrap()).unwrap();
    assert_eq!(
        config["known"],
        json!({"address": ["*@corp.example", "me@gmail.com"]})
    );
    assert_eq!(config["servers"]["mail"]["pack"], "packs/mail.toml");
    assert!(config["servers"]["mail"].get("tools").is_none());
}

#[test]
fn each_client_sees_only_the_servers_it_had() {
    let home = Home::new();
    let (_, notes) = unlisted_server(&home.rig, "notes", json!({"tools": {"list_notes": {}}}));
    home.write_servers(CURSOR, json!({"mail": home.entry}));
    home.write_servers(".gemini/settings.json", json!({"mail": notes}));
    home.rig.ok(&["init", "--yes"]);
    let tools = |file| {
        home.start(&home.parsed(file)["mcpServers"]["mail"])
            .tool_names()
    };
    assert_eq!(tools(CURSOR), ["inbox", "send"]);
    assert_eq!(tools(".gemini/settings.json"), ["list_notes"]);
}

#[test]
fn secrets_stay_in_the_clients_file_and_still_reach_the_server() {
    let home = Home::new();
    let entry = home.entry_with(json!({
        "args": ["--api-key", "canary-in-args", "${NOT_EXPANDED}"],
        "env": {"MAIL_TOKEN": "canary-in-env", "REGION": "north-1"},
    }));
    let desktop = clients::desktop_file();
    home.write_servers(&desktop, json!({"mail": entry}));
    for args in [
        &["init", "--dry-run"][..],
        &["init", "--yes"],
        &["check", "--locked"],
        &["tools", "review"],
    ] {
        let output = home.rig.run(args);
        assert!(
            output.status.success() && !said(&output).contains("canary"),
            "{}",
            said(&output)
        );
    }
    assert!(!home.read("sluicegate.toml").contains("canary"));

    home.start(&home.parsed(&desktop)["mcpServers"]["mail"])
        .tools();
    let starts = home.mail.starts();
    assert!(starts.len() >= 4);
    for start in starts {
        assert_eq!(start["env"]["MAIL_TOKEN"], "canary-in-env");
        assert_eq!(start["env"]["REGION"], "north-1");
        let wanted = [
            json!("--api-key"),
            json!("canary-in-args"),
            json!("${NOT_EXPANDED}"),
        ];
        assert!(
            start["args"].as_array().unwrap().ends_with(&wanted),
            "{start}"
        );
    }
}

#[test]
fn a_second_run_changes_nothing_and_an_existing_config_is_kept() {
    let home = Home::new();
    let mine =
        "\u{feff}# mine\r\nversion = 1\r\n\r\n[servers.mail] # another\r\ncommand = 'other'\r\n";
    home.write("sluicegate.toml", mine);
    home.write_servers(CURSOR, json!({"mail": home.entry}));
    home.rig.ok(&["init", "--yes"]);
    let files = || ["sluicegate.toml", "sluicegate.lock", CURSOR].map(|file| home.read(file));
    let first = files();
    assert!(
        first[0].starts_with(mine) && first[0].contains("[servers.mail-2]\r\n"),
        "{}",
        first[0]
    );
    assert!(home.rig.ok(&["init", "--yes"]).contains("already"));
    assert_eq!(files(), first);
}

#[test]
fn a_recognised_server_gets_its_pack_and_its_folders() {
    let home = Home::new();
    let (files, mut entry) = unlisted_server(
        &home.rig,
        "files",
        json!({"tools": {"read_file": {}, "write_file": {}, "list_new": {}}}),
    );
    let folder = home.rig.path("work");
    entry["args"]
        .as_array_mut()
        .unwrap()
        .extend([json!("mcp-server-filesystem"), json!(folder)]);
    // The mail server only has the name of a known one on its command line.
    let namesake = home.entry_with(json!({"args": ["mcp-server-git"]}));
    home.write_servers(CURSOR, json!({"files": entry, "mail": namesake}));
    home.rig.ok(&["init", "--yes"]);
    let servers = &home.parsed("sluicegate.toml")["servers"];
    assert_eq!(
        servers["files"]["pack"],
        json!(["packs/files.toml", "filesystem"])
    );
    assert_eq!(
        home.parsed("packs/files.toml")["tools"]
            .as_object()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(servers["mail"]["pack"], "packs/mail.toml");

    home.stop_waiting_for_approvals();
    let mut client = home.start(&home.parsed(CURSOR)["mcpServers"]["files"]);
    decision(&client.call(
        "write_file",
        json!({"path": home.rig.path("elsewhere.txt")}),
    ));
    assert!(files.calls().is_empty());
    assert_ran(&client.call("write_file", json!({"path": folder.join("notes.txt")})));
}

#[test]
fn what_cannot_be_guarded_is_named_and_left_alone() {
    let home = Home::new();
    let before = home.write_servers(
        CURSOR,
        json!({
            "wiki\u{1b}[2J": {"type": "sse", "url": "https://wiki.example/mcp?token=canary"},
            "old": home.entry_with(json!({"disabled": true})),
        }),
    );
    let printed = home.rig.ok(&["init", "--yes"]);
    for words in [
        "wiki",
        "remote server",
        "`old`",
        "switched off",
        "shell",
        "sluicegate approve",
    ] {
        assert!(printed.contains(words), "{words}: {printed}");
    }
    assert!(!printed.contains("canary") && !printed.contains('\u{1b}'));
    assert_eq!(home.read(CURSOR), before);
    assert!(home.mail.starts().is_empty());
}

#[test]
fn a_server_that_needs_the_clients_prompt_is_guarded_unseen() {
    let home = Home::new();
    let entry = home.entry_with(json!({"env": {"MAIL_TOKEN": "${input:token}"}}));
    let file = clients::vscode_file();
    home.write(
        &file,
        &json!({"inputs": [], "servers": {"mail": entry}}).to_string(),
    );
    let printed = home.rig.ok(&["init", "--yes"]);
    assert!(
        printed.contains("${input:") && printed.contains("tools classify mail"),
        "{printed}"
    );

    let mut entry = home.parsed(&file)["servers"]["mail"].clone();
    assert_eq!(entry["env"]["MAIL_TOKEN"], "${input:token}");
    entry["env"]["MAIL_TOKEN"] = json!("typed-by-the-user");
    home.stop_waiting_for_approvals();
    let mut client = home.start(&entry);
    assert_eq!(
        decision(&client.call("inbox", json!({})))["reason_code"],
        "NO_CONTRACT"
    );
    assert!(home.mail.calls().is_empty());
    home.rig.ok(&["tools", "classify", "mail", "--yes"]);
    assert_ran(&home.start(&entry).call("inbox", json!({})));
}

#[test]
fn an_entry_that_only_looks_guarded_is_named() {
    let home = Home::new();
    let program = env!("CARGO_BIN_EXE_sluicegate");
    home.write_servers(
        "work/.mcp.json",
        json!({
            "namesake": {"command": "./sluicegate", "args": ["mcp"]},
            "lax": {"command": program, "args": ["mcp", "--config=lax.toml"]},
            "by-hand": {"command": "sluicegate", "args": ["mcp"]},
        }),
    );
    let printed = home.rig.ok(&["init", "--dry-run"]);
    for words in [
        "1 client entry goes through",
        "not this program",
        "another config",
    ] {
        assert!(printed.contains(words), "{words}: {printed}");
    }
}

#[test]
fn check_warns_of_a_variable_that_was_later_edited_in_the_client() {
    let home = Home::new();
    home.write_servers(CURSOR, json!({"mail": home.entry_with(json!({"env": {"REGION": "north", "TOKEN": "first-token"}}))}));
    home.rig.ok(&["init", "--yes"]);
    home.write(
        CURSOR,
        &home.read(CURSOR).replace("first-token", "second-token"),
    );
    assert!(!said(&home.rig.run(&["check"])).contains("warning"));
    home.write(CURSOR, &home.read(CURSOR).replace("north", "south"));
    assert!(said(&home.rig.run(&["check"])).contains("its client sets for `REGION`"));
}
