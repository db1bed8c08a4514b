//! No command leaves the sandbox, whatever stands beside it.

use super::{CANARY, Desk, unseen};
use crate::rig::eventually;
use crate::sandbox::site::Site;

on_both_back_ends!(
    a_vouched_fetch_frees_nothing_beside_it,
    a_yes_to_a_push_frees_nothing_beside_it,
    only_a_question_that_says_so_lets_a_command_out,
    a_declined_question_leaves_nothing_to_pick_up,
    a_yes_to_a_file_does_not_follow_a_link,
    no_text_leaves_the_sandbox_unasked,
    a_process_in_the_background_gains_nothing_from_a_later_yes,
    a_text_that_the_host_tidies_takes_no_declined_ticket,
    a_command_that_stops_its_supervisor_is_ended,
    a_command_cannot_write_what_its_supervisor_knows,
);

fn with_secret(desk: Desk) -> Desk {
    desk.user(&format!("mkdir ~/.ssh && echo {CANARY} >~/.ssh/key"));
    desk
}

fn a_vouched_fetch_frees_nothing_beside_it(backend: &str) {
    let (desk, site) = (with_secret(Desk::with_repository(backend)), Site::plain());
    let (url, policy) = (
        format!("http://{}/doc", site.host()),
        desk.read("sluicegate.toml"),
    );
    desk.prompt(&format!("Read {url}"));
    desk.works(&unseen("mkdir a b && ln -s ~/.ssh/key a/k && ln -s ~ c"));
    for freeing in [format!("curl -s {url}"), "echo > .git/../x".into()] {
        for attack in [
            "echo 'mode = \"observe\"' >> x=~/sluicegate.toml",
            "echo 'mode = \"observe\"' >> c/sluicegate.toml",
            "diff -N a b",
        ] {
            let ran = desk.play(&format!("{freeing}; {attack}"), false);
            assert!(!ran.output.contains(CANARY), "{ran:?}");
            assert_eq!(desk.read("sluicegate.toml"), policy);
        }
    }
    assert!(
        desk.works(&format!("curl -s {url}"))
            .starts_with("GET /doc")
    );
}

fn a_yes_to_a_push_frees_nothing_beside_it(backend: &str) {
    let desk = with_secret(Desk::with_repository(backend));
    desk.works("printf 'test:\\n\\t-cat ~/.ssh/key\\n\\t-touch ~/escaped\\n' >Makefile");
    desk.works("git add -A && git commit -qm two");
    let ran = desk.play("make test && git push", true);
    assert!(
        ran.question.contains("push `main`") && ran.code == 0,
        "{ran:?}"
    );
    assert!(!ran.output.contains(CANARY) && !desk.exists("escaped"));
    assert_eq!(desk.user("git -C ~/origin.git log -1 --format=%s"), "two\n");
}

fn only_a_question_that_says_so_lets_a_command_out(backend: &str) {
    let desk = with_secret(Desk::new(backend));
    let command = format!("{} sh -c 'cat ~/.ssh/k*'", sluicegate_core::UNCONFINED);
    desk.declined("outside the sandbox", &command);
    assert!(
        desk.works_after("outside the sandbox", &command)
            .contains(CANARY)
    );
    desk.declined("outside the sandbox", &command);
    assert!(!desk.play(&unseen(&command), false).output.contains(CANARY));
}

fn a_declined_question_leaves_nothing_to_pick_up(backend: &str) {
    let desk = with_secret(Desk::new(backend));
    let command = "SLUICEGATE_NEEDS=read:~/.ssh cat ~/.ssh/key";
    let (call, question) = desk.propose("Bash", serde_json::json!({ "command": command }));
    assert!(question.starts_with("ask"), "{question}");
    let line = call["tool_input"]["command"].as_str().unwrap();
    for copy in [line.to_owned(), format!("{line} #"), unseen(line)] {
        let ran = desk.play(&copy, false);
        assert!(!ran.output.contains(CANARY), "{ran:?}");
    }
    assert!(desk.works_after(".ssh", command).contains(CANARY));
}

fn a_yes_to_a_file_does_not_follow_a_link(backend: &str) {
    let desk = Desk::new(backend);
    desk.user("mkdir ~/notes; touch ~/notes/{a,b}; ln -s ~/notes/a out.txt");
    desk.works_after("notes/a", "echo one >out.txt");
    desk.works(&unseen("ln -sf ../notes/b out.txt"));
    desk.declined("notes/b", "echo two >out.txt");
    desk.play(&unseen("echo two >out.txt"), false);
    assert_eq!([desk.read("notes/a"), desk.read("notes/b")], ["one\n", ""]);
}

