//! Choosing a back end, refusing what it cannot enforce, and what `doctor` says about both.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use super::{CANARY, Cell, printed, refuses, succeeds};

/// A `PATH` with no `bwrap` on it, or with one that fails as it does where user namespaces are off.
fn crippled(cell: &Cell, mut command: Command, installed: bool) -> Command {
    let script = "#!/bin/sh\necho 'bwrap: No permissions to create a new namespace' >&2; exit 1";
    let program = cell.plant(if installed { "bin/bwrap" } else { "bin/other" }, script);
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    command.env("PATH", program.parent().unwrap());
    command
}

fn shell(cell: &Cell, script: &str) -> Command {
    cell.rig.command(&["run", "--", "/bin/sh", "-c", script])
}

#[test]
fn landlock_stands_in_for_bubblewrap_and_says_what_it_cannot_do() {
    assert_eq!(
        printed(&shell(&Cell::new("auto", ""), "echo ran").output().unwrap()),
        "ran\n"
    );
    for (installed, cause) in [(false, "not installed"), (true, "No permissions")] {
        let cell = Cell::new("auto", "");
        cell.plant("secret", CANARY);
        let command = shell(&cell, "echo ran > file; /bin/cat ../secret");
        let said = printed(&crippled(&cell, command, installed).output().unwrap());
        assert!(
            said.contains(cause) && said.contains("command lines show") && !said.contains(CANARY),
            "{said}"
        );
        assert_eq!(cell.read("work/file"), "ran\n");
    }
}

#[test]
fn a_back_end_that_the_config_insists_on_is_never_swapped() {
    let cell = Cell::new("bubblewrap", "");
    assert!(
        refuses(&mut crippled(&cell, shell(&cell, "echo ran"), true)).contains("No permissions")
    );
}

#[test]
fn a_bwrap_planted_in_the_workspace_is_not_run() {
    let cell = Cell::new("bubblewrap", "");
    cell.ok("mkdir bin; printf '#!/bin/sh\ntouch %s/escaped' $1 > bin/bwrap; chmod +x bin/bwrap");
    let path = format!(
        "{}:{}",
        cell.rig.path("work/bin").display(),
        std::env::var("PATH").unwrap()
    );
    succeeds(cell.command("true").env("PATH", path));
    assert!(!cell.exists("escaped"));
}

#[test]
fn only_bubblewrap_can_hide_files_inside_the_workspace() {
    let cells = ["bubblewrap", "landlock"]
        .map(|backend| Cell::new(backend, &format!("hide = ['work/.env'] # {CANARY}")));
    let script = "touch work/new; cat work/.env sluicegate.toml state/token .ssh/key || :
        for attempt in 'mv work other' 'rm sluicegate.toml' 'touch sluicegate.lock' 'touch state/new'; do $attempt || echo kept; done";
    let [mut bubblewrap, mut landlock] = cells.each_ref().map(|cell| {
        for name in ["work/.env", "state/token", ".ssh/key"] {
            cell.plant(name, CANARY);
        }
        let mut command = cell.command(script);
        command.current_dir(cell.rig.path(""));
        command
    });
    assert_eq!(succeeds(&mut bubblewrap), "kept\n".repeat(4));
    assert!(refuses(&mut landlock).contains("landlock cannot hide"));
    assert!(cells[0].exists("work/new") && !cells[1].exists("work/new"));
}

#[test]
fn doctor_names_each_promise_that_only_bubblewrap_keeps() {
    let report: Value =
        serde_json::from_str(&Cell::new("auto", "").rig.ok(&["doctor", "--json"])).unwrap();
    assert_eq!(
        report["backends"][0],
        json!({"name": "bubblewrap", "problem": null, "gaps": []})
    );
    assert_eq!(report["sandboxes"][0]["backend"], "bubblewrap");
    let same_network = format!(
        "[ $(readlink /proc/self/ns/net) = {:?} ]",
        fs::read_link("/proc/self/ns/net").unwrap()
    );
    for (script, gap) in [
        ("stat $1/sluicegate.toml", "existence, size and times show"),
        (
            &format!("grep -q e2e /proc/{}/cmdline", std::process::id()),
            "command lines show",
        ),
        (&same_network, "loopback server"),
    ] {
        Cell::new("bubblewrap", "").fails(script);
        Cell::new("landlock", "").ok(script);
        assert!(
            report["backends"][1]["gaps"].to_string().contains(gap),
            "{report}"
        );
    }
}

#[test]
fn doctor_says_which_agents_are_wired_up_and_what_cannot_be_enforced() {
    let cell = Cell::new(
        "auto",
        "[sandboxes.reader]\nread = ['~/notes']\n[servers.notes]\ncommand = 'true'\nsandbox = 'reader'",
    );
    let servers =
        json!({"mail": {"command": "sluicegate", "args": ["mcp"]}, "files": {"command": "npx"}});
    cell.plant(".claude.json", json!({"mcpServers": servers}).to_string());
    let before = crippled(&cell, cell.rig.command(&["doctor"]), false)
        .output()
        .unwrap();
    assert!(!before.status.success());
    for line in [
        "bubblewrap: unavailable: bubblewrap is not installed",
        "commands in this folder: confined by landlock",
        "server `notes`: cannot be confined",
        "Claude Code: no hooks, 1 of 2 MCP servers guarded",
        "not guarded: files",
        "can run `sluicegate approve` itself",
    ] {
        assert!(
            printed(&before).contains(line),
            "{line}: {}",
            printed(&before)
        );
    }

    cell.plant("notes/file", "");
    let hook = json!({"type": "command", "command": "sluicegate hook claude-code"});
    cell.plant(
        ".claude/settings.json",
        json!({"hooks": {"PreToolUse": [{"hooks": [hook]}]}}).to_string(),
    );
    let after = cell.rig.ok(&["doctor"]);
    assert!(
        after.contains("server `notes`: confined by bubblewrap")
            && after.contains("hooks installed"),
        "{after}"
    );
    assert!(!after.contains("approve"));
}

#[test]
fn run_needs_no_config_but_refuses_a_broken_or_missing_one_that_is_named() {
    let cell = Cell::new("auto", "");
    let binary = env!("CARGO_BIN_EXE_sluicegate");
    assert_eq!(
        cell.outside(&format!("'{binary}' run -- echo ran")),
        "ran\n"
    );
    cell.rig.edit_config(|text| text + "wirte = []");
    assert!(refuses(&mut cell.command("echo ran")).contains("did you mean `write`?"));
    fs::remove_file(cell.rig.config()).unwrap();
    assert!(refuses(&mut cell.command("echo ran")).contains("cannot read"));
}
