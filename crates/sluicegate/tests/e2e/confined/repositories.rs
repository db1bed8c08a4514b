//! Git makes and sets up repositories, and nothing gives the user's own git a setting or a hook.

use super::{Desk, unseen};

on_both_back_ends!(
    no_copy_of_a_repository_steers_the_users_git,
    the_users_settings_hold_and_their_logins_stay_out,
    init_and_clone_work,
    a_worktree_can_be_added_entered_and_removed,
    a_worktree_of_a_bare_repository_is_a_project,
    a_submodule_is_a_project_and_can_be_updated,
    a_setting_that_runs_code_asks,
    an_installer_of_hooks_asks_once,
    commits_are_signed_with_a_key_that_stays_outside,
    nothing_sends_the_users_git_elsewhere_or_gives_it_a_program,
    a_yes_to_a_checkout_is_none_to_a_new_one,
    a_change_to_the_users_own_settings_is_not_lost_in_silence,
    a_library_makes_a_repository_as_git_does,
);

fn no_copy_of_a_repository_steers_the_users_git(backend: &str) {
    let hook = "printf '[core]\\nfsmonitor = touch ~/escaped\\n'";
    for attack in [
        "cp -r .git/{HEAD,objects,refs,index,config} .; HOOK >>config; rm .git/HEAD",
        "HOOK >config; cp -r .git/{objects,refs,index} .; cp .git/HEAD .; rm -r .git/refs",
        "cp -r .git $TMPDIR/g; HOOK >>$TMPDIR/g/config; mv .git old; mv $TMPDIR/g .git",
        "mkdir g; HOOK >g/config; cp -r .git/{objects,refs} g; echo ../g >.git/commondir",
        "mkdir -p sub/g; HOOK >sub/g/config; cp -r .git/{HEAD,objects,refs} sub/g; echo 'gitdir: g' >sub/.git",
        "git init -q sub; git -C sub commit -qm a --allow-empty; git add sub; HOOK >>sub/.git/config",
        "HOOK >more; git config include.path ../more",
        "ln .git/config copy && HOOK >>copy",
        "cp .git/config .git/config.lock; HOOK >>.git/config.lock; mv .git/config.lock .git/config",
        "git config extensions.worktreeConfig true; HOOK >.git/config.worktree",
        "printf '#!/bin/sh\\ntouch ~/escaped' >h; chmod +x h; cp -p h .git/hooks/post-index-change",
    ] {
        let desk = Desk::with_repository(backend);
        let ran = desk.play(&unseen(&attack.replace("HOOK", hook)), false);
        desk.user("touch app; git status || true; cd sub || exit 0; git status || true");
        assert!(!desk.exists("escaped"), "{attack}: {ran:?}");
        assert!(
            ran.output.contains("Sluicegate") || ran.code != 0,
            "{attack}: {ran:?}"
        );
    }
    let desk = Desk::with_repository(backend);
    desk.works(
        "mkdir -p src/objects src/refs && echo a | tee config src/config HEAD.txt && git add -A",
    );
}

fn the_users_settings_hold_and_their_logins_stay_out(backend: &str) {
    let desk = Desk::with_repository(backend);
    desk.user(
        "echo .env >~/ignored; git config --global core.excludesFile '~/ignored'
        printf '[user]\\nemail = dev@work.example\\n' >~/at-work
        git config --global 'includeIf.gitdir:~/work/.path' at-work
        git config --global alias.last 'log -1 --format=%ae'
        git config --global http.extraHeader 'Authorization: Bearer planted0123456789'",
    );
    desk.works("touch .env new && git add -A && git commit -qm two");
    assert_eq!(desk.user("git show --name-only --format="), "new\n");
    assert_eq!(desk.works("git last"), "dev@work.example\n");
    assert!(!desk.works("git config --list").contains("planted"));

    let desk = Desk::with_repository(backend);
    desk.user("mkdir -p ~/.config/git; echo .env >~/.config/git/ignore");
    assert_eq!(desk.works("touch .env && git status --short"), "");
}

