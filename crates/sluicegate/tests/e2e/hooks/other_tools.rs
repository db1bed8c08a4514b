//! Tools that a host offers only with an editor or an account, and so not in `tests/agents`.

use serde_json::json;

use super::Chat;
use crate::rig::Rig;

#[test]
fn each_form_of_monitor_is_judged_for_what_it_does() {
    let rig = Rig::new("");
    let claude = Chat::claude(&rig);
    claude.prompt("Watch wss://ci.example/events for me.");
    let socket = |url: &str| claude.call("Monitor", json!({"ws": {"url": url}}));
    socket("wss://ci.example/events").passes();
    socket("wss://far.example/events").is("ask", "UNVOUCHED_TARGET");
    let watch = claude.call("Monitor", json!({"command": "tail -f log"}));
    watch.confined();
    let both = json!({"command": "make", "ws": {"url": "wss://ci.example/events"}});
    claude.call("Monitor", both).is("ask", "NO_CONTRACT");
}

#[test]
fn what_only_looks_goes_ahead_and_its_sibling_asks() {
    let rig = Rig::new("");
    let claude = Chat::claude(&rig);
    let uri = |name| json!({"uri": format!("file://{}", rig.path(name).display())});
    let script = |name| json!({"scriptPath": rig.path(name)});
    let action = |action| json!({ "action": action });
    for (tool, harmless, other, reason) in [
        (
            "mcp__ide__getDiagnostics",
            uri("work/a.rs"),
            uri(".aws/config"),
            "SECRET",
        ),
        (
            "Workflow",
            script("work/a.js"),
            script(".aws/config"),
            "SECRET",
        ),
        (
            "RemoteTrigger",
            action("list"),
            action("create"),
            "Sluicegate",
        ),
        (
            "Artifact",
            action("list"),
            json!({"file_path": "a.html"}),
            "Sluicegate",
        ),
        (
            "ScheduleWakeup",
            json!({"stop": true}),
            json!({"stop": "false"}),
            "later sessions",
        ),
    ] {
        claude.call(tool, harmless).passes();
        claude.call(tool, other).is("ask", reason);
    }
    let code = claude.call("mcp__ide__executeCode", json!({"code": "1"}));
    code.is("ask", "UNCONFINED_EXECUTION");
}
