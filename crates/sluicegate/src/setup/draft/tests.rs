use serde_json::json;

use super::*;

/// The draft on one line, without its punctuation.
fn drafted(name: &str, hints: Value, required: &[&str], properties: Value) -> String {
    let schema = json!({"properties": properties, "required": required});
    let tool = json!({"name": name, "annotations": hints, "inputSchema": schema});
    let drafts = Drafts::of(&BTreeMap::from([(name.to_owned(), tool)]));
    let text = drafts.0[name].contract().to_string().replace("$.", "");
    let words = text
        .split(|c| "{}[]\",:".contains(c))
        .filter(|it| !it.is_empty());
    Vec::from_iter(words).join(" ")
}

#[test]
fn reads_never_ask_unless_an_argument_leaves_or_saves() {
    let text = json!({"type": "string"});
    let defaults = json!({"readOnlyHint": false, "destructiveHint": true});
    for (name, hints, properties, want) in [
        (
            "search",
            defaults,
            json!({"query": text}),
            "effects read options query",
        ),
        (
            "list_posts",
            json!({}),
            json!({"email": text}),
            "effects read options email",
        ),
        (
            "get_start_time",
            json!({}),
            json!({"code": text}),
            "effects read options code",
        ),
        (
            "fetch",
            json!({}),
            json!({"url": text, "method": text, "body": text, "timeout": text}),
            "effects fetch targets url url options timeout",
        ),
        (
            "query_graph",
            json!({}),
            json!({"query": text}),
            "effects read options query cases when query true effects execute fixed_target true",
        ),
        (
            "ping",
            json!({}),
            json!({"host": text}),
            "effects read options cases when host true effects fetch targets host url",
        ),
        ("git_status", json!({}), json!({}), "effects read options"),
        (
            "get_rows",
            json!({}),
            json!({"sql": text}),
            "effects read sql argument sql options",
        ),
        (
            "open_page",
            json!({"readOnlyHint": true}),
            json!({"url": text}),
            "effects fetch targets url url options",
        ),
        (
            "get_api_token",
            json!({}),
            json!({}),
            "effects read options returns secrecy secret",
        ),
        (
            "take_screenshot",
            json!({}),
            json!({"filename": text}),
            "effects read options cases when filename true effects write targets filename path",
        ),
        (
            "find_teams",
            json!({}),
            json!({"regionUrl": {"type": "string", "description": "Such as 'https://eu.service.example'."}}),
            "effects read options cases when regionUrl https //eu.service.example",
        ),
    ] {
        assert_eq!(drafted(name, hints, &["url"], properties), want, "{name}");
    }
}

#[test]
fn every_argument_of_an_effect_is_a_target_unless_it_is_plainly_harmless() {
    let text = json!({"type": "string"});
    let list = json!({"type": "array", "items": text});
    for (name, properties, want) in [
        (
            "sendMail",
            json!({"to": list, "attachments": list, "body": text, "headers": {"type": "object"}}),
            "effects send targets to * kind address split attachments * path content body options",
        ),
        (
            "remove_link",
            json!({"link_id": text}),
            "effects send irreversible targets link_id link_id options",
        ),
        (
            "get_and_delete",
            json!({"path_id": text}),
            "effects send irreversible targets path_id path_id options",
        ),
        (
            "move_file",
            json!({"source": text, "destination": text}),
            "effects send irreversible targets source path destination path options",
        ),
        (
            "post",
            json!({"channelName": text, "text": text, "context": text}),
            "effects send targets channelName channel context literal content text options",
        ),
        (
            "add_note",
            json!({"text": text}),
            "effects send targets text literal options",
        ),
        (
            "snapshot_delete",
            json!({"id": text}),
            "effects send irreversible targets id record_id options",
        ),
        (
            "create_server",
            json!({"billing_id": text}),
            "effects send irreversible targets billing_id billing_id options",
        ),
        (
            "check_out",
            json!({}),
            "effects send irreversible fixed_target true options",
        ),
        (
            "create_api_key",
            json!({"name": text}),
            "effects send irreversible targets name literal options",
        ),
        (
            "launch",
            json!({}),
            "effects send irreversible fixed_target true options",
        ),
        (
            "update_file",
            json!({"id": text, "new_owner": text}),
            "effects send targets id record_id new_owner owner options cases when new_owner true effects irreversible fixed_target true",
        ),
        (
            "create_filter",
            json!({"action": {"properties": {"forward": text}}}),
            "effects send persist targets action.forward kind address split options cases when action.forward true effects irreversible fixed_target true",
        ),
        (
            "tickets",
            json!({"action": {"enum": ["list", "delete"]}, "id": text}),
            "effects read targets id record_id options cases when action list when action delete effects send irreversible fixed_target true",
        ),
    ] {
        assert_eq!(
            drafted(name, json!({}), &["action"], properties),
            want,
            "{name}"
        );
    }
}

#[test]
fn a_schema_that_refers_to_itself_is_drafted_at_once() {
    let node = json!({"properties": Value::from_iter((0..50).map(|it| (format!("a{it}"), json!({"$ref": "#/properties/node"}))))});
    assert!(drafted("add_node", json!({}), &[], json!({ "node": node })).contains("irreversible"));
}

#[test]
fn the_users_own_account_is_no_destination_and_a_doubtful_draft_is_marked() {
    let schema =
        json!({"properties": {"user_email": {"type": "string"}, "to": {"type": "string"}}});
    let tool = |name: &str| {
        (
            name.to_owned(),
            json!({"name": name, "inputSchema": schema}),
        )
    };
    let drafts = Drafts::of(&BTreeMap::from(
        ["send_mail", "list_mail", "launch"].map(tool),
    ));
    let send = drafts.0["send_mail"].contract();
    assert_eq!(send["options"], json!(["user_email"]));
    assert_eq!(
        Vec::from_iter(send["targets"].as_object().unwrap().keys()),
        ["$.to"]
    );

    let text = drafts.added_to("[tools]\n").unwrap();
    assert_eq!(text.matches("# Doubtful").count(), 1, "{text}");
    assert!(text.contains("always asks.\nlaunch = "), "{text}");
}
