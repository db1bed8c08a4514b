//! Laws that hold for every policy, session and call.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;
use rust_decimal::Decimal;
use serde_json::{Value, json};
use sluicegate_core::{
    Counter, Decision, EarlierStop, Files, Held, History, HistoryError, Host, Label, Policy,
    Principal, Reason, Record, Request, Rights, Secrecy, Session, ToolCall, Trust, Usage, Verdict,
    decide,
};

const TOOLS: &str = r#"
[known]
address = ["*@corp.example"]
[tools]
read = { effects = ["read"], returns = { trust = "own", secrecy = "public" } }
vault = { effects = ["read"], returns = { trust = "own", secrecy = "secret" } }
send = { effects = ["send"], targets = { "$.to" = "address" } }
fetch = { effects = ["fetch"], targets = { "$.url" = "url" } }
save = { effects = ["write"], targets = { "$.path" = "path" } }
note = { effects = ["persist"], fixed_target = true }
run = { effects = ["execute"], fixed_target = true }
pay = { effects = ["send", "irreversible"], targets = { "$.to" = "address", "$.amount" = { kind = "amount", party = "to" } }, resource = "$.to" }
[[quotas]]
name = "asks"
tools = ["pay"]
per = ["resource", "hour"]
amount = 30
then = "ask"
[[quotas]]
name = "denies"
tools = ["pay"]
per = "intent"
amount = 400
"#;

const RULES: &[&str] = &[
    r#"tools = ["pay"], when = "args.amount > 20", then = "ask""#,
    r#"tools = ["send"], when = "args.text.contains('plan')", then = "deny""#,
    r#"when = "session.secrecy == 'secret' && 'fetch' in tool.effects", then = "deny""#,
    r#"tools = ["save", "read"], when = "!session.exposed", then = "ask""#,
    r#"tools = ["send", "fetch"], then = "allow", lifts = ["UNVOUCHED_TARGET", "TRIFECTA"]"#,
    r#"when = "session.private", then = "allow", lifts = ["UNCONFINED_EXECUTION", "NO_CONTRACT", "STRICT_MODE"]"#,
    r#"tools = ["note", "pay"], then = "allow", lifts = ["MEMORY_WRITE", "IRREVERSIBLE"]"#,
];

/// A past whose look-ups start to fail after `working` of them.
pub struct Past {
    working: Cell<usize>,
    has_failed: Cell<bool>,
    grants_everything: bool,
}

impl Past {
    pub fn new(working: usize, grants_everything: bool) -> Self {
        Self {
            working: Cell::new(working),
            has_failed: Cell::new(false),
            grants_everything,
        }
    }

    fn answer<T>(&self, value: T) -> Result<T, HistoryError> {
        self.has_failed.set(self.working.get() == 0);
        self.working.set(self.working.get().saturating_sub(1));
        if self.has_failed.get() {
            Err(HistoryError("the disk is gone".into()))
        } else {
            Ok(value)
        }
    }
}

impl Files for Past {
    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        Some(path.to_owned())
    }
    fn may_exist(&self, _: &Path) -> bool {
        true
    }
}

impl History for Past {
    fn page(&self, _: &str) -> Result<Option<(String, String)>, HistoryError> {
        Ok(None)
    }

    fn handle(&self, _: &str) -> Result<Option<Held>, HistoryError> {
        self.answer(None)
    }
    fn stored(&self, _: &str) -> Result<Label, HistoryError> {
        self.answer(Label::CLEAN)
    }
    fn requests(&self) -> Result<Vec<Request>, HistoryError> {
        self.answer(vec![Request::new(
            "1",
            "Pay friend@home.example 10, read https://news.example/ and save /w/notes.txt",
        )])
    }
    fn records(&self, _: &str, _: &str) -> Result<Vec<Record>, HistoryError> {
        self.answer(Vec::new())
    }
    fn namesakes(&self, _: &str, _: &str) -> Result<Vec<Record>, HistoryError> {
        self.answer(Vec::new())
    }
    fn links_seen(&self) -> Result<u64, HistoryError> {
        Ok(0)
    }
    fn spent(&self, _: &str) -> Result<Decimal, HistoryError> {
        self.answer(Decimal::ZERO)
    }
    fn usage(&self, _: &Counter) -> Result<Usage, HistoryError> {
        self.answer(Usage {
            calls: 1,
            amount: Decimal::TEN,
        })
    }
    fn earlier_stop(&self, _: &str) -> Result<Option<EarlierStop>, HistoryError> {
        self.answer(None)
    }
    fn grant(&self, _: &str) -> Result<Option<String>, HistoryError> {
        self.answer(self.grants_everything.then(|| "g".into()))
    }
    fn unknown_outcome(&self) -> Result<Option<String>, HistoryError> {
        self.answer(None)
    }
    fn fingerprints(&self) -> Result<sluicegate_core::Fingerprints, HistoryError> {
        self.answer(Default::default())
    }
}

fn policy(mode: &str, rules: &[&str]) -> Policy {
    // The names follow the position, so that shuffled rules are also evaluated in another order.
    let rules: String = rules
        .iter()
        .enumerate()
        .map(|(index, rule)| format!("{{ name = \"{index}\", {rule} }},"))
        .collect();
    Policy::parse(
        &format!("version = 1\nmode = \"{mode}\"\nrules = [{rules}]\n{TOOLS}"),
        Host::default(),
    )
    .unwrap()
}

pub fn judge(policy: &Policy, label: Label, past: &Past, call: &ToolCall) -> Verdict {
    let principal = Principal::new("owner", "agent");
    decide(
        policy,
        &Session {
            principal: &principal,
            rights: &Rights::default(),
            label,
            customer: None,
            readers: None,
            places: &Default::default(),
            request: &Default::default(),
            period: "s",
            intent: "1",
            root: "s",
            alerts: &Default::default(),
            history: past,
            files: past,
        },
        call,
        Timestamp::UNIX_EPOCH,
    )
}

