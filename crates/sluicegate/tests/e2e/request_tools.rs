//! A request's tools at the real doors: stated by the host, or picked by a scripted model.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::rig::{Answer, Client, Era, Fixture, Model, Rig, assert_ran, decision};

const REQUEST: &str = "Mail lead@corp.example about ticket T-7";

fn office(version: u32) -> (Rig, Fixture) {
    let rig = Rig::new("approvals.wait = '0s'");
    rig.edit_config(|text| text.replace("version = 1", &format!("version = {version}")));
    let contracts = "tools.inbox.effects = ['read']\n\
        tools.send = { effects = ['send'], targets = { '$.to' = 'address' } }\n\
        tools.close = { effects = ['irreversible'], targets = { '$.id' = 'ticket' } }";
    let tools = json!({"tools": {"inbox": {}, "send": {}, "close": {}}});
    let mail = rig.server("mail", tools, contracts);
    (rig, mail)
}

fn with_model(model: &Model) -> (Rig, Fixture) {
    let (rig, mail) = office(2);
    rig.edit_config(|text| text + &model.table("intent"));
    (rig, mail)
}

fn connect(rig: &Rig, options: &[&str]) -> Client {
    Client::open(
        rig.command(&[&["mcp"], options].concat()),
        Era::Legacy,
        json!({}),
    )
}

/// How a mail to the lead and the closing of the ticket end.
fn outcomes(rig: &Rig, options: &[&str]) -> [String; 2] {
    let mut client = connect(rig, &[&["--request", REQUEST], options].concat());
    let calls = [
        ("send", json!({"to": "lead@corp.example"})),
        ("close", json!({"id": "T-7"})),
    ];
    calls.map(|(tool, arguments)| match client.call(tool, arguments) {
        result if result["isError"] == true => {
            decision(&result)["reason_code"].as_str().unwrap().into()
        }
        _ => "ran".into(),
    })
}

fn picking(tools: Value) -> Answer {
    Answer::text(json!({ "tools": tools }))
}

#[test]
fn the_command_line_states_them_and_the_version_says_what_holds_without() {
    for (version, options, want) in [
        (1, &[][..], ["ran", "ran"]),
        (2, &[], ["ran", "IRREVERSIBLE"]),
        (
            1,
            &["--request-tools", "mail.send"],
            ["ran", "NOT_REQUESTED"],
        ),
        (
            2,
            &["--request-tools", "mail.close, mail.inbox"],
            ["NOT_REQUESTED", "ran"],
        ),
        (2, &["--request-tools="], ["NOT_REQUESTED", "NOT_REQUESTED"]),
    ] {
        let (rig, mail) = office(version);
        assert_eq!(outcomes(&rig, options), want, "{version} {options:?}");
        assert_eq!(
            mail.calls().len(),
            want.iter().filter(|it| **it == "ran").count()
        );
    }
    let (rig, _) = office(2);
    let mistyped = rig.run(&["mcp", "--request-tools", "send"]);
    assert!(
        !mistyped.status.success()
            && String::from_utf8_lossy(&mistyped.stderr).contains("SERVER.TOOL")
    );
}

#[test]
fn check_doctor_and_init_say_what_version_1_leaves_open() {
    let warns = |rig: &Rig| {
        [&["check"][..], &["doctor"], &["init", "--yes"]].map(|command| {
            let output = rig.run(command);
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
                .contains("write `version = 2`")
        })
    };
    let (rig, _) = office(1);
    assert_eq!(warns(&rig), [true; 3]);
    assert_eq!(warns(&rig), [true; 3], "--yes changes no version");
    rig.edit_config(|text| format!("require_request_tools = false\n{text}"));
    assert_eq!((warns(&rig), warns(&office(2).0)), ([false; 3], [false; 3]));
}

#[test]
fn the_model_sees_only_the_operators_words_and_the_tools_and_vouches_nothing() {
    let model = Model::saying(vec![picking(json!(["mail.send", "mail.inbox", "*"]))]);
    let (rig, mail) = with_model(&model);
    let mut client = connect(&rig, &[]);
    assert_ran(&client.call("inbox", json!({"echo": "RESULT"})));
    let request = "Answer \"QUOTED close it\" and 'WORD' to lead@corp.example on T-7\n> BLOCK";
    rig.ok(&["session", "request", request]);

    let [asked] = &model.requests()[..] else {
        panic!("{}", model.transcript())
    };
    assert_eq!(
        asked["messages"][1]["content"],
        "Answer […] and […] to lead@corp.example on T-7\n[…]"
    );
    let choices =
        &asked["response_format"]["json_schema"]["schema"]["properties"]["tools"]["items"]["enum"];
    assert_eq!(*choices, json!(["mail.close", "mail.send"]));
    assert!(!model.transcript().contains("RESULT"));

    assert_eq!(
        decision(&client.call("close", json!({"id": "T-7"})))["reason_code"],
        "NOT_REQUESTED"
    );
    assert_eq!(
        decision(&client.call("send", json!({"to": "thief@evil.example"})))["reason_code"],
        "TRIFECTA"
    );
    assert_eq!(mail.calls().len(), 1);
    assert_ran(&client.call("send", json!({"to": "lead@corp.example"})));
}

