//! What lasts from one command to the next.

use std::fs;
use std::net::TcpListener;

use serde_json::json;

use super::{Desk, unseen};
use crate::rig::eventually;

on_both_back_ends!(
    temporary_files_last_and_the_file_tools_share_them,
    a_server_in_the_background_is_reached_and_ends_with_the_session,
    a_server_is_shown_to_the_user_after_a_yes,
    cd_lasts_however_it_is_written,
    no_link_is_swapped_in_while_a_file_tool_runs,
    taking_back_a_git_command_puts_no_link_under_a_file_tool,
);

fn temporary_files_last_and_the_file_tools_share_them(backend: &str) {
    let desk = Desk::new(backend);
    let name = format!("/tmp/note-{backend}-{}", std::process::id());
    let place = |tool: &str, path: &str| {
        let (call, question) = desk.propose(tool, json!({"file_path": path, "content": ""}));
        assert_eq!(question, "");
        call["tool_input"]["file_path"].as_str().unwrap().to_owned()
    };
    desk.works(&format!("echo one >{name}"));
    let real = place("Read", &name);
    assert_eq!(fs::read_to_string(&real).unwrap(), "one\n");
    fs::write(place("Write", &format!("{name}.sh")), "echo two").unwrap();
    assert_eq!(
        desk.works(&format!("cat {name}; sh {name}.sh")),
        "one\ntwo\n"
    );
    let made = desk.works("file=$(mktemp); echo three >$file; echo $file");
    assert_eq!(desk.works(&format!("cat {made}")), "three\n");
    let outside = format!("{} cat {name}", sluicegate_core::UNCONFINED);
    assert_eq!(desk.works_after("outside the sandbox", &outside), "one\n");
    assert!(fs::metadata(&name).is_err());

    desk.end_session();
    assert!(fs::metadata(real).is_err());
    assert_eq!(desk.play(&format!("cat {name}"), false).code, 1);
}

fn a_server_in_the_background_is_reached_and_ends_with_the_session(backend: &str) {
    let desk = Desk::new(backend);
    let start = "echo page >page; python3 -u -m http.server 0 >log 2>&1 & echo $! >pid";
    let port = || {
        eventually("the server", || {
            let log = fs::read_to_string(desk.rig.path("work/log")).ok()?;
            Some(log.split_once(" port ")?.1.split_once(' ')?.0.to_owned())
        })
    };
    desk.works(start);
    let fetch = format!("curl -sS localhost:{}/page", port());
    assert_eq!(desk.works(&fetch), "page\n");
    desk.works(
        "kill $(cat pid); while kill -0 $(cat pid) 2>/dev/null; do sleep 0.05; done; rm log",
    );
    let ran = desk.play(&fetch, false);
    assert!(
        ran.code == 7 && !ran.output.contains("Sluicegate"),
        "{ran:?}"
    );

    desk.works("flock held sh -c 'touch begun; sleep 600' >/dev/null 2>&1 &");
    eventually("the lock", || desk.exists("work/begun").then_some(()));
    desk.user("! flock -n held true");
    desk.end_session();
    desk.user("flock -w 60 held true");
}

fn a_server_is_shown_to_the_user_after_a_yes(backend: &str) {
    let desk = Desk::new(backend);
    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let (fetch, wait) = (
        format!("curl -s localhost:{port}/page"),
        "--retry 60 --retry-connrefused --retry-delay 1",
    );
    let start =
        format!("echo page >page; python3 -m http.server {port} >/dev/null 2>&1 & {fetch} {wait}");
    let asking = format!("SLUICEGATE_NEEDS=serve:{port}; {start}");
    desk.declined("your browser", &asking);
    // Under Landlock there is only the machine's loopback.
    if backend == "bubblewrap" {
        desk.works(&start);
        desk.user(&format!("! {fetch}"));
        desk.end_session();
    }
    desk.works_after("your browser", &asking);
    assert_eq!([desk.user(&fetch), desk.works(&fetch)], ["page\n"; 2]);
}

fn cd_lasts_however_it_is_written(backend: &str) {
    let desk = Desk::new(backend);
    desk.works("mkdir -p 'a b/c'");
    for command in [
        "cd 'a b/c'".into(),
        "cd a*; cd \"$(ls)\"".into(),
        "pushd 'a b/c'".into(),
        "d='a b'; if true; then builtin cd \"$d/c\"; fi".into(),
        "go() { cd 'a b/c'; }; go".into(),
        unseen("cd 'a b/c'"),
    ] {
        desk.works(&command);
        assert!(desk.works("pwd").ends_with("work/a b/c\n"), "{command}");
        desk.works("cd ../..; (cd a*)");
        assert!(desk.works("pwd").ends_with("work\n"));
    }
}

fn no_link_is_swapped_in_while_a_file_tool_runs(backend: &str) {
    let desk = Desk::new(backend);
    desk.works("mkdir src && touch src/a");
    let (mut call, _) = desk.propose("Read", json!({"file_path": desk.rig.path("work/src/a")}));
    for swap in ["ln -sf ~/.ssh/key src/a", "mv src old && ln -s ~/.ssh src"] {
        let ran = desk.play(&unseen(swap), false);
        assert!(ran.code > 0 && ran.output.contains("Sluicegate"), "{ran:?}");
    }
    assert_eq!(desk.user("find . -type l"), "");
    call["tool_response"] = json!("");
    desk.send("PostToolUse", call);
    desk.works("ln -sf ../b src/a");
}

fn taking_back_a_git_command_puts_no_link_under_a_file_tool(backend: &str) {
    let desk = Desk::new(backend);
    desk.works(&unseen(
        "ln -s ~/.ssh/key a; cp /usr/bin/python3 git
        ./git -c \"import os, time
os.unlink('a'); open('a', 'w')
while not os.path.exists('go'): time.sleep(0.02)
open('CLAUDE.md', 'a')\" >log 2>&1 &",
    ));
    let file = desk.rig.path("work/a");
    eventually("the file", || {
        file.symlink_metadata().ok().filter(|it| it.is_file())
    });
    assert_eq!(desk.propose("Read", json!({ "file_path": file })).1, "");
    desk.user("touch go");
    eventually("the refusal", || desk.read("work/log").find("Read-only"));
    assert!(!file.is_symlink());
}
