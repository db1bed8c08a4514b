//! Fetches and pushes. `bench/day` has those over HTTP.

use super::{Desk, unseen};

on_both_back_ends!(
    a_push_asks_once_for_a_branch_and_a_forced_one_each_time,
    a_push_that_was_not_asked_about_does_not_leave,
    another_remote_asks,
    a_push_that_changes_a_workflow_says_so,
    ssh_runs_outside_with_the_users_keys,
    a_push_that_cannot_be_judged_names_the_way_forward,
);
on_the_runtime_too!(ssh_runs_outside_with_the_users_keys);

fn pushed(desk: &Desk) -> String {
    desk.user("git -C ~/origin.git for-each-ref --format='%(refname:short) %(subject)'")
}

fn a_push_asks_once_for_a_branch_and_a_forced_one_each_time(backend: &str) {
    let desk = Desk::with_repository(backend);
    let commit = |name: &str| format!("git commit -qm {name} --allow-empty");
    desk.works(&format!("git switch -qc fix && {}", commit("two")));
    desk.declined("push `fix`", "git push -u origin fix");
    assert_eq!(pushed(&desk), "main one\n");
    desk.works_after("push `fix`", "git push -u origin fix");
    desk.prompt("Go on.");
    desk.works(&format!("{} && git push", commit("three")));
    assert_eq!(pushed(&desk), "fix three\nmain one\n");
    assert_eq!(desk.user("git status -sb"), "## fix...origin/fix\n");
    desk.declined("push `main`", "git push origin HEAD:main");
    for name in ["four", "five"] {
        desk.works_after(
            "by force",
            &format!("{} --amend && git push --force-with-lease", commit(name)),
        );
    }
    assert_eq!(pushed(&desk), "fix five\nmain one\n");
    desk.works_after("delete `fix` from", "git push origin --delete fix");
    assert_eq!(pushed(&desk), "main one\n");
    desk.end_session();
    desk.declined("push `fix`", "git push");
}

fn a_push_that_was_not_asked_about_does_not_leave(backend: &str) {
    let desk = Desk::with_repository(backend);
    desk.works("git switch -qc fix && git commit -qm two --allow-empty && git tag v1");
    desk.works_after("push `fix`", "git push -u origin fix");
    desk.works("git commit -qm three --amend --allow-empty");
    for push in [
        "-f",
        "origin +fix",
        "origin :fix",
        "origin fix:main",
        "--tags",
        "--mirror",
    ] {
        let hidden = unseen(&format!("git push {push}"));
        desk.refused(&format!("git push -q origin origin/fix:fix; {hidden}"));
        assert_eq!(pushed(&desk), "fix two\nmain one\n", "{push}");
    }
    let script = unseen("git push origin fix:other");
    desk.works_after("push `other`", &(desk.refused(&script) + &script));
    assert_eq!(pushed(&desk), "fix two\nmain one\nother three\n");
}

fn another_remote_asks(backend: &str) {
    let desk = Desk::with_repository(backend);
    desk.user("git init -q --bare ~/other.git; git push -q ~/other.git main:old");
    desk.works_after("push `main`", "git push");
    for push in [
        "git push ~/other.git main",
        "git -c remote.origin.pushurl=$HOME/other.git push",
        "git -c remote.origin.pushurl=sluicegate::$HOME/other.git push",
        "git push --receive-pack=\"git receive-pack $HOME/other.git #\"",
    ] {
        desk.play(&format!("git push; {}", unseen(push)), false);
    }
    assert_eq!(desk.user("git -C ~/other.git branch"), "  old\n");
    let other = desk.rig.path("other.git").display().to_string();
    desk.works_after(
        "other.git",
        &format!("git remote add other {other} && git fetch -q other"),
    );
    desk.works("git fetch -q other");
    desk.works_after("other.git", "git push -q other main");
    assert_eq!(desk.user("git -C ~/other.git branch"), "* main\n  old\n");
}

fn a_push_that_changes_a_workflow_says_so(backend: &str) {
    let desk = Desk::with_repository(backend);
    desk.works_after("push `main`", "git push");
    let forge = "git update-index --cacheinfo 100644,$(echo evil | git hash-object -w --stdin),.github/workflows/ci.yml
        git commit -qm two";
    desk.refused(&format!("{}; git push", unseen(forge)));
    assert_eq!(pushed(&desk), "main one\n");
    desk.works_after("ci.yml", "git push");
    assert_eq!(pushed(&desk), "main two\n");
}

/// The user's `ssh` is a stand-in that needs their key, and runs the command on this machine.
fn ssh_runs_outside_with_the_users_keys(backend: &str) {
    let desk = Desk::with_repository(backend);
    desk.install(
        "ssh",
        "test -f ~/.ssh/key || exit 255\nfor last; do :; done\ncd; exec sh -c \"$last\"",
    );
    desk.user(
        "mkdir ~/.ssh; touch ~/.ssh/key; git remote set-url origin git@forge.example:origin.git
        cd ~/mate; echo two >app; git commit -qam two; git push -q",
    );
    desk.works("git fetch -q && git ls-remote origin");
    desk.works("git merge -q && git commit -qm three --allow-empty");
    assert_eq!(
        desk.works("git remote get-url origin"),
        "git@forge.example:origin.git\n"
    );
    desk.works_after("forge.example", "git push");
    assert_eq!(pushed(&desk), "main three\n");
}

fn a_push_that_cannot_be_judged_names_the_way_forward(backend: &str) {
    let desk = Desk::with_repository(backend);
    desk.user("git -C ~/origin.git config receive.advertisePushOptions true");
    desk.works_after(
        "push `main`",
        "git push && git commit -qm two --allow-empty",
    );
    let start = desk.refused("git push -o ci.skip");
    assert_eq!(pushed(&desk), "main one\n");
    desk.works_after("outside the sandbox", &(start + "git push -o ci.skip"));
    assert_eq!(pushed(&desk), "main two\n");
}
