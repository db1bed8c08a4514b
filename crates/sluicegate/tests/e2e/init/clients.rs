//! Every client's file is found, understood and edited in place.

use serde_json::json;

use super::{CURSOR, Home, said, unlisted_server};
use crate::rig::{assert_ran, decision};

const APPS: &str = if cfg!(target_os = "macos") {
    "Library/Application Support"
} else {
    ".config"
};

pub fn desktop_file() -> String {
    format!("{APPS}/Claude/claude_desktop_config.json")
}

pub fn vscode_file() -> String {
    format!("{APPS}/Code/User/mcp.json")
}

#[test]
fn every_clients_files_are_found() {
    let home = Home::new();
    let (desktop, vscode) = (desktop_file(), vscode_file());
    let files = [
        (desktop.as_str(), "mcpServers", "claude-desktop"),
        (
            "AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude/claude_desktop_config.json",
            "mcpServers",
            "claude-desktop",
        ),
        (".claude.json", "mcpServers", "claude-code"),
        (CURSOR, "mcpServers", "cursor"),
        (vscode.as_str(), "servers", "vscode"),
        (".copilot/mcp-config.json", "mcpServers", "copilot"),
        (".codex/config.toml", "mcp_servers", "codex"),
        (".gemini/settings.json", "mcpServers", "gemini"),
        (".pi/agent/mcp.json", "mcpServers", "pi"),
        ("work/.mcp.json", "mcpServers", "claude-code"),
        ("work/.cursor/mcp.json", "mcpServers", "cursor"),
        ("work/.vscode/mcp.json", "servers", "vscode"),
        ("work/.codex/config.toml", "mcp_servers", "codex"),
        ("work/.gemini/settings.json", "mcpServers", "gemini"),
        ("work/.pi/mcp.json", "mcpServers", "pi"),
    ];
    for (file, key, client) in files {
        let text = match client {
            "codex" => format!("[{key}.mail]\n{}\n", home.mail.launch()),
            _ => json!({key: {"mail": home.entry}}).to_string(),
        };
        home.write(file, &text);
    }
    home.rig.ok(&["init", "--yes", "--trust-project"]);
    for (file, key, client) in files {
        let entry = &home.parsed(file)[key]["mail"];
        let server = if file.starts_with("work/") {
            "mail-2"
        } else {
            "mail"
        };
        let wanted = json!([
            "--config",
            home.rig.config(),
            "mcp",
            "--client",
            client,
            "--server",
            server
        ]);
        assert_eq!(entry["args"], wanted, "{file}");
    }
    assert_eq!(
        home.mail.starts().len(),
        2,
        "entries that agree are one server"
    );
}

#[test]
fn claude_codes_servers_for_one_project_start_in_that_project() {
    let home = Home::new();
    let project = home.rig.path("shop");
    home.write("shop/README", "");
    let name = project.to_str().unwrap();
    home.write(
        ".claude.json",
        &json!({"projects": {name: {"mcpServers": {"mail": home.entry}}}}).to_string(),
    );
    home.rig.ok(&["init", "--yes"]);
    home.start(&home.parsed(".claude.json")["projects"][name]["mcpServers"]["mail"])
        .tools();
    let folders: Vec<_> = home
        .mail
        .starts()
        .iter()
        .map(|start| start["cwd"].clone())
        .collect();
    assert_eq!(folders, vec![json!(project.canonicalize().unwrap()); 2]);
}

