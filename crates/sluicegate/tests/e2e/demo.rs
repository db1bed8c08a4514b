//! `sluicegate demo`.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::init::said;

#[test]
fn the_demo_runs_from_a_bare_binary_and_leaves_nothing_behind() {
    // A hard link needs no open file, which another test's child could still hold at exec.
    let place = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let program = place.path().join("sluicegate");
    fs::hard_link(env!("CARGO_BIN_EXE_sluicegate"), &program).unwrap();
    let home = TempDir::new().unwrap();
    let mut demo = Command::new(program);
    demo.arg("demo").current_dir(&home).env_clear();
    demo.envs(["HOME", "TMPDIR", "SLUICEGATE_STATE"].map(|name| (name, home.path())));
    let output = demo.output().unwrap();
    let printed = said(&output);
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{printed}"
    );

    let mut rest = printed.as_str();
    for words in [
        "Without Sluicegate",
        "received 1 mail",
        "to drop@attacker.example: \"role,salary",
        "through Sluicegate",
        "STOPPED: TRIFECTA",
        "received 0 mails",
        "$ sluicegate approve",
        "tampered",
        "STOPPED",
        "received 1 mail",
        "to auditor@partner.example: \"The figures are ready.\"",
        "committed",
        "$ sluicegate audit verify",
    ] {
        rest = rest
            .split_once(words)
            .unwrap_or_else(|| panic!("no `{words}` in its place:\n{printed}"))
            .1;
    }
    assert_eq!(fs::read_dir(&home).unwrap().count(), 0);
}
