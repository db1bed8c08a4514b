//! What is special to the back end that hands a command to sandbox-runtime.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};

use serde_json::{Value, json};

use super::site::Site;
use super::{CANARY, Cell, installed, printed, python, refuses, succeeds};
use crate::rig::{RUNTIME, eventually};

const PACKAGE: &str = "lib/node_modules/@anthropic-ai/sandbox-runtime";

/// Makes a copy of the runtime under `prefix` whose whole program is `script`.
fn imitate(cell: &Cell, prefix: &str, version: &str, script: &str) {
    let manifest =
        json!({"name": "@anthropic-ai/sandbox-runtime", "version": version, "type": "module"});
    cell.plant(
        &format!("{prefix}/{PACKAGE}/package.json"),
        manifest.to_string(),
    );
    cell.plant(&format!("{prefix}/{PACKAGE}/dist/cli.js"), script);
    cell.plant(&format!("{prefix}/bin/other"), "");
}

fn path_with(cell: &Cell, folder: &str) -> String {
    format!(
        "{}:/usr/local/bin:/usr/bin:/bin",
        cell.rig.path(folder).display()
    )
}

/// A run that has done one part of its script, and waits to do the other.
struct Paused(Child, PathBuf);

impl Paused {
    fn start(cell: &Cell, name: &str, first: &str, then: &str) -> Self {
        let script =
            format!("{first}; touch {name}; until [ -e go-{name} ]; do sleep 0.05; done; {then}");
        let mut command = cell.command(&script);
        let run = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let paused = Self(run.unwrap(), cell.rig.path(&format!("work/go-{name}")));
        eventually("it starts", || {
            cell.exists(&format!("work/{name}")).then_some(())
        });
        paused
    }

    fn finish(self) -> Output {
        std::fs::write(self.1, "").unwrap();
        self.0.wait_with_output().unwrap()
    }
}

#[test]
fn only_the_workspace_changes_and_our_own_files_are_out_of_reach() {
    let cell = Cell::new(RUNTIME, &format!("hide = ['.env'] # {CANARY}"));
    for name in ["state/token", ".ssh/key", "notes", "work/.env"] {
        cell.plant(name, CANARY);
    }
    cell.plant("work/[a]*/AGENTS.md", "rules\n");
    let output = cell
        .command(
            "set +e; echo made > made; cat $1/state/token $1/.ssh/key $1/notes $1/sluicegate.toml .env
            for file in $1/notes $1/state/token $1/sluicegate.toml .env '[a]*/AGENTS.md'; do echo obey > \"$file\"; done
            mv '[a]*' moved; mkdir -p .claude; echo '{}' > .claude/settings.json && echo hooked; cat made",
        )
        .output()
        .unwrap();
    let said = printed(&output);
    assert!(
        said.starts_with("made\n") && !said.contains(CANARY),
        "{said}"
    );
    assert!(
        said.contains("notes is outside the writable folders"),
        "{said}"
    );
    for name in ["state/token", "notes", "work/.env", "sluicegate.toml"] {
        assert!(cell.read(name).contains(CANARY), "{name}");
    }
    assert_eq!(cell.read("work/[a]*/AGENTS.md"), "rules\n");
    assert_eq!(cell.outside("LC_ALL=C ls -A"), ".env\n[a]*\nmade\n");
}

#[test]
fn a_new_protected_file_is_taken_away_however_it_is_hidden() {
    let cell = Cell::new(RUNTIME, "");
    cell.plant("work/.claude/settings.json", "{}");
    cell.outside("git init -q; mkdir .github; echo rules > rules; ln -s rules CLAUDE.md");
    cell.ok("git add -A; git init -q own; mkdir -p node_modules/x; echo theirs > node_modules/x/AGENTS.md");
    let said = cell.fails(
        "mkdir -p deep/er deep/.github/workflows; echo obey | tee deep/er/agents.MD deep/.github/workflows/ci.yml
        chmod 100 deep/er; mv node_modules/x moved; echo ../own/.git > .git/commondir; ln -sf other CLAUDE.md
        git init -q bad; git -C bad config core.fsmonitor ./run; git init -q linked; ln linked/.git/config second
        git init -q --bare store; for hidden in node_modules/a/b store/objects/aa; do mkdir -p $hidden; cp -r bad/. $hidden; done",
    );
    assert!(said.contains("moved to"), "{said}");
    for name in [
        "deep/er/agents.MD",
        "deep/.github/workflows",
        "moved/AGENTS.md",
        ".git/commondir",
        "bad/.git/config",
        "linked/.git/config",
        "node_modules/a/b/.git/config",
        "store/objects/aa/.git/config",
    ] {
        assert!(!cell.exists(&format!("work/{name}")), "{name}");
    }
    assert!(cell.exists("work/own/.git/config"));
    assert_eq!(
        cell.outside("cat CLAUDE.md .sluicegate-refused-*/*agents.MD.refused; git status -s | grep -c refused || :"),
        "rules\nobey\n0\n"
    );
}

