//! Accidents to the state under a gateway and a server, and the ways on from them.

use std::fs::{self, File};
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::fleet::served::{HOST, Served};
use crate::init::said;
use crate::rig::{Client, Era, Fixture, LEAD, Rig, assert_ran, decision, poisoned_mail, text};

const CONFIG: &str = "[approvals]\nwait = '0s'\n[known]\naddress = ['*@corp.example']";
const DATABASE: &str = "state/sluicegate.db";
const LOG: &str = "state/sluicegate.db-wal";

fn mailer() -> (Rig, Fixture) {
    let rig = Rig::new(CONFIG);
    let mail = poisoned_mail(&rig, "");
    (rig, mail)
}

fn send(client: &mut Client) -> Value {
    client.call("send", json!({ "to": LEAD }))
}

fn sent(mail: &Fixture) -> usize {
    let calls = mail.calls();
    calls.iter().filter(|it| it["name"] == "send").count()
}

fn cut(file: PathBuf, length: u64) {
    let file = File::options().write(true).open(file).unwrap();
    file.set_len(length).unwrap();
}

fn count(rig: &Rig, kind: &str) -> usize {
    rig.audit().iter().filter(|it| it["event"] == kind).count()
}

fn problem(rig: &Rig) -> String {
    let output = rig.run(&["doctor", "--json"]);
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let problem = report["state"]["problem"].as_str();
    assert_eq!(output.status.success(), problem.is_none(), "{report}");
    problem.unwrap_or_default().to_owned()
}

fn set_aside(rig: &Rig) -> PathBuf {
    let mut all = fs::read_dir(rig.path("state/set-aside")).unwrap();
    all.next().unwrap().unwrap().path()
}

#[test]
fn a_running_gateway_sends_nothing_after_an_accident_and_its_successor_keeps_the_label() {
    type Accident = fn(&Rig);
    let accidents: [(Accident, &str, bool); 9] = [
        (
            |rig| fs::remove_dir_all(rig.path("state")).unwrap(),
            "deleted",
            false,
        ),
        (
            |rig| fs::remove_file(rig.path(LOG)).unwrap(),
            "db-wal was deleted",
            false,
        ),
        (
            |rig| fs::remove_file(rig.path("state/sluicegate.db-shm")).unwrap(),
            "db-shm was deleted",
            false,
        ),
        (
            |rig| fs::remove_file(rig.path(DATABASE)).unwrap(),
            "db was deleted",
            true,
        ),
        (
            |rig| fs::rename(rig.path("older"), rig.path(DATABASE)).unwrap(),
            "replaced",
            true,
        ),
        (
            |rig| drop(fs::copy(rig.path("older"), rig.path(DATABASE))),
            "older than it was",
            true,
        ),
        (|rig| cut(rig.path(DATABASE), 0), "emptied", true),
        (|rig| cut(rig.path(DATABASE), 50_000), "cut short", true),
        (|rig| cut(rig.path(LOG), 0), "db-wal", true),
    ];
    for (accident, cause, needs_recovery) in accidents {
        let (rig, mail) = mailer();
        rig.ok(&["audit", "verify"]);
        fs::copy(rig.path(DATABASE), rig.path("older")).unwrap();
        rig.connect(Era::Legacy).close();
        let mut client = rig.connect(Era::Legacy);
        assert_ran(&send(&mut client));
        assert_ran(&client.call("vault", json!({})));
        accident(&rig);
        let refused = send(&mut client);
        assert_eq!(decision(&refused)["reason_code"], "INTERNAL_ERROR");
        assert!(text(&refused).contains(cause), "{cause}: {refused}");
        client.close();

        assert_eq!(
            problem(&rig).contains("state recover"),
            needs_recovery,
            "{cause}"
        );
        if needs_recovery {
            rig.ok(&["state", "recover", "--yes"]);
        }
        // What a deleted log held is saved by the process that had it open.
        let is_whole = cause.contains("db-") && !needs_recovery;
        assert_eq!(count(&rig, "gap"), usize::from(!is_whole), "{cause}");
        assert_eq!(
            count(&rig, "dispatch"),
            if is_whole { 2 } else { 0 },
            "{cause}"
        );
        let verified = rig.ok(&["audit", "verify"]);
        assert_eq!(verified.contains("are missing"), !is_whole, "{verified}");
        let mut client = rig.connect(Era::Legacy);
        assert_eq!(
            decision(&send(&mut client))["reason_code"],
            "SECRET_EGRESS",
            "{cause}"
        );
        assert_eq!(sent(&mail), 1);
        rig.ok(&["session", "reset", "--yes"]);
        assert_ran(&send(&mut client));
    }
}

