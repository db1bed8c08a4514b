//! A session's resident process answers as the hook itself would, and nothing depends on its being there.

use std::fs;
use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use super::{CANARY, Chat, events, feed, plant};
use crate::init::said;
use crate::rig::{Rig, eventually};

const LINK: &str = "https://elsewhere.example/page";

fn folder(rig: &Rig) -> PathBuf {
    let sessions = fs::read_dir(rig.path("state/sandboxes")).unwrap();
    let mut folders = sessions.map(|it| it.unwrap().path());
    folders.find(|it| it.join("session.json").exists()).unwrap()
}

/// The residents of this rig, as folders of `/proc`.
fn residents(rig: &Rig) -> Vec<PathBuf> {
    let own = format!("--resident\0{}/", rig.path("state").display());
    let all = fs::read_dir("/proc").unwrap().flatten().map(|it| it.path());
    all.filter(|it| fs::read_to_string(it.join("cmdline")).is_ok_and(|line| line.contains(&own)))
        .collect()
}

fn open_files(process: &std::path::Path) -> Vec<PathBuf> {
    let descriptors = fs::read_dir(process.join("fd")).into_iter().flatten();
    Vec::from_iter(descriptors.flatten().flat_map(|it| it.path().read_link()))
}

/// Reads until a resident has answered, which it shows by having the state open.
fn answering(chat: &Chat) -> PathBuf {
    eventually("a resident to answer", || {
        chat.read("work/a.txt").passes();
        let [only] = residents(chat.rig).try_into().ok()?;
        let database = chat.rig.path("state/sluicegate.db");
        open_files(&only).contains(&database).then_some(only)
    })
}

fn expose(chat: &Chat) {
    plant(chat.rig, "work/a.txt", "a");
    chat.finish(&chat.read("work/a.txt").passes(), json!("a"));
}

#[test]
fn one_resident_answers_a_session_and_ends_with_it() {
    let rig = Rig::new("");
    let chat = Chat::claude(&rig);
    expose(&chat);
    let first = answering(&chat);
    chat.fetch(LINK).is("ask", "");
    chat.prompt(&format!("Read {LINK}"));
    chat.fetch(LINK).passes();
    assert_eq!(residents(&rig), [first]);

    chat.send("SessionEnd", json!({}));
    eventually("it to leave", || residents(&rig).is_empty().then_some(()));
    rig.ok(&["audit", "verify"]);
}

#[test]
fn a_change_of_config_or_of_variables_holds_for_the_next_event() {
    let rig = Rig::new("");
    let chat = Chat::claude(&rig);
    answering(&chat);
    let rule = "[[rules]]\nname = 'none'\ntools = ['*']\nthen = 'deny'\n";
    rig.edit_config(|text| text + rule);
    chat.read("work/a.txt").is("deny", "");
    rig.edit_config(|text| text.replace(rule, "nonsense"));
    let prompt = chat.event("UserPromptSubmit", json!({"prompt": "Go on"}));
    let blocked = chat.feed(prompt.to_string().as_bytes());
    assert_eq!(blocked.status.code(), Some(2));
    assert!(said(&blocked).contains("sluicegate.toml:3"), "{blocked:?}");
    rig.edit_config(|text| text.replace("nonsense", ""));

    for (value, is_masked) in [("other-value-3f9a71c2", false), (CANARY, true)] {
        answering(&chat);
        let mut result = chat.read("work/a.txt").call;
        result["tool_response"] = json!(CANARY);
        let result = chat.event("PostToolUse", result).to_string();
        let mut hook = rig.command(&["hook", "claude-code"]);
        let shown = said(&feed(hook.env("API_TOKEN", value), result.as_bytes()));
        assert_eq!(shown.contains("updatedToolOutput"), is_masked, "{shown}");
    }
}

#[test]
fn hooks_go_on_beside_a_resident_that_is_busy_stopped_or_killed() {
    let rig = Rig::new("");
    let chat = Chat::claude(&rig);
    let decided_by = |work: &dyn Fn()| {
        let before = events(&rig, "decision").len();
        work();
        events(&rig, "decision").len() - before
    };
    let write = || drop(chat.write("work/b.txt", "b").passes());
    answering(&chat);
    let side_by_side = || std::thread::scope(|scope| (0..6).for_each(|_| drop(scope.spawn(write))));
    assert_eq!(decided_by(&side_by_side), 6);

    for signal in ["STOP", "KILL"] {
        let old = answering(&chat);
        let send = |signal: &str| {
            let line = format!("kill -{signal} {}", old.file_name().unwrap().display());
            Command::new("sh").args(["-c", &line]).output().unwrap();
        };
        let decided = decided_by(&|| {
            send(signal);
            let is_still = |stat: String| stat.contains(") T") || stat.contains(") Z");
            eventually("the signal", || {
                (fs::read_to_string(old.join("stat")).map_or(true, is_still)).then_some(())
            });
            write();
            send("CONT");
            eventually("it to leave", || {
                (!residents(&rig).contains(&old)).then_some(())
            });
        });
        assert_eq!(decided, 1);
    }
}

