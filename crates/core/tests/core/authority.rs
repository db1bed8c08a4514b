//! Mistakes in roles, quotas, scopes and tiers.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;
use sluicegate_core::{Definition, Host, Policy, Risk};

const SHOP: &str = r#"version = 1
[servers.shop]
command = "shop"
tools.find = { effects = ["read"], sensitive.fields = ["salary"] }
[servers.shop.tools.pay]
effects = ["write"]
targets = { "$.id" = "order", "$.tags[*]" = "tag" }
"#;

fn parse(text: &str) -> Result<Policy, String> {
    Policy::parse(&format!("{SHOP}{text}"), Host::default())
        .map_err(|problems| problems[0].describe("config"))
}

#[test]
fn each_mistake_is_reported_with_its_line_and_remedy() {
    let quota = |rest: &str| format!("[[quotas]]\nname = 'q'\ntools = ['shop.pay']\n{rest}");
    let twice = quota("per = 'hour'\ncalls = 1\n").repeat(2);
    #[rustfmt::skip]
    let mistakes = [
        ("scope.'$.id' = '{tennant}-*'".into(), 1, "not a pattern", "`{tenant}-*`"),
        ("scope.'$.id' = '{tenant}*'".into(), 1, "not a pattern", "a separator"),
        ("scope.'$.id' = 'acme'".into(), 1, "not a pattern", "`{tenant}`"),
        ("scope.id = '{tenant}'".into(), 1, "not a path", "start with `$`"),
        ("resource = '$.di'".into(), 1, "not one of the contract's `targets`", "`$.id`"),
        ("resource = '$.tags[*]'".into(), 1, "several values", "one id"),
        ("reread = { tool = 'find', arguments = {} }".into(), 1, "which resource", "add `resource"),
        ("resource = '$.id'\nreread = { tool = 'find', arguments = {} }".into(), 2, "tells this resource's version", "kind = \"order\""),
        ("sensitive.fields = ['$.a.b']".into(), 1, "not the name of a field", "bare name"),
        ("[roles.a]\ntools = ['shpo.pay']".into(), 2, "no server `shpo`", "`shop`"),
        ("[roles.a]\nfields = ['salry']".into(), 2, "no contract lists", "`salary`"),
        ("[roles.a]\nuntil = 2030-01-01T10:00:00".into(), 2, "not a date or a time", "its offset"),
        ("[roles.a]\ntool = []".into(), 2, "unknown key", "`tools`"),
        ("[roles.lead]\n[approvals.high]\nroles = ['laed']".into(), 3, "no table `[roles.laed]`", "`lead`"),
        ("[approvals]\nlow.other_than_requester = true\nhigh.elicitation = true".into(), 3, "only for the requester", "remove"),
        (quota("per = 'week'\ncalls = 1"), 4, "`hour`", "a list"),
        (quota("per = []\ncalls = 1"), 4, "`hour`", "a list"),
        (quota("per = ['hour', 'day']\ncalls = 1"), 4, "two lengths", "another"),
        (quota("per = 'call'\ncalls = 1"), 4, "each call", "`amount`"),
        (quota("per = 'hour'"), 2, "no limit", "`calls = 10`"),
        (quota("per = 'hour'\ncalls = 1\nthen = 'allow'"), 6, "would allow", "\"ask\""),
        (quota("per = 'hour'\nsum = '$.n'\namount = '5 EUR'"), 6, "not a positive number", "no currency"),
        (quota("per = 'hour'\namount = 5"), 2, "no target of the kind `amount`", "`sum ="),
        (quota("per = 'resource'\ncalls = 5"), 2, "names none", "add `resource"),
        (twice, 7, "two quotas", "rename"),
    ];
    for (text, line, message, hint) in mistakes {
        let error = parse(&text).unwrap_err();
        let (said, remedy) = error.split_once("\nhint:").unwrap();
        let place = format!("config:{}:", SHOP.lines().count() + line);
        let is_right = said.starts_with(&place) && said.contains(message) && remedy.contains(hint);
        assert!(is_right, "{text}\n{error}");
    }
}

#[test]
fn scopes_roles_and_quotas_are_checked_against_the_real_tools() {
    let policy = parse(
        "scope.'$.tennant' = '{tenant}'
         [roles.a]
         tools = ['shop.pya']
         [[quotas]]
         name = 'q'
         tools = ['shop.pay']
         per = 'day'
         sum = '$.totl'
         amount = 0.5",
    );
    let properties = json!({"id": {}, "tags": {}, "tenant": {}, "total": {}});
    let definition = Arc::new(Definition::new(
        json!({"inputSchema": {"properties": properties}}),
    ));
    let tools = ["pay", "find"].map(|name| (name.to_owned(), Arc::clone(&definition)));
    let problems = policy
        .unwrap()
        .check_against(&BTreeMap::from([("shop".into(), tools.into())]));
    let hints: Vec<&str> = problems
        .iter()
        .map(|problem| problem.hint.as_str())
        .collect();
    let expected = ["pay", "tenant", "total"].map(|name| format!("did you mean `{name}`?"));
    assert_eq!(hints[..3], expected);
    assert!(problems[3].message.contains("`shop.pay` leaves out"));
}

#[test]
fn a_tier_with_no_table_is_as_strict_as_the_one_below() {
    let elicits = |policy: &Policy| {
        Risk::ALL
            .iter()
            .map(|risk| policy.approvers(*risk).elicitation)
            .collect::<Vec<_>>()
    };
    assert_eq!(elicits(&parse("").unwrap()), [true, true, false]);
    assert_eq!(
        elicits(&parse("[approvals]\nlow.elicitation = false").unwrap()),
        [false; 3]
    );

    let policy =
        parse("[approvals.medium]\nroles = ['lead']\nother_than_requester = true").unwrap();
    assert_eq!(policy.approvers(Risk::High), policy.approvers(Risk::Medium));
    assert!(!policy.approvers(Risk::Low).are_restricted());
    assert_eq!(elicits(&policy), [true, false, false]);
}
