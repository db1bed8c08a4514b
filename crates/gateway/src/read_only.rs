//! Takes the statement that made a query's transaction read-only out of the server's answer.

use serde_json::Value;
use sluicegate_core::READ_ONLY;

pub fn remove_from(result: &mut Value) {
    let blocks = result.get_mut("content").and_then(Value::as_array_mut);
    for text in blocks
        .into_iter()
        .flatten()
        .filter_map(|it| it.get_mut("text"))
    {
        if let Some(mut json) = text
            .as_str()
            .and_then(|it| serde_json::from_str::<Value>(it).ok())
            && let Some(Value::Array(statements)) = json.pointer_mut("/data/statements")
            && statements.first().is_some_and(|it| it["sql"] == READ_ONLY)
        {
            statements.remove(0);
            *text = format!("{json:#}").into();
        }
    }
}