#[test]
fn doctor_finds_damage_and_recovering_keeps_the_file() {
    let (rig, _mail) = mailer();
    assert_eq!(problem(&rig), "");
    assert!(!rig.path(DATABASE).exists());
    let mut client = rig.connect(Era::Legacy);
    (0..5).for_each(|_| assert_ran(&send(&mut client)));
    client.close();
    rig.ok(&["audit", "checkpoint"]);
    assert!(rig.ok(&["doctor"]).contains("with 15 audit events"));
    // The last pages hold events, which opening the state does not read.
    let mut bytes = fs::read(rig.path(DATABASE)).unwrap();
    let start = bytes.len() - 2048;
    bytes[start..].fill(0xee);
    fs::write(rig.path(DATABASE), &bytes).unwrap();
    assert!(problem(&rig).contains("is damaged"));

    let bytes = fs::read(rig.path(DATABASE)).unwrap();
    assert!(said(&rig.run(&["state", "recover"])).contains("--yes"));
    let told = rig.ok(&["state", "recover", "--yes"]);
    assert!(
        told.contains("quotas and idempotency keys were lost"),
        "{told}"
    );
    assert!(fs::read(set_aside(&rig).join("sluicegate.db")).unwrap() == bytes);
    assert!(set_aside(&rig).join("checkpoints").exists());
    assert_eq!(problem(&rig), "");
    assert_eq!(rig.audit()[0]["cause"], "damaged");
    assert!(rig.ok(&["session", "list"]).contains("secret"));
}

#[test]
fn only_a_backup_is_restored_or_replaced() {
    let (rig, _mail) = mailer();
    assert!(said(&rig.run(&["state", "backup", "b"])).contains("no state"));
    assert_ran(&send(&mut rig.connect(Era::Legacy)));
    for _ in 0..2 {
        rig.ok(&["state", "backup", "odd ?#% name"]);
    }
    let whole = fs::read(rig.path("work/odd ?#% name")).unwrap();
    fs::write(rig.path("work/half"), &whole[..whole.len() / 2]).unwrap();
    fs::write(rig.path("work/notes"), "my notes ".repeat(99)).unwrap();
    for file in ["notes", "half", ".", "../state/sluicegate.db"] {
        assert!(said(&rig.run(&["state", "backup", file])).contains("not an earlier backup"));
    }
    for file in ["notes", "half", ".", "missing"] {
        assert!(said(&rig.run(&["state", "restore", file])).contains("nothing was changed"));
    }
    assert_eq!((count(&rig, "gap"), count(&rig, "dispatch")), (0, 1));

    // Put in place by hand on another machine, it revives nothing either.
    let other = Rig::new("");
    fs::create_dir(other.path("state")).unwrap();
    fs::write(other.path(DATABASE), whole).unwrap();
    assert_eq!((count(&other, "gap"), count(&other, "dispatch")), (1, 1));
}

#[test]
fn no_backup_is_replaced_by_a_state_that_has_lost_its_events() {
    let (rig, _mail) = mailer();
    assert_ran(&send(&mut rig.connect(Era::Legacy)));
    rig.ok(&["state", "backup", "nightly"]);
    fs::remove_dir_all(rig.path("state")).unwrap();
    rig.connect(Era::Legacy).close();
    assert!(said(&rig.run(&["state", "backup", "nightly"])).contains("that this state lacks"));
    rig.ok(&["state", "restore", "nightly"]);
    assert_eq!(count(&rig, "dispatch"), 1);
    rig.ok(&["state", "backup", "nightly"]);

    let damaged = rusqlite::Connection::open(rig.path("work/nightly")).unwrap();
    (damaged.execute_batch("ALTER TABLE events RENAME TO unreadable")).unwrap();
    drop(damaged);
    assert!(said(&rig.run(&["state", "backup", "nightly"])).contains("cannot be read"));
}

