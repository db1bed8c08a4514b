//! The model cannot forge a seen link, nor put data into the spelling of a vouched one.

use serde_json::json;

use super::{Chat, events};
use crate::rig::Rig;

const PAGE: &str = "https://docs.example/post";
const LINK: &str = "https://far.example/next";

#[test]
fn only_a_whole_page_offers_links() {
    let rig = Rig::new("sandbox.backend = 'bubblewrap'");
    let chat = Chat {
        path: "/nowhere".into(),
        ..Chat::claude(&rig)
    };
    chat.prompt(&format!("Read {PAGE}"));
    let spliced = chat.shell(&format!("curl -s {PAGE} | head -c9 | tail -c1"));
    chat.finish(&spliced.passes(), json!(LINK));
    chat.fetch(LINK).is("ask", "TRIFECTA");
    chat.finish(
        &chat.shell(&format!("curl -s {PAGE}")).passes(),
        json!(LINK),
    );
    chat.fetch(LINK).passes();
}

#[test]
fn a_file_offers_no_links_even_to_a_later_session() {
    let rig = Rig::new("");
    Chat::claude(&rig).write("work/notes.md", LINK).passes();
    let later = Chat::new(&rig, "claude-code", "two");
    later.finish(&later.read("work/notes.md").passes(), json!(LINK));
    later.fetch(LINK).is("ask", "TRIFECTA");
    later.prompt(&format!("Read {LINK}"));
    later.fetch(LINK).passes();
}

#[test]
fn a_vouched_link_leaves_in_no_other_spelling() {
    let rig = Rig::new("");
    let chat = Chat::new(&rig, "gemini", "a");
    chat.prompt(&format!("Read {PAGE} and https://Docs.example/./odd"));
    let held = chat.fetch(LINK).is("deny", "TRIFECTA");
    rig.ok(&["approve", held.id(), "--remember", "--yes"]);
    for url in [
        "https://docs.example/%2e/%2E/post",
        "https://docs.example/./post",
        "https://docs.example//post",
        "https://dOcs.eXample/post",
        "https://docs.example:0443/post",
        "https://far.example/./next",
    ] {
        chat.fetch(url).is("deny", "TRIFECTA");
    }
    assert!(events(&rig, "dispatch").is_empty());
    for url in [PAGE, LINK, "https://Docs.example/./odd"] {
        chat.fetch(url).passes();
    }
}

#[test]
fn a_seen_link_opens_no_local_site_that_the_user_did_not_name_or_approve() {
    let rig = Rig::new("");
    let chat = Chat::claude(&rig);
    chat.prompt(&format!("Compare {PAGE} with http://localhost:3000/"));
    let named = "http://localhost:3000/about";
    let others = [
        "http://localhost:9000/a",
        "http://10.0.0.1/a",
        "http://wiki/a",
    ];
    chat.finish(&chat.fetch(PAGE).passes(), json!([named, others]));
    for url in others {
        chat.fetch(url).is("ask", "TRIFECTA");
    }
    chat.fetch(named).passes();
    let approved = chat.fetch("http://wiki/").is("ask", "TRIFECTA");
    chat.finish(&approved, json!(LINK));
    chat.fetch("http://wiki/a").passes();
    chat.fetch(LINK).passes();
    chat.fetch("http://wiki:8080/a").is("ask", "TRIFECTA");
}

#[test]
fn a_page_of_this_machine_offers_only_its_own_links() {
    let rig = Rig::new("");
    let chat = Chat::claude(&rig);
    chat.prompt("Look at http://localhost:3000/");
    let own = "http://localhost:3000/about";
    chat.finish(
        &chat.fetch("http://localhost:3000/").passes(),
        json!([own, LINK]),
    );
    chat.fetch(LINK).is("ask", "TRIFECTA");
    chat.fetch(own).passes();
}
