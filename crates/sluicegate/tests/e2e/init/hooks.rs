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
    at_terminal(&home.rig.command(&["init"]), "y\n\nn\nn\ny\n");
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
        let gone = run(&line.replace(".local/lib/sluicegate", "nowhere"));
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
        printed.contains("not a list") && printed.contains("some other file"),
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

#[test]
fn the_entries_of_the_first_release_are_upgraded_and_undone() {
    for upgrades in [false, true] {
        let home = with_all_agents();
        home.rig.ok(&["init", "--yes"]);
        let current = FILES.map(|file| home.read(file));
        for file in &FILES[..2] {
            let mut settings = home.parsed(file);
            settings.as_object_mut().unwrap().remove("env");
            let events = settings["hooks"].as_object_mut().unwrap();
            events.remove("PreSkillShellCommand");
            events.remove("SessionEnd");
            for groups in events.values_mut() {
                let handler = groups[0]["hooks"][0].as_object_mut().unwrap();
                assert_eq!(handler.remove("onFailure"), Some(json!("block")));
            }
            home.write(file, &settings.to_string().replace(" --skip-prompts", ""));
        }
        let script = home.rig.path(".claude/sluicegate-shell");
        fs::remove_file(&script).ok();
        assert_eq!(hooked(&home), 4);
        assert!(home.rig.ok(&["doctor"]).contains("run `sluicegate init`"));
        if upgrades {
            // The user has not yet been asked about the host's prompts.
            let printed = said(&at_terminal(&home.rig.command(&["init"]), "y\n\ny\n"));
            assert!(printed.contains("[Y/n]"), "{printed}");
            let wanted: Value = serde_json::from_str(&current[0]).unwrap();
            assert_eq!(home.parsed(CLAUDE), wanted);
            assert_eq!(script.exists(), cfg!(unix));
            assert!(!home.rig.ok(&["doctor"]).contains("run `sluicegate init`"));
        }
        home.rig.ok(&["init", "--undo"]);
        assert!(!script.exists());
        for file in FILES {
            let left = fs::read_to_string(home.rig.path(file)).unwrap_or_default();
            assert!(!left.contains("sluicegate"), "{left}");
        }
    }
}

