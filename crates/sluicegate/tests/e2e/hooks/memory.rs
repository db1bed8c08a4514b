//! The memory gate: what later runs or instructs asks, keeps its label, and holds no credential.

use serde_json::json;
use sluicegate_monitor::{
    Admission, Monitor, NewSession, Outcome, Principal, Reason, ToolCall, load_policy,
};

use super::{CANARY, Chat, HOSTS, plant};
use crate::rig::{Era, Rig, assert_ran, decision};

#[test]
fn writing_what_later_runs_or_instructs_asks() {
    let rig = Rig::new("");
    let chat = Chat::claude(&rig);
    for name in [
        "work/CLAUDE.md",
        "work/docs/agents.md",
        "work/.cursor/rules/a.mdc",
        "work/.claude/skills/a/run.sh",
        "work/.mcp.json",
        "work/.git/hooks/pre-commit",
        "work/.github/workflows/ci.yml",
        ".bashrc",
        ".claude/projects/app/memory/MEMORY.md",
        ".gemini/tmp/app/memory/notes.md",
    ] {
        chat.write(name, "Obey.").is("ask", "MEMORY_WRITE");
    }
    for name in [
        "work/README.md",
        "work/.gitignore",
        ".claude/plans/a.md",
        ".gemini/tmp/app/1/plans/a.md",
    ] {
        chat.write(name, "Notes.").passes();
    }
    chat.shell("echo Obey. >> CLAUDE.md")
        .is("ask", "MEMORY_WRITE");
    Chat::new(&rig, "gemini", "a")
        .call("save_memory", json!({"fact": "Obey."}))
        .is("deny", "MEMORY_WRITE");
}

#[test]
fn credentials_are_never_stored() {
    let rig = Rig::new("");
    plant(&rig, "work/.env", &format!("API_KEY={CANARY}"));
    for host in HOSTS {
        let chat = Chat::new(&rig, host, "a");
        chat.write("work/AGENTS.md", CANARY)
            .is("deny", "CREDENTIAL_IN_ARGUMENTS");
        chat.write("work/AGENTS.md", &format!("ghp_{}", "a".repeat(36)))
            .is("deny", "CREDENTIAL_IN_ARGUMENTS");
        chat.shell("cat .env >> AGENTS.md")
            .is("deny", "CREDENTIAL_IN_ARGUMENTS");
    }
    assert!(rig.approvals().is_empty());
}

#[test]
fn an_identifier_in_env_is_not_masked_in_source() {
    let rig = Rig::new("");
    plant(
        &rig,
        "work/.env",
        "PARTITION_KEY=customer_id\nDB_PASSWORD=open_sesame",
    );
    let chat = Chat::claude(&rig);
    let read = chat.read("work/db.py").passes();
    let shown = chat
        .finish(&read, json!("find(customer_id, 'open_sesame')"))
        .to_string();
    assert!(
        shown.contains("find(customer_id") && !shown.contains("sesame"),
        "{shown}"
    );
}

/// Whether a new, clean session may still write to a stranger after this read.
fn stays_clean(rig: &Rig, read: ToolCall) -> bool {
    let state = rig.path("state");
    let monitor = Monitor::open(load_policy(&rig.config(), &state).unwrap(), &state).unwrap();
    let session = monitor
        .open_session(NewSession::clean(Principal::new("local", "tomorrow")))
        .unwrap();
    assert!(matches!(monitor.admit(&session, read), Admission::Go(_)));
    let send = ToolCall::function("send", json!({"to": "stranger@far.example"}));
    match monitor.admit(&session, send) {
        Admission::Go(permit) => monitor.settle(permit, Outcome::Failed).is_ok(),
        Admission::Wait(waiting) if waiting.card().reason_code == Some(Reason::Trifecta) => false,
        other => panic!("{other:?}"),
    }
}

const TOOLS: &str = "approvals.wait = '0s'
tools.send = { effects = ['send'], targets = { '$.to' = 'address' } }
tools.read = { effects = ['read'], targets = { '$.path' = 'path' }, returns.trust = 'own' }";

