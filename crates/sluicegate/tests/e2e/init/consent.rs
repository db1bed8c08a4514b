//! Nothing is changed, and nothing of a stranger's is started, without a yes.

use serde_json::json;

use super::{CURSOR, Home, at_terminal, said};

const PROJECT: &str = "work/.mcp.json";

#[test]
fn a_dry_run_or_no_terminal_shows_the_plan_and_does_nothing() {
    let home = Home::new();
    let before = home.write_servers(CURSOR, json!({"mail": home.entry}));
    let dry_run = home.rig.ok(&["init", "--dry-run"]);
    assert!(
        dry_run.contains("server.py") && dry_run.contains("~/.cursor/mcp.json"),
        "{dry_run}"
    );
    let piped = home.rig.run(&["init"]);
    assert!(
        !piped.status.success() && said(&piped).contains("--yes"),
        "{}",
        said(&piped)
    );
    assert!(said(&piped).contains("server.py"));
    assert_eq!(home.read(CURSOR), before);
    assert!(home.mail.starts().is_empty());
    assert!(!home.rig.config().exists() && !home.rig.path("state").exists());
}

#[test]
fn each_server_is_confirmed_by_itself() {
    let home = Home::new();
    let other = home.entry_with(json!({"args": ["--other"]}));
    home.write_servers(CURSOR, json!({"first": home.entry, "second": other}));
    let output = at_terminal(&home.rig.command(&["init", "--no-hooks"]), "\ny\n");
    assert!(output.status.success(), "{}", said(&output));
    assert_eq!(said(&output).matches("[y/N]").count(), 2);
    assert_eq!(home.parsed(CURSOR)["mcpServers"]["first"], home.entry);
    assert_ne!(home.parsed(CURSOR)["mcpServers"]["second"], other);
    for file in ["sluicegate.toml", "sluicegate.lock"] {
        assert!(
            home.read(file).contains("second") && !home.parsed(file).to_string().contains("first")
        );
    }
}

#[test]
fn a_projects_command_starts_only_after_it_was_shown_and_confirmed() {
    let home = Home::new();
    let before = home.write_servers(PROJECT, json!({"mail": home.entry}));
    assert!(home.rig.ok(&["init", "--yes"]).contains("--trust-project"));
    let refused = said(&at_terminal(&home.rig.command(&["init"]), "n\n"));
    assert!(
        refused.find("server.py").unwrap() < refused.find("[y/N]").unwrap(),
        "{refused}"
    );
    assert!(home.mail.starts().is_empty() && !home.rig.config().exists());
    assert_eq!(home.read(PROJECT), before);

    assert!(
        at_terminal(&home.rig.command(&["init"]), "y\ny\n")
            .status
            .success()
    );
    assert_eq!(home.mail.starts().len(), 1);
    assert!(home.read(PROJECT).contains("--server"));
}

#[test]
fn the_users_own_server_is_not_started_in_the_project() {
    let home = Home::new();
    home.write_servers(CURSOR, json!({"mail": home.entry}));
    home.rig.ok(&["init", "--yes"]);
    assert_eq!(
        home.mail.starts()[0]["cwd"],
        json!(home.rig.path("").canonicalize().unwrap())
    );
    assert_eq!(
        home.parsed("sluicegate.toml")["servers"]["mail"].get("cwd"),
        None
    );
}

#[cfg(unix)]
#[test]
fn a_projects_link_does_not_lead_init_to_another_file() {
    let home = Home::new();
    let before = home.write_servers("elsewhere.json", json!({"mail": home.entry}));
    std::os::unix::fs::symlink(home.rig.path("elsewhere.json"), home.rig.path(PROJECT)).unwrap();
    assert!(
        said(&home.rig.run(&["init", "--yes", "--trust-project"])).contains("outside the project")
    );
    assert_eq!(home.read("elsewhere.json"), before);
}

#[test]
fn version_2_is_offered_and_written_only_on_a_yes() {
    let home = Home::new();
    let before = "\u{feff}# Mine\r\nversion = 1 # since May\r\n";
    std::fs::write(home.rig.config(), before).unwrap();
    for (answer, want) in [("\n", before), ("y\n", &before.replace('1', "2"))] {
        let output = at_terminal(&home.rig.command(&["init"]), answer);
        assert!(output.status.success(), "{}", said(&output));
        assert_eq!(home.read("sluicegate.toml"), want);
    }
}
