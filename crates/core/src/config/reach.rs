//! The keys of a contract that say whose things a call reaches: `scope`, `resource`, `reread` and
//! `sensitive`.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Deserialize;

use super::error::{Problems, suggestion};
use super::file::{ContractTable, Text};
use crate::argument_path::ArgumentPath;
use crate::contract::Target;
use crate::{Policy, ToolCall};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SensitiveTable {
    fields: Vec<Text>,
    #[serde(default)]
    named_in: Vec<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RereadTable {
    tool: Text,
    arguments: BTreeMap<String, Text>,
}

#[derive(Debug, Default)]
pub(crate) struct Reach {
    pub scope: Vec<Scope>,
    /// If so, it is the contract's first target.
    pub has_resource: bool,
    pub reread: Option<Reread>,
    pub sensitive: Vec<String>,
    /// The arguments by which a call picks, sorts or filters by fields.
    pub fields_named_in: Vec<ArgumentPath>,
}

/// The read that tells a resource's current version, and where its arguments come from.
#[derive(Debug)]
pub(crate) struct Reread {
    pub tool: Text,
    pub arguments: Vec<(String, ArgumentPath)>,
}

keywords! {
    /// Whose name an argument must carry.
    Holder {
        Tenant = "tenant",
        User = "user",
        Customer = "customer",
    }
}

/// An argument, and the pattern `BEFORE{holder}AFTER` that it must fit, perhaps with a last `*`.
#[derive(Debug)]
pub(crate) struct Scope {
    pub path: ArgumentPath,
    pub holder: Holder,
    pub(super) place: Range<usize>,
    before: String,
    after: String,
    is_open_ended: bool,
}

impl Scope {
    fn parse(path: ArgumentPath, pattern: &Text) -> Option<Self> {
        let (before, rest) = pattern.get_ref().split_once('{')?;
        let (holder, rest) = rest.split_once('}')?;
        let after = rest.strip_suffix('*').unwrap_or(rest);
        let is_open_ended = after != rest;
        let is_plain = |text: &str| !text.contains(['{', '}', '*']);
        // With no separator, `{tenant}*` would give `acme` all of `acme2`'s ids.
        let is_separated = !is_open_ended || after.starts_with(|c: char| !c.is_alphanumeric());
        let scope = Self {
            path,
            holder: holder.parse().ok()?,
            place: pattern.span(),
            before: before.into(),
            after: after.into(),
            is_open_ended,
        };
        (is_plain(before) && is_plain(after) && is_separated).then_some(scope)
    }

    /// The `*` stands for no dot, slash or second separator, by which a value could lead elsewhere.
    pub fn admits(&self, name: &str, value: &str) -> bool {
        let Some(rest) = value.strip_prefix(&format!("{}{name}{}", self.before, self.after)) else {
            return false;
        };
        let is_plain =
            |c: char| (c.is_alphanumeric() || "_-".contains(c)) && !self.after.starts_with(c);
        rest.is_empty() != self.is_open_ended && rest.chars().all(is_plain)
    }

    /// Whether the argument is the holder's name and nothing else.
    pub fn is_bare(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }

    pub fn pattern_for(&self, name: &str) -> String {
        let end = if self.is_open_ended { "*" } else { "" };
        format!("{}{name}{}{end}", self.before, self.after)
    }
}

impl Reach {
    pub(super) fn build(table: &ContractTable, problems: &mut Problems) -> Self {
        let scope = table.scope.iter().filter_map(|(path, pattern)| {
            let scope = Scope::parse(argument_path(path, problems)?, pattern);
            if scope.is_none() {
                problems.error(
                    pattern.span(),
                    format!("`{pattern}` is not a pattern for a scope"),
                    "write one of `{tenant}`, `{user}` and `{customer}`, alone or in fixed text that may end in a separator and `*`, as in `{tenant}-*`",
                );
            }
            scope
        });
        let scope = scope.collect();
        let sensitive = &table.sensitive;
        for field in sensitive
            .fields
            .iter()
            .filter(|field| !is_field(field.get_ref()))
        {
            problems.error(
                field.span(),
                format!("`{field}` is not the name of a field"),
                "write the bare name, such as `tax_id`; it is removed at any depth",
            );
        }
        let named_in = sensitive.named_in.iter();
        Self {
            scope,
            has_resource: table.resource.is_some(),
            sensitive: sensitive.fields.iter().map(Text::to_string).collect(),
            fields_named_in: named_in
                .filter_map(|path| argument_path(path, problems))
                .collect(),
            reread: table.reread.as_ref().map(|reread| {
                if table.resource.is_none() {
                    problems.error(
                        reread.tool.span(),
                        "`reread` needs to know which resource to look at",
                        "add `resource = \"$.ARGUMENT\"`",
                    );
                }
                let arguments = reread.arguments.iter();
                Reread {
                    tool: reread.tool.clone(),
                    arguments: arguments
                        .filter_map(|(name, path)| {
                            Some((name.clone(), argument_path(path, problems)?))
                        })
                        .collect(),
                }
            }),
        }
    }
}

pub(crate) fn is_field_character(character: char) -> bool {
    character.is_alphanumeric() || "_-".contains(character)
}

fn is_field(name: &str) -> bool {
    !name.is_empty() && name.chars().all(is_field_character)
}

/// A card names a call's first target as its resource.
pub(super) fn resource_first(
    mut targets: Vec<Target>,
    resource: Option<&Text>,
    problems: &mut Problems,
) -> Vec<Target> {
    let Some(resource) = resource else {
        return targets;
    };
    let paths = || targets.iter().map(|target| target.path.as_str());
    if !paths().any(|path| path == resource.get_ref()) {
        problems.error(
            resource.span(),
            format!("the resource `{resource}` is not one of the contract's `targets`"),
            suggestion(resource.get_ref(), paths(), "targets"),
        );
    } else if resource.get_ref().contains('*') {
        problems.error(
            resource.span(),
            format!("`{resource}` can pick several values, and a call has one resource"),
            "name an argument that holds one id, or leave `resource` out",
        );
    }
    targets.sort_by_key(|target| target.path.as_str() != resource.get_ref());
    targets
}

pub(super) fn argument_path(written: &Text, problems: &mut Problems) -> Option<ArgumentPath> {
    let path = ArgumentPath::parse(written.get_ref());
    if path.is_none() {
        problems.error(
            written.span(),
            format!("`{written}` is not a path to an argument"),
            "start with `$` and go on with `.name`, `['name']`, `[0]` or `[*]`, as in `$.to[*]`",
        );
    }
    path
}

impl Policy {
    /// The call that tells the current version of `call`'s resource, if its contract names one.
    pub fn reread_for(&self, call: &ToolCall) -> Option<ToolCall> {
        let reread = self.contract_of(call)?.reach.reread.as_ref()?;
        let arguments = reread.arguments.iter().filter_map(|(name, path)| {
            Some((
                name.clone(),
                path.pick(&call.arguments).first()?.value.clone(),
            ))
        });
        let arguments = serde_json::Value::Object(arguments.collect());
        Some(ToolCall::new(
            &call.server,
            reread.tool.get_ref(),
            arguments,
        ))
    }
}
