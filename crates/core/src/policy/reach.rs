//! The keys of a contract that say whose things a call reaches: `scope`, `resource`, `reread` and
//! `sensitive`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Policy;
use super::error::{Problems, suggestion};
use super::file::{ContractTable, Text};
use crate::model::{Reach, Reread, Scope, Target, ToolCall, is_field_character};
use crate::values::argument_path::ArgumentPath;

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

fn is_field(name: &str) -> bool {
    !name.is_empty() && name.chars().all(is_field_character)
}

/// Moves the resource to the front of `targets`, since a decision card takes the first target for the resource.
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
