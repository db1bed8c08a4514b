//! The keys of a contract that account for its arguments: `content`, `options`, `cases`, `sql` and `page`.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;
use wildmatch::WildMatch;

use super::contracts::targets;
use super::error::Problems;
use super::file::{ContractTable, ShortOrLong, TargetTable, Text};
use super::reach::argument_path;
use crate::model::{
    Arguments, Branch, Dialect, Effect, PageAction, Secrecy, SqlArgument, Target, Test,
};
use crate::values::argument_path::ArgumentPath;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CaseTable {
    when: Spanned<BTreeMap<Text, toml::Value>>,
    #[serde(default)]
    effects: Vec<Effect>,
    #[serde(default)]
    targets: BTreeMap<Text, ShortOrLong<TargetTable>>,
    #[serde(default)]
    fixed_target: bool,
    #[serde(default)]
    content: Vec<Text>,
    #[serde(default)]
    options: Vec<Text>,
    secrecy: Option<Secrecy>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SqlTable {
    argument: Text,
    dialect: Option<Dialect>,
    #[serde(default)]
    one_transaction: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PageTable {
    #[serde(default)]
    elements: Vec<Text>,
    #[serde(default)]
    text: Vec<Text>,
    #[serde(default)]
    keys: Vec<Text>,
}

/// Takes these keys out of `table`. Also gives the targets of its cases.
pub(super) fn build(
    table: &mut ContractTable,
    problems: &mut Problems,
) -> (Arguments, Vec<Target>) {
    let is_closed = table.content.is_some() || table.options.is_some();
    let mut options = table.options.take().unwrap_or_default();
    let takes_any_option = options.extract_if(.., |it| it.get_ref() == "*").count() > 0;
    let mut branches = vec![Branch {
        effects: table.effects.get_ref().clone(),
        content: paths(&table.content.take().unwrap_or_default(), problems),
        options: paths(&options, problems),
        ..Branch::default()
    }];
    let mut further = Vec::new();
    let has_targets = table.fixed_target || !table.targets.is_empty();
    for case in std::mem::take(&mut table.cases) {
        let is_effectful = case.effects.iter().any(|it| *it != Effect::Read);
        if case.when.get_ref().is_empty() {
            let hint = "name an argument, as in `when = { action = \"delete\" }`";
            problems.error(case.when.span(), "this case has no condition", hint);
        } else if is_effectful && !has_targets && case.targets.is_empty() && !case.fixed_target {
            problems.error(
                case.when.span(),
                "this case has an effect, so it needs either `targets` or `fixed_target = true`",
                "name the arguments that say whom or what it acts on, here or in the contract",
            );
        }
        further.extend(targets(case.targets, branches.len(), problems));
        let when = case.when.get_ref().iter();
        let when = when
            .filter_map(|(name, test)| Some((path(name, problems)?, tests(name, test, problems))));
        branches.push(Branch {
            when: when.collect(),
            effects: case.effects,
            content: paths(&case.content, problems),
            options: paths(&case.options, problems),
            secrecy: case.secrecy,
        });
    }
    let arguments = Arguments {
        is_closed,
        takes_any_option,
        branches,
        sql: table.sql.take().and_then(|sql| {
            Some(SqlArgument {
                path: path(&sql.argument, problems)?,
                dialect: sql.dialect,
                is_one_transaction: sql.one_transaction,
            })
        }),
        page: table.page.take().map(|page| PageAction {
            elements: paths(&page.elements, problems),
            text: paths(&page.text, problems),
            keys: paths(&page.keys, problems),
        }),
    };
    (arguments, further)
}

/// Every effect that some call can have.
pub(super) fn possible_effects(arguments: &Arguments) -> Vec<Effect> {
    let listed = arguments.branches.iter().flat_map(|it| &it.effects);
    let mut effects = Vec::from_iter(listed.copied());
    if arguments.sql.is_some() {
        effects.extend([Effect::Write, Effect::Irreversible, Effect::Execute]);
    }
    if arguments.page.is_some() {
        effects.extend([Effect::Send, Effect::Irreversible]);
    }
    effects.sort();
    effects.dedup();
    effects
}

/// Reads an argument's bare name, or a path.
fn path(written: &Text, problems: &mut Problems) -> Option<ArgumentPath> {
    let name = written.get_ref();
    match name.starts_with("$.") || name.starts_with("$[") {
        true => argument_path(written, problems),
        false => Some(ArgumentPath::named(name)),
    }
}

fn paths(written: &[Text], problems: &mut Problems) -> Vec<ArgumentPath> {
    written.iter().filter_map(|it| path(it, problems)).collect()
}

fn tests(name: &Text, written: &toml::Value, problems: &mut Problems) -> Vec<Test> {
    let all = (written.as_array()).map_or(std::slice::from_ref(written), Vec::as_slice);
    let tests = all.iter().map(|test| match test {
        toml::Value::Boolean(flag) => Some(Test::IsGiven(*flag)),
        toml::Value::String(text) => Some(Test::Matches(WildMatch::new(&text.to_lowercase()))),
        toml::Value::Integer(number) => Some(Test::Matches(WildMatch::new(&number.to_string()))),
        _ => None,
    });
    let tests = tests.collect::<Option<Vec<_>>>().unwrap_or_default();
    if tests.is_empty() {
        let hint = "write `true`, `false`, a text, or a list of these";
        problems.error(name.span(), format!("this is not a test of `{name}`"), hint);
    }
    tests
}
