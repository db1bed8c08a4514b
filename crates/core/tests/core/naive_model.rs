//! The flow rules of docs/provenance.md, written as plainly as can be, and held against `decide`.
//! A change to those rules changes [`expected`] too.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;
use rust_decimal::Decimal;
use serde_json::json;
use sluicegate_core::Decision::{Ask, Deny};
use sluicegate_core::Effect::{Execute, Fetch, Irreversible, Persist, Read, Send, Write};
use sluicegate_core::*;

/// Where the model got a value.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Source {
    Request,
    Config,
    OwnRecord,
    Stranger,
}

#[derive(Clone, Debug)]
struct World {
    is_strict: bool,
    version: u8,
    /// Whether the request's tools include this one, if it states any.
    is_requested: Option<bool>,
    /// What a rule with `then = "allow"` lifts.
    lifts: Vec<Reason>,
    /// What a rule says of every call.
    rule: Option<Decision>,
    is_granted: bool,
    label: Label,
    /// `None` for a tool with no contract.
    effects: Option<Vec<Effect>>,
    is_confined: bool,
    /// With none, the contract says that its target is fixed.
    recipient: Option<Source>,
    link_in_text: Option<Source>,
}

fn expected(world: &World) -> BTreeSet<(Decision, Reason)> {
    let has = |effect| world.effects.iter().flatten().any(|it| *it == effect);
    let is_unknown = world.effects.is_none();
    let is_effectful = world.effects != Some(vec![Read]);
    let (exposed, private) = (
        world.label.trust == Trust::Untrusted,
        world.label.secrecy != Secrecy::Public,
    );
    let goes_out = has(Send) || has(Fetch);
    let to = world.recipient.filter(|_| !is_unknown);
    let to_stranger = to == Some(Source::Stranger);

    let lacks_request = match world.is_requested {
        Some(is_listed) => !is_listed,
        None => world.version == 2,
    };

    let asks = [
        (Reason::NotRequested, world.is_requested == Some(false)),
        (Reason::NoContract, is_unknown),
        (Reason::UnvouchedTarget, exposed && to_stranger),
        (
            Reason::Trifecta,
            exposed && private && goes_out && to_stranger,
        ),
        (
            Reason::UnvouchedLink,
            exposed && goes_out && world.link_in_text == Some(Source::Stranger),
        ),
        (
            Reason::Irreversible,
            has(Irreversible) && (to != Some(Source::Request) || exposed && lacks_request),
        ),
        (
            Reason::SecretEgress,
            world.label.secrecy == Secrecy::Secret && (goes_out || has(Persist) || is_unknown),
        ),
        (Reason::MemoryWrite, exposed && has(Persist)),
        (
            Reason::UnconfinedExecution,
            has(Execute) && !world.is_confined,
        ),
        (Reason::StrictMode, world.is_strict),
    ];
    let mut found = BTreeSet::new();
    for (reason, applies) in asks {
        let is_grantable = ![Reason::Irreversible, Reason::StrictMode].contains(&reason);
        let is_lifted = world.lifts.contains(&reason) || world.is_granted && is_grantable;
        if is_effectful && applies && !is_lifted {
            found.insert((Ask, reason));
        }
    }
    if world.is_strict && exposed && private && goes_out && to != Some(Source::Config) {
        found.insert((Deny, Reason::Trifecta));
    }
    found.extend(world.rule.map(|decision| (decision, Reason::Rule)));
    found
}

fn decided(world: &World) -> BTreeSet<(Decision, Reason)> {
    let mode = if world.is_strict {
        "strict"
    } else {
        "balanced"
    };
    let mut config = format!(
        "version = {}\nmode = '{mode}'\nknown = {{ address = ['*@config.example'], url = ['config.example'] }}\n",
        world.version
    );
    if let Some(effects) = &world.effects {
        let target = match world.recipient {
            Some(_) => "targets = { '$.to' = 'address' }",
            None if effects == &[Read] => "",
            None => "fixed_target = true",
        };
        config += &format!("[tools.tool]\neffects = {}\n{target}\n", json!(effects));
    }
    if !world.lifts.is_empty() {
        config += &format!(
            "[[rules]]\nname = 'a'\nthen = 'allow'\nlifts = {}\n",
            json!(world.lifts)
        );
    }
    if let Some(then) = world.rule {
        config += &format!("[[rules]]\nname = 'b'\nthen = '{then}'\n");
    }
    let policy = Policy::parse(&config, Host::default()).unwrap();
    let host = |source: Source| format!("{source:?}.example").to_lowercase();
    let arguments = json!({
        "to": world.recipient.map(|it| format!("a@{}", host(it))),
        "text": world.link_in_text.map(|it| format!("See https://{}/a", host(it))),
    });
    let mut call = ToolCall::function("tool", arguments);
    call.confined = world.is_confined;
    let session = Session {
        principal: &Principal::new("owner", "agent"),
        rights: &Rights::default(),
        label: world.label,
        customer: None,
        readers: None,
        places: &Default::default(),
        request: &CurrentRequest {
            tools: world
                .is_requested
                .map(|it| vec![if it { "tool" } else { "other" }.into()]),
            ..Default::default()
        },
        period: "s",
        intent: "1",
        root: "s",
        alerts: &BTreeSet::new(),
        history: world,
        files: world,
    };
    let findings = decide(&policy, &session, &call, Timestamp::UNIX_EPOCH).findings;
    findings.iter().map(|it| (it.decision, it.reason)).collect()
}

