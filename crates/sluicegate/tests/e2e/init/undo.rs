//! `sluicegate init --undo`.

use serde_json::json;

use super::{CURSOR, Home, said};

#[test]
fn an_untouched_file_comes_back_byte_for_byte_even_after_two_runs() {
    let home = Home::new();
    let other = home.entry_with(json!({"args": ["--other"]}));
    let before = format!(
        "\u{feff}{{\"mcpServers\":{{\"a\":{} /* mine */,\r\n\"b\":{other},}}}}",
        home.entry
    );
    home.write(CURSOR, &before);
    super::at_terminal(&home.rig.command(&["init"]), "y\nn\n");
    let halfway = home.read(CURSOR);
    home.rig.ok(&["init", "--yes"]);
    let guarded = home.read(CURSOR);
    assert!(before != halfway && halfway != guarded);

    home.rig.ok(&["init", "--undo", "--dry-run"]);
    assert_eq!(home.read(CURSOR), guarded);
    home.rig.ok(&["init", "--undo"]);
    assert_eq!(home.read(CURSOR), before);
    assert!(home.rig.ok(&["init", "--undo"]).contains("Nothing to undo"));

    let config = home.read("sluicegate.toml");
    home.rig.ok(&["init", "--yes"]);
    assert_eq!(
        (home.read(CURSOR), home.read("sluicegate.toml")),
        (guarded, config)
    );
}

#[test]
fn later_edits_survive() {
    let home = Home::new();
    let keyed = home.entry_with(json!({"args": ["--keyed"], "env": {"TOKEN": "old-token"}}));
    home.write_servers(CURSOR, json!({"plain": home.entry, "keyed": keyed}));
    home.write(
        ".codex/config.toml",
        &format!("[mcp_servers.mail]\n{}\n", home.mail.launch()),
    );
    home.rig.ok(&["init", "--yes"]);
    let added = "\"mcpServers\": {\n    // later\n    \"new\": {\"command\": \"new\"},";
    home.write(
        CURSOR,
        &home
            .read(CURSOR)
            .replace("old-token", "new-token")
            .replace("\"mcpServers\": {", added),
    );
    home.write(
        ".codex/config.toml",
        &format!("model = 'later'\n{}", home.read(".codex/config.toml")),
    );

    home.rig.ok(&["init", "--undo"]);
    let keyed = home.entry_with(json!({"args": ["--keyed"], "env": {"TOKEN": "new-token"}}));
    assert_eq!(
        home.parsed(CURSOR)["mcpServers"],
        json!({"new": {"command": "new"}, "plain": home.entry, "keyed": keyed})
    );
    assert!(home.read(CURSOR).contains("// later"));
    assert_eq!(
        home.parsed(".codex/config.toml"),
        json!({"model": "later", "mcp_servers": {"mail": home.entry}})
    );
}

#[test]
fn an_entry_whose_command_line_was_edited_is_left_and_named() {
    let home = Home::new();
    home.write_servers(
        CURSOR,
        json!({"edited": home.entry, "plain": home.entry, "removed": home.entry}),
    );
    home.rig.ok(&["init", "--yes"]);
    let mut servers = home.parsed(CURSOR)["mcpServers"].clone();
    servers["edited"]["args"]
        .as_array_mut()
        .unwrap()
        .extend([json!("--request"), json!("mine")]);
    servers.as_object_mut().unwrap().remove("removed");
    home.write_servers(CURSOR, servers.clone());

    let output = home.rig.run(&["init", "--undo"]);
    assert!(
        !output.status.success() && said(&output).contains("mcpServers.edited"),
        "{}",
        said(&output)
    );
    assert_eq!(
        home.parsed(CURSOR)["mcpServers"],
        json!({"edited": servers["edited"], "plain": home.entry})
    );

    home.write_servers(
        CURSOR,
        json!({"edited": home.entry_with(json!({"args": ["--by-hand"]}))}),
    );
    home.rig.ok(&["init", "--undo"]);
    assert!(home.read(CURSOR).contains("--by-hand"));
}
