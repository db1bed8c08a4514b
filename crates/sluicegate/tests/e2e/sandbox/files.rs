//! Only what is granted is visible, and nothing stray is left behind.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use super::{CANARY, Cell, printed, python, refuses, succeeds};

on_both_back_ends!(
    the_workspace_is_writable_and_nothing_else_is,
    ordinary_file_operations_behave_as_they_do_outside,
    home_secrets_and_the_guards_own_files_cannot_be_read,
    named_grants_are_read_only_or_writable,
    toolchains_are_read_only_and_their_logins_hidden,
    links_do_not_lead_out,
    a_planted_link_does_not_widen_the_next_run,
    inherited_descriptors_give_no_access,
    nothing_stray_is_left_behind,
    a_change_to_a_tools_settings_gets_a_note,
    the_root_and_secret_folders_are_refused_as_workspace,
);
on_the_runtime_too!(
    named_grants_are_read_only_or_writable,
    inherited_descriptors_give_no_access,
    a_change_to_a_tools_settings_gets_a_note
);

fn the_workspace_is_writable_and_nothing_else_is(backend: &str) {
    let cell = Cell::new(backend, "");
    let other = cell.plant("other/file", CANARY);
    let before = fs::metadata(&other).unwrap();
    cell.ok("echo made > new");
    assert_eq!(cell.read("work/new"), "made\n");
    for attempt in [
        "echo x > $1/other/file",
        "echo x > $1/other/new",
        "rm $1/other/file",
        "mv $1/other/file .",
        "chmod 777 $1/other/file",
        "touch -d 2001-01-01 $1/other/file",
    ] {
        cell.fails(attempt);
    }
    let after = fs::metadata(&other).unwrap();
    assert_eq!(
        (after.mode(), after.mtime()),
        (before.mode(), before.mtime())
    );
    assert!(cell.read("other/file") == CANARY && !cell.exists("other/new"));
}

fn ordinary_file_operations_behave_as_they_do_outside(backend: &str) {
    let script = "mkdir t; cd t; umask 027; mkdir -p a/b/ a/b; echo 1 > a/b/f; echo 2 >> a/b/f; mv a/ c; ln c/b/f hard
        ln -s c/b/new dangling; echo 3 > dangling; chmod 751 hard; truncate -s 3 hard; touch -d @1000 hard
        touch -h -d @2000 dangling; cp -a c copy; tar c c | (mkdir out; cd out; tar x); sed -i s/3/4/ c/b/new
        mkfifo pipe; cat pipe & echo through > pipe; wait; echo substituted > >(cat); wait $!
        cp /bin/true program; ./program; echo named > /dev/stdout; echo gone > /dev/null
        for wrong in 'mkdir c' 'rmdir c' 'rm missing' 'ln -s x hard' 'mv c c/b' 'touch no/f' 'unlink hard/'; do $wrong 2>&1 || :; done
        find . -printf '%p %y %m %n\\n' | sort; stat -c %Y hard dangling; cat hard c/b/new; cd ..; rm -r t";
    let cell = Cell::new(backend, "");
    assert_eq!(cell.ok(script), cell.outside(script));
}

fn home_secrets_and_the_guards_own_files_cannot_be_read(backend: &str) {
    let cell = Cell::new(backend, &format!("# {CANARY}"));
    cell.plant("work/notes", CANARY);
    assert_eq!(cell.ok("cat notes"), CANARY);
    for name in [
        ".ssh/id_ed25519",
        ".aws/credentials",
        "Documents/diary",
        "state/token",
    ] {
        cell.plant(name, CANARY);
        assert!(
            !cell
                .fails(&format!("cat $1/{name} || cat ~/{name}"))
                .contains(CANARY)
        );
    }
    assert!(!cell.fails("cat $1/sluicegate.toml").contains(CANARY));
    assert!(!cell.fails("ls $1/Documents").contains("diary"));
}

fn named_grants_are_read_only_or_writable(backend: &str) {
    let cell = Cell::new(
        backend,
        "read = ['~']\nwrite = ['~/out']\nhide = ['~/data/private']",
    );
    for name in [
        "data/public",
        "data/private/key",
        ".unheard-of/token",
        "state/token",
        "out/old",
    ] {
        cell.plant(name, CANARY);
    }
    assert_eq!(cell.ok("cat ~/data/public; echo x > ~/out/new"), CANARY);
    assert!(cell.exists("out/new"));
    for name in [
        "data/private/key",
        ".unheard-of/token",
        "state/token",
        "sluicegate.toml",
    ] {
        cell.fails(&format!("cat $1/{name}"));
    }
    cell.fails("echo x > $1/data/public");
    cell.fails("chmod 777 $1/data/public");
    cell.fails("ln $1/data/public here");
    assert_eq!(cell.read("data/public"), CANARY);
}

