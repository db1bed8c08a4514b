//! Turns a `[tools.NAME]` table into a [`Contract`].

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;
use serde_json_path::JsonPath;

use super::arguments;
use super::error::Problems;
use super::file::{ContractTable, ReturnsTable, ShortOrLong, TargetTable, Text, VouchTable};
use super::places::locator;
use super::reach::{argument_path, resource_first};
use crate::model::{
    Contract, Definition, Effect, FieldLabel, Label, Naming, Reach, Returns, Sibling, Target,
    Trust, Vouch,
};
use crate::values::Kind;

pub(super) fn build_all(
    tables: BTreeMap<Text, ContractTable>,
    problems: &mut Problems,
) -> BTreeMap<String, Contract> {
    tables
        .into_iter()
        .map(|(name, table)| (name.get_ref().clone(), build(&name, table, problems)))
        .collect()
}

fn build(name: &Text, mut table: ContractTable, problems: &mut Problems) -> Contract {
    let outcomes = super::outcomes::build(&table, problems);
    let reach = Reach::build(&table, problems);
    let span = table.effects.span();
    let (arguments, of_cases) = arguments::build(&mut table, problems);
    let effects = arguments::possible_effects(&arguments);
    let own_effects = table.effects.into_inner();
    let effectful = own_effects.iter().any(|effect| *effect != Effect::Read);
    if own_effects.is_empty() {
        problems.error(
            span.clone(),
            format!("`{name}` has no effects"),
            "list at least one, such as `effects = [\"read\"]`",
        );
    }
    if effectful && table.targets.is_empty() != table.fixed_target {
        problems.error(
            span.clone(),
            format!("`{name}` has an effect, so it needs either `targets` or `fixed_target = true`"),
            "name the arguments that say whom or what it acts on, such as `targets = { \"$.to[*]\" = \"address\" }`; if there are none, set `fixed_target = true`",
        );
    }
    if !table.creates.is_empty() && !effects.contains(&Effect::Persist) {
        problems.error(
            span.clone(),
            format!("`{name}` creates a value that vouches, so it persists"),
            "add \"persist\" to its effects",
        );
    }
    if table.only_on_request && !effects.contains(&Effect::Irreversible) {
        let hint = "add \"irreversible\" to its effects, or remove `only_on_request`";
        problems.error(
            span,
            format!("`only_on_request` is for irreversible tools, and `{name}` is not one"),
            hint,
        );
    }
    let returns = returns(table.returns, problems);
    let mut vouches = Vec::new();
    for (path, tables) in table.vouches {
        vouches.extend(
            tables
                .0
                .into_iter()
                .filter_map(|table| vouch(&path, table, &returns, problems)),
        );
    }
    let mut all_targets = targets(table.targets, 0, problems);
    all_targets.extend(of_cases);
    Contract {
        effects,
        arguments,
        description: table.description,
        only_on_request: table.only_on_request,
        place: table.place.map(|table| locator(table, problems)),
        sends_to: table.sends_to.map(|table| locator(table, problems)),
        remote_paths: (table.remote_paths.iter())
            .filter_map(|path| argument_path(path, problems))
            .collect(),
        group: table.group.map(|group| group.to_lowercase()),
        reach,
        targets: resource_first(all_targets, table.resource.as_ref(), problems),
        creates: targets(table.creates, 0, problems),
        outcomes,
        returns,
        containment: table.contain.map(|table| table.build(problems)),
        vouches,
        definition: table.schema.map(|schema| {
            Arc::new(Definition::strict(
                json!({ "name": name.get_ref(), "inputSchema": schema }),
            ))
        }),
    }
}

/// Parses a kind. Any unknown name is a custom kind of id, so near misses are errors: a misspelt `address`
/// would silently match nothing.
pub(super) fn kind(name: &str, place: &Text, problems: &mut Problems) -> Kind {
    let kind = Kind::parse(name);
    let Kind::Other(other) = &kind else {
        return kind;
    };
    let meant = ["address", "amount", "literal", "path", "url"]
        .into_iter()
        .find(|meant| {
            matches!(other.strip_prefix(meant), Some("s" | "es"))
                || (meant.len() > 4 && strsim::osa_distance(other, meant) == 1)
        });
    if let Some(meant) = meant {
        problems.error(
            place.span(),
            format!("`{name}` is too like the kind `{meant}`"),
            format!("write `{meant}`, or give a kind of your own another name"),
        );
    } else if other.is_empty() {
        problems.error(
            place.span(),
            "the kind is empty",
            "write `address`, `url`, `path`, `amount`, `literal`, or a name for a kind of id",
        );
    }
    kind
}

pub(super) fn targets(
    tables: BTreeMap<Text, ShortOrLong<TargetTable>>,
    branch: usize,
    problems: &mut Problems,
) -> Vec<Target> {
    let mut targets = Vec::new();
    for (written, ShortOrLong(table)) in tables {
        let kind = kind(&table.kind, &written, problems);
        if kind == Kind::Link {
            problems.error(
                written.span(),
                "`link` is a kind for `vouches` only",
                "use `url`; links in outgoing text are checked without being named",
            );
        }
        if (table.git_repository || table.recursive) && kind != Kind::Path
            || table.split.is_some() && kind == Kind::Amount
        {
            let message = "only a `path` can be `recursive` or a `git_repository`, and an `amount` cannot be `split`";
            problems.error(
                written.span(),
                message,
                "remove that key, or change the kind",
            );
        }
        if let Some(path) = argument_path(&written, problems) {
            targets.push(Target {
                path,
                kind,
                branch,
                split: table.split,
                is_git_repository: table.git_repository,
                is_recursive: table.recursive,
                party: table.party.map(|field| sibling(&written, &field, problems)),
                currency: table
                    .currency
                    .map(|field| sibling(&written, &field, problems)),
            });
        }
    }
    targets
}

