//! The config's keys for grants, receipts, undoing and retention.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;
use sluicegate_core::{Definition, Host, Policy};

const PAY: &str = "version = 1
[servers.bank]
command = 'bank'
tools.recall = { effects = ['write'], fixed_target = true }
[servers.bank.tools.pay]
effects = ['write']
fixed_target = true
";

#[test]
fn each_mistake_is_reported_with_its_line_and_remedy() {
    let undo = "undo = { tool = 'recall', arguments = { id = ";
    for (line, message, hint) in [
        ("signed_grant = 'yes'", "neither", "= true"),
        ("signed_grant = '2h'", "to an hour", "5m"),
        ("signed_grants = true", "unknown key", "`signed_grant`"),
        (
            "idempotency_key = 'key'",
            "one argument",
            "$.idempotency_key",
        ),
        (
            "idempotency_key = '$.keys[*]'",
            "one argument",
            "$.idempotency_key",
        ),
        ("reference = '$..id'", "one field", "$.refund.id"),
        (
            "undo.tool = 'recal'",
            "no contract",
            "did you mean `recall`",
        ),
        (
            "undo = { tool = 'recall', argument = {} }",
            "unknown key",
            "`arguments`",
        ),
        (
            &format!("{undo}'$.id' }} }}"),
            "one field",
            "$.result.refund_id",
        ),
        (
            &format!("{undo}'$.results.id' }} }}"),
            "one field",
            "$.result.refund_id",
        ),
        (
            "[tools]\nr = { effects = ['read'], undo.tool = 'r' }",
            "nothing to undo",
            "remove",
        ),
        ("[audit]\nkeep = '0s'", "under a second", "90d"),
        ("[audit]\nkeep = 90", "with its unit", "correct"),
        ("[audit]\ncheckpoint_every = '0s'", "under a second", "10m"),
        ("[audit]\ncheckpoints = 'marks'", "whole path", "~/"),
    ] {
        let text = format!("{PAY}{line}");
        let problems = Policy::parse(&text, Host::default()).unwrap_err();
        let [problem] = &problems[..] else {
            panic!("{line}: {problems:?}")
        };
        let is_told = problem.message.contains(message) && problem.hint.contains(hint);
        assert!(
            is_told && problem.line == text.lines().count(),
            "{line}: {problem:?}"
        );
    }
}

#[test]
fn the_arguments_that_a_contract_names_are_checked_against_the_real_tools() {
    let tool = |name: &str, argument: &str| {
        let schema = json!({"name": name, "inputSchema": {"properties": {argument: {}}}});
        (name.to_owned(), Arc::new(Definition::new(schema)))
    };
    let tools = BTreeMap::from([tool("pay", "key"), tool("recall", "payment")]);
    let tools = BTreeMap::from([("bank".to_owned(), tools)]);
    let hints = |key: &str, argument: &str| {
        let text = format!(
            "{PAY}idempotency_key = '$.{key}'\nundo = {{ tool = 'recall', arguments.{argument} = '$.result' }}"
        );
        let problems = Policy::parse(&text, Host::default())
            .unwrap()
            .check_against(&tools);
        let hints = problems.into_iter().map(|problem| problem.hint);
        Vec::from_iter(hints.filter(|it| !it.starts_with("list each")))
    };
    assert_eq!(
        hints("kye", "paymnet"),
        ["did you mean `key`?", "did you mean `payment`?"]
    );
    assert!(hints("key", "payment").is_empty());
}
