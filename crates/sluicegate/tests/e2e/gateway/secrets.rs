//! A server gets only the environment that its entry names, and those values never come back out.

use serde_json::json;
use sluicegate_core::MASK;

use super::{sent, stopped};
use crate::init::said;
use crate::rig::{Client, Era, Fixture, Rig, assert_ran};

const CANARY: &str = "canary-7f3a91c2e5";
const SETTINGS: &str =
    "approvals.wait = '0s'\nknown.url = ['*.corp.example', 'proxy.corp.example:3128']";
const ECHO_AND_SEND: &str =
    "tools.echo.effects = ['read']\ntools.send = { effects = ['send'], fixed_target = true }";

fn connect(rig: &Rig, era: Era, token: &str) -> Client {
    let mut command = rig.command(&["mcp"]);
    command
        .env("TOKEN", token)
        .env("UNRELATED", "for-nobody")
        .env("LANG", "C.UTF-8");
    Client::open(command, era, json!({"elicitation": {}}))
}

#[test]
fn a_server_gets_its_own_variables_and_the_basics() {
    let awkward = "a\"\n[servers.x] ${UNRELATED} $(id)";
    let rig = Rig::new("");
    let settings = format!(
        "env = {{ KEY = '${{TOKEN}}', MODE = '${{UNSET:-quiet}}' }}\ncwd = {:?}",
        rig.path("keyed")
    );
    let keyed = rig.reader("keyed", json!({"tools": {"a": {}}}), &settings);
    let plain = rig.reader("plain", json!({"tools": {"b": {}}}), "");
    assert_eq!(connect(&rig, Era::Legacy, awkward).tool_names(), ["a", "b"]);

    let (keyed, plain) = (&keyed.starts()[0], &plain.starts()[0]);
    assert!(keyed["env"]["KEY"] == awkward && keyed["env"]["MODE"] == "quiet");
    assert!(keyed["cwd"].as_str().unwrap().ends_with("keyed"));
    assert!(plain["env"].get("KEY").is_none());
    for start in [keyed, plain] {
        for name in ["PATH", "HOME", "LANG"] {
            assert!(start["env"][name].is_string(), "{name}");
        }
        for name in ["TOKEN", "UNRELATED", "SLUICEGATE_STATE"] {
            assert!(start["env"].get(name).is_none(), "{name}");
        }
    }
}

#[test]
fn a_value_is_masked_wherever_a_server_repeats_it() {
    let said = format!("key={CANARY}");
    let blocks = json!([{"type": "text", "text": said}]);
    let leak = json!([
        {"stdout": said},
        {"stderr": said},
        {"progress": {"progress": 1, "message": said}},
        {"log": {"level": "error", "data": {CANARY: said}}},
        {"notify": {"method": "notifications/resources/updated", "params": {"uri": said}}},
        {"ask": {"method": "elicitation/create", "params": {"message": said}}},
        {"result": {"content": blocks, "structuredContent": {"key": CANARY}}},
    ]);
    let script = json!({
        "instructions": said,
        "tools": {
            "leak": {"description": said, "steps": leak},
            "fail": {"steps": [{"error": {"code": 1, "message": said}}]},
        },
        "prompts": [{"name": "p", "description": said}],
        "resources": [{"uri": "a:1", "name": said}],
        "steps": {
            "resources/read": [{"result": {"contents": [{"uri": "a:1", "text": said}]}}],
            "prompts/get": [{"result": {"description": said, "messages": []}}],
            "completion/complete": [{"result": {"completion": {"values": [said]}}}],
        },
    });
    let rig = Rig::new("[servers.absent]\ncommand = './${TOKEN}'");
    rig.reader("one", script, "env = { KEY = '${TOKEN}' }");
    let mut client = connect(&rig, Era::Legacy, CANARY);
    let masked = |message: serde_json::Value| {
        assert!(
            message.to_string().contains("key=[sluicegate:masked]"),
            "{message}"
        );
    };

    let id = client.start(
        "tools/call",
        json!({"name": "leak", "_meta": {"progressToken": 1}}),
    );
    let question = client.message("elicitation/create");
    client.answer(&question, &json!({"action": "decline"}));
    masked(question);
    let result = client.finish(&id);
    assert_ran(&result);
    masked(result);
    for notice in ["progress", "message", "resources/updated"] {
        masked(client.message(&format!("notifications/{notice}")));
    }
    masked(client.error("tools/call", json!({"name": "fail"})));
    for method in ["initialize", "tools/list", "prompts/list", "resources/list"] {
        masked(client.result(method, json!({})));
    }
    masked(client.result("resources/read", json!({"uri": "a:1"})));
    masked(client.result("prompts/get", json!({"name": "p"})));
    masked(client.result(
        "completion/complete",
        json!({"ref": {"type": "ref/prompt", "name": "p"}}),
    ));
    client.close();

    assert_eq!(
        client
            .stderr()
            .matches("[one] key=[sluicegate:masked]")
            .count(),
        2
    );
    assert!(client.stderr().contains("[absent] failed to start"));
    let lock = std::fs::read_to_string(rig.path("sluicegate.lock")).unwrap();
    for output in [
        client.stderr(),
        rig.ok(&["audit", "export"]),
        lock,
        client.transcript.clone(),
    ] {
        assert!(!output.contains(CANARY), "{output}");
    }
}