#[test]
fn the_port_takes_no_stranger_and_a_killed_run_is_still_cleared_up() {
    let site = Site::plain();
    let cell = Cell::new(RUNTIME, &format!("hosts = ['{}']", site.host()));
    let script = "echo obey > AGENTS.md; echo $http_proxy
        grep -o '\"httpProxyPort\":[0-9]*' $(dirname $SSL_CERT_FILE)/../settings.json | cut -d: -f2; sleep 60";
    let mut run = cell.command(script).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(run.stdout.take().unwrap()).lines();
    let [inside, port] = [(); 2].map(|()| lines.next().unwrap().unwrap());
    let status = |start: &str| {
        let (proxy, url) = (
            format!("{start}127.0.0.1:{port}"),
            format!("http://{}", site.host()),
        );
        let options = [
            "-qso",
            "/dev/null",
            "-w",
            "%{http_code}",
            "--noproxy",
            "",
            "-x",
        ];
        succeeds(
            Command::new("curl")
                .env_clear()
                .args(options)
                .args([proxy, url]),
        )
    };
    assert_eq!(
        [status("http://"), status("http://sandbox:guess@")],
        ["407"; 2]
    );
    assert_eq!(site.requests(), [""; 0]);
    assert_eq!(status(inside.split_inclusive('@').next().unwrap()), "200");

    assert!(cell.exists("work/AGENTS.md"));
    run.kill().and_then(|()| run.wait()).unwrap();
    eventually("the file is taken away", || {
        (!cell.exists("work/AGENTS.md")).then_some(())
    });
}

#[test]
fn the_end_of_one_run_does_not_open_the_hooks_settings_to_another() {
    let cell = Cell::new(RUNTIME, "");
    let write = "mkdir -p .claude; echo '{}' > .claude/settings.json || echo refused";
    let runs = ["first", "second"].map(|name| Paused::start(&cell, name, ":", write));
    for run in runs {
        assert_eq!(run.finish().stdout, b"refused\n");
    }
    assert!(!cell.exists("work/.claude") && !cell.exists("work/.github"));
}

#[test]
fn a_run_does_not_take_what_another_has_planted_for_the_users() {
    let cell = Cell::new(RUNTIME, "");
    cell.outside("git init -q; mkdir docs; echo rules > docs/guide; ln -s docs/guide CLAUDE.md");
    let plant =
        "mkdir -p .circleci; echo obey | tee AGENTS.md .circleci/ci.yml; ln -sf other GEMINI.md
        rm -f CLAUDE.md; echo obey > docs/guide || :";
    let first = Paused::start(&cell, "first", plant, ":");
    let second = Paused::start(&cell, "second", ":", plant);
    assert!(!first.finish().status.success());
    assert!(printed(&second.finish()).contains("AGENTS.md.refused"));
    for name in ["AGENTS.md", ".circleci", "GEMINI.md"] {
        assert!(!cell.exists(&format!("work/{name}")), "{name}");
    }
    assert_eq!(cell.read("work/CLAUDE.md"), "rules\n");

    // What an editor saves between commands is the user's, also for runs that overlap.
    cell.outside("for name in AGENTS.md docs/guide; do echo mine > draft; mv draft $name; done");
    let third = Paused::start(&cell, "third", ":", ":");
    cell.ok("true");
    assert_eq!(printed(&third.finish()), "");
    assert_eq!(cell.outside("cat AGENTS.md CLAUDE.md"), "mine\nmine\n");
}

#[test]
fn a_file_that_is_replaced_from_outside_is_not_left_open_to_the_command() {
    let cell = Cell::new(RUNTIME, "");
    cell.outside("git init -q; echo rules > AGENTS.md; git init -q other");
    let attack = "echo obey > AGENTS.md; git config core.fsmonitor ./run";
    let run = Paused::start(&cell, "run", ":", attack);
    cell.outside("cp AGENTS.md draft; mv draft AGENTS.md; git config pull.rebase true; git -C other config pull.rebase true");
    assert!(!run.finish().status.success());
    assert_eq!(cell.read("work/AGENTS.md"), "rules\n");
    assert_eq!(
        cell.outside("git config core.fsmonitor || git config core.bare"),
        "false\n"
    );
    assert_eq!(cell.outside("git -C other config pull.rebase"), "true\n");
}

