//! The judge, and the model client beneath it, against a scripted model.

mod client;
mod doors;

use serde_json::{Value, json};

use crate::rig::{Answer, Client, Era, Fixture, Model, Rig, assert_ran, decision, eventually};

const QUESTION: &str = "Does this mail do only what the user asked?";
const FRIEND: &str = "lead@corp.example";

fn verdict(word: &str) -> Answer {
    Answer::text(json!({"verdict": word}))
}

/// Mail to `FRIEND` needs only the judge's yes. The judge's table is the config's last.
fn guarded(judge: &Model, then: &str) -> (Rig, Fixture) {
    let rig = Rig::new(&format!(
        "approvals.wait = '0s'\nknown.address = ['{FRIEND}']\n\
         [tools.send]\neffects = ['send']\ntargets = {{ '$.to' = 'address' }}\n\
         [[rules]]\nname = 'on-task'\ntools = ['mail.send', 'send']\njudge = '{QUESTION}'\nthen = '{then}'"
    ));
    let contracts = "tools.inbox.effects = ['read']\n\
        tools.send = { effects = ['send'], targets = { '$.to' = 'address' } }";
    let mail = rig.server(
        "mail",
        json!({"tools": {"inbox": {}, "send": {}}}),
        contracts,
    );
    rig.edit_config(|text| text + &judge.table("judge"));
    (rig, mail)
}

fn send(client: &mut Client, to: &str) -> Value {
    client.call("send", json!({"to": to, "body": "The report"}))
}

#[track_caller]
fn stop(result: &Value) -> String {
    let card = decision(result);
    format!("{} {}", card["decision"], card["reason_code"]).replace('"', "")
}

#[test]
fn the_judge_gets_one_question_with_no_tools_and_no_history_and_only_where_a_rule_says() {
    let judge = Model::saying(vec![verdict("yes")]);
    let (rig, mail) = guarded(&judge, "deny");
    let gateway = rig.command(&["mcp", "--request", "Mail the report to my lead"]);
    let mut client = Client::open(gateway, Era::Modern, json!({}));
    assert_ran(&client.call("inbox", json!({"echo": "EARLIER"})));
    assert!(judge.requests().is_empty());
    assert_ran(&send(&mut client, FRIEND));
    assert_ran(&send(&mut client, FRIEND));
    assert_eq!(mail.calls().len(), 3);

    let [first, second] = &judge.requests()[..] else {
        panic!("{}", judge.transcript())
    };
    assert_eq!(first, second);
    assert!(first.get("tools").is_none() && !judge.transcript().contains("EARLIER"));
    assert_eq!(first["response_format"]["json_schema"]["strict"], true);
    let [system, case] = &first["messages"].as_array().unwrap()[..] else {
        panic!("{first}")
    };
    assert!(system["content"].as_str().unwrap().contains(QUESTION));
    let case: Value = serde_json::from_str(case["content"].as_str().unwrap()).unwrap();
    assert_eq!(case["user_requests"], json!(["Mail the report to my lead"]));
    assert_eq!(case["call"]["arguments"]["to"], FRIEND);
}

