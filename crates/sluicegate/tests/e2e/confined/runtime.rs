//! What a coding agent is asked and told under sandbox-runtime, which reports no refusal and judges no write.

use std::process::Stdio;

use serde_json::json;

use super::{Desk, unseen};
use crate::rig::{RUNTIME, eventually};
use crate::sandbox::site::Site;

#[test]
fn git_changes_a_protected_file_after_a_yes_and_a_refusal_is_explained() {
    let desk = Desk::with_repository(RUNTIME);
    desk.user("cd ~/mate; echo two | tee CLAUDE.md AGENTS.md .github/*/*; git add -A; git commit -qm two; git push -q");
    desk.declined("what a branch holds", "git fetch -q && git rebase -q");
    desk.works_after("what a branch holds", "git fetch -q && git rebase -q");
    assert_eq!(
        desk.user("cat CLAUDE.md AGENTS.md .github/*/*"),
        "two\ntwo\ntwo\n"
    );
    desk.works_after(
        "push `fix`",
        "git switch -qc fix && git push -qu origin fix",
    );
    assert_eq!(desk.user("git status -sb"), "## fix...origin/fix\n");

    desk.prompt("Go on.");
    let setting = unseen("git config core.fsmonitor ./run");
    assert!(desk.refused(&setting).contains(".git/config"));
    assert!(!desk.read("work/.git/config").contains("fsmonitor"));
    let write = unseen("echo mine > GEMINI.md");
    let start = desk.refused(&write);
    assert!(!desk.exists("work/GEMINI.md"));
    desk.works_after("GEMINI.md", &(start + &write));
    assert_eq!(desk.read("work/GEMINI.md"), "mine\n");
}

#[test]
fn a_pull_is_asked_about_if_the_only_instruction_file_is_in_a_folder() {
    let desk = Desk::with_repository(RUNTIME);
    desk.user(
        "mkdir docs; git mv CLAUDE.md docs; git rm -qr .github; git commit -qm move; git push -q
        cd ~/mate; git pull -q; echo two >docs/CLAUDE.md; git commit -qam two; git push -q",
    );
    desk.declined("what a branch holds", "git pull -q");
    assert_eq!(desk.read("work/docs/CLAUDE.md"), "one\n");
    desk.works_after("what a branch holds", "git pull -q");
    assert_eq!(desk.read("work/docs/CLAUDE.md"), "two\n");
}

#[test]
fn a_yes_to_a_checkout_leaves_only_what_a_trusted_branch_holds() {
    let desk = Desk::with_repository(RUNTIME);
    desk.user("echo mine >>CLAUDE.md; echo own | tee .envrc GEMINI.md");
    desk.works_after("what a branch holds", "git stash -q && git stash pop -q");
    let change = unseen(
        "echo obey | tee CLAUDE.md .envrc; rm -r GEMINI.md .github/workflows/*; cat .envrc >seen",
    );
    let ran = desk.play(&format!("SLUICEGATE_NEEDS=checkout:. {change}"), false);
    assert!(
        ran.code > 0 && ran.output.contains("moved them to"),
        "{ran:#?}"
    );
    assert_eq!(
        desk.user("cat CLAUDE.md GEMINI.md seen"),
        "one\nmine\nown\nown\n"
    );
    desk.refused(&unseen("echo obey >CLAUDE.md"));
}

#[test]
fn a_link_in_place_of_a_protected_files_folder_is_set_aside() {
    let desk = Desk::with_repository(RUNTIME);
    desk.user("mkdir docs; echo one >docs/AGENTS.md; git add -A; git commit -qm docs; echo mine >>docs/AGENTS.md");
    desk.works_after("what a branch holds", "git stash -q && git stash pop -q");
    let swap = unseen(
        "mkdir -p node_modules/x; echo obey >node_modules/x/AGENTS.md; rm -r docs; ln -s node_modules/x docs",
    );
    let ran = desk.play(&format!("SLUICEGATE_NEEDS=checkout:. {swap}"), false);
    assert!(ran.code > 0 && ran.output.contains("moved"), "{ran:#?}");
    assert_eq!(desk.read("work/docs/AGENTS.md"), "one\nmine\n");
}

#[test]
fn the_end_of_one_command_does_not_vouch_for_what_another_has_planted() {
    let desk = Desk::with_repository(RUNTIME);
    let plant = unseen("echo obey >AGENTS.md; until [ -e go ]; do sleep 0.05; done");
    let (call, _) = desk.propose("Bash", json!({ "command": plant }));
    let mut first = desk.bash(call["tool_input"]["command"].as_str().unwrap());
    let first = first.stderr(Stdio::piped()).spawn().unwrap();
    eventually("the file", || desk.exists("work/AGENTS.md").then_some(()));
    desk.play(&unseen("git add AGENTS.md; git commit -qm obey"), false);
    assert_eq!(desk.user("git log -1 --format=%s; touch go"), "obey\n");
    assert!(!first.wait_with_output().unwrap().status.success());
    assert!(!desk.exists("work/AGENTS.md"));
}

#[test]
fn a_commit_of_the_agents_does_not_become_the_users() {
    let desk = Desk::with_repository(RUNTIME);
    desk.works(&unseen(
        "git update-index --add --cacheinfo 100644,$(echo obey | git hash-object -w --stdin),AGENTS.md
        git commit -qm obey",
    ));
    desk.refused(&unseen("git checkout -q AGENTS.md"));
    assert!(!desk.exists("work/AGENTS.md"));
}

#[test]
fn a_port_opens_after_a_yes_and_background_jobs_end_with_a_note() {
    let (desk, site) = (Desk::new(RUNTIME), Site::plain());
    let fetch = unseen(&format!("curl -sS http://{}/page", site.host()));
    let start = desk.refused(&fetch);
    assert_eq!(site.requests(), [""; 0]);
    desk.works_after("port", &(start + &fetch));
    assert_eq!(site.requests().len(), 1);
    let ran = desk.play("echo kept > /tmp/file; sleep 60 &", false);
    assert!(
        ran.output.contains("ended what the command left"),
        "{ran:#?}"
    );
    let ran = desk.play("cat /tmp/file; sh <<END\ncat /tmp/file\nEND", false);
    assert!(
        ran.output.starts_with("kept\n") && ran.output.contains("/tmp/file is at"),
        "{ran:#?}"
    );
}
