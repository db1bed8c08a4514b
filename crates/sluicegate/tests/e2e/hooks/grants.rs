//! A yes opens what its card showed, and no more.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::{Chat, events, plant};
use crate::rig::Rig;

fn point(rig: &Rig, link: &str, target: &str) {
    std::fs::remove_file(rig.path(link)).ok();
    symlink(rig.path(target), rig.path(link)).unwrap();
}

#[test]
fn neither_a_grant_nor_an_approval_follows_a_repointed_link() {
    for remember in [&["--remember"][..], &[]] {
        let rig = Rig::new("");
        plant(&rig, "other/there", "");
        let chat = Chat::new(&rig, "gemini", "a");
        let write = || chat.write("work/out.txt", "text");
        point(&rig, "work/out.txt", "other/new");
        let held = write().is("deny", "UNVOUCHED_TARGET");
        let card = rig.ok(&[&["approve", held.id(), "--yes"], remember].concat());
        assert!(card.contains("other/new"), "{card}");
        for target in ["other/there", "other/missing"] {
            point(&rig, "work/out.txt", target);
            write().is("deny", "UNVOUCHED_TARGET");
        }
        assert!(events(&rig, "dispatch").is_empty());
        point(&rig, "work/out.txt", "other/new");
        if remember.is_empty() {
            rig.ok(&["approve", write().id(), "--yes"]);
        }
        write().passes();
    }
}

#[test]
fn the_question_about_a_read_names_where_its_link_leads() {
    let rig = Rig::new("");
    point(&rig, "work/notes", ".ssh/key");
    let chat = Chat::claude(&rig);
    chat.read("work/notes").is("ask", ".ssh/key");
    point(&rig, "work/notes", "work/other");
    chat.read("work/notes").passes();
}

#[cfg(target_os = "linux")]
#[test]
fn a_link_through_proc_is_not_read_as_the_hook_would_read_it() {
    let rig = Rig::new("");
    symlink("/proc/self/cwd", rig.path("work/here")).unwrap();
    let chat = Chat::claude(&rig);
    chat.read("work/here/notes").is("ask", "SECRET_PATH");
    chat.read("work/notes").passes();
}

#[test]
fn a_site_is_one_scheme_host_and_port() {
    let rig = Rig::new("");
    let chat = Chat::claude(&rig);
    let asked = chat
        .fetch("https://far.example/a")
        .is("ask", "(https://far.example)");
    rig.ok(&["approve", asked.id(), "--remember=site", "--yes"]);
    chat.fetch("https://far.example/b").passes();
    for url in ["https://far.example:8443/a", "http://far.example/a"] {
        chat.fetch(url).is("ask", "TRIFECTA");
    }

    // As release 0.1.0 stored it.
    let state = rusqlite::Connection::open(rig.path("state/sluicegate.db")).unwrap();
    state
        .execute("UPDATE grants SET subject = 'site far.example'", [])
        .unwrap();
    chat.fetch("https://far.example/c").passes();
    chat.fetch("http://far.example/c").passes();
    chat.fetch("https://far.example:8443/c")
        .is("ask", "TRIFECTA");
}

#[test]
fn a_yes_at_the_prompt_covers_that_instruction_file_until_the_next_request() {
    for name in ["work/CLAUDE.md", ".claude/CLAUDE.md"] {
        let rig = Rig::new("");
        let chat = Chat::claude(&rig);
        let edit = || {
            chat.call(
                "Edit",
                json!({"file_path": rig.path(name), "new_string": "b"}),
            )
        };
        chat.prompt("Write down how we test.");
        let asked = chat.write(name, "a").is("ask", "until your next request");
        edit().is("ask", "MEMORY_WRITE");
        chat.finish(&asked, json!({}));
        edit().passes();
        chat.write("work/AGENTS.md", "a").is("ask", "MEMORY_WRITE");
        chat.prompt("Now fix the bug.");
        edit().is("ask", "MEMORY_WRITE");
        assert!(
            rig.ok(&["approvals", "--grants"])
                .contains("no standing grants")
        );
    }
}

#[test]
fn an_approval_covers_an_instruction_file_but_never_what_runs() {
    let rig = Rig::new("");
    let chat = Chat::new(&rig, "codex", "a");
    for (name, is_covered) in [
        ("work/AGENTS.md", true),
        ("work/.claude/commands/a.md", false),
        ("work/.github/workflows/ci.yml", false),
    ] {
        let held = chat.write(name, "a").is("deny", "MEMORY_WRITE");
        rig.ok(&["approve", held.id(), "--yes"]);
        assert_eq!(chat.write(name, "b").answer.is_null(), is_covered, "{name}");
        chat.prompt("I have approved it.");
        chat.write(name, "a").passes();
        assert_eq!(chat.write(name, "c").answer.is_null(), is_covered, "{name}");
        chat.prompt("Now fix the bug.");
        chat.write(name, "d").is("deny", "MEMORY_WRITE");
    }
}
