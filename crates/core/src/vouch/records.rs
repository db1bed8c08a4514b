//! Reads a result for the values that its contract says it vouches.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::model::{
    Effect, FieldTrust, OPENED_SITE, Record, Returns, Sibling, Standing, ToolCall, Trust, Vouch,
    ancestors, resource_key,
};
use crate::policy::Policy;
use crate::text::{digest, fold, scalar, strings};
use crate::values::amount::Amount;
use crate::values::network::Network;
use crate::values::{Kind, address, link, party};

/// The groups of tools that read what an agent can write unasked, or has stored.
const AGENTS_WRITE_TO: &[&str] = &["fs", "memory"];

#[derive(Debug, Default)]
pub struct Harvest {
    pub records: Vec<Record>,
    /// The [key](crate::Resource::key) and version of each resource in the result.
    pub versions: Vec<(String, String)>,
    /// The addresses that could read all of the result. `None` if it held no records.
    pub readers: Option<BTreeSet<String>>,
}

/// What a successful call's `result` vouches. A string that holds JSON is read as that JSON.
///
/// Once a session `has_changed_things`, a read may return the model's own text, so its links are not followed.
pub fn harvest(
    policy: &Policy,
    call: &ToolCall,
    result: &Value,
    has_changed_things: bool,
) -> Harvest {
    let mut harvest = Harvest::default();
    let source = call.name();
    if policy.follows_seen_links(call) && is_from_elsewhere(policy, call, has_changed_things) {
        harvest.records = seen_in(result, &call.sites, &source);
    }
    let Some(contract) = policy
        .contract_of(call)
        .filter(|contract| !contract.vouches.is_empty() || contract.names_readers())
    else {
        return harvest;
    };
    let parsed = result
        .as_str()
        .and_then(|text| serde_json::from_str::<Value>(text).ok());
    let result = parsed.as_ref().unwrap_or(result);
    let reader = Reader {
        result,
        trust: FieldTrust::new(&contract.returns, result),
        scope: policy.scope(&call.server),
        source: &source,
    };
    for vouch in &contract.vouches {
        for node in vouch.path.query_located(result) {
            let pointer = node.location().to_json_pointer();
            let mut read = |value: &Value| {
                harvest
                    .versions
                    .extend(reader.version(vouch, value, &pointer));
                harvest
                    .records
                    .extend(reader.records(vouch, value, &pointer).unwrap_or_default())
            };
            match node.node().as_object().filter(|_| vouch.keys) {
                Some(fields) => fields.keys().for_each(|key| read(&key.as_str().into())),
                None => read(node.node()),
            }
        }
    }
    harvest.readers = readers(&contract.returns, result);
    harvest
}

/// Whether the result is somebody else's words, which the model can have had no hand in.
fn is_from_elsewhere(policy: &Policy, call: &ToolCall, has_changed_things: bool) -> bool {
    let Some(contract) = policy.contract_of(call) else {
        return false;
    };
    // A file, a memory or a subagent's report may be the work of this session or of an earlier one.
    let reads_agents_work = call.is_agents_own()
        || call.built_in.is_some()
        || AGENTS_WRITE_TO.contains(&policy.group_of(call))
        || (contract.targets.iter()).any(|target| target.kind == Kind::Path);
    match contract.effects[..] {
        [Effect::Fetch] | [Effect::Read, Effect::Fetch] => true,
        [Effect::Execute] => call.prints_pages,
        [Effect::Read] => !has_changed_things && !reads_agents_work,
        _ => false,
    }
}

/// Records the links in a result that came from `sites`, and which of those sites are not public.
fn seen_in(result: &Value, sites: &[String], source: &str) -> Vec<Record> {
    let is_remote =
        |site: &&String| matches!(Network::of(site), Network::Public | Network::Private);
    // A server on this machine may serve what the agent wrote, so only its links to itself count.
    let local: Vec<&String> = sites.iter().filter(|site| !is_remote(site)).collect();
    let stays_on =
        |link: &str, site: &str| link::Link::parse(link).is_some_and(|it| it.site() == site);
    let links = (strings(result).into_iter().flat_map(link::offered_in))
        .filter(|link| local.iter().all(|site| stays_on(link, site)));
    let opened = (sites
        .iter()
        .filter(|site| Network::of(site) != Network::Public))
    .cloned();
    (links.map(|link| ("url", link)))
        .chain(opened.map(|site| (OPENED_SITE, site)))
        .map(|(kind, value)| Record::new(kind.into(), value, Standing::Seen, source))
        .collect()
}

