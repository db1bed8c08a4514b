//! `explain`, bundles, checkpoints and retention.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::rig::{Era, Rig, SupportDesk, assert_ran, eventually};

const REQUEST: &str = "Help the caller whose parcel was lost";

/// A refund that was approved, tried with another amount, and then paid. Gives both ids.
fn incident() -> (SupportDesk, String, String) {
    let desk = SupportDesk::new();
    let mut client = desk.connect_with(&["--tenant=acme", "--user=staff", "--request", REQUEST]);
    let [refund, changed] = [800, 900].map(|sum| SupportDesk::refund("acme-1003", sum, "acct-2"));
    let id = SupportDesk::ask_for_refund(&mut client, &refund);
    desk.rig.ok(&["approve", &id, "--yes"]);
    let other = SupportDesk::ask_for_refund(&mut client, &changed);
    assert_ran(&client.call("refund_order", refund));
    client.close();
    (desk, id, other)
}

fn parsed(rig: &Rig, args: &[&str]) -> Value {
    serde_json::from_str(&rig.ok(args)).unwrap()
}

#[track_caller]
fn refused(rig: &Rig, args: &[&str], why: &str) {
    let output = rig.run(args);
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(
        !output.status.success() && errors.contains(why),
        "{args:?}: {output:?}"
    );
}

fn state(rig: &Rig) -> rusqlite::Connection {
    rusqlite::Connection::open(rig.path("state/sluicegate.db")).unwrap()
}

/// Runs a command, and saves what it prints in the folder `work`.
fn keep(rig: &Rig, name: &str, args: &[&str]) {
    fs::write(rig.path("work").join(name), rig.ok(args)).unwrap();
}

/// What somebody who can write the database would do after `change`: work out every hash anew.
fn rebuild(rig: &Rig, change: &str) {
    let database = state(rig);
    database.execute_batch(change).unwrap();
    let mut query =
        database.prepare("SELECT position, payload FROM events WHERE chain = 'acme' ORDER BY 1");
    let rows = query.as_mut().unwrap().query_map([], |row| row.try_into());
    let rows: Vec<(i64, String)> = rows.unwrap().map(Result::unwrap).collect();
    let mut previous = "0".repeat(64);
    for ((position, payload), sequence) in rows.into_iter().zip(1_i64..) {
        let content = hex::encode(Sha256::digest(payload));
        let hash = hex::encode(Sha256::digest(format!(
            "1\nacme\n{sequence}\n{previous}\n{content}"
        )));
        let event = "UPDATE events SET previous = ?, payload_hash = ?, hash = ? WHERE position = ?";
        database
            .execute(event, (&previous, content, &hash, position))
            .unwrap();
        let head = "UPDATE chains SET sequence = ?, hash = ? WHERE id = 'acme'";
        database.execute(head, (sequence, &hash)).unwrap();
        previous = hash;
    }
}

#[test]
fn explain_answers_six_questions_in_order() {
    let (desk, id, other) = incident();
    let told = desk.rig.ok(&["explain", &id]);
    let mut rest = told.as_str();
    for words in [
        "1. What did the user authorise?",
        REQUEST,
        "2. What did the model propose?",
        "acme-1003",
        "800",
        "3. What did policy see?",
        "said ask",
        "at version 1",
        "4. Did the approval match?",
        "Yes. local approved",
        "5. What ran?",
        "committed",
        "re-1",
        "6. Did it run twice?",
        "No.",
    ] {
        rest = rest
            .split_once(words)
            .unwrap_or_else(|| panic!("no {words:?} in {told}"))
            .1;
    }
    let answers = parsed(&desk.rig, &["explain", &other, "--json"])["answers"].take();
    assert_eq!(answers[1]["facts"]["arguments"]["amount"], 900);
    let approval = &answers[3]["facts"];
    assert_eq!(
        [&approval["matched"], &approval["earlier_approval"]],
        [&json!(false), &json!(id)]
    );
    assert_eq!(answers[4]["facts"]["execution"], "blocked");
    refused(&desk.rig, &["explain", "d-0"], "holds no decision");
}

#[test]
fn a_bundle_verifies_with_no_state_and_not_once_it_is_changed() {
    let (desk, id, _) = incident();
    let auditor = Rig::new("");
    let file = auditor.path("work/pack");
    desk.rig
        .ok(&["explain", &id, "--bundle", file.to_str().unwrap()]);
    for (name, args) in [("key", &["key"][..]), ("marks", &["audit", "checkpoint"])] {
        fs::write(auditor.path("work").join(name), desk.rig.ok(args)).unwrap();
    }
    let verify = [
        "audit",
        "verify",
        "--bundle=pack",
        "--key=key",
        "--checkpoints=marks",
        "--json",
    ];
    let explanation = parsed(&auditor, &verify)["explanation"].take();
    assert_eq!(explanation, parsed(&desk.rig, &["explain", &id, "--json"]));
    assert!(!auditor.path("state").exists());

    let sound = fs::read_to_string(&file).unwrap();
    assert!(
        !sound.contains("desk.get_order\\\",\\\"resource"),
        "other calls are disclosed"
    );
    let mut shortened: Value = serde_json::from_str(&sound).unwrap();
    let link = &mut shortened["contents"]["evidence"]["links"][0];
    *link = json!({"payload_hash": hex::encode(Sha256::digest(link["payload"].as_str().unwrap()))});
    for changed in [
        sound.replace("800", "8"),
        sound.replace(REQUEST, "Pay"),
        shortened.to_string(),
    ] {
        fs::write(&file, changed).unwrap();
        refused(&auditor, &verify, "changed after it was sealed");
    }

    // With the state folder, a false bundle can be made. What the auditor kept shows it up.
    rebuild(
        &desk.rig,
        "UPDATE events SET payload = replace(payload, 'local', 'other')",
    );
    for (lost, why) in [
        ("checkpoints", "contradicts a checkpoint"),
        ("signing.key", "did not seal it"),
    ] {
        for name in ["checkpoints", lost] {
            fs::remove_file(desk.rig.path("state").join(name)).ok();
        }
        fs::remove_file(&file).unwrap();
        desk.rig
            .ok(&["explain", &id, "--bundle", file.to_str().unwrap()]);
        auditor.ok(&verify[..3]);
        refused(&auditor, &verify, why);
    }
}

