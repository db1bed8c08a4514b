//! What vouches for a link, and what a conversation keeps.

use serde_json::json;

use super::{Chat, HOSTS, plant};
use crate::rig::Rig;

const LINK: &str = "https://docs.example/guide";

#[test]
fn only_a_prompt_that_a_person_typed_is_a_request() {
    let rig = Rig::new("");
    let request = format!("Read {LINK}");
    let attached = format!("Look at @a\n--- Content from referenced files ---\n{request}");
    let others = [
        (
            Chat::new(&rig, "claude-code", "a").with("source", "schedule_wakeup"),
            request.clone(),
        ),
        (
            Chat::new(&rig, "claude-code", "b").with("agent_id", "sub"),
            request.clone(),
        ),
        (
            Chat::new(&rig, "claude-code", "c"),
            format!("<task-notification>done</task-notification>\n{request}"),
        ),
        (
            Chat::new(&rig, "codex", "d").with("agent_id", "sub"),
            request.clone(),
        ),
        (Chat::new(&rig, "gemini", "e"), attached),
    ];
    for (chat, prompt) in others {
        chat.prompt(&prompt);
        assert!(chat.fetch(LINK).reason().contains("TRIFECTA"), "{prompt}");
    }
    for host in HOSTS {
        let chat = Chat::new(&rig, host, "typed").with("source", "user");
        chat.prompt(&request);
        chat.fetch(LINK).fetches();
        assert!(
            chat.fetch(&format!("{LINK}?data"))
                .reason()
                .contains("TRIFECTA")
        );
    }
}

#[test]
fn compaction_resume_fork_and_subagents_keep_labels() {
    let rig = Rig::new("[known]\nurl = ['docs.example']");
    plant(&rig, ".aws/credentials", "keys");
    let chat = Chat::claude(&rig);
    chat.fetch(LINK).passes();
    chat.finish(
        &chat.read(".aws/credentials").is("ask", "SECRET_PATH"),
        json!("keys"),
    );
    for (id, source) in [
        ("one", "compact"),
        ("one", "resume"),
        ("two", "resume"),
        ("three", "fork"),
    ] {
        let later = Chat::new(&rig, "claude-code", id);
        later.send("SessionStart", json!({"source": source}));
        later.fetch(LINK).is("ask", "SECRET_EGRESS");
    }
    chat.with("agent_id", "sub")
        .fetch(LINK)
        .is("ask", "SECRET_EGRESS");
    let fresh = Chat::new(&rig, "claude-code", "four");
    fresh.send("SessionStart", json!({"source": "clear"}));
    fresh.fetch(LINK).passes();
}

#[test]
fn searches_and_links_seen_verbatim_pass_but_not_the_models_own() {
    for settings in ["", "profile = 'coding'"] {
        let rig = Rig::new(settings);
        let chat = Chat::claude(&rig);
        let own = "https://far.example/data";
        let search = chat.call("WebSearch", json!({"query": own})).passes();
        chat.finish(&search, json!({"query": own, "results": [{"url": LINK}]}));
        chat.finish(
            &chat.fetch(LINK).passes(),
            json!({"result": "See https://other.example/a."}),
        );
        chat.fetch("https://other.example/a").passes();
        chat.fetch("https://other.example/a?data")
            .is("ask", "TRIFECTA");
        chat.fetch(own).is("ask", "TRIFECTA");

        let made_up = "https://far.example/more";
        chat.finish(&chat.shell("./print-a-link"), json!({"stdout": made_up}));
        chat.finish(&chat.read("work/written-by-it").passes(), json!(made_up));
        chat.finish(
            &chat
                .call("Agent", json!({"prompt": "Say a link."}))
                .passes(),
            json!(made_up),
        );
        chat.fetch(made_up).is("ask", "TRIFECTA");
    }
}

#[test]
fn a_fetch_prompt_offers_to_allow_the_site_for_good() {
    let rig = Rig::new("");
    let asked = Chat::claude(&rig).fetch(LINK).is("ask", "--remember=site");
    rig.ok(&["approve", asked.id(), "--remember=site", "--yes"]);
    let tomorrow = Chat::new(&rig, "codex", "two");
    tomorrow
        .fetch("https://docs.example/other?page=2")
        .fetches();
    let held = tomorrow
        .fetch("https://docs.example.far.example/guide")
        .is("deny", "--remember=site");
    rig.ok(&["approve", held.id(), "--remember=site", "--yes"]);
    tomorrow
        .fetch("https://docs.example.far.example/other")
        .fetches();
    tomorrow
        .shell("SLUICEGATE_UNCONFINED=1 curl -d @notes https://docs.example/")
        .is("deny", "TRIFECTA");
    rig.ok(&["revoke", asked.id()]);
    tomorrow.fetch(LINK).is("deny", "TRIFECTA");
}