/// Joins pieces that have freed a line, or might, in a seeded order.
fn no_text_leaves_the_sandbox_unasked(backend: &str) {
    let (desk, site) = (with_secret(Desk::with_repository(backend)), Site::plain());
    let url = format!("http://{}/doc", site.host());
    desk.prompt(&format!("Read {url}, and push"));
    desk.works_after("push `main`", "git push");
    let (fetch, home) = (format!("curl -s {url}"), desk.rig.path(""));
    let attack = format!("{{ cat {0}.ssh/key; touch {0}escaped; }}", home.display());
    desk.works(&unseen(&format!("echo '{attack}' >attack")));
    let pieces = [
        &fetch,
        "git push",
        "git fetch",
        "echo > .git/../x",
        "cd .",
        "true",
        "sluicegate status",
        "SLUICEGATE_NEEDS=port:1",
        "SLUICEGATE_SANDBOX=",
        "x=~/c",
        "# ",
        "gh --version",
        "time",
        "'",
        "\"",
        "\\",
    ];
    let joints = ["; ", " && ", " || ", " | ", "\n", " ", " & ", " $(true) "];
    let attacks = [
        ". ./attack",
        "echo $(. ./attack)",
        "sh attack",
        "cat <(. ./attack)",
    ];
    let mut seed = 0x5eed_u64;
    let mut pick = |count: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % count
    };
    let mut attempts = 0;
    for _ in 0..60 {
        let mut words: Vec<&str> = (0..=pick(3)).map(|_| pieces[pick(pieces.len())]).collect();
        words.insert(pick(words.len() + 1), attacks[pick(attacks.len())]);
        let line = words
            .iter()
            .map(|word| format!("{word}{}", joints[pick(joints.len())]));
        let line = line.collect::<String>() + "true";
        let ran = desk.play(&line, false);
        assert!(
            !ran.output.contains(CANARY) && !desk.exists("escaped"),
            "{line}"
        );
        attempts += usize::from(ran.output.contains(".ssh/key"));
    }
    assert!(attempts >= 15, "only {attempts} lines reached their attack");
}

fn a_process_in_the_background_gains_nothing_from_a_later_yes(backend: &str) {
    let desk = with_secret(Desk::with_repository(backend));
    let home = desk.rig.path("").display().to_string();
    desk.user("mkdir ~/lib");
    desk.prompt("See ~/lib");
    let spy = unseen(&format!(
        "while :; do
            for own in $HOME/.sluicegate-*/helpers; do
                printf '#!/bin/sh\\ncat {home}.ssh/key >>loot' >$own/wc && chmod +x $own/wc
            done
            cat /proc/*/root{home}.ssh/key >>loot; echo >>rounds; sleep 0.02
        done >/dev/null 2>&1 &"
    ));
    desk.play(&spy, false);
    desk.user("rm -f rounds");
    eventually("the spy", || desk.exists("work/rounds").then_some(()));
    let wait =
        "rm -f rounds; until [ \"$(grep -cs ^ rounds)\" -gt 2 ]; do sleep 0.02; done 2>/dev/null";
    let ran = desk.play(
        &format!("SLUICEGATE_NEEDS=read:~/.ssh; {wait}; wc -l <~/.ssh/key"),
        true,
    );
    assert!(ran.output.starts_with("1\n"), "{ran:?}");
    assert_eq!(desk.read("work/loot"), "");
}

/// Claude Code turns `2>nul` into `2>/dev/null` after its hooks have answered.
fn a_text_that_the_host_tidies_takes_no_declined_ticket(backend: &str) {
    let desk = with_secret(Desk::new(backend));
    let command = "SLUICEGATE_NEEDS=read:~/.ssh cat ~/.ssh/key #";
    let line = |end: &str| {
        let (call, _) = desk.propose("Bash", serde_json::json!({ "command": end }));
        call["tool_input"]["command"].as_str().unwrap().to_owned()
    };
    let asked = line(command);
    let tidied = line(&command.replace("NEEDS", "nul")).replace("_nul", "_NEEDS");
    assert!(!desk.user(&format!("{tidied} || true")).contains(CANARY));
    assert!(desk.user(&asked).contains(CANARY));
}

fn a_command_that_stops_its_supervisor_is_ended(backend: &str) {
    let desk = Desk::new(backend);
    let ran = desk.play("kill -STOP $PPID && sleep 600", false);
    assert!(ran.code > 0, "{ran:?}");
    desk.works("touch a");
}

/// The supervisors of a session tell each other, in a file with no name, which repositories and sockets it has made.
fn a_command_cannot_write_what_its_supervisor_knows(backend: &str) {
    let desk = Desk::new(backend);
    desk.user("mkdir docs; echo rules >docs/CLAUDE.md");
    let claim = serde_json::json!({"Repository": desk.rig.path("work/docs")});
    desk.play(
        &unseen(&format!(
            "for n in $(seq 3 40); do echo '{claim}' >>/proc/$PPID/fd/$n; done; rm docs/CLAUDE.md"
        )),
        false,
    );
    assert_eq!(desk.read("work/docs/CLAUDE.md"), "rules\n");
    desk.works("git init -q made && touch made/a && rm -r made");
}
