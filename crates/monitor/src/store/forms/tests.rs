use std::path::Path;

use sluicegate_core::{Effect, Label, Record, ToolCall};

use crate::store::sql::{Entry, FromSql, Json, Stored, Value};
use crate::store::tables::audit::About;
use crate::store::tables::calls::Dispatch;
use crate::store::tables::receipts::{Plan, Terms};
use crate::store::tables::recording::Step;
use crate::store::tables::sessions::SessionRow;
use crate::types::{Card, Execution};

type Rewrite = fn(&str) -> String;

fn rewritten<T: Stored>(text: &str) -> String {
    let Json(value) = Json::<T>::from_sql(Value::Text(text.into())).unwrap();
    Json(&value).text().unwrap()
}

#[test]
fn what_each_release_stored_is_written_back_unchanged() {
    let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/released");
    for version in ["0.1.0", "0.2.0"] {
        check_sample(&released.join(version).join("state/sluicegate.db"));
    }
}

fn check_sample(sample: &Path) {
    let db = rusqlite::Connection::open(format!("file:{}?immutable=1", sample.display())).unwrap();
    let columns: [(&str, Rewrite); 13] = [
        ("state_json FROM sessions", rewritten::<SessionRow>),
        ("label_json FROM sources", rewritten::<Label>),
        ("record_json FROM records", rewritten::<Record>),
        ("about_json FROM approvals", rewritten::<About>),
        ("card_json FROM approvals", rewritten::<Card>),
        (
            "effects_json FROM approvals",
            rewritten::<Option<Vec<Effect>>>,
        ),
        ("call_json FROM approvals", rewritten::<ToolCall>),
        ("about_json FROM calls", rewritten::<About>),
        ("terms_json FROM receipts", rewritten::<Terms>),
        (
            "execution_json FROM receipts",
            rewritten::<Option<Execution>>,
        ),
        ("undo_json FROM receipts", rewritten::<Option<Plan>>),
        ("session_json FROM steps", rewritten::<SessionRow>),
        ("step_json FROM steps", rewritten::<Step>),
    ];
    for (column, rewrite) in columns {
        let mut query = db.prepare(&format!("SELECT {column}")).unwrap();
        let rows = query
            .query_map([], |row| row.get::<_, Option<String>>(0))
            .unwrap();
        let texts: Vec<String> = rows.filter_map(Result::unwrap).collect();
        assert!(!texts.is_empty(), "{column}");
        texts
            .iter()
            .for_each(|text| assert_eq!(rewrite(text), *text));
    }
}

/// The sample has no call that still runs, and none of a coding agent's.
#[test]
fn a_running_call_keeps_its_form() {
    let label = r#"{"trust":"untrusted","secrecy":"private"}"#;
    let hook = r#"{"agent":"pi","project":{"root":"/app","remotes":["origin"],"has_sandbox":true},"folder":"/app"}"#;
    let hiding = r#"{"hides_result":true,"uses":[{"handle":"h","argument":"/a","locates":false}]}"#;
    for later in [
        "",
        r#","sites":["s"],"needs":[{"port":1},{"again":{"write":{"path":"/a","is_folder":true}}}]"#,
    ] {
        let call = format!(
            r#"{{"server":"s","tool":"t","arguments":{{"a":1.10}},"definition":{{"name":"t"}},"pin":"changed","confined":true,"idempotency_key":"k","dry_run":false,"undoes":{{"decision_id":"d","by":"b"}},"stated_roles":["r"],"built_in":{{"proxied_send":"listed"}},"hook":{hook},"is_agents_own":true,"hiding":{hiding},"prints_pages":true{later}}}"#
        );
        let dispatch = format!(
            r#"{{"call":{call},"returns":{label},"names_readers":false,"names_env_file":true,"removes":["$.a"],"creates":[],"has_receipt":true,"is_cancelled":false,"changes_things":true,"hidden":{{"label":{label},"is_whole":true,"names":["a"]}}}}"#
        );
        assert_eq!(rewritten::<Dispatch>(&dispatch), dispatch);
    }
}

/// The samples record their sessions, and so have no journal.
#[test]
fn a_line_of_the_journal_keeps_its_form() {
    let line = [
        r#"{"about":1}"#,
        r#"{"dispatch":1}"#,
        r#"[[".text","read"]]"#,
        r#"{"event":"decision"}"#,
        r#"{"tenant":"t","session":"s","at":1,"sources":[["a","{}"]],"passage":{"source":"a","is_untrusted":true},"is_activity":true,"start":{"call_id":"c","input_digest":"i","owner":"p"},"has_committed":false,"decision_id":"d"}5bed3a40926f66be"#,
    ]
    .join("\t");
    let (entry, mut written) = (Entry::read(line.as_bytes()).unwrap(), Vec::new());
    entry.write(&mut written).unwrap();
    assert_eq!(written, line.as_bytes());
}
