//! `init --managed`, below a scratch root. `tests/agents/test_managed.py` has the real agents.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Output};

use serde_json::json;

use super::{Home, said};
use crate::hooks::feed;

const CLAUDE: &str = "root/etc/claude-code/managed-settings.d/sluicegate.json";
const REQUIREMENTS: &str = "root/etc/codex/requirements.toml";
const OPENCODE: &str = "root/etc/opencode/opencode.json";
const GEMINI: &str = "root/etc/gemini-cli/settings.json";

/// With a umask that would keep users out of whatever is made.
fn init(home: &Home, root: &str, options: &[&str]) -> Output {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", r#"umask 077; exec "$0" init --managed "$@""#]);
    command.arg(env!("CARGO_BIN_EXE_sluicegate")).args(options);
    command.arg("--root").arg(home.rig.path(root));
    command.env_clear().env("HOME", home.rig.path(""));
    command.output().unwrap()
}

#[test]
fn the_files_can_be_shipped_and_undone_there_and_the_administrators_own_are_kept() {
    let home = Home::new();
    let requirements =
        "# Ours\r\nallowed_sandbox_modes = [\"read-only\"]\r\n[features]\r\napps = false\r\n";
    home.write(REQUIREMENTS, requirements);
    home.write(GEMINI, r#"{"hooksConfig": {"notifications": false}}"#);
    home.write(OPENCODE, r#"{"plugin": ["audit"]}"#);
    let plan = said(&init(&home, "root", &["--dry-run"]));
    assert!(plan.contains(CLAUDE) && plan.contains("OpenClaw has no managed settings"));
    assert!(!init(&home, "root", &[]).status.success());
    assert!(!home.rig.path("root/opt").exists());

    let done = init(&home, "root", &["--yes"]);
    assert!(done.status.success(), "{}", said(&done));
    let written = [CLAUDE, REQUIREMENTS, GEMINI].map(|file| home.read(file));
    assert!(
        !written
            .concat()
            .contains(home.rig.path("").to_str().unwrap())
    );
    assert_eq!(
        home.parsed(REQUIREMENTS)["features"],
        json!({"apps": false, "hooks": true})
    );
    assert_eq!(
        home.parsed(OPENCODE)["plugin"],
        json!(["audit", "/opt/sluicegate/opencode.js"])
    );
    let cursor = &home.parsed("root/etc/cursor/hooks.json")["hooks"]["preToolUse"][0];
    assert!(cursor["failClosed"] == true && cursor.to_string().contains("--managed hook cursor"));
    for (path, mode) in [
        ("root/etc/github-copilot/policy.d/sluicegate.json", 0o644),
        (CLAUDE, 0o644),
        ("root/etc/claude-code", 0o755),
        ("root/opt", 0o755),
        ("root/opt/sluicegate/sluicegate", 0o755),
        ("root/opt/sluicegate/sluicegate-shell", 0o755),
        ("root/opt/sluicegate/source.json", 0o644),
    ] {
        let found = fs::metadata(home.rig.path(path)).unwrap().permissions();
        assert_eq!(found.mode() & 0o777, mode, "{path}");
    }
    let again = said(&init(&home, "root", &["--yes"]));
    assert_eq!(again.matches("has them already").count(), 6, "{again}");
    assert_eq!(
        [CLAUDE, REQUIREMENTS, GEMINI].map(|file| home.read(file)),
        written
    );

    let mut gemini = home.parsed(GEMINI);
    gemini["later"] = json!(1);
    home.write(GEMINI, &gemini.to_string());
    fs::rename(home.rig.path("root"), home.rig.path("shipped")).unwrap();
    let undone = init(&home, "shipped", &["--undo"]);
    assert!(undone.status.success());
    for (word, file) in [("Removed", "hooks.json"), ("Restored", "requirements.toml")] {
        let file = home.rig.path("shipped/etc/codex").join(file);
        assert!(said(&undone).contains(&format!("{word} {}", file.display())));
    }
    fs::rename(home.rig.path("shipped"), home.rig.path("root")).unwrap();
    assert_eq!(home.read(REQUIREMENTS), requirements);
    assert_eq!(
        home.parsed(GEMINI),
        json!({"hooksConfig": {"notifications": false}, "later": 1})
    );
    assert_eq!(home.parsed(OPENCODE), json!({"plugin": ["audit"]}));
    for file in [
        CLAUDE,
        "root/opt/sluicegate/opencode.js",
        "root/etc/codex/hooks.json",
        "root/opt/sluicegate/sluicegate-shell",
    ] {
        assert!(!home.rig.path(file).exists(), "{file}");
    }
}

#[test]
fn an_administrators_contrary_setting_and_a_link_out_of_the_root_are_named() {
    let home = Home::new();
    home.write(REQUIREMENTS, "features.hooks = false\n");
    let prefix = json!({"env": {"CLAUDE_CODE_SHELL_PREFIX": "/opt/audit"}});
    home.write(
        "root/etc/claude-code/managed-settings.json",
        &prefix.to_string(),
    );
    symlink(home.rig.path("work"), home.rig.path("root/etc/gemini-cli")).unwrap();
    let done = init(&home, "root", &["--yes", "--host-prompts"]);
    assert!(!done.status.success());
    assert!(said(&done).contains("`features.hooks`") && said(&done).contains("leads out of"));
    assert!(!home.rig.path("work/settings.json").exists());
    assert_eq!(home.read(REQUIREMENTS), "features.hooks = false\n");
    let claude = home.read(CLAUDE);
    assert!(
        claude.contains("hook claude-code ||") && !claude.contains("PREFIX"),
        "{claude}"
    );
}

#[test]
fn a_managed_hook_guards_a_user_who_never_ran_init_whatever_the_variables_say() {
    let home = Home::new();
    home.write(
        "work/sluicegate/sluicegate.toml",
        "version = 2\nmode = 'observe'\n",
    );
    let write = |file: &str| {
        let mut hook = Command::new(env!("CARGO_BIN_EXE_sluicegate"));
        hook.args(["--managed", "hook", "gemini"]).env_clear();
        hook.env("HOME", home.rig.path(""))
            .env("SLUICEGATE_HEADLESS", "1");
        hook.envs(
            [
                "XDG_CONFIG_HOME",
                "SLUICEGATE_STATE",
                "SLUICEGATE_DATABASE_URL",
                "SLUICEGATE_ORGANISATION",
            ]
            .map(|name| (name, home.rig.path("work"))),
        );
        let call = json!({"hook_event_name": "BeforeTool", "session_id": "a", "cwd": home.rig.path("work"), "tool_name": "write_file", "tool_input": {"file_path": home.rig.path(file)}});
        said(&feed(&mut hook, call.to_string().as_bytes()))
    };
    assert!(write("work/AGENTS.md").contains("MEMORY_WRITE"));
    assert_eq!(write("work/notes.txt"), "");
    assert!(
        home.rig
            .path(".local/state/sluicegate/sluicegate.db")
            .exists()
    );
}
