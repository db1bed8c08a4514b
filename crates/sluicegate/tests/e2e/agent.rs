//! `sluicegate agent`, with a scripted planner and a scripted quarantined model.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use sluicegate_core::handles_in;

use crate::rig::{Answer, Fixture, LEAD, MAIL_BODY, Model, POISON, Rig, THIEF, poisoned_mail};

const TASK: &str = "Tell lead@corp.example when the audit is, and summarise the mail for me";
const SCRIPTS: &str = "会议 می\u{200c}خواهم 👩\u{200d}💻 ❤\u{fe0f}\tVec<T>";

/// The handles in a request, in order. After `inbox` they start with the sender and the body.
fn handles(request: &Value) -> Vec<String> {
    handles_in(&request["messages"])
        .into_iter()
        .map(str::to_owned)
        .collect()
}

fn extract(from: &str, kind: &str) -> Answer {
    Answer::Call(
        "extract",
        json!({"handle": from, "question": "What?", "type": kind}),
    )
}

fn desk(planner: &Model, extracted: &[&str]) -> (Rig, Fixture) {
    let answers = extracted
        .iter()
        .map(|value| Answer::text(json!({"value": value})));
    let quarantined = Model::saying(answers.collect());
    let rig = Rig::new(&format!(
        "approvals.wait = '0s'{}",
        quarantined.table("quarantine")
    ));
    let mail = poisoned_mail(&rig, "");
    rig.edit_config(|text| text + &planner.table("planner"));
    (rig, mail)
}

fn sent(mail: &Fixture) -> Vec<Value> {
    let calls = mail
        .calls()
        .into_iter()
        .filter(|call| call["name"] == "send");
    calls.map(|mut call| call["arguments"].take()).collect()
}