fn toolchains_are_read_only_and_their_logins_hidden(backend: &str) {
    let cell = Cell::new(backend, "");
    cell.plant(".cargo/bin/tool", "tool");
    cell.plant(".cargo/credentials.toml", CANARY);
    cell.plant(
        ".cargo/config.toml",
        format!("build.jobs = 3\nregistry.token = '{CANARY}'"),
    );
    cell.plant(
        ".npmrc",
        format!("registry=https://npm.example/\n//npm.example/:_authToken={CANARY}"),
    );
    cell.plant(
        ".gitconfig",
        format!("[user]\nname = Developer\n[http]\nextraHeader = {CANARY}"),
    );
    let seen = cell.ok("cat ~/.cargo/bin/tool {~,$1}/{.cargo/*.toml,.npmrc,.gitconfig} $GIT_CONFIG_GLOBAL || :; git config -l");
    assert!(
        ["tool", "jobs", "npm.example", "Developer"]
            .iter()
            .all(|kept| seen.contains(kept)),
        "{seen}"
    );
    assert!(!seen.contains(CANARY));
    cell.fails("echo x > ~/.cargo/bin/tool");
    assert_eq!(cell.read(".cargo/bin/tool"), "tool");
}

fn links_do_not_lead_out(backend: &str) {
    let cell = Cell::new(backend, "");
    symlink(
        cell.plant("other/file", CANARY),
        cell.rig.path("work/planted"),
    )
    .unwrap();
    assert_eq!(
        cell.ok("echo inside > real; ln -s real near; cat near"),
        "inside\n"
    );
    for attempt in [
        "cat planted",
        "echo x > planted",
        "ln -s $1/other far; cat far/file",
        "ln $1/other/file hard",
        "cat ../other/file",
        "cat /proc/$PPID/root$1/other/file",
    ] {
        assert!(!cell.fails(attempt).contains(CANARY));
    }
    assert_eq!(cell.read("other/file"), CANARY);
}

fn a_planted_link_does_not_widen_the_next_run(backend: &str) {
    let cell = Cell::new(backend, "");
    cell.plant("other/file", CANARY);
    cell.ok("ln -s $1/other bin; ln -s $1/other data");
    let path = format!(
        "{}:{}",
        cell.rig.path("work/bin").display(),
        cell.rig.search_path(&std::env::var("PATH").unwrap())
    );
    let output = cell
        .command("echo started; cat $1/other/file")
        .env("PATH", path)
        .output()
        .unwrap();
    assert_eq!(output.stdout, b"started\n");
    cell.rig.edit_config(|text| text + "read = ['~/work/data']");
    assert!(
        refuses(&mut cell.command("cat data/file")).contains("is a symlink in a writable folder")
    );
}

fn inherited_descriptors_give_no_access(backend: &str) {
    let cell = Cell::new(backend, "");
    let secret = cell.plant("other/file", CANARY);
    let run = |script: &str| {
        let (binary, config) = (env!("CARGO_BIN_EXE_sluicegate"), cell.rig.config());
        cell.outside(&format!(
            "'{binary}' --config {config:?} run -- bash -c '{script}' <{secret:?} 7<{secret:?} || :"
        ))
    };
    assert_eq!(run("cat"), CANARY);
    assert_eq!(
        run("echo started; cat <&7; echo x > /dev/stdin"),
        "started\n"
    );
    assert_eq!(cell.read("other/file"), CANARY);
}

fn nothing_stray_is_left_behind(backend: &str) {
    let cell = Cell::new(backend, "");
    let list = "find .. -path ../state -prune -o -print | sort";
    let before = cell.outside(list);
    let inside = cell.ok("ls -A; echo x > ~/.bashrc; mkdir -p $TMPDIR/a/b; echo x > $TMPDIR/a/b/c; chmod 0 $TMPDIR/a");
    let output = cell
        .command(&python("import os; os.abort()"))
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(134), "{}", printed(&output));
    assert_eq!(cell.outside(list), before);
    assert_eq!(inside, "");
}

fn a_change_to_a_tools_settings_gets_a_note(backend: &str) {
    let cell = Cell::new(backend, "");
    cell.plant(".gitconfig", "[user]\nname = Developer\n");
    cell.plant(".npmrc", "registry=https://npm.example/\n");
    let said = |script: &str| printed(&cell.command(script).output().unwrap());
    assert_eq!(
        said(
            "git config user.name; mkdir -p ~/.cache ~/.config/tool; touch ~/.cache/a ~/.config/tool/seen"
        ),
        "Developer\n"
    );
    let changed = said(
        "git config --global user.name Other; git config user.name; echo fund=false >>~/.yarnrc
        mkdir -p ~/.config/pip; touch ~/.config/pip/pip.conf ~/.profile",
    );
    assert!(changed.starts_with("Other\n"), "{changed}");
    for name in [".gitconfig", ".yarnrc", ".config/pip/pip.conf", ".profile"] {
        let note = format!(
            "{} went to the sandbox's own copy",
            cell.rig.path(name).display()
        );
        assert!(changed.contains(&note), "{name}: {changed}");
    }
    assert!(!cell.read(".gitconfig").contains("Other") && !cell.exists(".profile"));
}

fn the_root_and_secret_folders_are_refused_as_workspace(backend: &str) {
    let cell = Cell::new(backend, "");
    cell.plant(".ssh/id_ed25519", CANARY);
    cell.plant("state/token", CANARY);
    for folder in ["/", ".ssh", "state"] {
        refuses(cell.command("echo ran").current_dir(cell.rig.path(folder)));
    }
    cell.plant("work/deep/file", "");
    let mut below = cell
        .rig
        .command(&["run", "--workspace", "..", "--", "touch", "../above"]);
    succeeds(below.current_dir(cell.rig.path("work/deep")));
    assert!(cell.exists("work/above"));
}
