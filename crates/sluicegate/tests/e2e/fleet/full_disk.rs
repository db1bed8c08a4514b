//! The state on a real file system that fills up: a small tmpfs that only the gateway has mounted.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use crate::rig::{Client, Era, Rig, assert_ran, decision};

/// Runs the shell `script`, in which `"$@"` is the binary, with 8 MiB for the state folder.
fn on_small_disk(rig: &Rig, script: &str) -> Command {
    let (inner, state) = (rig.command(&[]), rig.path("state"));
    fs::create_dir_all(&state).unwrap();
    let mut command = Command::new("bwrap");
    command
        .env_clear()
        .envs(
            inner
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        )
        .current_dir(rig.path("work"))
        .args([
            "--die-with-parent",
            "--dev-bind",
            "/",
            "/",
            "--size",
            "8388608",
            "--perms",
            "0700",
            "--tmpfs",
        ])
        .arg(state)
        .args(["sh", "-c", script, "sh"])
        .arg(inner.get_program())
        .args(inner.get_args());
    command
}

#[test]
fn a_full_disk_refuses_calls_and_corrupts_nothing() {
    let rig = Rig::new("[approvals]\nwait = '0s'");
    let contracts =
        "tools.pay = { effects = ['write'], fixed_target = true }\ntools.look.effects = ['read']";
    let bank = rig.server("bank", json!({"tools": {"pay": {}, "look": {}}}), contracts);
    let gateway = on_small_disk(&rig, r#"echo $$ >pid; exec "$@" mcp"#);
    let mut client = Client::open(gateway, Era::Legacy, json!({}));
    let process = fs::read_to_string(rig.path("work/pid")).unwrap();
    let disk = PathBuf::from(format!(
        "/proc/{}/root{}",
        process.trim(),
        rig.path("state").display()
    ));
    assert_ran(&client.call("pay", json!({"bill": 0})));

    // The room that is left decides which write fails: a decision's, or an outcome's.
    let mut bills = 1..;
    for room in (0..8).map(|step| step * 16_384) {
        let mut ballast = fs::File::create(disk.join("ballast")).unwrap();
        while ballast.write_all(&[1; 4096]).is_ok() {}
        ballast
            .set_len(ballast.metadata().unwrap().len() - room)
            .unwrap();
        let is_refused = |client: &mut Client, tool, bill| {
            let before = bank.calls().len();
            let result = client.call(tool, json!({"bill": bill}));
            let has_arrived = bank.calls().len() > before;
            assert!(has_arrived || decision(&result)["reason_code"] == "INTERNAL_ERROR");
            !has_arrived
        };
        for tool in ["pay", "look"] {
            assert!(
                bills
                    .by_ref()
                    .take(50)
                    .any(|bill| is_refused(&mut client, tool, bill))
            );
        }
        ballast.set_len(0).unwrap();
        assert_ran(&client.call("pay", json!({"bill": bills.next()})));
    }

    for name in ["reads.journal", "sluicegate.db", "sluicegate.db-wal"] {
        fs::copy(disk.join(name), rig.path("state").join(name)).unwrap();
    }
    let database = rusqlite::Connection::open(rig.path("state/sluicegate.db")).unwrap();
    let found: String = database
        .query_row("PRAGMA integrity_check", [], |row| row.get(0))
        .unwrap();
    assert_eq!(found, "ok");
    rig.ok(&["audit", "verify"]);
    let dispatches = rig
        .audit()
        .iter()
        .filter(|it| it["event"] == "dispatch")
        .count();
    assert_eq!(dispatches, bank.calls().len());
    let executions = rig.executions();
    assert_eq!(executions.len(), dispatches);
}

#[test]
fn on_a_full_disk_a_hook_blocks_and_a_checkpoint_leaves_no_half_line() {
    let rig = Rig::new("");
    let event = json!({
        "hook_event_name": "PreToolUse",
        "session_id": "one",
        "cwd": rig.path("work"),
        "tool_name": "Read",
        "tool_input": {"file_path": rig.path("work/notes")},
    });
    fs::write(rig.path("work/event"), event.to_string()).unwrap();
    // For the checkpoint, a limit on a file's size makes that one write stop short, as on a full disk.
    let script = r#"
        fill() { cat /dev/zero >"$SLUICEGATE_STATE/ballast"; }
        free() { rm "$SLUICEGATE_STATE/ballast"; }
        "$@" hook claude-code <event >/dev/null; echo "roomy $?"
        # The journal that the last hook left lets this one get as far as its decision.
        fill; "$@" hook claude-code <event | grep -q '"permissionDecision":"deny".*INTERNAL_ERROR' && echo denied
        free; "$@" audit verify >/dev/null
        fill; "$@" hook claude-code <event >/dev/null; echo "full $?"
        free; "$@" hook claude-code <event >/dev/null; echo "roomy $?"
        "$@" audit checkpoint >/dev/null
        file="$SLUICEGATE_STATE/checkpoints"
        head -c $((1024 * 512 - $(wc -c <"$file") - 20)) /dev/zero | tr '\0' '\n' >>"$file"
        (ulimit -f 1024; trap '' XFSZ; "$@" audit checkpoint >/dev/null; echo "checkpoint $?")
        "$@" audit verify >/dev/null; echo "verify $?"
    "#;
    let output = on_small_disk(&rig, script).output().unwrap();
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        "roomy 0\ndenied\nfull 2\nroomy 0\ncheckpoint 1\nverify 0\n",
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
