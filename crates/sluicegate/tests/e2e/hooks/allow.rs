//! `sluicegate allow`, and what a project's settings open.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use super::{Chat, events, plant};
use crate::init::said;
use crate::rig::Rig;

fn install(rig: &Rig, name: &str) -> String {
    plant(rig, name, "#!/bin/sh\n");
    fs::set_permissions(rig.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    rig.path(name).display().to_string()
}

fn listed(rig: &Rig) -> Value {
    serde_json::from_str(&rig.ok(&["allow", "--json"])).unwrap()
}

#[test]
fn settings_are_added_listed_and_taken_back() {
    let rig = Rig::new("# Ours.");
    plant(&rig, "work/.git/HEAD", "");
    plant(&rig, "work/src/a", "");
    plant(&rig, "data/a", "");
    let program = install(&rig, "my bin/gh");
    let wanted = [
        &["port", "5432"][..],
        &["folder", "~/data/"],
        &["variable", "DATABASE_URL"],
        &["program", "gh", "pr"],
    ];
    let allow = |words: &[&str], flag: &str| {
        let mut command = rig.command(&[&["allow"], words, &[flag]].concat());
        command
            .env("PATH", rig.path("my bin"))
            .current_dir(rig.path("work/src"));
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", said(&output));
    };
    for words in wanted.iter().chain(&wanted) {
        allow(words, "--yes");
    }
    let want = json!({
        "project": rig.path("work"),
        "ports": [5432],
        "folders": [rig.path("data")],
        "variables": ["DATABASE_URL"],
        "programs": [format!("'{program}' pr")],
    });
    assert_eq!(listed(&rig), want);
    assert!(
        rig.ok(&["allow"])
            .contains(&format!("program {program} pr"))
    );

    fs::remove_dir_all(rig.path("data")).unwrap();
    fs::remove_file(program).unwrap();
    rig.ok(&["check"]);
    for words in wanted {
        allow(words, "--remove");
    }
    assert!(rig.ok(&["allow"]).starts_with("Nothing more"));
    assert!(
        fs::read_to_string(rig.config())
            .unwrap()
            .contains("# Ours.")
    );
}

#[test]
fn a_config_written_by_hand_keeps_its_comments() {
    for projects in [
        "[projects.'~/work/'] # ours\r\nports = [\r\n  1, # first\r\n  2, # second\r\n]",
        "# ours\nprojects = { '~/work' = { ports = [1, # first\n 2 # second\n] } }",
        "# ours\nprojects.'~/work'.ports = [1, 2] # first\nprojects.'~/work/'.ports = [2] # second",
    ] {
        let rig = Rig::new(projects);
        rig.ok(&["allow", "port", "3", "--yes"]);
        rig.ok(&["allow", "variable", "A", "--yes"]);
        rig.ok(&["allow", "--remove", "port", "2"]);
        assert_eq!(listed(&rig)["ports"], json!([1, 3]));
        let text = fs::read_to_string(rig.config()).unwrap();
        assert!(
            ["# ours", "# first", "# second"]
                .iter()
                .all(|it| text.contains(it)),
            "{text}"
        );
    }
}

#[test]
fn what_would_undo_the_sandbox_is_refused() {
    let rig = Rig::new("");
    for name in [
        "work/tool",
        "data/tool",
        "bin/python3.12",
        "bin/git",
        "tools/gh",
        ".ssh/a",
        "state/a/b",
    ] {
        install(&rig, name);
    }
    symlink(rig.path("work/tool"), rig.path("bin/linked")).unwrap();
    symlink("/bin/sh", rig.path("bin/innocent")).unwrap();
    symlink(rig.path(""), rig.path("work/home")).unwrap();
    rig.ok(&["allow", "folder", "../data", "--yes"]);
    rig.ok(&["allow", "program", "../tools/gh", "--yes"]);
    let before = fs::read_to_string(rig.config()).unwrap();
    for (words, cause) in [
        (&["folder", "/"][..], "whole home folder"),
        (&["folder", "home"], "whole home folder"),
        (&["folder", "../state/a"], "own files"),
        (&["folder", "~/.ssh"], "run programs"),
        (&["folder", "../tools"], "outside the sandbox"),
        (&["folder", "missing"], "create it"),
        (&["program", "./tool"], "can change it"),
        (&["program", "../data/tool"], "can change it"),
        (&["program", "../bin/linked"], "can change it"),
        (&["program", "../bin/python3.12"], "any code"),
        (&["program", "../bin/git", "push"], "any code"),
        (&["program", "../bin/innocent"], "any code"),
        (&["program", env!("CARGO_BIN_EXE_sluicegate")], "itself"),
        (&["program", "no-such-program"], "on PATH"),
        (&["program", "../tools/gh", "a;b"], "is not a program"),
        (&["variable", "A=b"], "only a name"),
        (&["variable", "SLUICEGATE_APPROVER_TOKEN"], "own"),
        (&["port", "0"], "65535"),
        (&["port", "1", "--remove"], "not allowed"),
    ] {
        let output = rig.run(&[&["allow"], words, &["--yes"]].concat());
        assert!(
            !output.status.success() && said(&output).contains(cause),
            "{words:?}: {}",
            said(&output)
        );
    }
    assert!(said(&rig.run(&["allow", "port", "1"])).contains("--yes"));
    assert_eq!(fs::read_to_string(rig.config()).unwrap(), before);
}

#[test]
fn a_bad_setting_is_named_with_its_line() {
    for (setting, cause) in [
        ("projects.app.ports = [1]", "whole path of a project"),
        ("projects.'/app'.ports = ['80']", "without quotes"),
        ("projects.'/app'.ports = [65536]", "is not a port"),
        ("projects.'/app'.folders = ['data']", "whole path"),
        ("projects.'/app'.folders = ['~']", "home folder"),
        ("projects.'/app'.programs = ['gh pr']", "whole path"),
        ("projects.'/app'.port = [1]", "did you mean `ports`"),
    ] {
        let printed = said(&Rig::new(setting).run(&["allow"]));
        assert!(
            printed.contains("sluicegate.toml:2:") && printed.contains(cause),
            "{printed}"
        );
    }
}

#[test]
fn a_folder_is_open_to_the_file_tools_of_its_project_only() {
    let rig = Rig::new("");
    plant(&rig, ".cache/app/a", "");
    plant(&rig, "other/a", "");
    let chat = Chat::new(&rig, "gemini", "a");
    chat.write(".cache/app/b", "")
        .is("deny", "UNVOUCHED_TARGET");
    rig.ok(&["allow", "folder", "~/.cache/app", "--yes"]);
    chat.write(".cache/app/AGENTS.md", "")
        .is("deny", "MEMORY_WRITE");
    Chat::new(&rig, "gemini", "b")
        .with("cwd", json!(rig.path("other")))
        .write(".cache/app/b", "")
        .is("deny", "UNVOUCHED_TARGET");
    assert!(events(&rig, "dispatch").is_empty());
    chat.write(".cache/app/b", "").passes();

    fs::remove_dir_all(rig.path(".cache/app")).unwrap();
    symlink(rig.path("other"), rig.path(".cache/app")).unwrap();
    chat.write(".cache/app/b", "")
        .is("deny", "UNVOUCHED_TARGET");
    chat.write("work/b", "").passes();
}
