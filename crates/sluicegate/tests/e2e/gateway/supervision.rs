//! A server that misbehaves costs only its own tools.

use serde_json::json;

use super::{ERAS, bridge, echo};
use crate::rig::{Era, Rig, assert_ran, eventually, text};

#[test]
fn servers_that_cannot_start_cost_only_their_own_tools() {
    let rig = Rig::new(
        "[servers.absent]\ncommand = './no-such-program'\n\
         [servers.remote]\nurl = '${NOT_SET:-ftp}://127.0.0.1/mcp'",
    );
    let script = json!({"on_start": [{"stderr": "bad flag"}, {"exit": 2}], "tools": {"a": {}}});
    rig.reader("dying", script, "");
    let unset = rig.reader(
        "unset",
        json!({"tools": {"b": {}}}),
        "env = { KEY = '${NOT_SET}' }",
    );
    rig.reader("working", echo(), "");
    let mut client = rig.connect(Era::Legacy);
    assert_eq!(client.tool_names(), ["echo"]);
    assert_ran(&client.call("echo", json!({})));
    assert!(unset.starts().is_empty());
    for message in [
        "[absent] failed to start: cannot run `./no-such-program`",
        "[dying] bad flag",
        "[dying] failed to start: it exited",
        "[unset] not started: the variable `NOT_SET` is not set",
        "[remote] not started: its `url` is not an http",
    ] {
        client.await_stderr(message);
    }
}

#[test]
fn a_server_that_hangs_at_its_start_joins_the_list_when_it_arrives() {
    let rig = Rig::new("");
    let script = json!({"on_start": [{"wait_for": "go"}], "tools": {"late": {}}});
    let late = rig.reader("late", script, "startup_timeout = '10m'");
    rig.reader("prompt", echo(), "");
    let mut client = rig.connect(Era::Legacy);
    assert_eq!(client.tool_names(), ["echo"]);
    assert_ran(&client.call("echo", json!({})));
    late.release("go");
    client.message("notifications/tools/list_changed");
    assert_eq!(client.tool_names(), ["late", "echo"]);
}

#[test]
fn a_server_that_never_lists_its_tools_holds_up_no_other() {
    let rig = Rig::new("");
    let script = json!({"tools": {"a": {}}, "steps": {"tools/list": [{"never_answer": 0}]}});
    rig.reader("mute", script, "startup_timeout = '10m'");
    rig.reader("prompt", echo(), "");
    assert_eq!(rig.connect(Era::Legacy).tool_names(), ["echo"]);
}

#[test]
fn a_slow_starter_still_makes_the_first_list() {
    let rig = Rig::new("");
    rig.reader("prompt", echo(), "");
    rig.reader(
        "slow",
        json!({"on_start": [{"sleep": 4}], "tools": {"slow": {}}}),
        "",
    );
    assert_eq!(rig.connect(Era::Legacy).tool_names(), ["echo", "slow"]);
}

#[test]
fn a_start_that_times_out_is_tried_again() {
    let rig = Rig::new("");
    let script = json!({"on_start": [{"wait_for": "go"}], "tools": {"echo": {}}});
    let server = rig.reader("one", script, "startup_timeout = '2s'");
    let mut client = rig.connect(Era::Legacy);
    client.await_stderr("raise its `startup_timeout`");
    assert!(client.tool_names().is_empty());
    server.release("go");
    client.message("notifications/tools/list_changed");
    assert_eq!(client.tool_names(), ["echo"]);
}

#[test]
fn a_crashed_server_is_restarted_and_the_call_is_not_retried() {
    let script = json!({"tools": {"crash": {"steps": [{"exit": 1}]}, "echo": {}}});
    for eras in ERAS {
        let (rig, server, mut client) = bridge(eras, script.clone());
        let result = client.call("crash", json!({}));
        assert!(
            result["isError"] == true && text(&result).contains("unknown"),
            "{result}"
        );
        assert_ran(&client.call("echo", json!({})));
        assert_eq!((server.starts().len(), server.calls().len()), (2, 2));
        assert_eq!(rig.executions(), ["unknown", "committed"]);
    }
}

#[test]
fn restarts_back_off() {
    let (_rig, server, client) = bridge(ERAS[0], json!({"on_ready": [{"exit": 1}]}));
    let starts = eventually("four starts", || {
        Some(server.starts()).filter(|starts| starts.len() >= 4)
    });
    let time = |index: usize| starts[index]["time"].as_f64().unwrap();
    for (index, least) in [0.25, 0.5, 1.0].into_iter().enumerate() {
        assert!(time(index + 1) - time(index) >= least);
    }
    client.await_stderr("[one] exited (starting it again in 1s)");
}

#[test]
fn a_server_that_stops_answering_is_restarted() {
    let rig = Rig::new("");
    let script = json!({"tools": {"freeze": {"steps": [{"freeze": 0}]}, "echo": {}}});
    let server = rig.reader("one", script, "timeout = '3s'");
    let mut client = rig.connect(Era::Legacy);
    assert!(text(&client.call("freeze", json!({}))).contains("timed out"));
    client.await_stderr("[one] stopped answering");
    assert_ran(&client.call("echo", json!({})));
    assert_eq!(server.starts().len(), 2);
}

#[test]
fn progress_keeps_a_long_call_alive() {
    let beat = [json!({"sleep": 0.25}), json!({"progress": {"progress": 1}})];
    let steps: Vec<_> = beat.iter().cycle().take(32).collect();
    let rig = Rig::new("");
    rig.reader(
        "one",
        json!({"tools": {"work": {"steps": steps}}}),
        "timeout = '3s'",
    );
    let params = json!({"name": "work", "_meta": {"progressToken": 1}});
    assert_ran(&rig.connect(Era::Legacy).result("tools/call", params));
}

#[test]
fn logs_on_stdout_go_to_stderr_and_cannot_drive_the_terminal() {
    let noise = json!([
        {"stdout": "listening\u{1b}[2J"},
        {"stdout": r#"{"level":"info","id":3,"error":"none"}"#},
        {"stdout": ""},
        {"stderr": "warm\u{1b}]0;title\u{7}ing\rup"},
    ]);
    let script = json!({"on_start": noise, "tools": {"echo": {"steps": noise}}});
    let (_rig, _server, mut client) = bridge(ERAS[0], script);
    assert_ran(&client.call("echo", json!({})));
    client.close();
    for line in ["[one] listening", r#"[one] {"level":"info""#, "[one] warm"] {
        assert!(client.stderr().contains(line), "{}", client.stderr());
    }
    assert!(!client.stderr().contains(['\u{1b}', '\u{7}', '\r']));
    assert!(!client.transcript.contains("listening"));
}