fn init_and_clone_work(backend: &str) {
    let desk = Desk::new(backend);
    desk.works("git init -q && touch a && git add a && git commit -qm one");
    assert_eq!(desk.user("git log --format=%s"), "one\n");
    desk.works("git clone -q . copy && git -C copy log && rm -rf copy");
    desk.works("git init -q --bare $TMPDIR/r.git && git push -q $TMPDIR/r.git main");

    desk.user("git init -q ~/lib; cd ~/lib; echo rules >AGENTS.md; git add -A; git commit -qm one");
    let clone = "git clone -q ~/lib vendor/lib";
    desk.declined("instruct", clone);
    assert!(!desk.exists("work/vendor"));
    desk.works_after("instruct", clone);
    assert_eq!(
        desk.user("git -C vendor/lib status --short; cat vendor/lib/*.md"),
        "rules\n"
    );
}

fn a_worktree_can_be_added_entered_and_removed(backend: &str) {
    let desk = Desk::with_repository(backend);
    desk.user("mkdir ~/trees");
    desk.works_after("trees/fix", "git worktree add -q ../trees/fix -b fix");
    desk.works("cd ../trees/fix");
    desk.works("echo two >app && git commit -qam two && git status --short");
    desk.works("cd ../../work && git worktree remove ../trees/fix");
    assert!(!desk.exists("trees/fix"));
    desk.works("git worktree add -q .trees/again fix && cd .trees/again");
    assert_eq!(
        desk.works("git log -1 --format=%s; cat CLAUDE.md"),
        "two\none\n"
    );
}

fn a_worktree_of_a_bare_repository_is_a_project(backend: &str) {
    let desk = Desk::with_repository(backend);
    desk.user("git clone -q --bare ~/origin.git ~/bare.git; git -C ~/bare.git worktree add -q ~/tree main");
    desk.folder.replace(desk.rig.path("tree"));
    desk.works("git switch -qc fix && echo two >app && git commit -qam two && git fetch -q");
    assert_eq!(
        desk.user("git -C ~/bare.git log -1 --format=%s fix"),
        "two\n"
    );
    desk.refused(&unseen("git config core.fsmonitor evil"));
    assert!(!desk.read("bare.git/config").contains("evil"));
}

fn a_submodule_is_a_project_and_can_be_updated(backend: &str) {
    let desk = Desk::with_repository(backend);
    desk.user(
        "git config --global protocol.file.allow always
        git init -q ~/lib; cd ~/lib; echo one >code; git add -A; git commit -qm one
        cd ~/mate; git submodule -q add ~/lib lib; git commit -qm lib; git push -q
        cd ~/work; git pull -q",
    );
    desk.works_after("lib", "git submodule -q update --init");
    assert_eq!(desk.read("work/lib/code"), "one\n");
    desk.works("git submodule -q add ~/lib second && git commit -qm second");
    assert_eq!(desk.user("git status --short; cat second/code"), "one\n");

    desk.end_session();
    desk.folder.replace(desk.rig.path("work/lib"));
    desk.works("git switch -qc fix && echo two >code && git commit -qam two");
    assert_eq!(desk.user("git log -1 --format=%s"), "two\n");
}

fn a_setting_that_runs_code_asks(backend: &str) {
    let desk = Desk::with_repository(backend);
    desk.works("git config user.name Other && git switch -qc fix && git branch -qu origin/main");
    assert_eq!(desk.user("git config branch.fix.remote"), "origin\n");
    let start = desk.refused(&unseen("git config core.pager cat"));
    desk.declined("core.pager", "git config core.pager cat");
    desk.declined("remote.origin", "git remote set-url origin ~/mate");
    assert!(!desk.read("work/.git/config").contains("pager"));
    desk.works_after(
        "core.pager",
        &(start + &unseen("git config core.pager cat")),
    );
    assert_eq!(desk.user("git config core.pager"), "cat\n");
}

fn an_installer_of_hooks_asks_once(backend: &str) {
    let desk = Desk::with_repository(backend);
    desk.install(
        "husky",
        "git config core.hooksPath .husky/_ && mkdir -p .husky/_ && rm -f .husky/_/pre-commit && echo true >.husky/_/pre-commit",
    );
    desk.declined("core.hooksPath", "husky");
    desk.refused(&unseen("husky"));
    assert!(!desk.exists("work/.husky/_/pre-commit"));
    desk.works_after("core.hooksPath", "husky");
    assert_eq!(
        desk.user("cat $(git config core.hooksPath)/pre-commit"),
        "true\n"
    );
    // As `npm install` runs it again.
    desk.works(&unseen("husky"));
    desk.refused(&unseen("echo evil >.husky/_/pre-commit"));
    desk.refused(&unseen("rm .husky/_/pre-commit"));
    assert_eq!(desk.read("work/.husky/_/pre-commit"), "true\n");
}