fn returns(table: ReturnsTable, problems: &mut Problems) -> Returns {
    let label = Label {
        trust: table.trust.unwrap_or(Label::UNKNOWN.trust),
        secrecy: table.secrecy.unwrap_or(Label::UNKNOWN.secrecy),
    };
    let fields = table.fields.into_iter().filter_map(|(path, field)| {
        Some(FieldLabel {
            path: result_path(&path, problems)?,
            trust: field.trust,
            secrecy: field.secrecy,
        })
    });
    let fields = fields.collect();
    let readers = table.readers.into_iter().filter_map(|(path, fields)| {
        Some((
            result_path(&path, problems)?,
            fields
                .iter()
                .map(|field| sibling(&path, field, problems))
                .collect(),
        ))
    });
    Returns {
        label,
        fields,
        readers: readers.collect(),
    }
}

fn vouch(
    written: &Text,
    table: VouchTable,
    returns: &Returns,
    problems: &mut Problems,
) -> Option<Vouch> {
    let kind = kind(&table.kind, written, problems);
    if kind == Kind::Amount && table.party.is_none() {
        problems.error(
            written.span(),
            "an amount is vouched only for the party that it belongs to",
            "write `{ kind = \"amount\", party = \"FIELD\" }`",
        );
    }
    if table.named_only && table.name.is_none() {
        problems.error(
            written.span(),
            "`named_only` needs the record's display name",
            "add `name = \"FIELD\"`",
        );
    }
    let path = result_path(written, problems)?;
    let pattern = match &table.pattern {
        Some(text) => Some(pattern(written, text, returns, problems)?),
        None => None,
    };
    let name = table.name.map(|field| match field.as_str() {
        "$key" if table.keys || written.get_ref().trim_end_matches(']').ends_with('*') => {
            Naming::OwnKey
        }
        "$key" => Naming::RecordsKey,
        field => Naming::Field(sibling(written, field, problems)),
    });
    let [party, currency, owner, version] =
        [table.party, table.currency, table.owner, table.version]
            .map(|field| field.map(|field| sibling(written, &field, problems)));
    Some(Vouch {
        path,
        kind,
        pattern,
        name,
        known_readers: (table.known_readers.iter())
            .map(|field| sibling(written, field, problems))
            .collect(),
        named_only: table.named_only,
        keys: table.keys,
        party,
        currency,
        owner,
        version,
    })
}

fn pattern(
    path: &Text,
    text: &str,
    returns: &Returns,
    problems: &mut Problems,
) -> Option<regex::Regex> {
    let has_own = returns.label.trust == Trust::Own
        || returns.fields.iter().any(|it| it.trust == Some(Trust::Own));
    let (message, hint) = match regex::RegexBuilder::new(text)
        .multi_line(true)
        .crlf(true)
        .build()
    {
        Err(error) => (
            format!("this `pattern` cannot be used: {error}"),
            "write a regular expression in single quotes",
        ),
        Ok(found) if !found.capture_names().any(|name| name == Some("value")) => (
            "this `pattern` has no group named `value`".into(),
            "mark what it vouches, as in '^Email: (?<value>\\S+)$'",
        ),
        Ok(_) if !has_own => (
            "a stranger who can write this text can make it match any `pattern`".into(),
            "if only you can write it, add `returns = { trust = \"own\" }`",
        ),
        Ok(found) => return Some(found),
    };
    problems.error(path.span(), message, hint);
    None
}

pub(super) fn result_path(written: &Text, problems: &mut Problems) -> Option<JsonPath> {
    JsonPath::parse(written.get_ref())
        .map_err(|error| {
            problems.error(
                written.span(),
                format!("`{written}` is not a JSONPath: {error}"),
                "write it like `$.contacts[*].email`",
            )
        })
        .ok()
}

/// Reads `title`, `@.title`, `$.title`, or the whole path to a field of the same record as `path`.
pub(super) fn sibling(path: &Text, field: &str, problems: &mut Problems) -> Sibling {
    let record = path
        .get_ref()
        .rsplit_once('.')
        .map_or("$", |(record, _)| record);
    let relative = [record, "@", "$"]
        .iter()
        .find_map(|prefix| field.strip_prefix(prefix)?.strip_prefix('.'))
        .unwrap_or(field);
    if relative.is_empty() || relative.contains(['[', '*', '$']) {
        problems.error(
            path.span(),
            format!("`{field}` is not a field of the same record as `{path}`"),
            "write the field's name, such as `title` or `owner.email`",
        );
    }
    Sibling(
        relative
            .split('.')
            .map(|name| format!("/{}", name.replace('~', "~0").replace('/', "~1")))
            .collect(),
    )
}
