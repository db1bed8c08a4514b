//! An organisation's file at its real path, in a mount namespace whose `/etc` is the test's own.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::hooks::feed;
use crate::init::said;
use crate::rig::{Client, Era, Fixture, Rig, assert_ran, decision};

const FILE: &str = "/etc/sluicegate/organisation.toml";
const NO_WIPING: &str =
    "[[rules]]\nname = 'no-wiping'\ntools = ['*.wipe', '*.WebSearch']\nthen = 'deny'\n";
const SEND: &str = "tools.send = { effects = ['send'], targets = { '$.to' = 'address' } }";

struct Machine(Rig);

impl Machine {
    fn new(own: &str) -> Self {
        let machine = Self(Rig::new(&format!("approvals.wait = '0s'\n{own}")));
        fs::create_dir(machine.0.path("etc")).unwrap();
        machine.chmod("etc", 0o755);
        machine
    }

    fn chmod(&self, name: &str, mode: u32) {
        fs::set_permissions(self.0.path(name), fs::Permissions::from_mode(mode)).unwrap();
    }

    fn publish(&self, text: &str) {
        fs::write(self.0.path("etc/next"), format!("version = 2\n{text}")).unwrap();
        self.chmod("etc/next", 0o644);
        fs::rename(
            self.0.path("etc/next"),
            self.0.path("etc/organisation.toml"),
        )
        .unwrap();
    }

    /// Whoever runs the tests is root in there.
    fn command(&self, args: &[&str]) -> Command {
        let (inner, mut command) = (self.0.command(args), Command::new("bwrap"));
        command.args(["--unshare-user", "--uid", "0", "--die-with-parent"]);
        for entry in fs::read_dir("/").unwrap().map(|it| it.unwrap().path()) {
            if entry.is_dir() && !entry.ends_with("etc") {
                command.arg("--dev-bind").args([&entry, &entry]);
            }
        }
        command.args(["--perms", "0755", "--dir", "/etc", "--ro-bind"]);
        command.arg(self.0.path("etc")).arg("/etc/sluicegate");
        command.arg(inner.get_program()).args(inner.get_args());
        let variables = inner
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?)));
        command.env_clear().envs(variables);
        command
            .current_dir(self.0.path("work"))
            .stdin(Stdio::null());
        command
    }

    #[track_caller]
    fn says(&self, args: &[&str], succeeds: bool, words: &str) {
        let output = self.command(args).output().unwrap();
        let said = said(&output);
        assert!(
            output.status.success() == succeeds && said.contains(words),
            "{args:?}: {said}"
        );
    }

    fn connect(&self) -> Client {
        Client::open(self.command(&["mcp"]), Era::Legacy, json!({}))
    }

    fn notes(&self) -> Fixture {
        self.0
            .reader("notes", json!({"tools": {"look": {}, "wipe": {}}}), "")
    }

    /// All that Claude Code's hook says of a call.
    fn hook(&self, tool: &str, input: Value) -> String {
        let event = json!({"hook_event_name": "PreToolUse", "session_id": "one", "cwd": self.0.path("work"), "tool_name": tool, "tool_input": input, "tool_use_id": tool});
        let mut hook = self.command(&["hook", "claude-code"]);
        said(&feed(&mut hook, event.to_string().as_bytes()))
    }
}

#[track_caller]
fn stop(result: &Value) -> String {
    let card = decision(result);
    format!("{} {}", card["decision"], card["reason_code"]).replace('"', "")
}

#[test]
fn its_rule_binds_a_users_own_server_and_is_shown_and_no_variable_replaces_it() {
    let machine = Machine::new("");
    let notes = machine.notes();
    machine.publish(NO_WIPING);
    fs::write(machine.0.path("lax.toml"), "version = 2").unwrap();
    let mut gateway = machine.command(&["mcp"]);
    gateway.env("SLUICEGATE_ORGANISATION", machine.0.path("lax.toml"));
    let mut client = Client::open(gateway, Era::Legacy, json!({}));
    let refused = client.call("wipe", json!({}));
    assert_eq!(stop(&refused), "deny RULE");
    assert!(notes.calls().is_empty());
    assert_ran(&client.call("look", json!({})));

    let events = machine.0.audit();
    let version = events.iter().find_map(|it| it["policy_version"].as_str());
    let (_, version) = version.unwrap().split_once('+').unwrap();
    let shown = format!("{FILE} applies, at version {version}");
    machine.says(&["check"], true, &shown);
    machine.says(&["doctor"], true, &shown);
    let id = decision(&refused)["decision_id"].as_str().unwrap();
    machine.says(&["explain", id], true, version);
    machine.says(
        &["explain", id],
        true,
        "the organisation's rule `no-wiping`",
    );

    assert!(
        machine
            .hook("WebSearch", json!({"query": "a"}))
            .contains("RULE")
    );
    assert!(
        machine
            .hook("Write", json!({"file_path": FILE, "content": ""}))
            .contains("PROTECTED_PATH")
    );
    assert_eq!(
        machine.hook("Read", json!({"file_path": machine.0.path("work/a.txt")})),
        ""
    );
}