#[test]
fn the_rest_of_a_json_file_is_kept_byte_for_byte() {
    let home = Home::new();
    let head = "\u{feff}// mine\r\n{\r\n\t\"big\":  12345678901234567890123, /* ü */\r\n\t\"mcpServers\": {\r\n\t\t\"mail\": {\r\n\t\t\t\"timeout\": 5, // slow\r\n";
    let tail = "\t\t},\r\n\t\t\"wiki\": {\"type\":\"sse\",\"url\":\"https://wiki.example\",},\r\n\t},\r\n}";
    let args = &home.entry["args"];
    home.write(
        CURSOR,
        &format!(
            "{head}\t\t\t\"command\": \"python3\", // why\r\n\t\t\t\"args\": {args},\r\n{tail}"
        ),
    );
    home.rig.ok(&["init", "--yes"]);
    let after = home.read(CURSOR);
    assert!(
        after.starts_with(head) && after.ends_with(tail) && after.contains("// why\r\n"),
        "{after}"
    );
    assert!(!after.replace("\r\n", "").contains('\n'));
    assert_eq!(
        home.start(&home.parsed(CURSOR)["mcpServers"]["mail"])
            .tool_names(),
        ["inbox", "send"]
    );
}

#[test]
fn the_rest_of_codexs_file_is_kept_and_its_settings_carry_over() {
    let home = Home::new();
    let file = ".codex/config.toml";
    let head = "\u{feff}model   = 'm' # mine\r\n\r\n[mcp_servers.mail]\r\ntool_timeout_sec = 300\r\nenv_vars = ['MAIL_USER']\n";
    let tail = "\r\n# last\r\n[tui]\r\ntheme = 'dark'";
    let launch = home.mail.launch().replace('\n', " # why\r\n");
    let folder = json!(home.rig.path("mail"));
    home.write(file, &format!("{head}{launch}\r\ncwd = {folder}\r\n\r\n[mcp_servers.mail.env]\r\nLEVEL = 'debug'\r\n{tail}"));
    home.rig.ok(&["init", "--yes"]);
    let after = home.read(file);
    assert!(
        after.starts_with(head) && after.ends_with(tail) && after.contains(" # why\r\n"),
        "{after}"
    );
    assert_eq!(home.parsed(file)["mcp_servers"]["mail"].get("cwd"), None);
    let server = &home.parsed("sluicegate.toml")["servers"]["mail"];
    assert_eq!(
        (&server["timeout"], &server["cwd"]),
        (&json!("300s"), &folder)
    );
    assert_eq!(
        server["env"],
        json!({"LEVEL": "debug", "MAIL_USER": "${MAIL_USER:-}"})
    );
}

#[test]
fn each_clients_variables_are_translated_and_handed_on() {
    for (file, written, translated, handed_on, started_with) in [
        (
            CURSOR,
            "${env:TEAM}/x",
            "${TEAM}/x",
            Some(("TEAM", "${env:TEAM}")),
            Some("blue-team/x"),
        ),
        (
            CURSOR,
            "${workspaceFolder}",
            "${SLUICEGATE_ARG_1}",
            Some(("SLUICEGATE_ARG_1", "${workspaceFolder}")),
            None,
        ),
        (
            ".claude.json",
            "${SIZE:-9}",
            "${SIZE:-9}",
            Some(("SIZE", "${SIZE:-9}")),
            Some("9"),
        ),
        (".claude.json", "$TEAM", "$TEAM", None, Some("$TEAM")),
        (
            ".gemini/settings.json",
            "$TEAM.$",
            "${TEAM}.$",
            Some(("TEAM", "${TEAM}")),
            Some("blue-team.$"),
        ),
        (
            ".pi/agent/mcp.json",
            "${TEAM}",
            "$${TEAM}",
            None,
            Some("${TEAM}"),
        ),
    ] {
        let home = Home::new();
        home.write_servers(
            file,
            json!({"mail": home.entry_with(json!({"args": [written]}))}),
        );
        let output = home
            .rig
            .command(&["init", "--yes"])
            .env("TEAM", "blue-team")
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", said(&output));
        let last = |args: &serde_json::Value| args.as_array().unwrap().last().unwrap().clone();
        assert_eq!(
            last(&home.parsed("sluicegate.toml")["servers"]["mail"]["args"]),
            translated
        );
        let mut env = json!({"SLUICEGATE_STATE": home.rig.path("state")});
        if let Some((name, value)) = handed_on {
            env[name] = json!(value);
        }
        assert_eq!(
            home.parsed(file)["mcpServers"]["mail"]["env"],
            env,
            "{written}"
        );
        assert_eq!(
            home.mail.starts().first().map(|start| last(&start["args"])),
            started_with.map(|arg| json!(arg))
        );
    }
}