#[test]
fn doctor_finds_each_way_to_switch_the_hooks_off() {
    let home = with_all_agents();
    home.rig.ok(&["init", "--yes"]);
    let here = home.rig.command(&[]).get_current_dir().unwrap().to_owned();
    let ours = home.parsed(FILES[2])["hooks"]["BeforeTool"][0]["hooks"][0]["command"].take();
    let gemini = |disabled: &Value| {
        let mut settings = home.parsed(FILES[2]);
        settings["hooksConfig"] = json!({ "disabled": [disabled] });
        settings.to_string()
    };
    let codex = |group: u8| {
        let file = home.rig.path(FILES[1]);
        let key = format!("{}:pre_tool_use:{group}:0", file.display());
        format!("[hooks.state.'{key}']\nenabled = false")
    };
    let pi = |entry: &str| json!({ "extensions": [entry] }).to_string();
    let trust = |level: &str| json!({ here.to_str().unwrap(): level }).to_string();
    for (file, off, on) in [
        (FILES[2], gemini(&ours), gemini(&json!("format"))),
        (".codex/config.toml", codex(0), codex(1)),
        (
            "work/.env",
            "export GEMINI_RESTRICTED_MODE='true' # x\r\n".into(),
            "# GEMINI_RESTRICTED_MODE=true".into(),
        ),
        (
            ".pi/agent/settings.json",
            pi("-extensions/sluicegate.ts"),
            pi("!other*"),
        ),
        (
            ".gemini/trustedFolders.json",
            trust("DO_NOT_TRUST"),
            trust("TRUST_FOLDER"),
        ),
    ] {
        home.write(file, &off);
        assert_eq!(hooked(&home), 3, "{off}");
        assert!(home.rig.ok(&["doctor"]).contains(file));
        home.write(file, &on);
        assert_eq!(hooked(&home), 4, "{on}");
    }
    home.write("system.json", r#"{"hooksConfig": {"enabled": false}}"#);
    for (name, value) in [
        (
            "GEMINI_CLI_SYSTEM_SETTINGS_PATH",
            home.rig.path("system.json"),
        ),
        ("CLAUDE_CODE_SIMPLE", "1".into()),
    ] {
        let output = home.rig.command(&["doctor"]).env(name, value).output();
        let report = said(&output.unwrap());
        assert_eq!(report.matches("hooks installed").count(), 3, "{report}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn init_doctor_and_the_guard_follow_geminis_home() {
    let home = with_all_agents();
    home.rig.ok(&["init", "--yes"]);
    home.write("moved/.gemini/settings.json", "{}");
    let moved = |args: &[&str]| {
        let mut command = home.rig.command(args);
        command.env("GEMINI_CLI_HOME", home.rig.path("moved"));
        command
    };
    let report = || said(&moved(&["doctor"]).output().unwrap());
    assert!(report().contains("Gemini CLI: no hooks"));
    assert!(moved(&["init", "--yes"]).output().unwrap().status.success());
    assert!(report().contains("Gemini CLI: hooks installed"));

    // Only the variable tells that this file, with its harmless name, is the settings.
    let (settings, real) = (
        home.rig.path("moved/.gemini/settings.json"),
        home.rig.path("work/a.json"),
    );
    fs::create_dir_all(home.rig.path("work")).unwrap();
    fs::rename(&settings, &real).unwrap();
    std::os::unix::fs::symlink(&real, &settings).unwrap();
    let write = |file| {
        let call = json!({"hook_event_name": "BeforeTool", "session_id": "a", "cwd": home.rig.path("work"), "tool_name": "write_file", "tool_input": {"file_path": home.rig.path(file)}});
        said(&crate::hooks::feed(
            &mut moved(&["hook", "gemini"]),
            call.to_string().as_bytes(),
        ))
    };
    assert!(write("work/a.json").contains("PROTECTED_PATH"));
    assert_eq!(write("work/b.json"), "");
}

#[test]
fn plugins_and_flat_lists_of_hooks_are_added_beside_the_users_own_and_taken_out() {
    let home = Home::new();
    let (cursor, openclaw) = (".cursor/hooks.json", ".openclaw/openclaw.json");
    let theirs = json!({"version": 1, "hooks": {"preToolUse": [{"command": "lint"}]}});
    home.write(cursor, &theirs.to_string());
    home.write(openclaw, "{ plugins: { allow: ['voice'], }, // mine\n}");
    home.write(".copilot/settings.json", "{}");
    home.write(".config/opencode/opencode.json", "{}");
    let added = [
        ".copilot/hooks/sluicegate.json",
        ".config/opencode/plugins/sluicegate.js",
        ".openclaw/extensions/sluicegate",
    ];
    let exist = || added.map(|file| home.rig.path(file).exists());

    home.rig.ok(&["init", "--yes"]);
    assert_eq!((exist(), hooked(&home)), ([true; 3], 4));
    assert!(!home.rig.ok(&["init", "--yes"]).contains("Hooked up"));
    assert_eq!(
        home.parsed(cursor)["hooks"]["preToolUse"][1]["failClosed"],
        true
    );
    assert_eq!(
        home.parsed(openclaw)["plugins"]["allow"],
        json!(["voice", "sluicegate"])
    );
    let limited = home.read(openclaw);
    for (agents, is_open) in [
        ("{}", false),
        (
            "{ main: { tools: { fs: { workspaceOnly: false } } } }",
            true,
        ),
    ] {
        let more = format!("agents: {{ entries: {agents} }}, plugins:");
        home.write(openclaw, &limited.replacen("plugins:", &more, 1));
        let told = home.rig.ok(&["init", "--yes"]);
        assert_eq!(told.contains("can attach any file"), is_open, "{told}");
    }
    home.write(openclaw, &limited);

    home.write(cursor, &(home.read(cursor) + "\n"));
    home.write(
        openclaw,
        &home
            .read(openclaw)
            .replacen("allow:", "deny: ['sluicegate'], allow:", 1),
    );
    assert_eq!(hooked(&home), 3);
    home.rig.ok(&["init", "--undo"]);
    assert_eq!((exist(), hooked(&home)), ([false; 3], 0));
    assert_eq!(home.parsed(cursor), theirs);
    assert_eq!(
        home.parsed(openclaw),
        json!({"plugins": {"deny": ["sluicegate"], "allow": ["voice"]}})
    );
}

#[test]
fn the_servers_of_opencode_and_openclaw_are_rewired_in_their_own_forms() {
    let home = Home::new();
    let (opencode, openclaw) = (".config/opencode/opencode.jsonc", ".openclaw/openclaw.json");
    // Each entry lacks a variable, so `init` connects to none.
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", server.local_addr().unwrap());
    let before = json!({"mcp": {
        "local": {"type": "local", "command": ["/nowhere/server", "--team={env:TEAM}", "$A"], "environment": {"TOKEN": "{file:token}"}},
        "remote": {"type": "remote", "url": url, "oauth": false, "headers": {"Authorization": "Bearer {env:KEY}"}},
    }});
    home.write(opencode, &before.to_string());
    let servers = json!({"http": {"url": url, "transport": "streamable-http", "headers": {"X-Key": "${KEY}"}}, "sse": {"url": url}});
    home.write(openclaw, &json!({"mcp": {"servers": servers}}).to_string());

    let told = said(&home.rig.run(&["init", "--yes", "--no-hooks"]));
    let config = fs::read_to_string(home.rig.config()).unwrap();
    for text in [r#"["--team=${TEAM}", "$A"]"#, "${TOKEN}", "Bearer ${KEY}"] {
        assert!(config.contains(text), "{config}{told}");
    }
    let after = home.parsed(opencode)["mcp"].take();
    assert_eq!(after["local"]["environment"]["TEAM"], "{env:TEAM}");
    for entry in [&after["local"], &after["remote"]] {
        let keys = Vec::from_iter(entry.as_object().unwrap().keys());
        assert!(
            keys.len() == 3 && entry["type"] == "local" && entry["command"][3] == "mcp",
            "{entry}"
        );
    }
    let after = home.parsed(openclaw)["mcp"]["servers"].take();
    assert!(after["http"]["args"].is_array() && after["http"]["transport"].is_null());
    assert!(after["sse"] == servers["sse"] && told.contains("streamable-http"));

    home.write(opencode, &(home.read(opencode) + "\n"));
    home.rig.ok(&["init", "--undo"]);
    assert_eq!(home.parsed(opencode), before);
}
