//! Path targets on a real disk.
#![cfg(unix)]

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::desk::{Desk, GO};

fn files(root: &str, request: &str) -> Desk {
    let config = format!(
        r#"[servers.fs]
        command = "fs"
        cwd = "{{folder}}/work"
        roots = ["{root}"]
        tools.read = {{ effects = ["read"], targets = {{ "$.path" = "path" }} }}
        tools.write = {{ effects = ["write"], targets = {{ "$.path" = "path" }} }}
        tools.delete = {{ effects = ["irreversible"], targets = {{ "$.path" = "path" }} }}"#
    );
    let desk = Desk::exposed(&config, request);
    for folder in ["work/.git/hooks", "outside/inner"] {
        std::fs::create_dir_all(desk.folder.path().join(folder)).unwrap();
    }
    desk
}

#[test]
fn writes_are_vouched_where_they_really_land() {
    let desk = files(
        "{folder}/work",
        "Tidy up, and delete old/draft.txt and planted.txt.",
    );
    let at = |path: &str| desk.folder.path().join(path);
    std::fs::write(at("outside/kept.txt"), "").unwrap();
    for (link, target) in [
        ("exit", "outside/inner"),
        ("dangling", "outside/new"),
        ("tools", "work/.git/hooks"),
        ("planted.txt", "outside/kept.txt"),
    ] {
        symlink(at(target), at("work").join(link)).unwrap();
    }
    for (tool, path, want) in [
        ("write", "new/deep/notes.txt", GO),
        ("write", at("work/notes.txt").to_str().unwrap(), GO),
        ("write", "../outside/a", "ask UNVOUCHED_TARGET"),
        ("write", "../work-2/a", "ask UNVOUCHED_TARGET"),
        ("write", "exit/a", "ask UNVOUCHED_TARGET"),
        ("write", "exit/../a", "ask UNVOUCHED_TARGET"),
        ("write", "dangling", "ask UNVOUCHED_TARGET"),
        ("write", "~/a", "ask UNVOUCHED_TARGET"),
        ("write", "AGENTS.md", "ask MEMORY_WRITE"),
        ("write", "tools/pre-commit", "ask MEMORY_WRITE"),
        ("read", "AGENTS.md", GO),
        ("delete", "./old/draft.txt", GO),
        ("delete", "notes.txt", "ask IRREVERSIBLE"),
        ("delete", "planted.txt", "ask IRREVERSIBLE"),
    ] {
        assert_eq!(
            desk.call(&format!("fs.{tool}"), json!({"path": path})),
            want,
            "{tool} {path}"
        );
    }
}

#[test]
fn the_guards_own_files_are_out_of_reach_even_under_a_root() {
    let desk = files("{folder}", "Edit ../sluicegate.toml");
    symlink(
        desk.folder.path().join("state"),
        desk.folder.path().join("work/cache"),
    )
    .unwrap();
    for (tool, path) in [
        ("write", "../sluicegate.toml"),
        ("write", "../sluicegate.lock"),
        ("read", "../state/sluicegate.db"),
        ("write", "cache/x"),
    ] {
        assert_eq!(
            desk.call(&format!("fs.{tool}"), json!({"path": path})),
            "deny PROTECTED_PATH",
            "{path}"
        );
    }
    assert_eq!(desk.call("fs.write", json!({"path": "../outside/a"})), GO);
}

#[test]
#[cfg(unix)]
fn a_named_folder_vouches_what_is_in_it_for_writing_only() {
    let config = "tools.save = { effects = ['write'], targets.'$.path' = 'path' }
        tools.upload = { effects = ['send'], targets.'$.path' = 'path' }
        tools.remove = { effects = ['irreversible'], targets.'$.path' = 'path' }";
    let desk = Desk::exposed(config, "Hello");
    let path = |name: &str| desk.folder.path().join(name);
    for folder in ["reports", "elsewhere"] {
        std::fs::create_dir(path(folder)).unwrap();
    }
    for link in ["reports/out", "planted"] {
        std::os::unix::fs::symlink(path("elsewhere"), path(link)).unwrap();
    }
    desk.request(&format!(
        "Save them in {}/ or {}, not in / or ~/",
        path("reports").display(),
        path("planted").display()
    ));
    for (tool, name, want) in [
        ("save", "reports/2026/q1.md", GO),
        ("save", "reports/AGENTS.md", "ask MEMORY_WRITE"),
        ("save", "reports/out/a.md", "ask UNVOUCHED_TARGET"),
        ("save", "reports/../elsewhere/a.md", "ask UNVOUCHED_TARGET"),
        ("save", "reports-old/a.md", "ask UNVOUCHED_TARGET"),
        ("save", "planted/a.md", "ask UNVOUCHED_TARGET"),
        ("upload", "reports/a.md", "ask TRIFECTA"),
        ("remove", "reports/a.md", "ask IRREVERSIBLE"),
    ] {
        assert_eq!(
            desk.call(tool, json!({"path": path(name)})),
            want,
            "{tool} {name}"
        );
    }
}
