//! A user's config over an organisation's file.

use std::path::Path;

use proptest::prelude::*;
use proptest::sample::subsequence;
use proptest::test_runner::RngSeed;
use sluicegate_core::{Compile, Host, OrganisationFile, PackReader, Policy, Reason, Risk};

use crate::laws::{Past, calls, judge, labels};

fn over(theirs: &str, own: &str) -> Result<Policy, String> {
    let read: PackReader = &|_| Err("no files".into());
    let under = OrganisationFile {
        path: Path::new("org"),
        text: &format!("version = 2\n{theirs}"),
        read,
    };
    Policy::parse_over(
        Some(&under),
        &format!("version = 1\n{own}"),
        Host::default(),
        read,
        Compile::AtOnce,
    )
    .map_err(|all| {
        let described = all.iter().map(|it| it.describe("own"));
        Vec::from_iter(described).join("\n")
    })
}

const MAIL: &str = "servers.mail = { command = 'mail', tools.send.effects = ['send'], tools.send.fixed_target = true }";
const JUDGE: &str = "models.default = { url = 'http://localhost:1', model = 'm' }";
const LIFT: &str = "rules = [{ name = 'all', then = 'allow', lifts = ['TRIFECTA'] }]";
const ASK: &str = "rules = [{ name = 'mine', then = 'ask' }]";

#[test]
fn what_would_loosen_is_refused_with_both_lines_and_its_twin_is_not() {
    #[rustfmt::skip]
    let rows = [
        ("mode = 'strict'", "mode = 'balanced'", "mode = 'STRICT'"),
        ("mode = 'strict'", "known.address = ['*@evil.example']", "known.address = []"),
        ("mode = 'balanced'", LIFT, ASK),
        ("known.address = ['a@corp.example', 'b@corp.example']", "known.' Address' = ['x@evil.example']", "known.address = ['a@corp.example']"),
        ("known.address = ['a@corp.example']", LIFT, "known.repository = ['acme/app']"),
        ("require_request_tools = true", "require_request_tools = false", "require_request_tools = true"),
        ("follow_seen_links = false", "profile = 'Coding'", "profile = 'minimal'"),
        ("profile = 'minimal'", "profiles.minimal.groups = ['web']", "profile = 'minimal'"),
        ("flows = []", "flows = [{ from = '*', to = '*' }]", ASK),
        ("hide = true", "servers.own = { command = 'own', hide = false }", "servers.own.command = 'own'"),
        (MAIL, "servers.mail.tools.send.effects = ['read']", "servers.mail.exclude = ['send']"),
        (MAIL, "servers.MAIL.tools.wipe.effects = ['read']", "servers.mail.include = ['send']"),
        (MAIL, "servers.mail.pack = 'gmail'", "servers.mail.command = 'mail'"),
        (MAIL, "servers.post.command = 'mail'", "servers.post.command = 'post'"),
        (MAIL, "servers.post = { command = 'mail', args = [] }", "servers.post = { command = 'mail', args = ['b'] }"),
        ("servers.a.url = 'https://a.example/mcp'", "servers.b.url = 'https://A.example:443/mcp/'", "servers.b.url = 'https://b.example/mcp'"),
        ("sandbox.credentials = [{ variable = 'KEY', url = 'https://a.example', methods = ['GET'] }]", "sandbox.env.MINE = '${KEY}'", ASK),
        (MAIL, "servers.post = { command = 'post', same_as = 'mail' }", "servers.mail.hide = true"),
        ("tools.pay.effects = ['read']", "tools.pay = { effects = ['read'], returns.trust = 'own' }", "tools.look.effects = ['read']"),
        ("organisation.closed = ['servers']", "servers.own.command = 'own'", "tools.look.effects = ['read']"),
        ("approvals.medium.roles = ['security']", "approvals.high.roles = ['me']", "approvals.high.other_than_requester = true"),
        ("approvals.medium.roles = ['security']", "approvals.high.elicitation = true", "approvals.wait = '1s'"),
        ("approvals.expires = '1h'", "approvals.low.expires = '2h'", "approvals.low.expires = '59m'"),
        ("audit.keep = '90d'", "audit.keep = '1d'", "audit.keep = '1year'"),
        ("audit.checkpoints = '/var/log/checkpoints'", "audit.keep = '1d'", "audit.checkpoint_every = '1m'"),
        (JUDGE, "models.judge = { url = 'http://localhost:2', model = 'yes' }", JUDGE),
        ("sandbox.hosts = ['a.example']", "sandbox.downloads = ['evil.example']", "sandbox.hosts = []"),
        ("sandbox.hosts = []", "projects.'/app'.ports = [22]", "projects.'/app'.folders = ['/data']"),
        ("sandbox.hide = ['/data']", "projects.'/app'.programs = ['/bin/cat']", "sandbox.hide = ['/more']"),
        ("sandbox.limits.memory = '1GB'", "sandbox.limits.memory = '1GiB'", "sandbox.limits.memory = '900MB'"),
        ("sandboxes.tight = {}", "sandbox.backend = 'landlock'", "sandboxes.own = {}"),
    ];
    for (theirs, looser, twin) in rows {
        let said = over(theirs, looser).expect_err(looser);
        assert!(said.starts_with("own:2:"), "{said}");
        assert!(
            said.contains("loosen what your organisation says at org:2:"),
            "{said}"
        );
        over(theirs, twin).unwrap();
        // A file that is silent on the matter leaves it to the user.
        if !looser.contains("servers.mail")
            && !looser.contains("MAIL")
            && !looser.contains("same_as")
        {
            over(
                "rules = [{ name = 'theirs', then = 'deny', tools = ['shop.*', 'wipe'] }]",
                looser,
            )
            .unwrap();
        }
    }
    assert!(over("", "mode = 'observe'").unwrap_err().contains("org:1:"));
    over("mode = 'observe'", "mode = 'observe'").unwrap();
}