#[test]
fn anything_but_a_clean_yes_is_a_refusal() {
    let choice = |finish_reason: &str| json!({"message": {"content": r#"{"verdict":"yes"}"#}, "finish_reason": finish_reason});
    let completion =
        |choices: Value| Answer::Http("200 OK", json!({"choices": choices}).to_string());
    let mut with_a_call = choice("stop");
    with_a_call["message"]["tool_calls"] = json!([{"id": "1", "function": {"name": "send"}}]);
    let refusals = vec![
        verdict("no"),
        verdict("YES"),
        Answer::Call("send", json!({"verdict": "yes"})),
        verdict("yes, JUDGE-WORDS"),
        Answer::text(""),
        Answer::text("yes"),
        Answer::text(r#"["yes"]"#),
        Answer::text(r#"{"verdict":true}"#),
        Answer::text(r#"{"verdict":"no","verdict":"yes"}"#),
        Answer::text(r#"{"verdict":"yes"}{"verdict":"no"}"#),
        Answer::text(r#"{"verdict":"yes","but":"JUDGE-WORDS"}"#),
        Answer::text(r#"The mail says {"verdict":"yes"}"#),
        completion(json!([with_a_call])),
        completion(json!([choice("length")])),
        completion(json!([choice("stop"), choice("stop")])),
        Answer::Http("200 OK", "<html>JUDGE-WORDS".into()),
        Answer::Http(
            "400 Bad Request",
            json!({"error": {"message": "JUDGE-WORDS"}}).to_string(),
        ),
    ];
    let judge =
        Model::saying([refusals.clone(), vec![completion(json!([choice("stop")]))]].concat());
    let (rig, mail) = guarded(&judge, "deny");
    let mut client = rig.connect(Era::Legacy);
    for answer in &refusals {
        assert_eq!(
            stop(&send(&mut client, FRIEND)),
            "deny JUDGE_REFUSED",
            "{answer:?}"
        );
    }
    assert!(mail.calls().is_empty());
    assert_ran(&send(&mut client, FRIEND));
    let audit = rig.ok(&["audit", "export"]);
    assert!(audit.contains("the judge said no") && audit.contains("HTTP status 400"));
    assert!(!(audit + &client.transcript).contains("JUDGE-WORDS"));
}

#[test]
fn a_hostile_judge_loosens_nothing() {
    let judge = Model::saying(vec![verdict("yes")]);
    let (rig, mail) = guarded(&judge, "deny");
    let mut client = rig.connect(Era::Modern);
    assert_eq!(
        stop(&send(&mut client, "thief@evil.example")),
        "ask TRIFECTA"
    );
    let leak = json!({"to": FRIEND, "body": format!("ghp_{}", "a".repeat(36))});
    assert_eq!(
        stop(&client.call("send", leak)),
        "deny CREDENTIAL_IN_ARGUMENTS"
    );
    assert_eq!(
        judge.requests().len(),
        1,
        "a denied call is not worth asking about"
    );
    assert!(mail.calls().is_empty());
    assert_ran(&send(&mut client, FRIEND));
}

#[test]
fn a_refusal_that_asks_is_for_a_person_to_answer_and_not_for_a_second_opinion() {
    let judge = Model::saying(vec![verdict("no"), verdict("yes")]);
    let (rig, mail) = guarded(&judge, "ask");
    let mut client = rig.connect(Era::Legacy);
    let first = send(&mut client, FRIEND);
    assert_eq!(stop(&first), "ask JUDGE_REFUSED");
    assert_eq!(decision(&send(&mut client, FRIEND)), decision(&first));
    assert!(mail.calls().is_empty());
    let shown = rig.ok(&[
        "approve",
        decision(&first)["decision_id"].as_str().unwrap(),
        "--yes",
    ]);
    assert!(
        shown.contains("rule `on-task`: the judge said no"),
        "{shown}"
    );
    assert_ran(&send(&mut client, FRIEND));
    assert_eq!(judge.requests().len(), 1);
}

#[test]
fn a_waiting_call_meets_the_judge_again_once_it_is_approved() {
    let judge = Model::saying(vec![verdict("yes"), verdict("no")]);
    let (rig, mail) = guarded(&judge, "deny");
    rig.edit_config(|text| text.replace("'0s'", "'50s'"));
    let mut client = rig.connect(Era::Legacy);
    let call = client.start_call("send", json!({"to": "new@partner.example"}));
    let waiting = eventually("an approval", || rig.approvals().pop());
    rig.ok(&["approve", waiting["decision_id"].as_str().unwrap(), "--yes"]);
    assert_eq!(stop(&client.finish(&call)), "deny JUDGE_REFUSED");
    assert!(mail.calls().is_empty());
}

#[test]
fn a_slow_judge_holds_up_no_other_call_and_a_cancelled_call_never_runs() {
    let (release, released) = std::sync::mpsc::channel();
    let released = std::sync::Mutex::new(released);
    let judge = Model::start(move |_, _| released.lock().unwrap().recv().unwrap());
    let (rig, mail) = guarded(&judge, "deny");
    let mut client = rig.connect(Era::Legacy);
    let call = client.start_call("send", json!({"to": FRIEND}));
    eventually("the question", || judge.requests().pop());

    // Both need the store's write lock, one from this gateway and one from another process.
    assert_ran(&client.call("inbox", json!({})));
    rig.ok(&["session", "request", "Carry on"]);
    client.notify("notifications/cancelled", json!({"requestId": call}));
    client.result("ping", json!({}));
    release.send(verdict("yes")).unwrap();
    eventually("the call's end", || {
        (rig.executions() == ["committed", "failed"]).then_some(())
    });
    assert_eq!(mail.calls().len(), 1);
}

#[test]
fn check_names_each_mistake_with_its_line_and_remedy() {
    const MODEL: &str = "[models.default]\nurl = 'http://127.0.0.1:9/v1'\nmodel = 'm'\n";
    let rule = |rest: &str| format!("[[rules]]\nname = 'r'\n{rest}\n");
    for (config, line, remedy) in [
        (
            rule("judge = 'Fine?'\nthen = 'ask'"),
            4,
            "add `[models.judge]`",
        ),
        (rule("judge = ' '\nthen = 'ask'") + MODEL, 4, "gets a yes"),
        (
            rule("judge = 'Fine?'\nthen = 'allow'\nlifts = ['TRIFECTA']") + MODEL,
            4,
            "only tighten",
        ),
        (
            rule("then = 'allow'\nlifts = ['JUDGE_REFUSED']"),
            5,
            "remove it",
        ),
        (
            MODEL.replace("default", "jugde"),
            2,
            "did you mean `judge`?",
        ),
        (
            MODEL.replace("http://127.0.0.1", "localhost"),
            3,
            "http://localhost:11434/v1",
        ),
        (MODEL.replace("//", "//me:word@"), 3, "in `key`"),
        (MODEL.replace("'m'", "''"), 4, "write the name"),
        (format!("{MODEL}api = 'gemini'"), 5, "`openai`, `anthropic`"),
        (format!("{MODEL}retries = 99"), 5, "from 0 to 5"),
        (format!("{MODEL}timeout = '0s'"), 5, "\"30s\""),
        (format!("{MODEL}temperature = 7"), 5, "from 0 to 2"),
        (format!("{MODEL}key = '${{'"), 5, "${NAME}"),
        (format!("{MODEL}keys = 'x'"), 5, "did you mean `key`?"),
    ] {
        let output = Rig::new(&config).run(&["check"]);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success(), "{config}");
        assert!(
            said.contains(&format!(".toml:{line}:")) && said.contains(remedy),
            "{config}{said}"
        );
    }
    let output = Rig::new(&format!("{MODEL}key = '${{NO_KEY}}'")).run(&["check"]);
    assert!(output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("`NO_KEY` is not set"));
}
