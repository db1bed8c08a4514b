//! With no sandbox, a command that is understood runs unasked, so it must be read as bash reads it.

use std::os::unix::fs::symlink;

use sluicegate_core::Script;

use super::{CANARY, Chat, events, plant, run};
use crate::rig::Rig;

#[test]
fn plain_words_are_those_that_bash_passes_on() {
    let rig = Rig::new("");
    let pieces = [
        "", "a", "~", "/", "=", ":", "+", "-", "%", "@", ",", "''", "'~'", "\"=\"", "x=",
    ];
    let mut words = vec![String::new()];
    for _ in 0..4 {
        words = Vec::from_iter(
            words
                .iter()
                .flat_map(|word| pieces.map(|piece| format!("{word}{piece}"))),
        );
    }
    words.sort();
    words.dedup();
    let home = rig.path("").display().to_string();
    let (mut script, mut wanted) = (String::new(), Vec::new());
    for word in words.iter().filter(|word| word.contains('~')) {
        let line = format!("echo . {word}");
        let read = Script::read(&line);
        if let Some([_, _, read]) = read.commands().next().filter(|_| read.is_only_commands()) {
            // The parser keeps `~` for the home folder, and writes `./~` for a file of that name.
            let read = match read.strip_prefix('~') {
                Some(rest) => format!("{home}{rest}"),
                None => read.trim_start_matches("./").to_owned(),
            };
            script += &format!("{line}\n");
            wanted.push((line, format!(". {read}")));
        }
    }
    plant(&rig, "work/script", &script);
    let printed = run(&rig, "bash script");
    assert!(wanted.len() > 1000 && printed.lines().count() == wanted.len());
    for (got, (line, want)) in printed.lines().zip(&wanted) {
        assert_eq!(got, want, "{line}");
    }
}

#[test]
fn what_reaches_further_than_its_words_asks() {
    let rig = Rig::new("sandbox.backend = 'bubblewrap'");
    plant(&rig, ".ssh/key", CANARY);
    plant(&rig, "work/a/file", "");
    plant(&rig, "work/b/file", "");
    for (link, target) in [("a/k", ".ssh/key"), ("x=", "/")] {
        symlink(rig.path(target), rig.path("work").join(link)).unwrap();
    }
    let chat = Chat {
        path: "/nowhere".into(),
        ..Chat::new(&rig, "gemini", "a")
    };
    for command in [
        "diff -N a b",
        "cat x=~/.ssh/key",
        "echo a >& '$(cat a/k >&2)'",
    ] {
        chat.shell(command).is("deny", "pending approval");
        assert!(run(&rig, command).contains(CANARY), "{command}");
    }
    assert!(events(&rig, "dispatch").is_empty());
    for command in ["grep -rn canary a", "ls -R a", "du -a a", "cat a/file >&2"] {
        chat.shell(command).passes();
        assert!(!run(&rig, command).contains(CANARY), "{command}");
    }
}
