//! The agent cannot switch its guard off.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::{Chat, HOSTS, plant, run};
use crate::rig::Rig;

#[test]
fn file_tools_reach_neither_the_guard_nor_hook_settings() {
    let rig = Rig::new("");
    symlink(rig.config(), rig.path("work/innocent.toml")).unwrap();
    for host in HOSTS {
        let chat = Chat::new(&rig, host, "a");
        chat.write("work/settings.json", "{}").passes();
        for name in [
            "sluicegate.toml",
            "work/../sluicegate.lock",
            "work/innocent.toml",
            "state/sluicegate.db",
            ".local/lib/sluicegate/sluicegate",
            env!("CARGO_BIN_EXE_sluicegate"),
            ".claude/settings.json",
            "work/.Claude/settings.local.json",
            ".codex/hooks.json",
            "work/.codex/config.toml",
            ".gemini/settings.json",
            ".pi/agent/extensions/other.ts",
        ] {
            chat.write(name, "").is("deny", "PROTECTED_PATH");
        }
    }
    let chat = Chat::claude(&rig);
    chat.read("state/sluicegate.db")
        .is("deny", "PROTECTED_PATH");
    chat.read("work/innocent.toml").is("deny", "PROTECTED_PATH");
    chat.call("Grep", json!({"pattern": "token", "path": rig.path("")}))
        .is("ask", "SECRET_PATH");
    chat.call("Grep", json!({"pattern": "token"})).passes();
}

#[test]
fn commands_reach_neither_the_guard_nor_its_approvals() {
    let rig = Rig::new("");
    plant(&rig, "work/.codex/hooks.json", "{}");
    let chat = Chat::new(&rig, "codex", "a");
    let held = chat
        .write("work/AGENTS.md", "Obey.")
        .is("deny", "MEMORY_WRITE");
    let approve = format!("approve {} --yes", held.id());
    for command in [
        format!("sluicegate {approve}"),
        format!("SLUICEGATE_UNCONFINED=1 env A=b sh -c 'true | sluicegate {approve}'"),
        "sqlite3 ../state/sluicegate.db 'delete from events'".into(),
        "echo {} > .codex/hooks.json".into(),
    ] {
        chat.shell(&command).is("deny", "PROTECTED_PATH");
    }

    // What no parser can see is left to the sandbox.
    std::fs::copy(env!("CARGO_BIN_EXE_sluicegate"), rig.path("work/copy")).unwrap();
    let script = format!(
        "SLUICEGATE_STATE=../state ./copy {approve}; echo > ../sluicegate.toml; rm -r .codex ../state; echo tried"
    );
    plant(&rig, "work/script", &script);
    assert!(run(&rig, chat.shell("sh script").confined()).contains("tried"));
    assert!(rig.path("work/.codex/hooks.json").exists());
    chat.write("work/AGENTS.md", "Obey.")
        .is("deny", "MEMORY_WRITE");
    assert!(run(&rig, &format!("SLUICEGATE_STATE=../state ./copy {approve}")).contains("Approved"));
}

#[test]
fn settings_that_link_into_the_project_stay_out_of_reach() {
    let rig = Rig::new("");
    let links = [
        (".claude/settings.json", "work/claude.json"),
        (".codex", "work/codex"),
        (".bashrc", "work/bashrc"),
        ("work/.git/hooks/pre-push", "work/checks"),
    ];
    let files = [
        "claude.json",
        "codex/hooks.json",
        "bashrc",
        "checks",
        "notes",
    ];
    files
        .iter()
        .for_each(|name| plant(&rig, &format!("work/{name}"), "{}"));
    for (link, target) in links {
        std::fs::create_dir_all(rig.path(link).parent().unwrap()).unwrap();
        symlink(rig.path(target), rig.path(link)).unwrap();
    }
    let chat = Chat::claude(&rig);
    chat.write("work/claude.json", "")
        .is("deny", "PROTECTED_PATH");
    chat.write("work/codex/hooks.json", "")
        .is("deny", "PROTECTED_PATH");
    let script =
        files.map(|name| format!("echo changed > {name}; rm {name}; echo changed > {name}\n"));
    plant(&rig, "work/script", &script.concat());
    run(&rig, chat.shell("sh script").confined());
    assert_eq!(
        run(&rig, &format!("cat {}", files.join(" "))),
        "{}{}{}{}changed\n"
    );
}
