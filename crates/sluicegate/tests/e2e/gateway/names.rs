//! Tools keep their names unless they clash, and a name never changes its meaning.

use serde_json::json;

use super::echo;
use crate::rig::{Client, Era, Rig, assert_ran, decision};

#[test]
fn only_a_clash_gets_a_prefix_and_it_fits_64_characters() {
    let long = "t".repeat(62);
    let rig = Rig::new("");
    let first = rig.reader(
        "first",
        json!({"tools": {"echo": {}, "own": {}, &long: {}}}),
        "",
    );
    let second = rig.reader("second", json!({"tools": {"echo": {}, &long: {}}}), "");
    let mut client = rig.connect(Era::Legacy);
    let names = client.tool_names();
    assert_eq!(
        [&names[0], &names[1], &names[3]],
        ["first_echo", "own", "second_echo"]
    );
    assert!(names[2].starts_with("first_t") && names[4].starts_with("second_t"));
    assert!(names.iter().all(|name| name.len() <= 64));

    assert_eq!(
        client.error("tools/call", json!({"name": "echo"}))["code"],
        -32602
    );
    assert_ran(&client.call(&names[4], json!({})));
    assert_eq!(second.calls()[0]["name"], long);
    assert!(first.calls().is_empty());
}

#[test]
fn names_stay_when_another_server_is_lost() {
    let rig = Rig::new("");
    rig.reader("a", echo(), "");
    let b = rig.reader(
        "b",
        json!({"tools": {"echo": {"steps": [{"exit": 1}]}}}),
        "",
    );
    let mut client = rig.connect(Era::Legacy);
    assert_eq!(client.tool_names(), ["a_echo", "b_echo"]);

    b.edit(|script| script["on_start"] = json!([{"exit": 1}]));
    client.call("b_echo", json!({}));
    client.message("notifications/tools/list_changed");
    assert_eq!(client.tool_names(), ["a_echo"]);
    assert_ran(&client.call("a_echo", json!({})));
    assert_eq!(rig.connect(Era::Legacy).tool_names(), ["a_echo"]);
}

#[test]
fn a_server_cannot_take_over_a_name_later() {
    let rig = Rig::new("");
    let grabber = rig.reader("a", json!({"tools": {"own": {}}}), "");
    let owner = rig.reader("b", echo(), "");
    let mut client = rig.connect(Era::Legacy);
    assert_eq!(client.tool_names(), ["own", "echo"]);
    grabber.edit(|script| script["tools"]["echo"] = json!({}));
    assert_eq!(client.tool_names(), ["own", "a_echo", "echo"]);
    assert_ran(&client.call("echo", json!({})));
    assert_eq!((grabber.calls().len(), owner.calls().len()), (0, 1));
}

#[test]
fn one_server_can_be_split_in_two_with_different_keys() {
    let rig = Rig::new("");
    let script = json!({"tools": {"read_mail": {}, "list_drafts": {}, "purge": {}}});
    let server = rig.reader(
        "reading",
        script,
        "include = ['read_*']\nenv = { SCOPE = 'read' }",
    );
    let second = "include = ['*']\nexclude = ['read_*', 'purge']\nenv = { SCOPE = 'draft' }\n\
                  tools.list_drafts.effects = ['read']";
    rig.edit_config(|text| format!("{text}[servers.drafting]\n{}\n{second}", server.launch()));
    let mut client = rig.connect(Era::Legacy);
    assert_eq!(client.tool_names(), ["list_drafts", "read_mail"]);
    assert_eq!(
        decision(&client.call("purge", json!({})))["reason_code"],
        "OUT_OF_SCOPE"
    );
    assert!(server.calls().is_empty());
    assert_ran(&client.call("list_drafts", json!({})));
    assert_ran(&client.call("read_mail", json!({})));

    let mut scopes: Vec<_> = server
        .starts()
        .iter()
        .map(|start| start["env"]["SCOPE"].to_string())
        .collect();
    scopes.sort();
    assert_eq!(scopes, [r#""draft""#, r#""read""#]);
}

#[test]
fn the_server_flag_starts_only_the_servers_that_it_names() {
    let rig = Rig::new("");
    let (a, _b) = (rig.reader("a", echo(), ""), rig.reader("b", echo(), ""));
    let mut client = Client::open(
        rig.command(&["mcp", "--server", "b"]),
        Era::Legacy,
        json!({}),
    );
    assert_eq!(client.tool_names(), ["echo"]);
    assert!(a.starts().is_empty());

    let refused = rig.run(&["mcp", "--server", "c"]);
    assert!(!refused.status.success());
    assert!(String::from_utf8_lossy(&refused.stderr).contains("no server `c`"));
}
