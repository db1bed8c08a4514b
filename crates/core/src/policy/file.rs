//! The config file's shape, as it is written. The sibling modules check it and give it meaning.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::time::Duration;

use serde::Deserialize;
use serde::de::{self, Deserializer};
use toml::Spanned;
use toml::de::DeTable;

use super::Mode;
use super::arguments::{CaseTable, PageTable, SqlTable};
use super::containment::ContainTable;
use super::error::Problems;
use super::models::ModelTable;
use super::places::{FlowTable, PlaceTable};
use super::quotas::QuotaTable;
use super::reach::{RereadTable, SensitiveTable};
use super::roles::RoleTable;
use super::sandbox::SandboxTable;
use super::tiers::TierTable;
use crate::model::{Browser, Decision, Dialect, Effect, Reason, Risk, Secrecy, Trust};

pub(super) type Text = Spanned<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ConfigFile {
    pub version: Spanned<i64>,
    pub mode: Option<Mode>,
    pub profile: Option<Text>,
    #[serde(default)]
    pub follow_seen_links: bool,
    pub seen_link_bits: Option<u32>,
    pub require_request_tools: Option<bool>,
    #[serde(default)]
    pub flows: Vec<FlowTable>,
    #[serde(default)]
    pub hide: bool,
    #[serde(default)]
    pub approvals: ApprovalsTable,
    #[serde(default)]
    pub sessions: SessionsTable,
    #[serde(default)]
    pub audit: super::audit::AuditTable,
    pub recording: Option<super::audit::RecordingTable>,
    pub oidc: Option<super::oidc::OidcTable>,
    #[serde(default)]
    pub known: BTreeMap<String, Vec<Text>>,
    #[serde(default)]
    pub profiles: BTreeMap<String, ProfileTable>,
    #[serde(default)]
    pub servers: BTreeMap<Text, ServerTable>,
    #[serde(default)]
    pub tools: BTreeMap<Text, ContractTable>,
    #[serde(default)]
    pub agent_tools: BTreeMap<Text, super::containment::AgentToolTable>,
    #[serde(default)]
    pub rules: Vec<RuleTable>,
    #[serde(default)]
    pub models: BTreeMap<Text, ModelTable>,
    #[serde(default)]
    pub roles: BTreeMap<String, RoleTable>,
    #[serde(default)]
    pub quotas: Vec<QuotaTable>,
    #[serde(default)]
    pub sandbox: SandboxTable,
    #[serde(default)]
    pub sandboxes: BTreeMap<String, SandboxTable>,
    #[serde(default)]
    pub projects: BTreeMap<Text, super::projects::ProjectTable>,
    pub organisation: Option<Spanned<super::organisation_merge::Terms>>,
}

pub(super) fn document<'i>(text: &'i str, problems: &mut Problems) -> Option<Spanned<DeTable<'i>>> {
    if text.trim_start().len() > super::LARGEST_CONFIG {
        let hint = "check that this is the right file";
        problems.error(0..0, "the config is larger than 16 MiB", hint);
        return None;
    }
    let table = DeTable::parse(text).map_err(|error| problems.syntax(&error));
    // An error about the whole file is then placed in this one.
    let start = text.len() - text.trim_start_matches(' ').len();
    Some(Spanned::new(start..text.len(), table.ok()?.into_inner()))
}

