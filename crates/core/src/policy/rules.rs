//! The operator's `[[rules]]`.

use std::collections::HashMap;

use wildmatch::WildMatch;

use super::condition::{Compile, Condition, LazyCondition, VARIABLES};
use super::error::{Problems, suggestion};
use super::file::{RuleTable, Text};
use crate::model::{Decision, Reason, Risk};

#[derive(Debug)]
pub(crate) struct Rule {
    pub name: String,
    /// Words to put before "rule", if it is not the user's own.
    pub whose: &'static str,
    pub when: Option<LazyCondition>,
    /// The question for the judge. The rule applies unless the answer is yes.
    pub judge: Option<Text>,
    pub then: Decision,
    pub risk: Option<Risk>,
    pub lifts: Vec<Reason>,
    pub(super) tools: Vec<Text>,
    pub(super) when_place: std::ops::Range<usize>,
}

/// Kept in the order of their names, so that the order in the file cannot matter.
#[derive(Debug, Default)]
pub(crate) struct Rules {
    pub(super) all: Vec<Rule>,
    pub(super) read_principal: bool,
    by_tool: HashMap<String, Vec<usize>>,
    by_pattern: Vec<(WildMatch, usize)>,
}

impl Rules {
    pub(super) fn build(mut tables: Vec<RuleTable>, problems: &mut Problems) -> Self {
        tables.sort_by(|a, b| a.name.cmp(&b.name));
        let mut rules = Self::default();
        let mut names = HashMap::new();
        for (index, table) in tables.into_iter().enumerate() {
            let (name, at) = (&table.name, table.name.span());
            if let Some(other) = names.insert(name.get_ref().clone(), at.clone()) {
                let hint = "rename one, so that the audit log can tell them apart";
                let mut message = format!("two rules are named `{name}`");
                if problems.is_organisations(&other) && !problems.is_organisations(&at) {
                    message += &format!(
                        ", this and your organisation's at {}",
                        problems.place(other.start)
                    );
                }
                problems.error(at, message, hint);
            }
            let rule = build(table, problems);
            for tool in rule.tools.iter().map(Text::get_ref) {
                match tool.contains(['*', '?']) {
                    true => rules.by_pattern.push((WildMatch::new(tool), index)),
                    false => rules.by_tool.entry(tool.clone()).or_default().push(index),
                }
            }
            rules.read_principal |= rule
                .when
                .iter()
                .any(|when| when.source.contains("principal"));
            rules.all.push(rule);
        }
        rules
    }

    pub fn compile_for(&self, tool: &str) {
        let conditions = self.covering(tool).into_iter().flat_map(|rule| &rule.when);
        conditions.for_each(|when| drop(when.get()));
    }

    pub fn covering(&self, tool: &str) -> Vec<&Rule> {
        let matching = self
            .by_pattern
            .iter()
            .filter(|(pattern, _)| pattern.matches(tool))
            .map(|(_, index)| index);
        let mut indices: Vec<usize> = self
            .by_tool
            .get(tool)
            .into_iter()
            .flatten()
            .chain(matching)
            .copied()
            .collect();
        indices.sort_unstable();
        indices.dedup();
        indices
            .into_iter()
            .filter_map(|index| self.all.get(index))
            .collect()
    }
}

fn build(table: RuleTable, problems: &mut Problems) -> Rule {
    let name = table.name.get_ref();
    let then = *table.then.get_ref();
    if (then == Decision::Allow) == table.lifts.is_empty() {
        problems.error(
            table.then.span(),
            format!("rule `{name}` must have both `then = \"allow\"` and `lifts`, or neither"),
            "an allowing rule lists the reasons that it lifts, such as `lifts = [\"UNVOUCHED_TARGET\", \"TRIFECTA\"]`",
        );
    }
    for reason in table
        .lifts
        .iter()
        .filter(|reason| !reason.get_ref().is_liftable_by_rule())
    {
        problems.error(
            reason.span(),
            format!("no rule can lift `{reason}`"),
            "remove it; only the asks of the flow rules can be lifted",
        );
    }
    if let Some(tools) = table
        .tools
        .as_ref()
        .filter(|tools| tools.get_ref().is_empty())
    {
        problems.error(
            tools.span(),
            format!("rule `{name}` covers no tool"),
            "list tools as `server.tool`, or write `[\"*\"]`",
        );
    }
    Rule {
        name: name.clone(),
        whose: match problems.is_organisations(&table.name.span()) {
            true => "the organisation's ",
            false => "",
        },
        when: table
            .when
            .as_ref()
            .map(|source| condition(name, source, problems)),
        when_place: table.when.as_ref().map_or(table.name.span(), Text::span),
        judge: table.judge,
        then,
        risk: table.risk,
        lifts: table.lifts.iter().map(|reason| *reason.get_ref()).collect(),
        tools: table.tools.map_or_else(
            || vec![Text::new(table.name.span(), "*".into())],
            toml::Spanned::into_inner,
        ),
    }
}

fn condition(rule: &str, source: &Text, problems: &mut Problems) -> LazyCondition {
    let lazy = LazyCondition::new(source.get_ref());
    match (problems.compile == Compile::AtOnce).then(|| lazy.get()) {
        Some(Ok(condition)) => check_names(rule, source, condition, problems),
        Some(Err(cause)) => problems.error(
            source.span(),
            format!("the condition of rule `{rule}` is not valid CEL: {cause}"),
            "write a CEL expression, such as `args.amount > 500`",
        ),
        None => {}
    }
    lazy
}

fn check_names(rule: &str, source: &Text, condition: &Condition, problems: &mut Problems) {
    for name in condition
        .variables
        .iter()
        .filter(|name| !VARIABLES.contains(&name.as_str()))
    {
        let hint = format!(
            "{}; an argument is `args.{name}`",
            suggestion(name, VARIABLES.iter().copied(), "variables")
        );
        problems.error(
            source.span(),
            format!("rule `{rule}` uses `{name}`, which is not a variable"),
            hint,
        );
    }
    let kinds = || crate::scan::Alert::ALL.iter().map(|kind| kind.as_str());
    for name in condition
        .alerts
        .iter()
        .filter(|name| !kinds().any(|kind| kind == *name))
    {
        problems.error(
            source.span(),
            format!("rule `{rule}` looks for `{name}`, which is not an alert"),
            suggestion(name, kinds(), "alerts"),
        );
    }
}