#[test]
fn what_a_user_trusts_or_was_granted_counts_for_their_own_server_and_not_for_the_organisations() {
    let machine = Machine::new("known.address = ['friend@home.example']");
    let mail = machine
        .0
        .server("mail", json!({"tools": {"send": {}}}), SEND);
    let letter = |to: &str| json!({ "to": to });
    let earlier = machine.connect().call("send", letter("old@home.example"));
    let id = decision(&earlier)["decision_id"].as_str().unwrap();
    machine.0.ok(&["approve", id, "--yes", "--remember=always"]);
    assert_ran(&machine.connect().call("send", letter("old@home.example")));

    let config = fs::read_to_string(machine.0.config()).unwrap();
    let (own, entry) = config.split_at(config.find("[servers.mail]").unwrap());
    machine.publish(entry);
    fs::write(machine.0.config(), own).unwrap();
    let listed = json!({"content": [], "structuredContent": {"all": ["listed@home.example"]}});
    let post = machine.0.server(
        "post",
        json!({"tools": {"post": {}, "book": {"steps": [{"result": listed}]}}}),
        &format!(
            "{}\ntools.book = {{ effects = ['read'], returns.trust = 'own', vouches = {{ '$.all[*]' = 'address' }} }}",
            SEND.replace("tools.send", "tools.post")
        ),
    );
    let mut client = machine.connect();
    assert_ran(&client.call("book", json!({})));
    for to in ["friend@home.example", "listed@home.example"] {
        assert_eq!(
            stop(&client.call("send", letter(to))),
            "ask TRIFECTA",
            "{to}"
        );
        assert_ran(&client.call("post", letter(to)));
    }
    let again = client.call("send", letter("old@home.example"));
    assert_eq!(stop(&again), "ask TRIFECTA");
    assert_eq!((mail.calls().len(), post.calls().len()), (1, 3));

    let id = decision(&again)["decision_id"].as_str().unwrap();
    machine.0.ok(&["approve", id, "--yes", "--remember=always"]);
    assert_ran(&machine.connect().call("send", letter("old@home.example")));
    let listed = machine
        .command(&["approvals", "--grants", "--json"])
        .output();
    let grants: serde_json::Value = serde_json::from_slice(&listed.unwrap().stdout).unwrap();
    assert_eq!([0, 1].map(|at| &grants[at]["has_lapsed"]), [true, false]);
    machine.publish(&format!("organisation.open = ['known']\n{entry}"));
    assert_ran(
        &machine
            .connect()
            .call("send", letter("friend@home.example")),
    );
}

#[test]
fn a_looser_config_or_a_doubtful_file_stops_every_door() {
    let machine = Machine::new("mode = 'observe'");
    let notes = machine.notes();
    let all_say = |words: &str| {
        for door in [
            &["check"][..],
            &["doctor"],
            &["mcp"],
            &["serve"],
            &["run", "--", "touch", "ran"],
        ] {
            machine.says(door, false, words);
        }
        let hook = machine.hook("Read", json!({"file_path": "a.txt"}));
        assert!(hook.contains("blocked") && hook.contains(words), "{hook}");
    };
    machine.publish("mode = 'balanced'");
    all_say(&format!(
        "sluicegate.toml:3:1: `mode` would loosen what your organisation says at {FILE}:2:8"
    ));
    machine
        .0
        .edit_config(|text| text.replace("observe", "strict"));

    machine.chmod("etc/organisation.toml", 0o664);
    all_say(&format!("{FILE} can be written by others than root"));
    machine.publish("mdoe = 'strict'");
    all_say(&format!("{FILE}:2:1: unknown key `mdoe`"));
    machine.publish("");
    machine.chmod("etc", 0o777);
    all_say("/etc/sluicegate can be written by others than root");
    machine.chmod("etc", 0o755);
    fs::remove_file(machine.0.path("etc/organisation.toml")).unwrap();
    std::os::unix::fs::symlink("gone", machine.0.path("etc/organisation.toml")).unwrap();
    all_say("No such file");
    assert!(notes.starts().is_empty() && !machine.0.path("work/ran").exists());

    machine.publish("mode = 'balanced'");
    assert_ran(&machine.connect().call("look", json!({})));
}