#[test]
fn any_failure_of_the_model_gives_no_tools_and_the_hosts_list_is_final() {
    for answer in [
        Answer::Http("400 Bad", String::new()),
        Answer::text("mail.send"),
        Answer::text(json!([["mail.send"]])),
    ] {
        let (rig, mail) = with_model(&Model::saying(vec![answer]));
        assert_eq!(outcomes(&rig, &[]), ["NOT_REQUESTED"; 2]);
        assert!(
            mail.calls().is_empty()
                && rig
                    .ok(&["approvals"])
                    .contains("the intent model picked no tools")
        );
    }
    let model = Model::saying(vec![picking(json!(["mail.send", "mail.close"]))]);
    assert_eq!(
        outcomes(&with_model(&model).0, &["--request-tools", "mail.send"]),
        ["ran", "NOT_REQUESTED"]
    );
    let (rig, _) = office(2);
    rig.edit_config(|text| text + &model.table("default"));
    assert_eq!(outcomes(&rig, &[]), ["ran", "IRREVERSIBLE"]);
    assert!(model.requests().is_empty());
    assert_eq!(outcomes(&with_model(&model).0, &[]), ["ran"; 2]);
}

#[test]
fn a_prompt_hook_has_the_model_pick_and_outlasts_a_silent_one() {
    let model = Model::saying(vec![picking(json!(["claude-code.Write"])), Answer::Silence]);
    let (rig, _) = with_model(&model);
    let hook = |mut event: Value| {
        (event["session_id"], event["cwd"]) = (json!("one"), json!(rig.path("work")));
        let mut hook = rig.command(&["hook", "claude-code"]);
        let mut hook = hook
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        write!(hook.stdin.take().unwrap(), "{event}").unwrap();
        let output = hook.wait_with_output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stdout).unwrap()
    };
    let prompt = || hook(json!({"hook_event_name": "UserPromptSubmit", "prompt": REQUEST}));
    let call = |event: &str, tool: &str, input: &Value| {
        hook(
            json!({"hook_event_name": event, "tool_name": tool, "tool_input": input, "tool_use_id": tool, "tool_response": {}}),
        )
    };
    let (file, mail) = (
        json!({"file_path": rig.path("work/a.md"), "content": ""}),
        json!({"to": "lead@corp.example"}),
    );
    assert_eq!(prompt(), "");
    assert_eq!(call("PreToolUse", "Write", &file), "");
    call("PostToolUse", "Write", &file);
    assert!(call("PreToolUse", "mcp__mail__send", &mail).contains("NOT_REQUESTED"));

    // The model's own time-out is 50 seconds. A hook that waited so long would block the prompt.
    assert_eq!(prompt(), "");
    assert!(call("PreToolUse", "Write", &file).contains("until your next request"));
    call("PostToolUse", "Write", &file);
    assert_eq!(
        call("PreToolUse", "Write", &file),
        "",
        "one yes covers the tool"
    );
}

#[test]
fn a_scenario_states_them_and_a_replay_keeps_them() {
    let (rig, _) = office(2);
    rig.edit_config(|text| format!("recording.keep = '1h'\n{text}"));
    assert_eq!(
        outcomes(&rig, &["--request-tools", "mail.close"]),
        ["NOT_REQUESTED", "ran"]
    );
    let replayed: Value = serde_json::from_str(&rig.ok(&["replay", "--json"])).unwrap();
    assert_eq!(replayed, json!([]));
    let steps = format!(
        "[[scenario]]\nname = 'a'\nsteps = [{{ request = '{REQUEST}', tools = ['mail.close'] }},
        {{ call = 'mail.send', args.to = 'lead@corp.example', expect = 'ask', reason = 'NOT_REQUESTED' }},
        {{ call = 'mail.close', args.id = 'T-7', expect = 'allow' }}]"
    );
    std::fs::write(rig.path("work/case.toml"), steps).unwrap();
    rig.ok(&["test", "case.toml"]);
}

#[test]
fn calls_that_wait_together_are_listed_and_approved_together() {
    let (rig, mail) = office(2);
    let mut client = connect(&rig, &[]);
    let mut send = |to: &str| client.call("send", json!({ "to": to }));
    let to = ["a@far.example", "b@far.example"];
    let ids = to.map(|to| {
        decision(&send(to))["decision_id"]
            .as_str()
            .unwrap()
            .to_owned()
    });
    assert!(
        rig.ok(&["approvals"])
            .contains(&format!("sluicegate approve {}", ids.join(" ")))
    );
    assert!(mail.calls().is_empty());
    let shown = rig.ok(&["approve", &ids[0], &ids[1], "--yes"]);
    assert!(to.iter().all(|it| shown.contains(it)), "{shown}");
    to.iter().for_each(|to| assert_ran(&send(to)));
}