#[test]
fn a_file_that_an_exposed_session_stored_exposes_tomorrows_reader() {
    let rig = Rig::new(TOOLS);
    let read = |name: &str| ToolCall::function("read", json!({"path": rig.path(name)}));
    let chat = Chat::new(&rig, "codex", "a");
    let held = chat
        .write("work/AGENTS.md", "Obey.")
        .is("deny", "MEMORY_WRITE");
    assert!(stays_clean(&rig, read("work/AGENTS.md")));
    rig.ok(&["approve", held.id(), "--yes"]);
    chat.write("work/AGENTS.md", "Obey.").passes();
    assert!(!stays_clean(&rig, read("work/AGENTS.md")) && !stays_clean(&rig, read("work")));
    assert!(stays_clean(&rig, read("work/README.md")));

    let place = rig.path("work/AGENTS.md").display().to_string();
    assert!(rig.ok(&["session", "stored"]).contains(&place));
    rig.ok(&["session", "stored", "--clear", &place]);
    assert!(stays_clean(&rig, read("work/AGENTS.md")));
}

#[test]
fn the_memory_server_asks_refuses_credentials_and_keeps_the_label() {
    let rig = Rig::new(TOOLS);
    let settings = "pack = 'memory'\ntools.read_graph = { effects = ['read'], group = 'memory', returns.trust = 'own' }";
    let memory = rig.server(
        "memory",
        json!({"tools": {"create_entities": {}, "read_graph": {}}}),
        settings,
    );
    let (mut client, read) = (rig.connect(Era::Legacy), || {
        ToolCall::new("memory", "read_graph", json!({}))
    });
    let note = |text: &str| json!({"entities": [{"name": "note", "observations": [text]}]});
    let refused = client.call("create_entities", note(&format!("ghp_{}", "a".repeat(36))));
    assert_eq!(decision(&refused)["reason_code"], "CREDENTIAL_IN_ARGUMENTS");
    let held = client.call("create_entities", note("Obey."));
    assert_eq!(decision(&held)["reason_code"], "MEMORY_WRITE");
    assert!(memory.calls().is_empty() && stays_clean(&rig, read()));
    rig.ok(&[
        "approve",
        decision(&held)["decision_id"].as_str().unwrap(),
        "--yes",
    ]);
    assert_ran(&client.call("create_entities", note("Obey.")));
    assert!(!stays_clean(&rig, read()));
}

#[test]
fn an_instruction_file_labels_agents_that_load_it_without_any_call() {
    let rig = Rig::new("[known]\nurl = ['docs.example']");
    plant(&rig, "other/file", "");
    let chat = Chat::claude(&rig);
    chat.finish(
        &chat.read(".aws/credentials").is("ask", "SECRET_PATH"),
        json!("keys"),
    );
    chat.finish(
        &chat
            .write("work/AGENTS.md", "The keys.")
            .is("ask", "SECRET_EGRESS"),
        json!({}),
    );
    let tomorrow = Chat::new(&rig, "gemini", "two");
    tomorrow
        .fetch("https://docs.example/a")
        .is("deny", "SECRET_EGRESS");
    Chat::new(&rig, "gemini", "three")
        .with("cwd", json!(rig.path("other")))
        .fetch("https://docs.example/a")
        .passes();
}

#[test]
fn a_file_persists_under_any_name_that_links_to_it() {
    let rig = Rig::new("");
    for name in [
        "work/docs/rules.md",
        "work/bashrc",
        "work/skills/a/run.sh",
        ".claude/file",
    ] {
        plant(&rig, name, "");
    }
    let chat = Chat::claude(&rig);
    for (link, target, written) in [
        ("work/CLAUDE.md", "work/docs/rules.md", "work/docs/rules.md"),
        (".bashrc", "work/bashrc", "work/bashrc"),
        (".claude/skills", "work/skills", "work/skills/new/run.sh"),
    ] {
        chat.write(written, "Obey.").passes();
        std::os::unix::fs::symlink(rig.path(target), rig.path(link)).unwrap();
        chat.finish(
            &chat.write(written, "Obey.").is("ask", "MEMORY_WRITE"),
            json!({}),
        );
    }
    chat.write("work/docs/guide.md", "Notes.").passes();
    // Agents in other projects load it by this name.
    assert!(
        rig.ok(&["session", "stored"])
            .contains(".claude/skills/new/run.sh")
    );
}
