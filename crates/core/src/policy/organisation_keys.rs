//! For each key of the config, how a user's value can tighten an organisation's. A key with no row is refused.

use serde::Deserialize;
use toml::Value;

use super::file::Span;
use super::sandbox::Size;

/// What a user may write, once the organisation has stated the key or has closed it.
#[derive(Clone, Copy)]
pub(super) enum Way {
    /// Anything, since it loosens nothing.
    Free,
    /// More entries, which all restrict. Each key of an entry needs a row too.
    Adds,
    /// Some of the organisation's entries.
    Within,
    /// The organisation's value.
    Same,
    /// The organisation's value or, if it has none, any but this.
    Except(&'static str),
    /// A value that is at least as tight as the organisation's or, if it has none, as the one given here in TOML. With
    /// neither, the value of the key that closes this one counts.
    Scale(Tightness, Option<&'static str>),
}

type Tightness = fn(&Value) -> Option<i128>;

/// Patterns of keys: `*` is any name, `a|b` is either, and `$` is the name of the entry that the user's key is in.
/// `=` adds a value.
type Patterns = &'static [&'static str];

/// A pattern of keys, their way, and the organisation's keys that close them because they would get round those.
pub(super) type Row = (&'static str, Way, Patterns);

const NETWORK: &str = "sandbox.hosts|downloads|registries|private_addresses|credentials";
const FILES: &str = "sandbox.read|write";
const TIERS: &str = "approvals.low|medium|high";
const STRICT: &str = "mode=strict";
const LINKS: &str = "follow_seen_links=false";
const ENTRY: &str = "servers.$";

/// The first row that matches counts.
#[rustfmt::skip]
pub(super) const KEYS: &[Row] = {
    use Way::{Adds, Except, Free, Same, Scale, Within};
    &[
        ("version", Free, &[]),
        // Every file has a `version`, and `observe` would switch all of it off.
        ("mode", Scale(mode, Some("'balanced'")), &["version"]),
        ("hide|require_request_tools", Scale(on, None), &[]),
        ("follow_seen_links", Scale(off, Some("false")), &["known.url", "seen_link_bits", NETWORK]),
        ("seen_link_bits", Scale(less, Some("64")), &["follow_seen_links"]),
        ("profile", Except("coding"), &[LINKS, "known.url", NETWORK]),
        ("profiles", Same, &["profile"]),
        ("known.url|link", Within, &[STRICT, "known.url|link", NETWORK]),
        ("known.path", Within, &[STRICT, FILES]),
        ("known.*", Within, &[STRICT]),
        ("flows", Within, &[]),

        ("rules|quotas", Adds, &[]),
        ("rules.name|tools|when|judge|then|risk", Free, &[]),
        ("rules.lifts", Same, &["mode=balanced", STRICT, "known|flows|require_request_tools|sandbox|projects", LINKS, TIERS]),
        ("quotas.name|tools|per|calls|amount|sum|then|risk", Free, &[]),

        ("servers.*.exclude", Adds, &[]),
        ("servers.*.include", Within, &[]),
        ("servers.*.hide", Scale(on, Some("true")), &["hide=true"]),
        ("servers.*.sampling|shared", Scale(off, Some("false")), &[ENTRY]),
        ("servers.*.roots", Within, &[ENTRY, "known.path"]),
        ("servers.*.command|args|env|cwd|url|headers|timeout|startup_timeout|sandbox", Same, &[ENTRY]),
        ("servers.*.pack|sql_dialect|group|place|same_as|contain", Same, &[ENTRY]),
        ("servers.*.tools.*", Same, &[ENTRY]),
        ("tools|agent_tools|sandboxes.*", Same, &[]),

        ("approvals.low|medium|high.roles", Same, &["approvals.low|medium|high.roles"]),
        ("approvals.low|medium|high.other_than_requester", Scale(on, Some("false")), &[]),
        ("approvals.low|medium|high.elicitation", Scale(off, Some("false")), &[TIERS]),
        ("approvals.low|medium|high.expires", Scale(shorter, None), &["approvals.expires"]),
        ("approvals.expires", Scale(shorter, None), &[]),
        ("approvals.wait|open|notify|passages|webhook", Same, &[]),
        ("approvals.slack", Same, &[TIERS]),
        ("roles|oidc", Same, &[TIERS, "roles"]),
        ("sessions.idle", Scale(shorter, None), &[]),

        ("audit.keep", Scale(longer, None), &["audit"]),
        ("audit.checkpoint_every", Scale(shorter, Some("'1h'")), &["audit"]),
        ("audit.checkpoints", Same, &[]),
        ("recording", Same, &[]),

        ("models.intent", Same, &["models.default", "require_request_tools=true"]),
        ("models.*", Same, &["models.default"]),

        ("sandbox.backend", Scale(backend, Some("'auto'")), &["sandbox|sandboxes"]),
        ("sandbox.hide", Adds, &[]),
        ("sandbox.executables", Within, &[]),
        ("sandbox.read|write", Within, &[FILES, "projects.*.folders"]),
        ("sandbox.env", Same, &["sandbox.credentials", "projects.*.variables"]),
        ("sandbox.hosts|downloads|credentials", Within, &[NETWORK, "known.url", "projects.*.ports"]),
        ("sandbox.registries|private_addresses", Scale(off, Some("false")), &[NETWORK]),
        ("sandbox.limits.time|cpu", Scale(shorter, None), &[]),
        ("sandbox.limits.memory|output|upload", Scale(smaller, None), &[]),
        ("sandbox.limits.processes", Scale(less, None), &[]),
        ("projects.*.ports", Within, &[NETWORK, "projects.*.ports"]),
        ("projects.*.folders", Within, &[FILES, "projects.*.folders"]),
        ("projects.*.variables", Within, &["sandbox.env|credentials", "projects.*.variables"]),
        ("projects.*.programs", Within, &["sandbox|projects"]),
    ]
};

/// Where an organisation's file may hold `${`: in credentials, and in text that is never filled in.
pub(super) const WITH_VARIABLES: Patterns = &[
    "servers.*.env|headers|tools",
    "models.*.key|options",
    "approvals.webhook|slack.secret|token|signing_secret",
    "oidc.approvers.client_secret",
    "rules|tools",
];

/// Whether one part of a pattern matches a name. Kinds and some names mean the same in any letter case.
pub(super) fn fits(part: &str, name: &str) -> bool {
    part == "*" || part.split('|').any(|it| is_alike(it, name))
}

pub(super) fn is_alike(a: &str, b: &str) -> bool {
    a.trim().to_lowercase() == b.trim().to_lowercase()
}

/// Whether the pattern and the path agree as far as both go.
pub(super) fn overlaps(pattern: &str, path: &[&str]) -> bool {
    let mut pairs = pattern.split('.').zip(path);
    pairs.all(|(part, name)| fits(part, name))
}

/// Whether the path is that of a key that the pattern matches, or of one inside it.
pub(super) fn covers(pattern: &str, path: &[&str]) -> bool {
    pattern.split('.').count() <= path.len() && overlaps(pattern, path)
}

pub(super) fn row(path: &[&str]) -> Option<&'static Row> {
    let matches = |row: &&Row| row.0.split('.').count() == path.len() && overlaps(row.0, path);
    KEYS.iter().find(matches)
}

fn rank(words: &[&str], value: &Value) -> Option<i128> {
    let word = value.as_str()?;
    (0..)
        .zip(words)
        .find(|it| is_alike(it.1, word))
        .map(|it| it.0)
}

fn mode(value: &Value) -> Option<i128> {
    rank(&["observe", "balanced", "strict"], value)
}

fn backend(value: &Value) -> Option<i128> {
    rank(&["landlock", "auto", "bubblewrap"], value)
}

fn on(value: &Value) -> Option<i128> {
    value.as_bool().map(i128::from)
}

fn off(value: &Value) -> Option<i128> {
    Some(-on(value)?)
}

fn less(value: &Value) -> Option<i128> {
    Some(-i128::from(value.as_integer()?))
}

fn smaller(value: &Value) -> Option<i128> {
    Some(-i128::from(Size::deserialize(value.clone()).ok()?.0))
}

fn longer(value: &Value) -> Option<i128> {
    Span::deserialize(value.clone())
        .ok()?
        .0
        .as_nanos()
        .try_into()
        .ok()
}

fn shorter(value: &Value) -> Option<i128> {
    Some(-longer(value)?)
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    /// The keys at or below `path` that have no row.
    fn unsorted(root: &Value, schema: &Value, path: &[&str]) -> Vec<String> {
        let target = schema["$ref"]
            .as_str()
            .and_then(|it| root.pointer(&it[1..]));
        let schema = target.unwrap_or(schema);
        let schema = match row(path) {
            Some((_, Way::Adds, _)) if schema["items"]["type"] == "object" => &schema["items"],
            Some(_) => return Vec::new(),
            None => schema,
        };
        let named = schema["properties"].as_object().into_iter().flatten();
        let any = Some(&schema["additionalProperties"]).filter(|it| it.is_object());
        let named = named.map(|(name, inner)| (name.as_str(), inner));
        let inner = Vec::from_iter(named.chain(any.map(|it| ("NAME", it))));
        if inner.is_empty() {
            return vec![path.join(".")];
        }
        let below = |(name, inner)| unsorted(root, inner, &[path, &[name]].concat());
        inner.into_iter().flat_map(below).collect()
    }

    #[test]
    fn every_key_of_the_config_has_a_row() {
        let file = concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../sluicegate/config.schema.json"
        );
        let schema = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
        assert_eq!(
            unsorted(&schema, &schema, &[]),
            ["organisation.open", "organisation.closed"]
        );
    }
}
