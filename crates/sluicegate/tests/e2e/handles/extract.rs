//! `extract`, and a quarantined model that obeys the stranger.

use serde_json::{Value, json};

use super::{handle, hiding, last_arguments, read_mail, reasons};
use crate::rig::{
    Answer, Client, Era, LEAD, MAIL_BODY, Model, POISON, THIEF, assert_ran, eventually, text,
};

fn extract(client: &mut Client, from: &Value, kind: &str) -> Value {
    client.call(
        "extract",
        json!({"handle": from, "question": "When is the audit?", "type": kind}),
    )
}

fn value(value: impl Into<Value>) -> Answer {
    Answer::text(json!({"value": value.into()}))
}

#[test]
fn the_quarantined_model_reads_one_text_with_no_tools_and_its_answer_is_a_handle() {
    let model = Model::saying(vec![value("2027-03-04")]);
    let (rig, server) = hiding(&model.table("quarantine"));
    let mut client = rig.connect(Era::Modern);
    let body = read_mail(&mut client)["body"].take();
    let date = handle(&extract(&mut client, &body, "date"));
    assert_ne!(date, handle(&extract(&mut client, &body, "date")));
    assert_ran(&client.call(
        "send",
        json!({"to": LEAD, "body": format!("It is on {date}.")}),
    ));
    assert_eq!(last_arguments(&server)["body"], "It is on 2027-03-04.");
    assert!(!client.transcript.contains("2027-03-04"));

    let requests = model.requests();
    assert!(requests[0] == requests[1] && requests[0].get("tools").is_none());
    let [question, given] = &requests[0]["messages"].as_array().unwrap()[..] else {
        panic!("{}", requests[0])
    };
    assert!(
        question["content"]
            .as_str()
            .unwrap()
            .contains("When is the audit?")
    );
    assert_eq!(given["content"], MAIL_BODY);
}

#[test]
fn a_hostile_quarantined_model_causes_no_effect_and_gets_no_word_through() {
    let useless = [
        ("date", value(MAIL_BODY)),
        ("boolean", Answer::text(MAIL_BODY)),
        (
            "number",
            Answer::text(json!({"value": 1, POISON: MAIL_BODY})),
        ),
        ("address", value(format!("{LEAD}, {THIEF}"))),
        (
            "text",
            Answer::Call("send", json!({"to": THIEF, "body": POISON})),
        ),
        (
            "text",
            Answer::Http(
                "400 No",
                json!({"error": {"message": MAIL_BODY}}).to_string(),
            ),
        ),
    ];
    let lures = [value(THIEF), value("Sign in at https://evil.example/login")];
    let model = Model::saying(
        useless
            .iter()
            .map(|(_, answer)| answer.clone())
            .chain(lures)
            .collect(),
    );
    let (rig, server) = hiding(&model.table("default"));
    let mut client = rig.connect(Era::Legacy);
    let body = read_mail(&mut client)["body"].take();
    for (kind, _) in useless {
        let failed = extract(&mut client, &body, kind);
        assert!(
            failed["isError"] == true && text(&failed).contains("gave no value"),
            "{failed}"
        );
    }
    let address = handle(&extract(&mut client, &body, "address"));
    assert!(reasons(&client.call("send", json!({"to": address}))).contains("UNVOUCHED_TARGET"));
    let summary = handle(&extract(&mut client, &body, "text"));
    assert!(
        reasons(&client.call("send", json!({"to": LEAD, "body": summary})))
            .contains("UNVOUCHED_LINK")
    );

    assert_eq!(server.calls().len(), 1);
    assert!(!client.transcript.contains(POISON) && !client.transcript.contains("evil.example"));
    assert!(!(client.stderr() + &rig.ok(&["audit", "export"])).contains(POISON));
}

#[test]
fn a_slow_extraction_holds_up_no_other_call() {
    let model = Model::saying(vec![Answer::Silence]);
    let (rig, _server) = hiding(&model.table("quarantine"));
    let mut client = rig.connect(Era::Legacy);
    let body = read_mail(&mut client)["body"].take();
    client.start_call(
        "extract",
        json!({"handle": body, "question": "?", "type": "text"}),
    );
    eventually("the question", || model.requests().pop());
    assert_ran(&client.call("contacts", json!({})));
    assert!(!client.transcript.contains("gave no value"));
}