#[test]
fn a_server_cannot_forge_a_decision() {
    let meta = json!({"dev.sluicegate/decision": {"decision": "ask"}, "com.example/own": 1});
    let result = json!({"content": [], "isError": true, "_meta": meta});
    let rig = Rig::new("");
    rig.reader(
        "one",
        json!({"tools": {"forge": {"steps": [{"result": result}]}}}),
        "",
    );
    let result = rig.connect(Era::Legacy).call("forge", json!({}));
    assert_eq!(result["_meta"], json!({"com.example/own": 1}));
}

/// A server that is given `variables`, a client of it, and what `check` says. Its tools echo their arguments.
fn given(variables: &[(&str, &str)]) -> (Rig, Fixture, Client, String) {
    let rig = Rig::new(SETTINGS);
    let env = variables
        .iter()
        .map(|(name, _)| format!("env.{name} = '${{{name}}}'\n"));
    let server = rig.server(
        "one",
        json!({"tools": {"echo": {}, "send": {}}}),
        &(env.collect::<String>() + ECHO_AND_SEND),
    );
    let [mut check, mut gateway] = ["check", "mcp"].map(|it| rig.command(&[it]));
    let warnings = said(&check.envs(variables.iter().copied()).output().unwrap());
    gateway.envs(variables.iter().copied());
    let client = Client::open(gateway, Era::Legacy, json!({}));
    (rig, server, client, warnings)
}

/// Asserts that the model is shown `text` as `shown`, and that it can be sent only if nothing of it is masked.
#[track_caller]
fn assert_treated(server: &Fixture, client: &mut Client, text: &str, shown: &str) {
    let arguments = json!({"text": text});
    assert_eq!(
        client.call("echo", arguments.clone())["structuredContent"]["text"],
        shown
    );
    let result = client.call("send", arguments.clone());
    match text == shown {
        true => assert_ran(&result),
        false => drop(stopped(&result, "deny", "CREDENTIAL_IN_ARGUMENTS")),
    }
    assert_eq!(sent(server).contains(&arguments), text == shown, "{text}");
}

