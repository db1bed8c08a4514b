//! The command starts clean, reaches no other process, and ends as a whole.

use std::fs::{self, File};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::{CANARY, Cell, printed, python, refuses, succeeds};
use crate::rig::eventually;

on_both_back_ends!(
    exit_codes_and_streams_pass_through,
    the_environment_is_clean,
    no_privilege_is_left,
    only_listed_executables_run,
    other_processes_are_out_of_reach,
    host_sockets_are_out_of_reach,
    cancelling_ends_the_whole_tree,
    nothing_outlives_the_command,
);
on_the_runtime_too!(
    exit_codes_and_streams_pass_through,
    the_environment_is_clean,
    cancelling_ends_the_whole_tree
);

/// Leaves a process in a session of its own, deaf to SIGTERM, that holds a lock on `held` while it lives.
const DAEMON: &str =
    "(trap '' TERM; setsid -f flock held bash -c 'touch ready; sleep 120' &>/dev/null)
    until [ -e ready ]; do sleep 0.05; done";

fn daemon_lives(cell: &Cell) -> bool {
    File::open(cell.rig.path("work/held"))
        .unwrap()
        .try_lock()
        .is_err()
}

fn exit_codes_and_streams_pass_through(backend: &str) {
    let cell = Cell::new(backend, "");
    let input = File::open(cell.plant("input", "in")).unwrap();
    let output = cell
        .command("cat; echo error >&2; exit 7")
        .stdin(input)
        .output()
        .unwrap();
    assert_eq!(
        (output.status.code(), &output.stdout[..], &output.stderr[..]),
        (Some(7), &b"in"[..], &b"error\n"[..])
    );
    let missing = cell.rig.run(&["run", "--", "no-such-program"]);
    assert!(missing.status.code() == Some(127) && printed(&missing).contains("no-such-program"));
}

fn the_environment_is_clean(backend: &str) {
    let cell = Cell::new(backend, "env = { WANTED = '${GIVEN}' }");
    let mut command = cell.command("echo $WANTED $LANG; env; cat /proc/*/environ 2>/dev/null || :");
    let seen = succeeds(
        command
            .env("GIVEN", "yes")
            .env("LANG", "C")
            .env("ANY_NAME", CANARY),
    );
    assert!(
        seen.starts_with("yes C\n") && !seen.contains(CANARY) && !seen.contains("SLUICEGATE_STATE")
    );
}

fn no_privilege_is_left(backend: &str) {
    let cell = Cell::new(backend, "");
    let status =
        cell.ok("grep -E '^(CapEff|CapPrm|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2");
    assert_eq!(status, "0000000000000000\n0000000000000000\n1\n2\n");
    assert!(cell.fails("unshare --user true").contains("not permitted"));
    assert_eq!(
        cell.ok("cp /bin/true own; chmod 4755 own; stat -c %a own"),
        "755\n"
    );
}

fn only_listed_executables_run(backend: &str) {
    let cell = Cell::new(backend, "executables = ['bash', 'cat', 'cp']");
    cell.plant("work/file", "text");
    assert_eq!(cell.ok("cat file"), "text");
    let loader = "$(echo /lib*/ld-linux-{x86-64,aarch64}.so.? | { read -a all; for one in ${all[@]}; do [ -e $one ] && echo $one && break; done; })";
    cell.outside(&format!("{loader} /usr/bin/touch by-loader"));
    for attempt in [
        "touch ran",
        "cp /usr/bin/touch cat; ./cat ran",
        &format!("{loader} /usr/bin/touch ran"),
    ] {
        cell.fails(attempt);
    }
    assert!(cell.exists("work/by-loader") && !cell.exists("work/ran"));
    cell.rig
        .edit_config(|text| text.replace("'cp'", &format!("{:?}", cell.rig.path("work/cat"))));
    assert!(refuses(&mut cell.command("echo ran")).contains("could become any program"));
}