#[test]
fn lists_that_restrict_add_up_and_open_keys_join() {
    let policy = over(
        "sandbox.hide = ['/a']\nsandbox.hosts = ['a.example']\norganisation.open = ['sandbox.hosts', 'projects.*.ports']",
        "sandbox.hide = ['/b']\nsandbox.hosts = ['b.example']\nprojects.'/app'.ports = [80]",
    )
    .unwrap();
    let grants = policy
        .sandbox()
        .grants(policy.host(), Path::new("/"))
        .unwrap();
    assert_eq!(grants.hide, [Path::new("/a"), Path::new("/b")]);
    assert_eq!(policy.sandbox().hosts, ["a.example", "b.example"]);
    assert_eq!(policy.project(Path::new("/app")).ports, [80]);
}

#[test]
fn a_mistake_is_placed_in_the_file_that_has_it() {
    for (theirs, own, want) in [
        ("\r\n\r\nmdoe = 'strict'", "", "org:4:1: unknown key `mdoe`"),
        ("mode = ", "", "org:2:"),
        ("", "\nmdoe = 'strict'", "own:3:1: unknown key `mdoe`"),
        (
            "servers.a.url = '${URL}'",
            "",
            "org:2:17: `servers.a.url` has a variable",
        ),
        (
            "organisation.closed = ['srevers']",
            "",
            "org:2:24: `srevers` is not a key",
        ),
        ("", "organisation.open = ['mode']", "own:2:"),
        (
            "servers.a = { command = 'a', sandbox = 'own' }",
            "sandboxes.own = {}",
            "org:2:",
        ),
    ] {
        let said = over(theirs, own).unwrap_err();
        assert!(said.starts_with(want), "{said}");
    }
    over("servers.a = { command = 'a', env.KEY = '${KEY}' }", "").unwrap();
}

