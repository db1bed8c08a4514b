//! What a coding agent is asked and told under sandbox-runtime, which reports no refusal and judges no write.

use super::{Desk, unseen};
use crate::rig::RUNTIME;
use crate::sandbox::site::Site;

#[test]
fn git_changes_a_protected_file_after_a_yes_and_a_refusal_is_explained() {
    let desk = Desk::with_repository(RUNTIME);
    desk.user("cd ~/mate; echo two | tee CLAUDE.md AGENTS.md; git add -A; git commit -qm two; git push -q");
    desk.works("git fetch -q");
    desk.declined("CLAUDE.md", "git merge -q");
    desk.works_after("CLAUDE.md", "git merge -q");
    assert_eq!(
        desk.read("work/CLAUDE.md") + &desk.read("work/AGENTS.md"),
        "two\ntwo\n"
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
    desk.refused(&fetch);
    assert_eq!(site.requests(), [""; 0]);
    desk.works_after(
        "port",
        &format!("SLUICEGATE_NEEDS=port:{} {fetch}", site.port),
    );
    assert_eq!(site.requests().len(), 1);
    let ran = desk.play("echo kept > /tmp/file; sleep 60 &", false);
    assert!(
        ran.output.contains("ended what the command left"),
        "{ran:#?}"
    );
    assert_eq!(desk.works("cat /tmp/file"), "kept\n");
}
