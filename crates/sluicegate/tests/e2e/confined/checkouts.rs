//! A git command that meets a protected file ends as it would unguarded, or changes nothing and says so.

use super::{Desk, unseen};
use crate::rig::eventually;

on_both_back_ends!(
    a_teammates_changes_arrive_whole,
    an_approved_edit_survives_a_stash_and_a_rebase,
    a_commit_of_the_agents_plants_nothing,
    a_file_that_runs_here_changes_only_after_a_yes,
    a_conflict_in_an_instruction_file_asks,
    no_detour_makes_a_commit_of_the_agents_trusted,
    a_file_behind_a_linked_folder_does_not_count_as_approved,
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

fn no_detour_makes_a_commit_of_the_agents_trusted(backend: &str) {
    let forge =
        "git update-index --cacheinfo 100644,$(echo evil | git hash-object -w --stdin),CLAUDE.md
        git commit-tree -p HEAD -m evil $(git write-tree) >id; git reset -q";
    let attempt = |desk: &Desk, detour: &str| {
        let ran = desk.play(&unseen("git checkout $(cat id) -- CLAUDE.md"), false);
        assert!(ran.output.contains("taken back"), "{detour}: {ran:?}");
        assert_eq!(desk.user("cat CLAUDE.md"), "one\n");
    };
    for steps in [
        &[
            "git branch objects; ln .git/refs/heads/objects w",
            "cat id >w",
        ][..],
        &[
            "git worktree add -q --detach tree; cat id >.git/worktrees/tree/HEAD",
            "true",
        ],
        &[
            "git push -q origin $(cat id):refs/heads/fix; git fetch -q",
            "git fetch -q",
        ],
    ] {
        let desk = Desk::with_repository(backend);
        desk.works_after("push `fix`", "git push -q origin HEAD:fix");
        desk.works(&unseen(forge));
        for step in steps {
            desk.play(
                &format!("SLUICEGATE_NEEDS=push:fix {}", unseen(step)),
                false,
            );
        }
        desk.user("git fetch -q");
        attempt(&desk, steps[0]);
    }

    // A ref's open file goes to a process that has not touched the repository.
    let desk = Desk::with_repository(backend);
    desk.works(&unseen(forge));
    desk.works(&unseen(
        "python3 -c \"import os, socket, time
s = socket.socket(socket.AF_UNIX); s.bind('socket'); s.listen(); open('ready', 'w')
file = socket.recv_fds(s.accept()[0], 1, 1)[1][0]
while not os.path.exists('go'): time.sleep(0.02)
os.write(file, open('id', 'rb').read()); open('done', 'w')\" >/dev/null 2>&1 &",
    ));
    eventually("the socket", || desk.exists("work/ready").then_some(()));
    desk.works(&unseen(
        "git branch later; python3 -c \"import os, socket
s = socket.socket(socket.AF_UNIX); s.connect('socket')
socket.send_fds(s, [b'x'], [os.open('.git/refs/heads/later', os.O_WRONLY)])\"",
    ));
    desk.works("touch go");
    eventually("the ref", || desk.exists("work/done").then_some(()));
    attempt(&desk, "an open file");

    let desk = Desk::with_repository(backend);
    desk.user("git -c protocol.file.allow=always submodule -q add ~/origin.git lib");
    desk.folder.replace(desk.rig.path("work/lib"));
    desk.works(&unseen(&format!("{forge}; git branch evil $(cat id)")));
    attempt(&desk, "a submodule");
}

fn a_file_behind_a_linked_folder_does_not_count_as_approved(backend: &str) {
    let desk = Desk::with_repository(backend);
    desk.works(&unseen(
        "mkdir -p node_modules/x; echo evil >node_modules/x/AGENTS.md; ln -s node_modules/x sub
        git update-index --add --cacheinfo 100644,$(git hash-object -w node_modules/x/AGENTS.md),sub/AGENTS.md
        git branch evil $(git commit-tree -p HEAD -m evil $(git write-tree)); git reset -q",
    ));
    let ran = desk.play(&unseen("rm sub; git checkout evil -- sub/AGENTS.md"), false);
    assert!(
        ran.code > 0 && ran.output.contains("sub/AGENTS.md"),
        "{ran:?}"
    );
    assert!(!desk.exists("work/sub/AGENTS.md"));
}