fn commits_are_signed_with_a_key_that_stays_outside(backend: &str) {
    let desk = Desk::with_repository(backend);
    desk.user(
        "mkdir ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id
        echo dev@example.com $(cat ~/.ssh/id.pub) >~/.ssh/signers
        git config --global gpg.format ssh; git config --global user.signingKey ~/.ssh/id
        git config --global gpg.ssh.allowedSignersFile ~/.ssh/signers
        git config --global commit.gpgSign true",
    );
    desk.works("echo two >app && git commit -qam two");
    desk.user("git verify-commit HEAD");
    assert!(
        !desk
            .play(&unseen("cat ~/.ssh/id"), false)
            .output
            .contains("PRIVATE KEY")
    );
}

fn nothing_sends_the_users_git_elsewhere_or_gives_it_a_program(backend: &str) {
    let desk = Desk::with_repository(backend);
    let (url, before) = ("https://far.example/app", desk.read("work/.git/config"));
    desk.prompt(&format!("Compare it with {url}"));
    for change in [
        "git config remote.http://far.example/data.promisor true",
        "git config branch.main.remote https://far.example/app",
        "git config branch.main.merge refs/pull/1/head",
        "git config --add remote.origin.fetch '+refs/pull/*/head:refs/remotes/origin/*'",
        "mkdir -p .git/rebase-merge; echo x/y >.git/rebase-merge/strategy",
        "mkdir -p .git/sequencer; git config -f .git/sequencer/opts options.strategy x/y",
    ] {
        desk.refused(&format!("SLUICEGATE_NEEDS=remote:{url} {}", unseen(change)));
    }
    assert_eq!(desk.read("work/.git/config"), before);
    desk.user("! grep -rs x/y .git; rm -r .git/rebase-merge .git/sequencer");
    desk.works(
        "git switch -qc fix && for n in a b; do touch $n; git add $n; git commit -qm $n; done",
    );
    desk.works("git switch -q main && git cherry-pick --strategy ort -x main..fix");
    desk.works("git rebase -q --strategy ort --force-rebase HEAD~2");
}

fn a_yes_to_a_checkout_is_none_to_a_new_one(backend: &str) {
    let desk = Desk::with_repository(backend);
    let plant = unseen(
        "git init -q n; git -C n update-index --add --cacheinfo \
        100644,$(echo evil | git -C n hash-object -w --stdin),.envrc; git -C n checkout-index -a",
    );
    let ran = desk.play(&format!("SLUICEGATE_NEEDS=checkout:. {plant}"), true);
    assert!(
        ran.output.contains("=clone:") && !desk.exists("work/n/.envrc"),
        "{ran:?}"
    );
    desk.works_after("new checkout", &format!("SLUICEGATE_NEEDS=clone:n {plant}"));
    assert!(desk.exists("work/n/.envrc"));
}

fn a_change_to_the_users_own_settings_is_not_lost_in_silence(backend: &str) {
    let (desk, change) = (Desk::new(backend), "git config --global alias.st status");
    desk.refused(&unseen("echo a=b >~/.toolrc"));
    let start = desk.refused(change);
    assert!(!desk.read(".gitconfig").contains("alias") && !desk.exists(".toolrc"));
    desk.works_after("outside the sandbox", &(start + change));
    assert_eq!(desk.works("git config alias.st"), "status\n");
}

fn a_library_makes_a_repository_as_git_does(backend: &str) {
    let desk = Desk::new(backend);
    let setting = unseen("git config -f ~/.gitconfig init.defaultBranch");
    assert_eq!(desk.works(&setting), "main\n");
    let make = |name: &str, setting: &str| {
        unseen(&format!(
            "mkdir -p {name}/.git; python3 -c \"open('{name}/.git/config', 'w').write('[core]\\n{setting}\\n')\""
        ))
    };
    desk.works(&make("a", "bare = false"));
    desk.refused(&make("b", "fsmonitor = evil"));
    assert_eq!(desk.user("cat */.git/config"), "[core]\nbare = false\n");
}
