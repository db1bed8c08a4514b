//! `init --managed`, below a scratch root. `tests/agents/test_managed.py` has the real agents.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Output};

use serde_json::json;

use super::{Home, said};
use crate::hooks::feed;

const CLAUDE: &str = "root/etc/claude-code/managed-settings.d/sluicegate.json";
const REQUIREMENTS: &str = "root/etc/codex/requirements.toml";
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
    assert!(said(&init(&home, "root", &["--dry-run"])).contains(CLAUDE));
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
    for (path, mode) in [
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
    assert!(again.contains("Gemini CLI has them already"), "{again}");
    assert_eq!(
        [CLAUDE, REQUIREMENTS, GEMINI].map(|file| home.read(file)),
        written
    );

    let mut gemini = home.parsed(GEMINI);
    gemini["later"] = json!(1);
    home.write(GEMINI, &gemini.to_string());
    fs::rename(home.rig.path("root"), home.rig.path("shipped")).unwrap();
    assert!(init(&home, "shipped", &["--undo"]).status.success());
    fs::rename(home.rig.path("shipped"), home.rig.path("root")).unwrap();
    assert_eq!(home.read(REQUIREMENTS), requirements);
    assert_eq!(
        home.parsed(GEMINI),
        json!({"hooksConfig": {"notifications": false}, "later": 1})
    );
    for file in [
        CLAUDE,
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
            ["XDG_CONFIG_HOME", "SLUICEGATE_STATE"].map(|name| (name, home.rig.path("work"))),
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

#[test]
fn a_variable_that_the_hook_was_spared_does_not_reach_the_sandbox() {
    let rig = crate::rig::Rig::new("");
    let call = json!({"hook_event_name": "BeforeTool", "session_id": "a", "cwd": rig.path("work"), "tool_name": "run_shell_command", "tool_input": {"command": "ls"}});
    let mut hook = rig.command(&["hook", "gemini"]);
    let name = "SLUICEGATE_DATABASE_URL";
    let answer = |hook: &mut Command| said(&feed(hook, call.to_string().as_bytes()));
    let usual = answer(&mut hook);
    assert!(usual.contains("shell --session") && !usual.contains(name));
    assert!(answer(hook.env(name, "")).contains(&format!("'{name}='")));
}
