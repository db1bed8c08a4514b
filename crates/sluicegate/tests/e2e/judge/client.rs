//! The model client: wire formats, keys, retries and limits.

use serde_json::json;

use super::{FRIEND, guarded, send, stop, verdict};
use crate::rig::{Answer, Client, Era, Model, assert_ran};

#[test]
fn a_key_goes_only_into_its_apis_header_and_is_a_credential_everywhere_else() {
    const KEY: &str = "canary-model-key";
    for (api, wanted) in [
        (
            "openai",
            [
                "POST /v1/chat/completions ",
                "authorization: Bearer canary",
                r#""max_tokens":4096"#,
            ],
        ),
        (
            "anthropic",
            [
                "anthropic-version: 2023-06-01",
                "x-api-key: canary",
                r#""output_config":{"format":{"type":"json_schema""#,
            ],
        ),
    ] {
        let judge = Model::saying(vec![verdict("yes")]);
        let (rig, mail) = guarded(&judge, "deny");
        rig.edit_config(|text| format!("{text}api = '{api}'\nkey = '${{MODEL_KEY}}'"));
        mail.edit(|script| {
            script["tools"]["inbox"]["steps"] =
                json!([{"result": {"content": [{"type": "text", "text": KEY}]}}]);
        });
        let mut gateway = rig.command(&["mcp"]);
        gateway.env("MODEL_KEY", KEY);
        let mut client = Client::open(gateway, Era::Legacy, json!({}));
        assert_ran(&send(&mut client, FRIEND));
        let sent = judge.transcript();
        assert!(wanted.iter().all(|part| sent.contains(part)), "{sent}");

        assert_ran(&client.call("inbox", json!({})));
        let leak = client.call("send", json!({"to": FRIEND, "body": KEY}));
        assert_eq!(stop(&leak), "deny CREDENTIAL_IN_ARGUMENTS");
        let elsewhere = [
            &client.transcript,
            &mail.transcript(),
            &mail.starts()[0].to_string(),
        ];
        assert!(elsewhere.iter().all(|text| !text.contains(KEY)));
    }
}

#[test]
fn retries_redirects_size_and_time_are_bounded() {
    let busy = || Answer::Http("503 Busy\r\nretry-after: 0", String::new());
    let yes = || verdict("yes");
    for (answers, timeout, requests, refusal) in [
        (vec![busy(), busy(), yes()], "50s", 3, None),
        (
            vec![busy(), busy(), busy(), yes()],
            "50s",
            3,
            Some("status 503"),
        ),
        (
            vec![
                Answer::Http("429 Later\r\nretry-after: 3600", String::new()),
                yes(),
            ],
            "50s",
            1,
            Some("status 429"),
        ),
        (
            vec![Answer::Http("401 Who", String::new()), yes()],
            "50s",
            1,
            Some("check its `key`"),
        ),
        (
            vec![
                Answer::Http("307 Moved\r\nlocation: /v1/chat/completions", String::new()),
                yes(),
            ],
            "50s",
            1,
            Some("status 307"),
        ),
        (
            vec![Answer::text(format!(
                r#"{{"verdict":"yes"}}{}"#,
                " ".repeat(4 << 20)
            ))],
            "50s",
            1,
            Some("larger than 4 MiB"),
        ),
        (
            vec![Answer::Silence],
            "300ms",
            1,
            Some("did not answer within"),
        ),
    ] {
        let judge = Model::saying(answers);
        let (rig, mail) = guarded(&judge, "deny");
        rig.edit_config(|text| text.replace("50s", timeout));
        let result = send(&mut rig.connect(Era::Legacy), FRIEND);
        assert!(judge.requests().len() <= requests, "{refusal:?}");
        assert_eq!(mail.calls().is_empty(), refusal.is_some(), "{result}");
        if let Some(refusal) = refusal {
            assert_eq!(stop(&result), "deny JUDGE_REFUSED");
            assert!(rig.ok(&["audit", "export"]).contains(refusal), "{refusal}");
        }
    }
}