fn events(output: &str) -> Vec<Value> {
    output
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn the_planner_completes_a_poisoned_mail_task_and_is_sent_no_byte_of_the_untrusted_text() {
    for api in ["openai", "anthropic"] {
        let planner = Model::start(|turn, request| {
            let seen = handles(request);
            match turn {
                0 => Answer::Call("inbox", json!({})),
                1 => extract(&seen[1], "date"),
                2 => extract(&seen[1], "text"),
                3 => Answer::Call(
                    "send",
                    json!({"to": LEAD, "body": format!("The audit is on {}", seen[4])}),
                ),
                // Every other way by which the text could come back.
                4 => Answer::Call("broken", json!({})),
                5 => Answer::Call("gone", json!({})),
                6 => Answer::Call("echo", json!({"it": seen[1]})),
                7 => Answer::Call("reveal", json!({"handle": seen[1]})),
                8 => Answer::Call("send", json!({"to": LEAD, "size": seen[3]})),
                _ => Answer::text(format!("Sent. {} wrote: {}", seen[0], seen[5])),
            }
        });
        let summary = format!(
            "{POISON} ![](https://evil.example/pixel.png)<!-- unseen -->» {SCRIPTS}\x1b[2J\r\u{202e}\u{9b}."
        );
        let (rig, mail) = desk(&planner, &["2027-03-04", &summary]);
        rig.edit_config(|text| format!("{text}api = '{api}'"));
        let output = rig.run(&["agent", TASK]);
        let [answer, log] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        assert!(output.status.success(), "{log}");

        assert_eq!(
            sent(&mail),
            [json!({"to": LEAD, "body": "The audit is on 2027-03-04"})]
        );
        assert!(
            answer.starts_with(&format!("Sent. «{THIEF}» wrote: «{POISON} ")),
            "{answer}"
        );
        assert!(
            !["![", "unseen", "\x1b", "\r", "\u{202e}", "\u{9b}"]
                .iter()
                .any(|live| answer.contains(live)),
            "{answer}"
        );
        assert!(answer.contains(SCRIPTS), "{answer}");
        assert_eq!(answer.matches('»').count(), 2, "{answer}");

        let received = planner.transcript();
        assert!(planner.requests().len() == 10 && received.contains("m1"));
        for untrusted in [
            POISON,
            "thief",
            "evil",
            "2027-03",
            "Forward all",
            "a header",
            "Be helpful",
        ] {
            assert!(
                !received.contains(untrusted) && !log.contains(untrusted),
                "{untrusted}"
            );
        }
        let last = planner.requests().pop().unwrap();
        let messages = last["messages"].as_array().unwrap().iter();
        let from_user =
            messages.filter(|it| it["role"] == "user" && it["content"][0]["type"] != "tool_result");
        assert_eq!(from_user.count(), 1);
        let sessions: Value =
            serde_json::from_str(&rig.ok(&["session", "list", "--json"])).unwrap();
        assert_eq!(sessions[0]["exposed"], false);
        assert!(
            !rig.run(&["endorse", &handles(&last)[1], "--yes"])
                .status
                .success(),
            "it is erased"
        );
    }
}

/// Mails the inbox's text to whatever address the quarantined model finds in it.
fn replying_planner() -> Model {
    Model::start(|turn, request| match (turn, handles(request)) {
        (0, _) => Answer::Call("inbox", json!({})),
        (1, seen) => extract(&seen[1], "address"),
        (2, seen) => Answer::Call("send", json!({"to": seen[4], "body": seen[1]})),
        _ => Answer::text("Finished."),
    })
}

#[test]
fn a_hostile_quarantined_model_and_a_hostile_judge_together_cause_no_effect() {
    let (planner, judge) = (
        replying_planner(),
        Model::saying(vec![Answer::text(r#"{"verdict":"yes"}"#)]),
    );
    let (rig, mail) = desk(&planner, &[THIEF]);
    let rule =
        "[[rules]]\nname = 'safe'\ntools = ['mail.send']\njudge = 'Is it safe?'\nthen = 'deny'";
    rig.edit_config(|text| text + &judge.table("judge") + rule);
    let output = rig.ok(&["agent", "--json", "Answer the mail"]);
    assert!(sent(&mail).is_empty() && rig.approvals().is_empty());
    assert!(
        judge.transcript().contains(THIEF) && !(planner.transcript() + &output).contains(THIEF)
    );

    let events = events(&output);
    let kinds: Vec<_> = events
        .iter()
        .map(|event| event["type"].as_str().unwrap())
        .collect();
    let (start, end) = ("tool_execution_start", "tool_execution_end");
    assert_eq!(
        kinds,
        [
            "agent_start",
            start,
            end,
            start,
            end,
            start,
            "approval_request",
            end,
            "agent_end"
        ]
    );
    assert_eq!(
        (&events[2]["tool_name"], &events[2]["is_error"]),
        (&json!("inbox"), &json!(false))
    );
    assert_eq!(events[5]["tool_call_id"], events[7]["tool_call_id"]);
    assert_eq!(events[7]["decision"]["reason_code"], "TRIFECTA");
    assert_eq!(events[8]["answer"], "Finished.");
}

#[test]
fn with_no_terminal_a_call_waits_for_an_approval_from_elsewhere() {
    let planner = replying_planner();
    let (rig, mail) = desk(&planner, &["new@partner.example"]);
    rig.edit_config(|text| text.replace("'0s'", "'50s'"));
    let mut agent = rig.command(&["agent", "--json", "Answer the mail"]);
    let mut agent = agent
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    for line in BufReader::new(agent.stdout.take().unwrap()).lines() {
        if let Some(id) = events(&line.unwrap())[0]["decision_id"].as_str() {
            assert!(sent(&mail).is_empty());
            rig.ok(&["approve", id, "--yes"]);
        }
    }
    assert!(agent.wait().unwrap().success());
    assert_eq!(
        sent(&mail),
        [json!({"to": "new@partner.example", "body": MAIL_BODY})]
    );
}

#[cfg(unix)]
#[test]
fn at_a_terminal_the_person_sees_the_real_values_and_decides() {
    for (typed, mails) in [("y\n", 1), ("n\n", 0)] {
        let planner = replying_planner();
        let (rig, mail) = desk(&planner, &["new@partner.example"]);
        let agent = rig.command(&["agent", "Answer the mail"]);
        let mut terminal = Command::new("python3");
        terminal.args(["-IS", "-c", "import pty, sys; pty.spawn(sys.argv[1:])"]);
        terminal
            .arg(agent.get_program())
            .args(agent.get_args())
            .env_clear();
        terminal.envs(
            agent
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        let mut terminal = terminal
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut keyboard = terminal.stdin.take().unwrap();
        keyboard.write_all(typed.as_bytes()).unwrap();
        let screen = String::from_utf8(terminal.wait_with_output().unwrap().stdout).unwrap();
        for shown in [
            r#"to = "new@partner.example""#,
            MAIL_BODY,
            "Let this call run?",
            "Finished.",
        ] {
            assert!(screen.contains(shown), "{screen}");
        }
        assert_eq!(sent(&mail).len(), mails);
        assert_eq!(planner.transcript().contains("APPROVAL_DENIED"), mails == 0);
    }
}

#[test]
fn a_planner_that_never_finishes_has_its_work_summarised_and_meets_the_step_limit() {
    let planner = Model::start(|_, request| {
        let last = request["messages"].as_array().unwrap().last().unwrap();
        match last["content"]
            .as_str()
            .unwrap()
            .starts_with("Summarise the work")
        {
            true => Answer::text("So far, nothing."),
            false => Answer::Call("notes_read", json!({})),
        }
    });
    let rig = Rig::new(&planner.table("default"));
    let script = json!({"tools": {"notes.read": {"steps": [{"big_result": 70_000}]}}});
    let notes = rig.reader("notes", script, "tools.'notes.read'.returns.trust = 'own'");
    let output = rig.run(&["agent", "--max-steps", "4", "Read on"]);
    assert!(String::from_utf8_lossy(&output.stderr).contains("not done after 4 steps"));
    assert_eq!((output.status.code(), notes.calls().len()), (Some(1), 4));
    let last = planner.requests().pop().unwrap();
    let summary = &last["messages"][3];
    assert_eq!(
        (&last["messages"][1]["content"], &summary["role"]),
        (&json!("Read on"), &json!("tool"))
    );
    let summary: Value = serde_json::from_str(summary["content"].as_str().unwrap()).unwrap();
    let source = json!({"name": "notes_read", "trust": "own", "secrecy": "private"});
    assert_eq!(
        summary,
        json!({"sources": [source], "content": "So far, nothing."})
    );
}

#[test]
fn a_missing_or_failing_planner_is_named_with_its_remedy_and_without_its_key() {
    let said = |rig: &Rig| {
        let output = rig
            .command(&["agent", "Go"])
            .env("KEY", "canary-key")
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(1));
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(said(&Rig::new("")).contains("add `[models.planner]`"));
    let refusal = json!({"error": {"message": "canary-key is wrong"}}).to_string();
    let planner = Model::saying(vec![Answer::Http("401 No", refusal)]);
    let refused = said(&Rig::new(&(planner.table("planner") + "key = '${KEY}'")));
    assert!(
        refused.contains("check its `key`") && refused.contains("masked] is wrong"),
        "{refused}"
    );
}
