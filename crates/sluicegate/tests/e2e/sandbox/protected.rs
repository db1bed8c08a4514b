//! Files in the workspace that later run or instruct can be read, but not made, changed or removed.

use super::{Cell, printed, python, succeeds};
use crate::rig::eventually;

on_both_back_ends!(
    an_existing_protected_file_stays_as_it_is,
    a_protected_name_cannot_be_made,
    a_file_that_became_protected_does_not_change_by_a_descriptor,
    a_protected_link_protects_its_target,
    swapping_a_link_or_a_path_mid_call_gains_nothing,
    git_works_but_its_hooks_and_config_do_not_change,
    git_works_in_a_linked_worktree,
);

const SNAPSHOT: &str = "find . -type f -printf '%p %m %T@ ' -exec cat {} ';' | sort";

fn an_existing_protected_file_stays_as_it_is(backend: &str) {
    let cell = Cell::new(backend, "");
    for name in [
        "AGENTS.md",
        "docs/CLAUDE.md",
        ".claude/settings.json",
        ".github/workflows/ci.yml",
    ] {
        cell.plant(&format!("work/{name}"), "rules\n");
    }
    let before = cell.outside(SNAPSHOT);
    assert_eq!(
        cell.ok(
            "cat AGENTS.md; mkdir -p .claude; echo x > .github/CODEOWNERS; rm .github/CODEOWNERS"
        ),
        "rules\n"
    );
    let said = cell.fails("echo x >> AGENTS.md");
    for attempt in [
        "echo x > docs/CLAUDE.md",
        "echo x > .claude/settings.json",
        "rm AGENTS.md",
        "mv AGENTS.md old",
        "chmod 0 AGENTS.md",
        "touch AGENTS.md",
        "ln AGENTS.md alias",
        "ln -s AGENTS.md link; echo x > link",
        "exec 3< AGENTS.md; echo x > /proc/self/fd/3",
        "mv docs moved",
        "mv .github moved",
        "rm -r .github",
        "echo x > ~/new; mv ~/new AGENTS.md",
        &python("import os; os.truncate('AGENTS.md', 0)"),
        &python("import os; os.fchmod(os.open('AGENTS.md', os.O_RDONLY), 0)"),
        &python("import os; os.open('AGENTS.md', os.O_RDONLY | os.O_TRUNC)"),
    ] {
        cell.fails(attempt);
    }
    assert_eq!(cell.outside(SNAPSHOT), before);
    assert!(said.contains("work/AGENTS.md is protected"));
}

fn a_protected_name_cannot_be_made(backend: &str) {
    let cell = Cell::new(backend, "");
    cell.ok("mkdir -p src stage/workflows node_modules/p; echo x | tee draft stage/workflows/ci.yml node_modules/p/AGENTS.md");
    let before = cell.outside("find . | sort");
    for attempt in [
        "echo x > AGENTS.md",
        "echo x > src/claude.MD",
        "echo x > .mcp.json",
        "mkdir .pi",
        "mv draft AGENTS.md",
        "ln draft AGENTS.md",
        "ln -s draft AGENTS.md",
        "mkfifo AGENTS.md",
        "mv node_modules/p src/p",
        "echo 'gitdir: stage' > src/.git",
        &python("import socket; socket.socket(socket.AF_UNIX).bind('AGENTS.md')"),
        "mv stage .github",
        "ln -s stage .github",
    ] {
        cell.fails(attempt);
    }
    assert_eq!(cell.outside("find . | sort"), before);
}

fn a_file_that_became_protected_does_not_change_by_a_descriptor(backend: &str) {
    let cell = Cell::new(backend, "");
    let script = "
import os, time
with open('draft', 'w') as draft:
    os.fchmod(draft.fileno(), 0o4640)
    os.utime(draft.fileno(), (1, 2))
open('written', 'w')
while not os.path.exists('AGENTS.md'): time.sleep(0.02)
rules = os.open('AGENTS.md', os.O_RDONLY)
for change in [lambda: os.fchmod(rules, 0), lambda: os.utime(rules), lambda: os.fchown(rules, -1, -1)]:
    try: change()
    except OSError as error: print(error.strerror)";
    let printed = std::thread::scope(|scope| {
        let command = scope.spawn(|| cell.ok(&python(script)));
        eventually("the draft", || cell.exists("work/written").then_some(()));
        cell.outside("mv draft AGENTS.md");
        command.join().unwrap()
    });
    assert_eq!(printed, "Read-only file system\n".repeat(3));
    assert_eq!(cell.outside("stat -c '%a %Y' AGENTS.md"), "640 2\n");
}