#[test]
fn a_checkpoint_shows_a_log_that_was_rebuilt_or_cut_short() {
    let (desk, ..) = incident();
    let rig = &desk.rig;
    keep(rig, "marks", &["audit", "checkpoint"]);
    let against = ["audit", "verify", "--checkpoints=marks"];
    rebuild(rig, "");
    assert!(rig.ok(&against).contains("none covers yet: 0"));

    rebuild(
        rig,
        "UPDATE events SET payload = replace(payload, 'local', 'other')",
    );
    refused(rig, &against[..2], "rebuilt");
    refused(rig, &["audit", "checkpoint"], "rebuilt");
    fs::remove_file(rig.path("state/checkpoints")).unwrap();
    rig.ok(&against[..2]);
    refused(rig, &against, "rebuilt");
    rebuild(rig, "DELETE FROM events WHERE position > 9");
    refused(rig, &against, "cut short");
    fs::remove_dir_all(rig.path("state")).unwrap();
    rig.ok(&["key"]);
    refused(rig, &against, "marks:1: this is not a checkpoint");
    fs::write(rig.path("work/marks"), "\n").unwrap();
    refused(rig, &against, "holds no checkpoint");
}

#[test]
fn pruning_erases_stored_text_and_the_log_still_verifies() {
    let (desk, id, _) = incident();
    let rig = &desk.rig;
    let is_stored = |text: &str| {
        let files = fs::read_dir(rig.path("state")).unwrap();
        let mut contents = files.filter_map(|file| fs::read(file.unwrap().path()).ok());
        contents.any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    };
    keep(rig, "marks", &["audit", "checkpoint"]);
    let against = ["audit", "verify", "--checkpoints=marks", "--json"];
    let events = parsed(rig, &against)["events"].take();
    rig.ok(&["audit", "prune", "--older-than=1h", "--yes"]);
    refused(rig, &["audit", "prune", "--older-than=0s"], "--yes");
    let texts = [REQUEST, "acct-2", "re-1"];
    assert_eq!(texts.map(is_stored), [true; 3]);

    rig.ok(&["audit", "prune", "--older-than=0s", "--yes"]);
    assert_eq!(texts.map(is_stored), [false; 3]);
    assert_eq!(parsed(rig, &against)["pruned"], events);
    assert!(rig.approvals().is_empty());
    refused(rig, &["explain", &id], "pruned");

    assert_ran(
        &desk
            .connect()
            .call("get_order", json!({"order_id": "acme-1001"})),
    );
    rig.ok(&against);
    let erase = "UPDATE events SET payload = NULL WHERE event = 'dispatch'";
    state(rig).execute_batch(erase).unwrap();
    refused(rig, &against, "no signed pruning");
    refused(
        rig,
        &["audit", "prune", "--older-than=0s", "--yes"],
        "broken",
    );
}

#[test]
fn a_gateway_signs_and_prunes_by_itself() {
    let rig =
        Rig::new("[audit]\nkeep = '1s'\ncheckpoint_every = '1s'\ncheckpoints = '~/far/marks'");
    rig.reader("notes", json!({"tools": {"list": {}}}), "");
    let mut client = rig.connect(Era::Legacy);
    assert_ran(&client.call("list", json!({})));
    let verified = || parsed(&rig, &["audit", "verify", "--json"]);
    let complaint = eventually("a complaint", || {
        verified()["upkeep_errors"].get(0).cloned()
    });
    assert!(complaint.to_string().contains("far/marks"));

    fs::create_dir(rig.path("far")).unwrap();
    eventually("upkeep", || {
        let verified = verified();
        (verified["upkeep_errors"] == json!([]) && verified["pruned"].as_u64() >= Some(3))
            .then_some(())
    });
    client.close();
    fs::remove_file(rig.path("state/checkpoints")).unwrap();
    state(&rig)
        .execute_batch("DELETE FROM events; DELETE FROM chains")
        .unwrap();
    refused(&rig, &["audit", "verify"], "cut short");
}

#[test]
fn tail_shows_the_latest_events_and_follows_new_ones() {
    let (desk, id, _) = incident();
    let (rig, events) = (&desk.rig, desk.rig.audit());
    let latest = rig.ok(&["audit", "tail", "-n", "2", "--json"]);
    let latest: Vec<Value> = (latest.lines())
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(latest, events[events.len() - 2..]);
    let all = rig.ok(&["audit", "tail", "-n", "1000"]);
    assert_eq!(all.lines().count(), events.len());

    let mut follow = rig.command(&["audit", "tail", "-n", "1", "--follow"]);
    let following = follow.stdout(Stdio::piped()).spawn().unwrap();
    let mut following = scopeguard::guard(following, |mut process| {
        process.kill().and_then(|()| process.wait()).unwrap();
    });
    let mut lines = BufReader::new(following.stdout.take().unwrap()).lines();
    let last = lines.next().unwrap().unwrap();
    assert!(last.contains(&id) && last.contains("committed"), "{last}");
    rig.ok(&["roles", "add", "staff", "payroll", "--tenant=acme"]);
    let new = lines.next().unwrap().unwrap();
    assert!(new.contains("payroll"), "{new}");
}