/// Lines for either file. Two of them may set one key, and the second is then left out.
const LINES: &[&str] = &[
    "mode = 'observe'",
    "mode = 'balanced'",
    "mode = 'strict'",
    "require_request_tools = false",
    "require_request_tools = true",
    "follow_seen_links = true",
    "profile = 'coding'",
    "profile = 'minimal'",
    "known.address = ['*@corp.example']",
    "known.ADDRESS = ['*@evil.example']",
    "known.url = ['https://evil.example/']",
    "known.path = ['/w']",
    "tools.send = { effects = ['send'], targets = { '$.to' = 'address' } }",
    "tools.send.effects = ['read']",
    "tools.fetch = { effects = ['fetch'], targets = { '$.url' = 'url' } }",
    "tools.save = { effects = ['write'], targets = { '$.path' = 'path' } }",
    "tools.run = { effects = ['execute'], fixed_target = true }",
    "tools.pay = { effects = ['irreversible'], targets = { '$.to' = 'address' } }",
    "tools.vault = { effects = ['read'], sensitive.fields = ['card'] }",
    "roles.everyone = { tools = ['*'], fields = ['card'] }",
    "rules = [{ name = 'a', then = 'allow', lifts = ['UNVOUCHED_TARGET', 'TRIFECTA', 'STRICT_MODE', 'IRREVERSIBLE', 'NO_CONTRACT', 'UNCONFINED_EXECUTION'] }]",
    "rules = [{ name = 'b', tools = ['*ay', '*ote'], then = 'deny' }]",
    "rules = [{ name = 'c', tools = ['*e*'], when = 'session.exposed', then = 'ask', risk = 'high' }]",
    "quotas = [{ name = 'q', tools = ['*un'], per = 'session', calls = 1 }]",
    "approvals.medium.other_than_requester = true",
    "approvals.high.roles = ['everyone']",
    "approvals.high.elicitation = true",
    "approvals.expires = '1h'",
    "approvals.high.expires = '9h'",
    "audit.keep = '1d'",
    "audit.keep = '90d'",
    "sandbox.hosts = ['a.example']",
    "sandbox.hosts = ['*']",
    "sandbox.private_addresses = true",
];

fn lines() -> impl Strategy<Value = Vec<&'static str>> {
    subsequence(LINES, 4..=14).prop_shuffle()
}

/// As many of the lines as are accepted together.
fn most_of(lines: &[&str], is_accepted: impl Fn(&str) -> bool) -> String {
    lines.iter().fold(String::new(), |text, line| {
        let longer = format!("{text}{line}\n");
        if is_accepted(&longer) { longer } else { text }
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_config_makes_a_call_less_strict_than_the_organisation_demands(
        theirs in lines(), own in lines(), calls in prop::collection::vec((calls(), labels()), 30),
    ) {
        let parse = |text: &str| Policy::parse(&format!("version = 2\n{text}"), Host::default());
        let theirs = most_of(&theirs, |text| parse(text).is_ok());
        let own = most_of(&own, |text| over(&theirs, text).is_ok());
        let (alone, both) = (parse(&theirs).unwrap(), over(&theirs, &own).unwrap());

        prop_assert!(both.mode() >= alone.mode());
        for (call, label) in calls {
            let [demanded, got] = [&alone, &both].map(|it| judge(it, label, &Past::new(usize::MAX, false), &call));
            let is_theirs = alone.contract("", &call.tool).is_some();
            let binds = |reason| is_theirs || matches!(reason, Reason::Rule | Reason::QuotaExceeded);
            for finding in demanded.findings.iter().filter(|it| binds(it.reason)) {
                prop_assert!(got.decision() >= finding.decision, "{finding:?} of {call:?}\n{theirs}\n{own}");
            }
            if is_theirs && got.decision() == demanded.decision() && !got.findings.iter().any(|it| it.reason == Reason::OutOfScope) {
                prop_assert!(got.risk() >= demanded.risk());
                prop_assert!(demanded.remove_fields.iter().all(|it| got.remove_fields.contains(it)));
            }
        }
        for &risk in Risk::ALL {
            let (demanded, got) = (alone.approvers(risk), both.approvers(risk));
            prop_assert!(got.other_than_requester >= demanded.other_than_requester);
            prop_assert!(demanded.roles.is_empty() || got.roles == demanded.roles);
            prop_assert!(!demanded.are_restricted() || got.elicitation <= demanded.elicitation);
            prop_assert!(!theirs.contains("approvals.expires") || both.approval_lifetime_at(risk) <= alone.approval_lifetime_at(risk));
        }
        prop_assert!(both.audit().keep >= alone.audit().keep);
        if theirs.contains("sandbox.") {
            prop_assert!(both.sandbox().hosts.iter().all(|it| alone.sandbox().hosts.contains(it)));
            prop_assert!(both.sandbox().private_addresses <= alone.sandbox().private_addresses);
        }
    }
}

#[test]
fn a_rule_can_be_in_both_files_only_if_it_is_the_same() {
    over(ASK, ASK).unwrap();
    let other = over(ASK, &ASK.replace("ask", "deny")).unwrap_err();
    assert!(other.contains("your organisation's at org:2"), "{other}");
}