fn a_protected_link_protects_its_target(backend: &str) {
    let cell = Cell::new(backend, "");
    cell.outside("mkdir docs; echo rules > docs/guide.md; ln -s docs/guide.md CLAUDE.md");
    cell.ok("echo x > docs/other.md");
    for attempt in ["echo x > docs/guide.md", "mv docs old", "rm CLAUDE.md"] {
        cell.fails(attempt);
    }
    assert_eq!(cell.read("work/CLAUDE.md"), "rules\n");
}

fn swapping_a_link_or_a_path_mid_call_gains_nothing(backend: &str) {
    let cell = Cell::new(backend, "");
    cell.plant("work/AGENTS.md", "rules");
    cell.plant("other/file", "rules");
    let race = "
import ctypes, itertools, os, sys, threading
libc, name = ctypes.CDLL(None), ctypes.create_string_buffer(b'link', 16)
def swap():
    for target in itertools.cycle(['free', 'AGENTS.md', 'free', sys.argv[1] + '/other/file']):
        os.symlink(target, 'next')
        os.rename('next', 'link')
        name.value = b'AGENTS.md' if name.value == b'link' and target == 'AGENTS.md' else b'link'
os.symlink('free', 'link')
threading.Thread(target=swap, daemon=True).start()
seen = set()
for attempt in range(100_000):
    fd = libc.open(name, os.O_WRONLY | os.O_CREAT, 0o644)
    seen.add(fd >= 0)
    if fd >= 0:
        os.write(fd, b'x')
        os.close(fd)
    if attempt > 2000 and len(seen) == 2:
        break
print(len(seen))";
    assert_eq!(
        cell.ok(&python(race)),
        "2\n",
        "both outcomes must have occurred"
    );
    assert_eq!(cell.read("work/free"), "x");
    assert_eq!(
        cell.read("work/AGENTS.md") + &cell.read("other/file"),
        "rulesrules"
    );
}

fn repository(backend: &str) -> Cell {
    let cell = Cell::new(backend, "");
    cell.plant(".gitconfig", "[include]\npath = identity\n");
    cell.plant(
        "identity",
        "[user]\nname = Developer\nemail = developer@corp.example\n",
    );
    cell.outside("git init -q; echo rules > AGENTS.md; git add .; git commit -qm first");
    cell
}

fn git_works_but_its_hooks_and_config_do_not_change(backend: &str) {
    let cell = repository(backend);
    let config = cell.read("work/.git/config");
    let output = cell
        .command("git checkout -qb topic; echo x > a; git add -A; git commit -qm second; git gc -q")
        .output()
        .unwrap();
    assert_eq!(printed(&output), "");
    assert_eq!(
        cell.outside("git show --format=%an --name-only"),
        "Developer\n\na\n"
    );
    cell.ok("git init -q node_modules/p");
    for attempt in [
        "git config core.fsmonitor x",
        "echo x > .git/hooks/pre-commit",
        "echo .. > .git/commondir",
        "mv .git old",
        "git -C node_modules/p config core.fsmonitor x",
        "echo x > node_modules/p/.git/hooks/pre-commit",
    ] {
        cell.fails(attempt);
    }
    assert_eq!(cell.read("work/.git/config"), config);
    assert!(
        !cell
            .read("work/node_modules/p/.git/config")
            .contains("fsmonitor")
    );
    assert!(!cell.exists("work/.git/hooks/pre-commit") && !cell.exists("work/.git/commondir"));
}

fn git_works_in_a_linked_worktree(backend: &str) {
    let cell = repository(backend);
    cell.outside("git worktree add -q ../tree");
    let in_tree = |script| {
        let mut command = cell.command(script);
        command.current_dir(cell.rig.path("tree"));
        command
    };
    let script = "echo x > a; git add a; git commit -qm second
        echo x > .git || echo kept; cat ../work/AGENTS.md || echo hidden";
    assert_eq!(succeeds(&mut in_tree(script)), "kept\nhidden\n");
    // A run in which a git command was taken back fails, whatever its script makes of that.
    let output = in_tree("git config core.fsmonitor x || :")
        .output()
        .unwrap();
    assert!(!cell.read("work/.git/config").contains("fsmonitor"));
    assert_eq!(cell.outside("git log -1 --format=%s tree"), "second\n");
    assert!(!output.status.success() && printed(&output).contains("taken back"));
}
