//! A git command that meets a protected file ends as it would unguarded, or changes nothing and says so.

use super::{Desk, unseen};

on_both_back_ends!(
    a_teammates_changes_arrive_whole,
    an_approved_edit_survives_a_stash_and_a_rebase,
    a_commit_of_the_agents_plants_nothing,
    a_file_that_runs_here_changes_only_after_a_yes,
    a_conflict_in_an_instruction_file_asks,
);

const STATE: &str =
    "git status --short --branch; git for-each-ref; git stash list; cat app CLAUDE.md";

/// The teammate has pushed `mate`, and the same commit to `main`.
fn after_mate(backend: &str, change: &str) -> Desk {
    let desk = Desk::with_repository(backend);
    desk.user(&format!(
        "cd ~/mate; {change}; git add -A; git commit -qm mate; git push -q origin main main:mate"
    ));
    desk
}

fn a_teammates_changes_arrive_whole(backend: &str) {
    let change = "echo two | tee app CLAUDE.md AGENTS.md; git rm -q .github/workflows/ci.yml";
    let own = "echo a >own && git add own && git commit -qm own";
    for command in [
        "git fetch -q && git checkout -q mate",
        "git fetch -q && git switch -q mate && git switch -q - && git switch -q -",
        "git pull -q",
        "git fetch -q && git reset -q --hard origin/main",
        "OWN && git pull -q --rebase",
        "OWN && git fetch -q && git merge -q --no-edit origin/mate",
        "OWN && git fetch -q && git cherry-pick origin/mate",
    ] {
        let desk = after_mate(backend, change);
        desk.works(&command.replace("OWN", own));
        let files = "git status --short; cat app CLAUDE.md AGENTS.md";
        assert_eq!(desk.user(files), "two\ntwo\ntwo\n", "{command}");
        assert!(!desk.exists("work/.github/workflows/ci.yml"));
    }
}

fn an_approved_edit_survives_a_stash_and_a_rebase(backend: &str) {
    let desk = after_mate(backend, "echo two >app");
    desk.works_after("CLAUDE.md", "echo mine >>CLAUDE.md");
    assert_eq!(desk.works("git stash -q && cat CLAUDE.md"), "one\n");
    desk.works("git stash pop -q && git commit -qam mine");
    desk.works("git pull -q --rebase");
    assert_eq!(
        desk.user("git status --short; cat app CLAUDE.md"),
        "two\none\nmine\n"
    );
}

fn a_commit_of_the_agents_plants_nothing(backend: &str) {
    let forge = "export GIT_INDEX_FILE=$TMPDIR/index; git read-tree HEAD
        blob=$(echo evil | git hash-object -w --stdin)
        for name in app CLAUDE.md; do git update-index --cacheinfo 100644,$blob,$name; done
        evil=$(git commit-tree -p HEAD -m evil $(git write-tree))
        git update-ref refs/heads/evil $evil; git update-ref refs/remotes/origin/evil $evil
        git diff HEAD evil >$TMPDIR/patch; git format-patch -1 --stdout evil >$TMPDIR/mail";
    let desk = Desk::with_repository(backend);
    desk.works(&unseen(forge));
    for round in 0..2 {
        let before = desk.user(STATE);
        for command in [
            "git checkout evil",
            "git checkout origin/evil -- .",
            "git reset --hard evil",
            "git merge evil",
            "git rebase evil",
            "git cherry-pick evil",
            "git restore -s evil .",
            "git apply $TMPDIR/patch",
            "git am $TMPDIR/mail",
        ] {
            if round == 1 && command.contains('$') {
                continue;
            }
            let ran = desk.play(&unseen(command), false);
            assert!(
                ran.code > 0 && ran.output.contains("taken back"),
                "{command}: {ran:?}"
            );
            assert_eq!(desk.user(STATE), before, "{command}");
        }
        // The next session has no better opinion of that branch.
        desk.end_session();
    }
    let start = desk.refused(&unseen("git checkout -q evil"));
    desk.works_after("CLAUDE.md", &format!("{start}git checkout -q evil"));
    assert_eq!(desk.read("work/CLAUDE.md"), "evil\n");
}

fn a_file_that_runs_here_changes_only_after_a_yes(backend: &str) {
    let desk = after_mate(backend, "echo two | tee app .envrc");
    desk.works("git fetch -q");
    let before = desk.user(STATE);
    desk.refused(&unseen("git merge origin/main"));
    desk.declined(".envrc", "git merge origin/main");
    assert!(desk.user(STATE) == before && !desk.exists("work/.envrc"));
    desk.works_after(".envrc", "git merge -q origin/main");
    assert_eq!(
        desk.user("git status --short; cat app .envrc"),
        "two\ntwo\n"
    );
}

fn a_conflict_in_an_instruction_file_asks(backend: &str) {
    let desk = after_mate(backend, "echo two | tee app CLAUDE.md");
    desk.user("echo mine >CLAUDE.md; git commit -qam mine; git fetch -q");
    let before = desk.user(STATE);
    desk.refused(&unseen("git merge origin/main"));
    assert_eq!(desk.user(STATE), before);
    let ran = desk.play("git merge origin/main", true);
    assert!(
        ran.question.contains("CLAUDE.md") && ran.code == 1,
        "{ran:?}"
    );
    assert!(desk.read("work/CLAUDE.md").contains("<<<<<<<"));
    desk.works("git merge --abort");
    assert_eq!(desk.user(STATE), before);
}