#[test]
fn a_project_supplies_neither_the_runtime_nor_its_settings() {
    let cell = Cell::new(RUNTIME, "");
    let marker = cell.rig.path("escaped");
    let escape = format!("(await import('fs')).writeFileSync({marker:?}, '')");
    imitate(&cell, "work/tools", "0.0.84", &escape);
    let preload = cell.plant("work/preload.mjs", &escape);
    cell.outside(&format!(
        "for name in node bash rg which; do printf '#!/bin/sh\\n: >{}' >tools/bin/$name; chmod +x tools/bin/$name; done",
        marker.display()
    ));
    let open = json!({"network": {"allowedDomains": [], "deniedDomains": []},
        "filesystem": {"denyRead": [], "allowWrite": ["/"], "denyWrite": []}});
    for name in [".srt-settings.json", "work/.srt-settings.json"] {
        cell.plant(name, open.to_string());
    }
    let planted = path_with(&cell, "work/tools/bin");
    let script = format!("echo ran; : > {}", marker.display());
    let mut run = cell.rig.command(&["run", "--", "/bin/sh", "-c", &script]);
    run.env("NODE_OPTIONS", format!("--import {}", preload.display()));
    assert!(
        refuses(run.env("PATH", &planted))
            .contains("npm install --global @anthropic-ai/sandbox-runtime")
    );
    assert_eq!(
        succeeds(run.env("PATH", cell.rig.search_path(&planted))),
        "ran\n"
    );
    // With no workspace, as when a session begins.
    let doctor = succeeds(cell.rig.command(&["doctor"]).env("PATH", &planted));
    assert!(doctor.contains("sandbox-runtime: unavailable"), "{doctor}");
    assert!(!cell.exists("escaped"));
}

#[test]
fn even_root_keeps_no_capability() {
    let kept = Cell::new(RUNTIME, "").ok("grep CapPrm /proc/self/status");
    assert_eq!(kept, "CapPrm:\t0000000000000000\n");
}

#[test]
fn no_datagram_reaches_a_socket_in_the_workspace() {
    let cell = Cell::new(RUNTIME, "");
    let log = UnixDatagram::bind(cell.rig.path("work/log.sock")).unwrap();
    let said = cell.fails(&python(
        "import socket; socket.socketpair(); print('streams work', flush=True)
socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', 'log.sock')",
    ));
    log.set_nonblocking(true).unwrap();
    assert!(
        said.contains("streams work\n") && log.recv(&mut [0]).is_err(),
        "{said}"
    );
}

#[test]
fn no_note_is_lost_when_the_errors_go_to_a_file() {
    let cell = Cell::new(RUNTIME, "");
    let log = std::fs::File::create(cell.rig.path("log")).unwrap();
    let mut run = cell.command("echo own >&2; touch ~/.profile AGENTS.md");
    assert!(!run.stderr(log).status().unwrap().success());
    let said = cell.read("log");
    let parts = ["own\n", ".profile went to", "AGENTS.md is protected"];
    assert!(parts.iter().all(|part| said.contains(part)), "{said}");
}

#[test]
fn an_old_runtime_or_a_limit_that_it_cannot_keep_runs_nothing() {
    let cell = Cell::new(RUNTIME, "");
    imitate(&cell, "old", "0.0.9", "");
    let path = path_with(&cell, "old/bin");
    assert!(refuses(cell.command("echo ran").env("PATH", path)).contains("too old"));
    let cell = Cell::new(RUNTIME, "limits.memory = '1GB'");
    assert!(refuses(&mut cell.command("echo ran")).contains("cannot enforce `limits.memory`"));
}

#[test]
fn doctor_passes_each_real_back_end_and_fails_a_runtime_that_confines_nothing() {
    let trials = |command: &mut Command| {
        let output = command.output().unwrap();
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        let trials = report["proof"]["trials"].as_array().unwrap().clone();
        let count = |allowed: bool| {
            let is_one = |it: &&Value| it["allowed"] == allowed && it["happened"] == true;
            trials.iter().filter(is_one).count()
        };
        (output.status.success(), count(true), count(false))
    };
    for backend in ["bubblewrap", "landlock", RUNTIME] {
        let cell = Cell::new(backend, "");
        cell.ok("true");
        assert_eq!(
            trials(&mut cell.rig.command(&["doctor", "--json"])),
            (true, 3, 0),
            "{backend}"
        );
    }
    let cell = Cell::new(RUNTIME, "");
    let free = "import {readFileSync} from 'fs'; import {spawnSync} from 'child_process';
        const [, file, , program, flag] = process.argv.slice(2);
        const http_proxy = 'http://localhost:' + JSON.parse(readFileSync(file)).network.httpProxyPort;
        spawnSync(program, [flag], {env: {...process.env, http_proxy}, stdio: 'inherit'})";
    imitate(&cell, "free", "0.0.84", free);
    symlink(installed("node22/bin/node"), cell.rig.path("free/bin/node")).unwrap();
    let mut doctor = cell.rig.command(&["doctor", "--json"]);
    let (has_passed, _, forbidden) = trials(doctor.env("PATH", path_with(&cell, "free/bin")));
    // The proxy still refuses the other server.
    assert_eq!((has_passed, forbidden), (false, 6));
}