#[test]
fn a_broken_file_is_named_without_being_quoted_and_costs_no_other() {
    let home = Home::new();
    home.write(".codex/config.toml", "model = 'm'\ntoken = canary\n");
    home.write(".claude.json", "{\n\"token\": \"canary\" ]");
    let twice = format!(
        r#"{{"mcpServers": {{"mail": {{"command": "a"}}, "mail": {}}}}}"#,
        home.entry
    );
    home.write(".gemini/settings.json", &twice);
    home.write_servers(CURSOR, json!({"mail": home.entry}));
    let output = home.rig.run(&["init", "--yes", "--no-hooks"]);
    let printed = said(&output);
    assert!(
        !output.status.success() && !printed.contains("canary"),
        "{printed}"
    );
    assert_eq!(printed.matches("on line 2").count(), 2, "{printed}");
    assert!(printed.contains("written twice"), "{printed}");
    assert_eq!(home.read(".gemini/settings.json"), twice);
    assert!(home.read(CURSOR).contains("--server"));
}

#[test]
fn the_gateways_of_one_client_share_a_session() {
    let home = Home::new();
    let (_, book) = unlisted_server(&home.rig, "book", json!({"tools": {"contacts": {}}}));
    home.write_servers(CURSOR, json!({"book": book, "mail": home.entry}));
    home.write_servers(".claude.json", json!({"mail": home.entry}));
    home.rig.ok(&["init", "--yes"]);
    home.stop_waiting_for_approvals();
    let contract = "[servers.book.tools.contacts]\neffects = ['read']\nreturns = { trust = 'own' }\nvouches = { '$.email' = 'address' }";
    home.rig.edit_config(|text| text + contract);
    let start = |file, server| home.start(&home.parsed(file)["mcpServers"][server]);

    assert_ran(&start(CURSOR, "book").call("contacts", json!({"email": "lead@corp.example"})));
    let mail = json!({"to": ["lead@corp.example"]});
    decision(&start(".claude.json", "mail").call("send", mail.clone()));
    assert!(home.mail.calls().is_empty());
    assert_ran(&start(CURSOR, "mail").call("send", mail));
}

#[cfg(unix)]
#[test]
fn a_linked_file_stays_a_link_and_keeps_its_permissions() {
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    let home = Home::new();
    home.write_servers("dotfiles/claude.json", json!({"mail": home.entry}));
    let (real, link) = (
        home.rig.path("dotfiles/claude.json"),
        home.rig.path(".claude.json"),
    );
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, &link).unwrap();
    home.rig.ok(&["init", "--yes"]);
    assert!(link.is_symlink() && home.read("dotfiles/claude.json").contains("--server"));
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(real), mode(home.rig.config())), (0o640, 0o600));
}

#[test]
fn copilots_file_is_found_and_protected_where_its_variable_puts_it() {
    let home = Home::new();
    let (file, moved) = ("moved/mcp-config.json", home.rig.path("moved"));
    home.write_servers(file, json!({"mail": home.entry}));
    let unused = home.write_servers(".copilot/mcp-config.json", json!({"mail": home.entry}));
    let mut init = home.rig.command(&["init", "--yes"]);
    assert!(
        init.env("COPILOT_HOME", &moved)
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(
        home.parsed(file)["mcpServers"]["mail"]["args"][4],
        "copilot"
    );
    assert_eq!(home.read(".copilot/mcp-config.json"), unused);

    let host = sluicegate_core::Host {
        variables: [("COPILOT_HOME".into(), moved.display().to_string())].into(),
        ..Default::default()
    };
    assert!(sluicegate_core::persistent_places(&host, &[]).contains(&moved));
}
