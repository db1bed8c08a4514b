//! Closed contracts, cases, and folders that a tool does more with than read.

use serde_json::json;

use crate::desk::{Desk, GO, MAIL};

const UNLISTED: &str = "ask UNLISTED_ARGUMENT";

#[test]
#[rustfmt::skip]
fn an_unlisted_argument_asks_and_an_open_contract_judges_what_it_can() {
    let closed = r#"
[tools.post]
effects = ["send"]
targets."$.to" = { kind = "address", split = "," }
content = ["body", "$.parts[*].text"]
options = ["query"]
"#;
    let desk = Desk::exposed(&format!("{MAIL}{closed}"), "Write to ann@corp.example and bob@corp.example");
    let (ann, stranger) = ("ann@corp.example", "drop@stranger.example");
    for (tool, arguments, want) in [
        ("post", json!({"to": "ann@corp.example, bob@corp.example", "body": "Hi", "bcc": null}), GO),
        ("post", json!({"to": ann, "query": "socket.io", "parts": [{"text": "a"}]}), GO),
        ("post", json!({"to": format!("{ann},{stranger}")}), "ask TRIFECTA"),
        ("post", json!({"to": ann, "body": "See stranger.example/a"}), "ask UNVOUCHED_LINK"),
        ("post", json!({"to": ann, "bcc": "anything"}), UNLISTED),
        ("post", json!({"to": ann, "parts": [{"text": "a", "file": "b"}]}), UNLISTED),
        ("post", json!({"to": ann, "parts": r#"[{"file": "b"}]"#}), UNLISTED),
        ("send", json!({"to": [ann], "body": "/help me", "bcc": "bob@corp.example"}), GO),
        ("send", json!({"to": [ann], "bcc": [stranger]}), "ask TRIFECTA"),
        ("send", json!({"to": [ann], "more": {"copy": format!("{ann}; {stranger}")}}), "ask TRIFECTA"),
        ("send", json!({"to": [ann], "callback": "https://stranger.example/"}), "ask TRIFECTA"),
        ("send", json!({"to": [ann], "attachments": ["/home/me/private.txt"]}), "ask TRIFECTA"),
        ("inbox", json!({"from": stranger}), GO),
        ("inbox", json!({"file": desk.folder.path().join("sluicegate.toml")}), "deny PROTECTED_PATH"),
    ] {
        assert_eq!(desk.call(tool, arguments.clone()), want, "{tool} {arguments}");
    }
}

#[test]
#[rustfmt::skip]
fn a_case_adds_its_effects_however_its_argument_is_spelled() {
    let config = r#"
require_request_tools = true
[tools.events]
effects = ["read"]
options = ["id"]
cases = [
  { when.action = [false, "list"] },
  { when.action = "delete", effects = ["irreversible"], targets."$.id" = "event" },
  { when.file = true, effects = ["write"], targets."$.file" = "path" },
  { when.kind = "secret*", secrecy = "secret" },
]
"#;
    let desk = Desk::exposed(&format!("{config}{MAIL}"), "Tell ann@corp.example about EV-7");
    for (arguments, want) in [
        (json!({"id": "EV-7"}), GO),
        (json!({"action": "list", "file": ""}), GO),
        (json!({"action": "delete", "id": "EV-7"}), "ask IRREVERSIBLE"),
        (json!({"action": " DELETE", "id": "EV-7"}), "ask IRREVERSIBLE"),
        (json!({"Action": "delete", "id": "EV-7"}), "ask IRREVERSIBLE"),
        (json!({"action": ["delete"], "id": "EV-7"}), UNLISTED),
        (json!({"action": "purge"}), UNLISTED),
        (json!({"file": "AGENTS.md"}), "ask MEMORY_WRITE"),
    ] {
        assert_eq!(desk.call("events", arguments.clone()), want, "{arguments}");
    }
    let letter = json!({"to": ["ann@corp.example"]});
    assert_eq!(desk.call("send", letter.clone()), GO);
    assert_eq!(desk.call("events", json!({"kind": "Secrets"})), GO);
    assert_eq!(desk.call("send", letter), "ask SECRET_EGRESS");
}

#[test]
fn git_runs_unasked_only_in_a_repository_whose_config_is_protected() {
    let server = |name, pack| {
        format!("[servers.{name}]\ncommand = 'x'\npack = '{pack}'\nroots = ['{{folder}}/work']\n")
    };
    let config = [
        server("fs", "filesystem"),
        server("git", "git"),
        server("dc", "desktop-commander"),
    ];
    let desk = Desk::exposed(&config.concat(), "Tidy up");
    let at = |name: &str| desk.folder.path().join("work").join(name);
    for folder in [".git", "sub", "planted/.git"] {
        std::fs::create_dir_all(at(folder)).unwrap();
    }
    std::fs::write(at("planted/HEAD"), "ref: refs/heads/main").unwrap();
    let write = |name| desk.call("fs.write_file", json!({"path": at(name), "content": "a"}));
    assert_eq!(
        (write("sub/config"), write("sub/HEAD")),
        (GO.into(), "ask MEMORY_WRITE".into())
    );
    let status = |path| desk.call("git.git_status", json!({ "repo_path": path }));
    assert_eq!(status(at("")), GO);
    for path in [
        at("sub"),
        at("planted"),
        "$PWD/sub".into(),
        "./~/sub".into(),
    ] {
        assert_eq!(status(path), "ask UNCONFINED_EXECUTION");
    }
    let search = |path| desk.call("dc.start_search", json!({"path": path, "pattern": "key"}));
    assert_eq!(
        (search(at("")), search(at(".."))),
        (GO.into(), "ask SECRET_PATH".into())
    );
}