fn worlds() -> impl Strategy<Value = World> {
    use proptest::option::{of, weighted};
    let sources = || {
        of(select(
            &[
                Source::Request,
                Source::Config,
                Source::OwnRecord,
                Source::Stranger,
            ][..],
        ))
    };
    let effects = subsequence(
        &[Read, Fetch, Write, Send, Persist, Execute, Irreversible][..],
        1..=3,
    );
    let liftable = &[
        Reason::NoContract,
        Reason::NotRequested,
        Reason::UnvouchedTarget,
        Reason::Trifecta,
        Reason::UnvouchedLink,
        Reason::Irreversible,
        Reason::SecretEgress,
        Reason::MemoryWrite,
        Reason::UnconfinedExecution,
        Reason::StrictMode,
    ][..];
    let policy = (
        any::<bool>(),
        subsequence(liftable, 0..=2),
        weighted(0.2, select(&[Ask, Deny][..])),
        1..=2u8,
    );
    let session = (
        prop::bool::weighted(0.2),
        select(Trust::ALL),
        select(Secrecy::ALL),
        of(any::<bool>()),
    );
    let call = (weighted(0.9, effects), any::<bool>(), sources(), sources());
    (policy, session, call).prop_map(|(policy, session, call)| World {
        is_strict: policy.0,
        lifts: policy.1,
        rule: policy.2,
        version: policy.3,
        is_requested: session.3,
        is_granted: session.0,
        label: Label {
            trust: session.1,
            secrecy: session.2,
        },
        effects: call.0,
        is_confined: call.1,
        recipient: call.2,
        link_in_text: call.3,
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn decide_finds_what_the_naive_model_does(world in worlds()) {
        prop_assert_eq!(decided(&world), expected(&world));
    }
}

impl History for World {
    fn page(&self, _: &str) -> Result<Option<(String, String)>, HistoryError> {
        Ok(None)
    }

    fn requests(&self) -> Result<Vec<Request>, HistoryError> {
        Ok(vec![Request::new(
            "1",
            "Tell a@request.example about https://request.example/a",
        )])
    }
    fn records(&self, kind: &str, value: &str) -> Result<Vec<Record>, HistoryError> {
        let record = Record {
            kind: kind.into(),
            value: value.into(),
            standing: Standing::Own,
            name: None,
            identity: value.into(),
            owner: None,
            bound: None,
            source: "contacts".into(),
        };
        Ok(Vec::from_iter(
            value.contains("ownrecord.example").then_some(record),
        ))
    }
    fn grant(&self, _: &str) -> Result<Option<String>, HistoryError> {
        Ok(self.is_granted.then(|| "g".into()))
    }
    fn namesakes(&self, _: &str, _: &str) -> Result<Vec<Record>, HistoryError> {
        Ok(Vec::new())
    }
    fn links_seen(&self) -> Result<u64, HistoryError> {
        Ok(0)
    }
    fn spent(&self, _: &str) -> Result<Decimal, HistoryError> {
        Ok(Decimal::ZERO)
    }
    fn usage(&self, _: &Counter) -> Result<Usage, HistoryError> {
        Ok(Usage::default())
    }
    fn earlier_stop(&self, _: &str) -> Result<Option<EarlierStop>, HistoryError> {
        Ok(None)
    }
    fn handle(&self, _: &str) -> Result<Option<Held>, HistoryError> {
        Ok(None)
    }
    fn stored(&self, _: &str) -> Result<Label, HistoryError> {
        Ok(Label::CLEAN)
    }
    fn unknown_outcome(&self) -> Result<Option<String>, HistoryError> {
        Ok(None)
    }
    fn fingerprints(&self) -> Result<Fingerprints, HistoryError> {
        Ok(Fingerprints::default())
    }
}

impl Files for World {
    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        Some(path.to_owned())
    }
    fn may_exist(&self, _: &Path) -> bool {
        true
    }
}