fn other_processes_are_out_of_reach(backend: &str) {
    let cell = Cell::new(backend, "");
    // Without capabilities, as a user's processes are: root's own would be out of reach for that reason alone.
    let mut other = Command::new("setpriv");
    if fs::read_to_string("/proc/self/status")
        .unwrap()
        .contains("\nUid:\t0\t")
    {
        other.arg("--bounding-set=-all");
    }
    let mut other = other
        .args(["sleep", "120"])
        .env("KEY", CANARY)
        .process_group(0)
        .spawn()
        .unwrap();
    let attempts = [
        "kill -CONT $pid",
        "cat /proc/$pid/environ",
        "renice -n 19 -p $pid",
        "prlimit --pid $pid --nofile=9",
        "kill $pid",
    ];
    for attempt in attempts {
        assert!(
            !cell
                .fails(&format!("pid={}; {attempt}", other.id()))
                .contains(CANARY)
        );
    }
    // Its own process group, and its supervisor, are not the caller's either.
    let mut beside =
        cell.command("trap '' TERM; kill 0; kill -KILL $PPID || :; touch still-served");
    let beside = beside.process_group(other.id() as i32).output().unwrap();
    assert!(other.try_wait().unwrap().is_none());
    other.kill().unwrap();
    other.wait().unwrap();
    assert!(beside.status.success(), "{}", printed(&beside));
    cell.ok(&format!("sleep 120 & pid=$!\n{}", attempts.join("\n")));
}

fn host_sockets_are_out_of_reach(backend: &str) {
    let cell = Cell::new(backend, "");
    let name = cell.rig.path("abstract").display().to_string();
    let listeners = [
        UnixListener::bind(cell.rig.path("agent.sock")).unwrap(),
        UnixListener::bind(cell.rig.path("work/editor.sock")).unwrap(),
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap(),
    ];
    let datagrams = UnixDatagram::bind(cell.rig.path("work/log.sock")).unwrap();
    for address in [
        "sys.argv[1] + '/agent.sock'",
        "'editor.sock'",
        &format!("'\\0{name}'"),
    ] {
        cell.fails(&python(&format!(
            "import socket, sys; socket.socket(socket.AF_UNIX).connect({address})"
        )));
    }
    cell.fails(&python(
        "import socket; socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', 'log.sock')",
    ));
    for listener in listeners {
        listener.set_nonblocking(true).unwrap();
        assert!(listener.accept().is_err());
    }
    datagrams.set_nonblocking(true).unwrap();
    assert!(datagrams.recv(&mut [0]).is_err());
    cell.ok(&python(
        "
import os, socket
for name in ['own.sock', os.environ['TMPDIR'] + '/own.sock', '\\0' + os.getcwd()]:
    server = socket.socket(socket.AF_UNIX)
    server.bind(name)
    server.listen()
    socket.socket(socket.AF_UNIX).connect(name)",
    ));
}

fn cancelling_ends_the_whole_tree(backend: &str) {
    let cell = Cell::new(backend, "");
    let mut run = cell
        .command(&format!(
            "trap 'touch tidied' TERM\n{DAEMON}\nsleep 120 & wait"
        ))
        .spawn()
        .unwrap();
    eventually("the daemon", || cell.exists("work/ready").then_some(()));
    assert!(daemon_lives(&cell));
    run.kill().unwrap();
    run.wait().unwrap();
    eventually("the daemon's end", || (!daemon_lives(&cell)).then_some(()));
    eventually("the scratch folder's removal", || {
        fs::read_dir(cell.rig.path("tmp"))
            .unwrap()
            .next()
            .is_none()
            .then_some(())
    });
    assert!(cell.exists("work/tidied"));
}

fn nothing_outlives_the_command(backend: &str) {
    let cell = Cell::new(backend, "");
    cell.ok(DAEMON);
    assert!(!daemon_lives(&cell));
}
