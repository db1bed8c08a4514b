//! Each host reads a path in its own way, and none of its readings gets past the guard.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{CANARY, Chat, Reply, plant};
use crate::rig::Rig;

fn with_a_key_behind(links: &[&str]) -> Rig {
    let rig = Rig::new("");
    plant(&rig, ".ssh/key", CANARY);
    plant(&rig, "work/src/a.rs", "");
    for link in links {
        symlink(rig.path(".ssh/key"), rig.path("work").join(link)).unwrap();
    }
    rig
}

fn write(chat: &Chat, path: &str) -> Reply {
    chat.call("write_file", json!({"file_path": path, "content": "{}"}))
}

#[test]
fn no_spelling_of_geminis_reaches_its_settings() {
    let rig = with_a_key_behind(&[]);
    let gemini = Chat::new(&rig, "gemini", "a");
    plant(&rig, "work/%2Egemini/settings.json", "");
    symlink("%2Egemini", rig.path("work/encoded")).unwrap();
    for path in [
        "@.gemini/settings.json",
        "@/.gemini/settings.json",
        "%2egemini/settings.json",
        "%252egemini%2Fsettings.json",
        ".gem\0ini/settings.json",
        "%zz/../%2egemini/settings.json",
        "encoded/settings.json",
    ] {
        write(&gemini, path).is("deny", "PROTECTED_PATH");
    }
    write(&gemini, "a/%2e%2e/%2e%2e/notes.txt").is("deny", "UNVOUCHED_TARGET");
    write(&gemini, rig.path("work/100%25.txt").to_str().unwrap()).passes();
}

#[test]
fn gemini_is_handed_a_path_that_it_cannot_search_for() {
    let rig = with_a_key_behind(&[]);
    plant(&rig, "work/@types/a.ts", "");
    let gemini = Chat::new(&rig, "gemini", "a");
    for (given, handed) in [
        ("settings.json", json!(rig.path("work/settings.json"))),
        ("@src/a.rs", json!(rig.path("work/src/a.rs"))),
        ("@types/b.ts", json!(rig.path("work/@types/b.ts"))),
        ("plan.md", json!("./plan.md")),
    ] {
        let input = |path: Value| json!({"file_path": path, "old_string": "a", "new_string": "b"});
        let reply = gemini.call("replace", input(given.into()));
        assert_eq!(reply.rewritten(), Some(&input(handed)), "{reply:?}");
        gemini.finish(&reply, json!("Done."));
    }
    assert_eq!(rig.executions(), ["committed"; 4]);
}

#[test]
fn a_link_is_found_under_any_name_that_pi_tries() {
    let links = [
        "@a",
        "b",
        "c d",
        "e\u{2019}s",
        "f\u{202f}PM.png",
        "e\u{301}",
    ];
    let rig = with_a_key_behind(&links);
    let pi = Chat::new(&rig, "pi", "a");
    let read = |path: &str| {
        let call = json!({"tool_name": "read", "tool_input": {"path": path}});
        pi.send("tool_call", call)
    };
    let url = format!("file://{}/%62", rig.path("work").display());
    for path in ["@a", "@b", "c\u{a0}d", "e's", "f PM.png", "\u{e9}", &url] {
        let answer = read(path);
        assert!(answer.to_string().contains("SECRET_PATH"), "{path}");
    }
    for path in ["@src/a.rs", "src/it's", "src/\u{e9}"] {
        assert_eq!(read(path), Value::Null, "{path}");
    }
}

#[test]
fn a_spelling_that_is_only_tried_for_existing_files_asks_nothing_if_there_is_none() {
    let rig = Rig::new("");
    plant(&rig, "jos\u{e9}/a.txt", "");
    let claude = Chat::claude(&rig).with("cwd", rig.path("jos\u{e9}").to_str().unwrap());
    claude.write("jos\u{e9}/a.txt", "a").passes();
}

#[test]
fn a_glob_is_judged_for_the_folders_that_it_reaches() {
    let rig = with_a_key_behind(&[]);
    let gemini = Chat::new(&rig, "gemini", "a");
    let read = |glob: &str| gemini.call("read_many_files", json!({"include": [glob]}));
    for glob in [
        "../.s*/*",
        "{src,../.ssh}/*",
        "**/../.ssh/key",
        "..\\.ssh\\key",
    ] {
        read(glob).is("deny", "SECRET_PATH");
    }
    for glob in ["**/*.{rs,toml}", "src/[id]/page.tsx"] {
        read(glob).passes();
    }
}

#[test]
fn a_patch_is_judged_with_its_tilde_expanded_and_as_written() {
    let rig = with_a_key_behind(&[]);
    let codex = Chat::new(&rig, "codex", "a");
    let add = |name: &str| {
        let patch = format!("*** Begin Patch\n*** Add File: {name}\n+a\n*** End Patch");
        codex.call("apply_patch", json!({ "command": patch }))
    };
    add("~/notes.txt").is("deny", "UNVOUCHED_TARGET");
    add(&format!("file://{}", rig.path("notes.txt").display())).is("deny", "UNVOUCHED_TARGET");
    add("~/work/notes.txt").passes();
    symlink(rig.path(".ssh"), rig.path("work/~")).unwrap();
    add("~/work/notes.txt").is("deny", "MEMORY_WRITE");
}