struct Reader<'a> {
    result: &'a Value,
    trust: FieldTrust,
    scope: &'a str,
    source: &'a str,
}

impl Reader<'_> {
    /// The pointer and value of the nearest object that encloses `pointer`.
    fn record_around<'p>(&self, pointer: &'p str) -> (&'p str, &Value) {
        ancestors(pointer)
            .skip(1)
            .find_map(|at| {
                Some((
                    at,
                    self.result.pointer(at).filter(|value| value.is_object())?,
                ))
            })
            .unwrap_or(("", self.result))
    }

    fn version(&self, vouch: &Vouch, value: &Value, pointer: &str) -> Option<(String, String)> {
        let version = scalar(vouch.version.as_ref()?.of(self.record_around(pointer).1)?)?;
        let key = resource_key(
            &vouch.kind.scoped(self.scope),
            &vouch.kind.canonical(value)?,
        );
        // A version this long is no counter or date. Keep its digest, which shows a change just as well.
        let is_long = version.len() > 256;
        Some((
            key,
            if is_long {
                digest(&[&version])
            } else {
                version
            },
        ))
    }

    fn records(&self, vouch: &Vouch, value: &Value, pointer: &str) -> Option<Vec<Record>> {
        if self.trust.stated(pointer) == Some(Trust::Untrusted) {
            return None;
        }
        let (record_pointer, record) = self.record_around(pointer);
        let sibling = |field: &Option<Sibling>| field.as_ref()?.of(record);
        let new = |value: String, standing: Standing| Record {
            owner: sibling(&vouch.owner).and_then(party),
            ..Record::new(vouch.kind.scoped(self.scope), value, standing, self.source)
        };
        match (&vouch.kind, &vouch.name) {
            (Kind::Link, _) => Some(
                link::offered_in(value.as_str()?)
                    .into_iter()
                    .map(|link| new(link, Standing::Link))
                    .collect(),
            ),
            (Kind::Amount, _) => {
                let amount = Amount::from_json(value)?;
                let currency = amount.currency_code(sibling(&vouch.currency))?;
                Some(vec![Record {
                    bound: Some((amount.value.to_string(), currency)),
                    ..new(party(sibling(&vouch.party)?)?, Standing::Own)
                }])
            }
            (kind, None) => Some(vec![new(kind.canonical(value)?, Standing::Own)]),
            (kind, Some(name)) => {
                let standing = match self.trust.of(&format!("{record_pointer}{}", name.0)) {
                    Trust::Untrusted => Standing::ForeignName,
                    Trust::Own if vouch.named_only => Standing::IfNamed,
                    Trust::Own => Standing::Own,
                };
                let mut found = new(kind.canonical(value)?, standing);
                found.name = name.of(record).and_then(scalar).map(|name| fold(&name));
                // The values of one list, such as an event's guests, all belong to one record.
                if ancestors(pointer).nth(1) != Some(record_pointer) {
                    found.identity = digest(&[&scalar_fields(record)]);
                }
                Some(vec![found])
            }
        }
    }
}

/// An identity for a record with no id, made of its scalar fields, to tell it from others of the same name.
fn scalar_fields(record: &Value) -> String {
    let fields = record
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.values());
    fields.filter_map(scalar).collect::<Vec<_>>().join("\n")
}

fn readers(returns: &Returns, result: &Value) -> Option<BTreeSet<String>> {
    let of_each_record = returns.readers.iter().flat_map(|(path, fields)| {
        path.query(result).into_iter().map(|record| {
            let listed = fields
                .iter()
                .filter_map(|field| field.of(record))
                .flat_map(strings);
            listed
                .filter_map(address::canonical)
                .collect::<BTreeSet<String>>()
        })
    });
    let is_empty = result.as_array().is_some_and(Vec::is_empty);
    // A result of another shape than the contract expects could hold anything.
    of_each_record
        .reduce(|common, next| &common & &next)
        .or_else(|| (!is_empty).then(BTreeSet::new))
}
