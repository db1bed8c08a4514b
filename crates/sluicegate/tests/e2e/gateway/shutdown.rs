//! However the gateway ends, its calls are settled and no process is left.

use std::process::Command;

use serde_json::{Value, json};

use super::{ERAS, bridge};
use crate::rig::{Era, Rig, assert_ran, eventually, text};

/// A zombie has ended, though in a container nothing may ever collect it.
fn is_running(process: &Value) -> bool {
    let pid = process["pid"].to_string();
    if cfg!(target_os = "linux") {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"));
        return stat.is_ok_and(|stat| !stat.contains(") Z "));
    }
    let state = Command::new("ps")
        .args(["-o", "stat=", "-p", &pid])
        .output()
        .unwrap();
    state.status.success() && !state.stdout.starts_with(b"Z")
}

#[test]
fn no_process_outlives_the_gateway() {
    for signal in [Some("KILL"), Some("TERM"), None] {
        let script = json!({"on_start": [{"be_stubborn": 0}], "tools": {"echo": {}}});
        let (_rig, server, mut client) = bridge(ERAS[0], script);
        assert_ran(&client.call("echo", json!({})));
        eventually("a grandchild", || {
            (server.descendants().len() == 2).then_some(())
        });
        let family = [server.starts(), server.descendants()].concat();
        assert!(family.iter().all(is_running));
        match signal {
            Some(signal) => client.signal(signal),
            None => client.close_input(),
        }
        assert_eq!(client.wait().success(), signal != Some("KILL"));
        eventually("all to end", || {
            (!family.iter().any(is_running)).then_some(())
        });
    }
}

#[test]
fn a_crashed_servers_children_are_ended_though_they_hold_its_pipes() {
    let script =
        json!({"on_start": [{"be_stubborn": 0}], "tools": {"crash": {"steps": [{"exit": 1}]}}});
    let (_rig, server, mut client) = bridge(ERAS[0], script);
    let orphans = eventually("a grandchild", || {
        Some(server.descendants()).filter(|all| all.len() == 2)
    });
    assert!(text(&client.call("crash", json!({}))).contains("exited"));
    eventually("all to end", || {
        (!orphans.iter().any(is_running)).then_some(())
    });
}

#[test]
fn when_input_ends_open_calls_get_a_bounded_time_to_answer() {
    let rig = Rig::new("");
    let script = json!({"tools": {
        "slow": {"steps": [{"wait_for": "go"}]},
        "stuck": {"steps": [{"never_answer": 0}]},
    }});
    let server = rig.reader("one", script, "timeout = '10m'");
    let mut client = rig.connect(Era::Legacy);
    let (slow, stuck) = (
        client.start_call("slow", json!({})),
        client.start_call("stuck", json!({})),
    );
    eventually("both calls", || (server.calls().len() == 2).then_some(()));
    client.close_input();
    server.release("go");
    assert_ran(&client.finish(&slow));
    assert!(text(&client.finish(&stuck)).contains("unknown"));
    assert!(client.wait().success());
    assert_eq!(rig.executions(), ["committed", "unknown"]);
}

#[test]
fn requests_can_come_from_a_file() {
    let rig = Rig::new("");
    rig.reader("one", super::echo(), "");
    let requests = [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {}}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "echo"}}),
    ];
    std::fs::write(rig.path("in"), format!("{}\n{}", requests[0], requests[1])).unwrap();
    let input = std::fs::File::open(rig.path("in")).unwrap();
    let output = rig.command(&["mcp"]).stdin(input).output().unwrap();
    let responses = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let called = responses
        .map(Result::unwrap)
        .find(|response| response["id"] == 2);
    assert_ran(&called.unwrap()["result"]);
}