#[test]
fn a_resident_that_ends_with_an_event_in_hand_blocks_that_call() {
    let rig = Rig::new("");
    let chat = Chat::claude(&rig);
    chat.send("SessionStart", json!({"source": "startup"}));
    let listener = UnixListener::bind(folder(&rig).join("hooks")).unwrap();
    let dying = std::thread::spawn(move || {
        let (mut hook, _) = listener.accept().unwrap();
        hook.write_all(&[0; 16]).unwrap();
        hook.read_to_end(&mut Vec::new()).unwrap();
        hook.write_all(br#"{"Answered":nul"#).unwrap();
    });
    let call = json!({"tool_name": "Read", "tool_input": {"file_path": rig.path("work/a.txt")}});
    let blocked = chat.feed(chat.event("PreToolUse", call).to_string().as_bytes());
    dying.join().unwrap();
    assert_eq!(blocked.status.code(), Some(2));
    assert!(said(&blocked).contains("try again") && blocked.stdout.is_empty());
    assert!(events(&rig, "decision").is_empty());
    chat.read("work/a.txt").passes();
}

#[test]
fn a_process_that_only_connects_cannot_speak_for_the_user() {
    let rig = Rig::new("");
    let chat = Chat::claude(&rig);
    expose(&chat);
    answering(&chat);
    let words = format!("Read {LINK}");
    let forged = chat.event("UserPromptSubmit", json!({"prompt": words}));
    let mut stranger = UnixStream::connect(folder(&rig).join("hooks")).unwrap();
    stranger.write_all(forged.to_string().as_bytes()).unwrap();
    stranger.shutdown(Shutdown::Write).unwrap();
    let mut told = Vec::new();
    stranger.read_to_end(&mut told).unwrap();
    assert_eq!(&told[16..], br#""Declined""#);
    chat.fetch(LINK).is("ask", "");

    chat.prompt(&words);
    chat.fetch(LINK).passes();
}

#[test]
fn a_resident_holds_nothing_that_its_hook_was_given() {
    let rig = Rig::new("");
    let chat = Chat::claude(&rig);
    chat.send("SessionStart", json!({"source": "startup"}));
    let hook = rig.command(&["hook", "claude-code"]);
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", r#"exec "$@" 9>given"#, "sh"]);
    shell.arg(hook.get_program()).args(hook.get_args());
    let variables = hook.get_envs().map(|(name, value)| (name, value.unwrap()));
    shell.env_clear().envs(variables).current_dir(rig.path(""));
    let prompt = chat.event("UserPromptSubmit", json!({"prompt": "Hello"}));
    let output = feed(&mut shell, prompt.to_string().as_bytes());
    assert!(output.status.success(), "{output:?}");
    let files = open_files(&eventually("a resident", || residents(&rig).pop()));
    assert!(files.len() >= 3, "{files:?}");
    let is_given =
        |file: &PathBuf| file.ends_with("given") || file.to_string_lossy().starts_with("pipe:");
    assert!(!files.iter().any(is_given), "{files:?}");
}

#[test]
fn a_resident_leaves_files_that_have_changed_to_a_new_process() {
    let rig = Rig::new("");
    let chat = Chat::claude(&rig);
    answering(&chat);
    fs::remove_file(rig.path("state/sluicegate.mark")).unwrap();
    chat.read("work/a.txt").passes();
    assert!(rig.path("state/sluicegate.mark").exists());
}

#[test]
fn hooks_whose_variables_all_differ_start_no_residents() {
    let rig = Rig::new("");
    let mut chat = Chat::claude(&rig);
    answering(&chat);
    for _ in 0..3 {
        chat.path.push_str(":/nowhere");
        chat.read("work/a.txt").passes();
    }
    eventually("it to leave", || residents(&rig).is_empty().then_some(()));
    assert!(!folder(&rig).join("hooks").exists());
    answering(&chat);
}

#[test]
fn a_projects_links_to_the_database_take_no_lock_away() {
    let rig = Rig::new("");
    let chat = Chat::claude(&rig);
    let resident = answering(&chat);
    fs::create_dir(rig.path("work/.claude")).unwrap();
    for (link, file) in [
        (".claude/settings.json", "sluicegate.db"),
        (".claude/settings.local.json", "sluicegate.db-shm"),
        (".env", "sluicegate.db-shm"),
    ] {
        let link = rig.path("work").join(link);
        std::os::unix::fs::symlink(rig.path("state").join(file), link).unwrap();
    }
    // A command has the hook read Claude Code's rules.
    chat.shell("ls").confined();
    let details = fs::read_dir(resident.join("fdinfo")).unwrap().flatten();
    let details = details.flat_map(|it| fs::read_to_string(it.path()));
    let locked = details.filter(|text| text.lines().any(|it| it.contains("ADVISORY  READ")));
    assert_eq!(locked.count(), 2);
}

#[test]
fn pruned_text_does_not_stay_in_the_files_that_a_resident_holds_open() {
    let rig = Rig::new("[audit]\nkeep = '1s'");
    let chat = Chat::claude(&rig);
    answering(&chat);
    let is_stored = || {
        let files = ["state/sluicegate.db", "state/sluicegate.db-wal"];
        let bytes = files.map(|it| fs::read(rig.path(it)).unwrap()).concat();
        bytes
            .windows(CANARY.len())
            .any(|it| it == CANARY.as_bytes())
    };
    chat.prompt(CANARY);
    assert!(is_stored());
    chat.prompt("Go on");
    eventually("the prompt to be erased", || {
        std::thread::sleep(std::time::Duration::from_millis(600));
        expose(&chat);
        (!is_stored()).then_some(())
    });
}