#[test]
fn a_copy_from_before_a_restore_is_noticed_as_older() {
    let (rig, _mail) = mailer();
    let mut client = rig.connect(Era::Legacy);
    assert_ran(&send(&mut client));
    client.close();
    rig.ok(&["state", "backup", "backup"]);
    fs::copy(rig.path(DATABASE), rig.path("older")).unwrap();
    rig.ok(&["state", "restore", "backup"]);
    assert_eq!(problem(&rig), "");
    fs::copy(rig.path("older"), rig.path(DATABASE)).unwrap();
    assert!(problem(&rig).contains("older than it was"));
}

#[test]
fn doctor_finds_a_damaged_label_and_recovering_makes_it_the_worst() {
    let (rig, _mail) = mailer();
    rig.connect(Era::Legacy).close();
    let row = "INSERT INTO stored VALUES ('default', '/notes', '{\"trust\":', 's-1', '/notes')";
    let database = rusqlite::Connection::open(rig.path(DATABASE)).unwrap();
    database.execute(row, []).unwrap();
    drop(database);
    assert!(problem(&rig).contains("the label of \"/notes\" is damaged"));
    rig.ok(&["state", "recover", "--yes"]);
    assert_eq!(problem(&rig), "");
    let stored = rig.ok(&["session", "stored"]);
    assert!(stored.contains("/notes") && stored.contains("secret"));
}

#[test]
fn labels_come_back_even_if_a_process_with_another_temporary_folder_began_the_new_state() {
    let (rig, _mail) = mailer();
    rig.connect(Era::Legacy).close();
    let database = rusqlite::Connection::open(rig.path(DATABASE)).unwrap();
    for place in ["/kept", "/cleared"] {
        let label = r#"{"trust":"untrusted","secrecy":"secret"}"#;
        let sql = "INSERT INTO stored VALUES ('default', ?1, ?2, 's-1', ?1)";
        database.execute(sql, [place, label]).unwrap();
    }
    drop(database);
    rig.ok(&["session", "stored", "--clear", "/cleared"]);
    fs::remove_dir_all(rig.path("state")).unwrap();
    let mut elsewhere = rig.command(&["session", "stored"]);
    elsewhere.env("TMPDIR", rig.path("work")).output().unwrap();
    assert!(rig.path(DATABASE).exists());
    let stored = rig.ok(&["session", "stored"]);
    assert!(stored.contains("/kept") && !stored.contains("/cleared"));
}

#[test]
fn a_restore_under_a_running_server_spends_no_approval_twice() {
    let rig = Rig::new(
        "[approvals]\nwait = '0s'\n[tools.send]\neffects = ['send']\ntargets = { '$.to' = 'address' }",
    );
    let call = json!({"tool": "send", "arguments": {"to": "new@far.example"}});
    let server = Served::start(rig.command(&["serve"]));
    let session = server.open_exposed("acme");
    server.answer(&server.decides(&session, &call, "ask"), "approve");
    rig.ok(&["state", "backup", "backup"]);
    server.decides(&session, &call, "allow");
    let later = server.open("acme");
    server.decides(&later, &call, "allow");
    rig.ok(&["audit", "checkpoint"]);

    let told = rig.ok(&["state", "restore", "backup"]);
    assert!(
        told.contains("quotas and idempotency keys were rolled back"),
        "{told}"
    );
    let refused = server.send(HOST, &format!("{later}/calls"), Some(&call));
    assert!(
        refused.text.contains("restart it") && !refused.json["call"].is_object(),
        "{refused:?}"
    );
    assert_eq!(server.get("/readyz").status, 503);
    drop(server);

    let server = Served::start(rig.command(&["serve"]));
    server.decides(&session, &call, "ask");
    server.decides(&later, &call, "ask");
    server.decides(&server.open("acme"), &call, "allow");
    assert!(
        rig.ok(&["audit", "verify"])
            .contains("went back to an earlier copy")
    );
    let kept = format!(
        "--checkpoints={}",
        set_aside(&rig).join("checkpoints").display()
    );
    let against_kept = rig.run(&["audit", "verify", &kept]);
    assert!(!against_kept.status.success() && said(&against_kept).contains("are missing"));
}