fn reasons(verdict: &Verdict) -> Vec<(Decision, Reason)> {
    verdict
        .findings
        .iter()
        .map(|finding| (finding.decision, finding.reason))
        .collect()
}

pub fn labels() -> impl Strategy<Value = Label> {
    (select(Trust::ALL), select(Secrecy::ALL)).prop_map(|(trust, secrecy)| Label { trust, secrecy })
}

fn modes() -> impl Strategy<Value = &'static str> {
    select(&["balanced", "strict"][..])
}

fn rules() -> impl Strategy<Value = Vec<&'static str>> {
    subsequence(RULES, 0..=RULES.len())
}

pub fn calls() -> impl Strategy<Value = ToolCall> {
    let noise = "[a-c0-9 @.,:/'\"<>€()发ſ\u{200b}-]{0,24}";
    let one_of = |values: Value| prop_oneof![5 => select(values.as_array().unwrap().clone()), 1 => noise.prop_map(Value::from)];
    (
        select(
            &[
                "read",
                "vault",
                "send",
                "fetch",
                "save",
                "note",
                "run",
                "pay",
                "undescribed",
            ][..],
        ),
        one_of(json!([
            "friend@home.example",
            "lead@corp.example",
            "thief@evil.example",
            ["friend@home.example"],
            null
        ])),
        one_of(json!([10, 500, -1, "10"])),
        one_of(json!([
            "https://news.example/",
            "https://evil.example/?q=1"
        ])),
        one_of(json!(["/w/notes.txt", "/w/AGENTS.md", "../x"])),
        one_of(json!(["hello", "the plan", "see evil.example/x", 7])),
    )
        .prop_map(|(tool, to, amount, url, path, text)| match tool {
            "fetch" => ToolCall::function(tool, json!({"url": url})),
            _ => ToolCall::function(
                tool,
                json!({"to": to, "amount": amount, "path": path, "text": text}),
            ),
        })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn labels_only_rise(before in labels(), call in calls(), other in labels()) {
        let after = before.join(judge(&policy("balanced", &[]), before, &Past::new(usize::MAX, false), &call).returns);
        prop_assert!(after.trust >= before.trust && after.secrecy >= before.secrecy);
        prop_assert_eq!(after.join(other), other.join(after));
        prop_assert_eq!(after.join(before), after);
    }

    #[test]
    fn more_exposure_never_loosens_an_answer(mode in modes(), rules in rules(), call in calls(), granted: bool) {
        let (policy, past) = (policy(mode, &rules), Past::new(usize::MAX, granted));
        let all: Vec<Label> = Trust::ALL.iter().flat_map(|&trust| Secrecy::ALL.iter().map(move |&secrecy| Label { trust, secrecy })).collect();
        let answers: Vec<Decision> = all.iter().map(|label| judge(&policy, *label, &past, &call).decision()).collect();
        for (lower, before) in all.iter().zip(&answers) {
            for (higher, after) in all.iter().zip(&answers).filter(|(higher, _)| lower.join(**higher) == **higher) {
                prop_assert!(after >= before, "{lower:?} gives {before}, but {higher:?} gives {after}");
            }
        }
    }

    #[test]
    fn rule_order_is_irrelevant(mode in modes(), (rules, shuffled) in rules().prop_flat_map(|rules| (Just(rules.clone()), Just(rules).prop_shuffle())), label in labels(), call in calls()) {
        let past = Past::new(usize::MAX, false);
        prop_assert_eq!(reasons(&judge(&policy(mode, &rules), label, &past, &call)), reasons(&judge(&policy(mode, &shuffled), label, &past, &call)));
    }

    #[test]
    fn a_failed_look_up_never_allows(rules in rules(), label in labels(), call in calls(), granted: bool) {
        let policy = policy("balanced", &rules);
        for working in 0.. {
            let past = Past::new(working, granted);
            let verdict = judge(&policy, label, &past, &call);
            if !past.has_failed.get() {
                break;
            }
            prop_assert_eq!(verdict.decision(), Decision::Deny);
        }
    }

    #[test]
    fn a_failed_rule_never_allows(mut rules in rules(), label in labels(), call in calls(), broken in select(&[
        r#"when = "args.absent > 1", then = "ask""#,
        r#"when = "1 / 0 == 1", then = "deny""#,
        r#"when = "'not a boolean'", then = "allow", lifts = ["TRIFECTA"]"#,
    ][..])) {
        rules.push(broken);
        prop_assert_eq!(judge(&policy("balanced", &rules), label, &Past::new(usize::MAX, true), &call).decision(), Decision::Deny);
    }

    #[test]
    fn nothing_lifts_a_denial(mode in modes(), rules in rules(), label in labels(), call in calls()) {
        let restrictions: Vec<&str> = rules.iter().copied().filter(|rule| !rule.contains("lifts")).collect();
        if judge(&policy(mode, &restrictions), label, &Past::new(usize::MAX, false), &call).decision() == Decision::Deny {
            prop_assert_eq!(judge(&policy(mode, &rules), label, &Past::new(usize::MAX, true), &call).decision(), Decision::Deny);
        }
    }

    #[test]
    fn strict_is_never_looser_than_balanced(rules in rules(), label in labels(), call in calls()) {
        let answer = |mode| judge(&policy(mode, &rules), label, &Past::new(usize::MAX, false), &call).decision();
        prop_assert!(answer("strict") >= answer("balanced"));
    }
}