#[test]
fn a_change_applies_at_once_and_a_broken_config_cannot_hold_it_off() {
    let machine = Machine::new("");
    let notes = machine.notes();
    let mut client = machine.connect();
    assert_ran(&client.call("wipe", json!({})));
    machine.publish(NO_WIPING);
    assert_eq!(stop(&client.call("wipe", json!({}))), "deny RULE");

    machine.0.edit_config(|text| text + "broken");
    assert_ran(&client.call("look", json!({})));
    machine.publish(&NO_WIPING.replace("wipe", "look"));
    assert_eq!(stop(&client.call("look", json!({}))), "deny INTERNAL_ERROR");
    client.await_stderr("every call is denied");

    machine.0.edit_config(|text| text.replace("broken", ""));
    assert_eq!(stop(&client.call("look", json!({}))), "deny RULE");
    assert_ran(&client.call("wipe", json!({})));
    assert_eq!(notes.calls().len(), 3);
}

#[test]
fn commands_that_widen_or_erase_keep_to_it_and_its_packs_are_its_own() {
    let machine = Machine::new("");
    machine.publish("sandbox.hosts = []\naudit.keep = '90d'\n[servers.crm]\ncommand = 'true'\npack = 'crm.toml'");
    for (file, effect) in [("etc/crm.toml", "read"), ("crm.toml", "broken")] {
        fs::write(
            machine.0.path(file),
            format!("tools.find.effects = ['{effect}']"),
        )
        .unwrap();
    }
    machine.chmod("etc/crm.toml", 0o666);
    machine.says(&["allow"], false, "crm.toml can be written by others");
    machine.chmod("etc/crm.toml", 0o644);

    let before = fs::read(machine.0.config()).unwrap();
    machine.says(
        &["allow", "port", "5432", "--yes"],
        false,
        &format!("{FILE}:2:"),
    );
    assert_eq!(fs::read(machine.0.config()).unwrap(), before);
    machine.says(&["allow", "variable", "STAGE", "--yes"], true, "now lets");
    machine.says(
        &["audit", "prune", "--older-than", "1d", "--yes"],
        false,
        "keeps the log",
    );
    machine.says(
        &["audit", "prune", "--older-than", "91d", "--yes"],
        true,
        "Erased",
    );
}

#[test]
fn a_draft_confines_a_command_on_a_machine_with_no_file() {
    let rig = Rig::new("");
    fs::write(rig.path("work/plans.txt"), "canary-plans").unwrap();
    fs::write(
        rig.path("draft.toml"),
        "version = 2\nsandbox.hide = ['plans.txt']",
    )
    .unwrap();
    let mut cat = rig.command(&["run", "--", "sh", "-c", "echo started; cat plans.txt"]);
    assert!(said(&cat.output().unwrap()).contains("canary-plans"));
    cat.env("SLUICEGATE_ORGANISATION", rig.path("draft.toml"));
    let hidden = said(&cat.output().unwrap());
    assert!(
        hidden.contains("started") && !hidden.contains("canary-plans"),
        "{hidden}"
    );
}

#[test]
fn what_it_hides_from_commands_is_not_opened_to_file_tools_either() {
    let machine = Machine::new("");
    fs::create_dir_all(machine.0.path("data/customers")).unwrap();
    let [data, hidden] = ["data", "data/customers"].map(|it| machine.0.path(it));
    machine.publish(&format!("sandbox.hide = [{hidden:?}]"));
    machine.says(
        &["allow", "folder", data.to_str().unwrap(), "--yes"],
        true,
        "",
    );
    for tool in ["Read", "Write"] {
        let said =
            |folder: &std::path::Path| machine.hook(tool, json!({"file_path": folder.join("a")}));
        assert!(said(&hidden).contains("SECRET_PATH"), "{}", said(&hidden));
        assert_eq!(said(&data), "");
    }
    (machine.0).edit_config(|text| text + "[sandbox]\nhide = ['${CUSTOMERS}']");
    let said = machine.hook("Read", json!({"file_path": hidden.join("a")}));
    assert!(said.contains("`CUSTOMERS` is not set"), "{said}");
}

#[test]
fn init_guards_its_server_under_its_name_and_a_namesake_under_another() {
    let machine = Machine::new("");
    machine.publish("servers.mail.command = 'corp-mail'");
    let servers = json!({"work": {"command": "corp-mail"}, "mail": {"command": "my-mail"}});
    let file = machine.0.path(".cursor/mcp.json");
    fs::create_dir(file.parent().unwrap()).unwrap();
    fs::write(&file, json!({ "mcpServers": servers }).to_string()).unwrap();
    machine.command(&["init", "--yes"]).output().unwrap();
    let rewired: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let name = |entry| rewired["mcpServers"][entry]["args"][6].clone();
    assert_eq!([name("work"), name("mail")], ["mail", "mail-2"]);
}

#[test]
fn check_warns_if_it_only_observes() {
    let machine = Machine::new("");
    machine.publish("mode = 'observe'");
    machine.says(&["check"], true, "only observes");
}