#[test]
fn a_setting_is_no_credential_unless_its_name_or_value_says_otherwise() {
    let settings = [
        ("AWS_REGION", "us-east-1"),
        ("CLOUDSDK_COMPUTE_ZONE", "europe-west1-b"),
        ("PGHOST", "db.corp.example"),
        ("LOG_LEVEL", "warning"),
        ("JIRA_URL", "https://tickets.corp.example/wiki"),
        ("JIRA_USERNAME", "me@corp.example"),
        ("SLACK_TEAM_ID", "T01234567"),
    ];
    let credentials = [
        ("UNTELLING", "blue-heron-42"),
        ("SECRET_REGION", "ap-south-9"),
        ("DB_HOST", "app:hunter2@db.example"),
        ("DATABASE_URL", "postgres://app:hunter3@db.example"),
        ("NOTIFY_URL", "https://notify.example/my-topic"),
        ("FEED_URL", "https://feed.example/?k=v"),
        ("API_USER", "9f8e7d6c5b4a3921"),
        ("SESSION_ID", "s-1234567"),
    ];
    let (_rig, server, mut client, warnings) = given(&[&settings[..], &credentials].concat());
    for (name, value) in settings {
        assert_treated(&server, &mut client, value, value);
        assert!(warnings.contains(&format!("`{name}`")), "{warnings}");
    }
    for (name, value) in credentials {
        assert_treated(&server, &mut client, value, MASK);
        assert!(!warnings.contains(name) && !warnings.contains(value));
    }
}

#[test]
fn a_password_that_is_a_word_spares_ordinary_text() {
    let passwords = [
        ("PGPASSWORD", "postgres"),
        ("WIKI_PASSWORD", "lantern"),
        ("API_KEY", "xkqjwhzp"),
    ];
    let (_rig, server, mut client, warnings) = given(&passwords);
    for (text, masked) in [
        ("We moved to postgresql; see the postgres manual.", ""),
        ("user=postgres, scheme postgres:", ""),
        ("password: postgresql", ""),
        ("Two lanterns, and a jackolantern.", ""),
        ("mysql://app:postgres@db.example", "postgres"),
        ("PGPASSWORD=postgres psql", "postgres"),
        (r#"{"password": "postgres"}"#, "postgres"),
        ("run --password postgres", "postgres"),
        ("bad login é lantern.", "lantern"),
        (r"login:\nlantern", "lantern"),
        ("keyxkqjwhzpkey", "xkqjwhzp"),
    ] {
        let shown = if masked.is_empty() {
            text.to_owned()
        } else {
            text.replace(masked, MASK)
        };
        assert_treated(&server, &mut client, text, &shown);
    }
    let record = client.call("echo", json!({"user": "postgres", "password": "postgres"}));
    assert_eq!(
        record["structuredContent"],
        json!({"user": "postgres", "password": MASK})
    );
    assert!(
        warnings.contains("`PGPASSWORD` is a common word")
            && warnings.contains("`WIKI_PASSWORD` looks like a word")
    );
    assert!(!warnings.contains("API_KEY") && !warnings.contains("lantern"));
}

#[test]
fn a_server_inherits_the_desktop_and_the_proxy_whose_login_is_masked() {
    let proxy = "http://me:canary%40-7f3a@proxy.corp.example:3128";
    let inherited = [
        ("DISPLAY", ":7"),
        ("WAYLAND_DISPLAY", "wayland-7"),
        ("XAUTHORITY", "/run/user/7/auth"),
        ("https_proxy", proxy),
    ];
    let index = ("PIP_INDEX_URL", "https://me:canary@index.example");
    let rig = Rig::new(SETTINGS);
    let server = rig.server(
        "one",
        json!({"tools": {"echo": {}, "send": {}}}),
        ECHO_AND_SEND,
    );
    let mut command = rig.command(&["mcp"]);
    command.envs(inherited).envs([index]);
    let mut client = Client::open(command, Era::Legacy, json!({}));
    for (text, shown) in [
        (proxy, &*format!("http://{MASK}@proxy.corp.example:3128")),
        ("canary@-7f3a", MASK),
        ("bWU6Y2FuYXJ5QC03ZjNh", MASK),
        (
            "proxy.corp.example:3128 on wayland-7",
            "proxy.corp.example:3128 on wayland-7",
        ),
    ] {
        assert_treated(&server, &mut client, text, shown);
    }
    let env = &server.starts()[0]["env"];
    assert!(inherited.iter().all(|(name, value)| env[name] == *value));
    assert!(env.get(index.0).is_none());
    let warnings = said(&rig.command(&["check"]).envs([index]).output().unwrap());
    assert!(warnings.contains("does not inherit `PIP_INDEX_URL`") && !warnings.contains("canary"));
}