pub(super) fn shaped(table: Spanned<DeTable>, problems: &mut Problems) -> Option<ConfigFile> {
    let file = ConfigFile::deserialize(toml::de::Deserializer::from(table));
    let file = file.map_err(|error| problems.syntax(&error)).ok()?;
    if let Some(terms) = &file.organisation
        && !problems.is_organisations(&terms.span())
    {
        problems.error(
            terms.span(),
            "`[organisation]` belongs in an organisation's file",
            "remove it; docs/organisation.md says where that file is",
        );
    }
    Some(file)
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ApprovalsTable {
    #[serde(default)]
    pub low: TierTable,
    #[serde(default)]
    pub medium: TierTable,
    #[serde(default)]
    pub high: TierTable,
    pub wait: Option<Span>,
    pub expires: Option<Span>,
    pub open: Option<bool>,
    pub notify: Option<bool>,
    pub passages: Option<bool>,
    pub webhook: Option<super::notices::WebhookTable>,
    pub slack: Option<super::slack::SlackTable>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SessionsTable {
    pub idle: Option<Span>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ProfileTable {
    #[serde(default)]
    pub groups: Vec<String>,
    pub effects: Option<Vec<Effect>>,
    #[serde(default)]
    pub include: Vec<String>,
    #[serde(default)]
    pub exclude: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ServerTable {
    pub command: Option<Text>,
    #[serde(default)]
    pub args: Vec<Text>,
    #[serde(default)]
    pub env: BTreeMap<String, Text>,
    pub cwd: Option<Text>,
    pub url: Option<Text>,
    #[serde(default)]
    pub headers: BTreeMap<String, Text>,
    pub timeout: Option<Span>,
    pub startup_timeout: Option<Span>,
    #[serde(default)]
    pub sampling: bool,
    pub hide: Option<bool>,
    #[serde(default)]
    pub shared: bool,
    pub pack: Option<Spanned<toml::Value>>,
    pub sql_dialect: Option<Dialect>,
    pub group: Option<String>,
    pub include: Option<Vec<String>>,
    #[serde(default)]
    pub exclude: Vec<String>,
    pub same_as: Option<Text>,
    pub place: Option<Spanned<PlaceTable>>,
    pub contain: Option<ContainTable>,
    pub sandbox: Option<Text>,
    #[serde(default)]
    pub roots: Vec<Text>,
    #[serde(default)]
    pub tools: BTreeMap<Text, ContractTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PackFile {
    pub place: Option<Spanned<PlaceTable>>,
    pub browser: Option<Browser>,
    #[serde(default)]
    pub tools: BTreeMap<Text, ContractTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ContractTable {
    pub effects: Spanned<Vec<Effect>>,
    pub content: Option<Vec<Text>>,
    pub options: Option<Vec<Text>>,
    #[serde(default)]
    pub cases: Vec<CaseTable>,
    pub sql: Option<SqlTable>,
    pub page: Option<PageTable>,
    pub description: Option<String>,
    #[serde(default)]
    pub only_on_request: bool,
    pub place: Option<Spanned<PlaceTable>>,
    pub sends_to: Option<Spanned<PlaceTable>>,
    #[serde(default)]
    pub remote_paths: Vec<Text>,
    pub group: Option<String>,
    #[serde(default)]
    pub targets: BTreeMap<Text, ShortOrLong<TargetTable>>,
    #[serde(default)]
    pub fixed_target: bool,
    pub resource: Option<Text>,
    pub reread: Option<RereadTable>,
    #[serde(default)]
    pub scope: BTreeMap<Text, Text>,
    #[serde(default)]
    pub sensitive: SensitiveTable,
    #[serde(default)]
    pub creates: BTreeMap<Text, ShortOrLong<TargetTable>>,
    #[serde(default)]
    pub returns: ReturnsTable,
    pub contain: Option<ContainTable>,
    #[serde(default)]
    pub vouches: BTreeMap<Text, OneOrMore<VouchTable>>,
    pub schema: Option<toml::Table>,
    pub signed_grant: Option<Spanned<toml::Value>>,
    pub idempotency_key: Option<Text>,
    pub reference: Option<Text>,
    pub undo: Option<super::outcomes::UndoTable>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TargetTable {
    pub kind: String,
    /// Allowed for symmetry with `vouches`. A name that the model supplies proves nothing.
    #[serde(rename = "name")]
    pub _name: Option<String>,
    pub split: Option<char>,
    #[serde(default)]
    pub git_repository: bool,
    #[serde(default)]
    pub recursive: bool,
    pub party: Option<String>,
    pub currency: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct VouchTable {
    pub kind: String,
    pub pattern: Option<String>,
    pub name: Option<String>,
    #[serde(default)]
    pub known_readers: Vec<String>,
    #[serde(default)]
    pub named_only: bool,
    #[serde(default)]
    pub keys: bool,
    pub party: Option<String>,
    pub currency: Option<String>,
    pub owner: Option<String>,
    pub version: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ReturnsTable {
    pub trust: Option<Trust>,
    pub secrecy: Option<Secrecy>,
    #[serde(default)]
    pub fields: BTreeMap<Text, FieldTable>,
    #[serde(default)]
    pub readers: BTreeMap<Text, Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FieldTable {
    pub trust: Option<Trust>,
    pub secrecy: Option<Secrecy>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RuleTable {
    pub name: Text,
    pub tools: Option<Spanned<Vec<Text>>>,
    pub when: Option<Text>,
    pub judge: Option<Text>,
    pub then: Spanned<Decision>,
    pub risk: Option<Risk>,
    #[serde(default)]
    pub lifts: Vec<Spanned<Reason>>,
}

/// A length of time, such as `"45s"`.
#[derive(Clone, Copy)]
pub(super) struct Span(pub Duration);

const LONGEST_SPAN: Duration = Duration::from_secs(10 * 366 * 24 * 3600);

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = toml::Value::deserialize(deserializer)?;
        // To the parser `M` is a month, which nobody means here.
        let parsed = written
            .as_str()
            .and_then(|text| humantime::parse_duration(&text.trim().to_lowercase()).ok());
        parsed.filter(|span| *span <= LONGEST_SPAN).map(Self).ok_or_else(|| {
            de::Error::custom("expected a time of at most ten years, in quotes and with its unit, such as \"45s\", \"10m\" or \"8h\"")
        })
    }
}

/// Either a kind's name, or a table with `kind` and more. An untagged enum would lose the place and
/// the cause of an error inside the table.
pub(super) struct ShortOrLong<T>(pub T);

/// A [`ShortOrLong`], or a list of them.
pub(super) struct OneOrMore<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ShortOrLong<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let [only] = <[T; 1]>::try_from(OneOrMore::deserialize(deserializer)?.0)
            .map_err(|_| de::Error::custom("expected one kind, and not a list"))?;
        Ok(Self(only))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMore<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Visitor<T> {
            type Value = Vec<T>;

            fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.write_str("a kind such as \"address\", or a table with `kind`")
            }

            fn visit_str<E: de::Error>(self, kind: &str) -> Result<Vec<T>, E> {
                let table = de::value::MapDeserializer::new([("kind", kind)].into_iter());
                Ok(vec![T::deserialize(table)?])
            }

            fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<Vec<T>, A::Error> {
                Ok(vec![T::deserialize(
                    de::value::MapAccessDeserializer::new(table),
                )?])
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Vec<T>, A::Error> {
                let all = Vec::<ShortOrLong<T>>::deserialize(
                    de::value::SeqAccessDeserializer::new(list),
                )?;
                Ok(all.into_iter().map(|it| it.0).collect())
            }
        }

        deserializer.deserialize_any(Visitor(PhantomData)).map(Self)
    }
}
