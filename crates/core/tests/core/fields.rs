//! Fields leave an output in every place that holds them, or the output is withheld.

use serde_json::{Value, json};
use sluicegate_core::{Host, Output, Policy};

fn text(value: impl ToString) -> Value {
    json!({ "type": "text", "text": value.to_string() })
}

fn kept(paths: &str, mut output: Output) -> Value {
    let config =
        format!("version = 1\n[tools.t]\neffects = [\"read\"]\ncontain = {{ keep = {paths} }}");
    let policy = Policy::parse(&config, Host::default()).unwrap();
    policy
        .containment_of(&sluicegate_core::ToolCall::function("t", Value::Null))
        .unwrap()
        .keep_fields(&mut output);
    output.into_json()
}

fn removed(path: &str, mut output: Output) -> Value {
    output.remove_fields(&[path.to_owned()]);
    output.into_json()
}

#[test]
fn a_field_leaves_every_shape_of_result_and_its_neighbour_stays() {
    let record = json!({ "name": "Ada", "card": "4111-1111" });
    let resource =
        json!({ "type": "resource", "resource": { "uri": "x:4111", "text": record.to_string() } });
    for output in [
        Output::value(record.clone()),
        Output::value(record.to_string()),
        Output::error(record.clone()),
        Output::mcp_result(json!({ "content": [text(&record)], "_meta": { "copy": record } })),
        Output::mcp_result(json!({ "content": [resource] })),
        Output::mcp_result(
            json!({ "content": [text("Ada pays with 4111")], "structuredContent": record }),
        ),
        Output::mcp_result(
            json!({ "content": [], "structuredContent": { "result": record.to_string() } }),
        ),
        Output::mcp_result(json!({ "content": [], "structuredContent": { "result": record } })),
        Output::mcp_error(json!({ "code": 7, "message": record.to_string(), "data": record })),
    ] {
        for shown in [
            kept("['$.name']", output.clone()),
            removed("$.card", output.clone()),
        ] {
            let shown = shown.to_string();
            assert!(
                shown.contains("Ada") && !shown.contains("4111"),
                "{output:?} became {shown}"
            );
        }
    }
}

#[test]
fn what_is_not_json_is_withheld() {
    for output in [
        Output::value("card: 4111"),
        Output::value(4111),
        Output::value(r#"{"card": "4111", "na"#),
        Output::mcp_result(json!({ "content": [text("4111 was declined")], "isError": true })),
        Output::mcp_result(json!({ "content": [{ "type": "image", "data": "4111" }] })),
        Output::mcp_result(
            json!({ "content": [], "structuredContent": { "result": "card: 4111" } }),
        ),
        Output::mcp_error(json!({ "code": 7, "message": "4111 was declined" })),
    ] {
        for shown in [
            kept("['$.name']", output.clone()),
            removed("$.card", output.clone()),
        ] {
            let shown = shown.to_string();
            assert!(
                shown.contains("withheld") && !shown.contains("4111"),
                "{output:?} became {shown}"
            );
        }
    }
}

#[test]
fn json_in_strings_is_followed_to_a_limit_and_dropped_beyond_it() {
    for key in ["inner", "result"] {
        let wrap = |inner: Value, _| json!({ key: inner.to_string() });
        let deep = (0..8).fold(json!({ "card": "4111" }), wrap);
        assert!(
            !removed("$..card", Output::value(deep))
                .to_string()
                .contains("4111")
        );
    }
}

#[test]
fn paths_reach_into_lists_and_a_removed_field_is_found_in_another_shape() {
    let list =
        json!({ "next": 2, "all": [{ "id": 1, "card": "x" }, { "card": "y" }, { "id": 3 }] });
    assert_eq!(
        kept("['$.all[*].id']", Output::value(list.clone())),
        json!({ "all": [{ "id": 1 }, { "id": 3 }] })
    );
    let without = json!({ "next": 2, "all": [{ "id": 1 }, {}, { "id": 3 }] });
    assert_eq!(
        removed("$.all[*].card", Output::value(list.clone())),
        without
    );
    assert_eq!(removed("$.customers[*].card", Output::value(list)), without);
    let nested = json!({ "id": 1, "raw": r#"{"card":"x","id":1}"# });
    assert_eq!(
        removed("$.card", Output::value(nested)),
        json!({ "id": 1, "raw": r#"{"id":1}"# })
    );
}
