//! What a contract says of arguments other than its targets: which are harmless, and which change what the call does.

use std::collections::HashSet;

use serde_json::Value;
use wildmatch::WildMatch;

use super::{Contract, Effect, Label, Secrecy, Target};
use crate::text::{canonical_json, scalar};
use crate::values::argument_path::ArgumentPath;

/// Texts that some servers read as `false`, and others as a value.
const DOUBTFUL_TEXTS: [&str; 7] = ["0", "f", "false", "n", "no", "off", "null"];

#[derive(Debug, Default)]
pub(crate) struct Arguments {
    /// Whether an argument that nothing accounts for asks.
    pub is_closed: bool,
    pub takes_any_option: bool,
    /// The contract's own lists come first, as a branch that always holds.
    pub branches: Vec<Branch>,
    pub sql: Option<SqlArgument>,
    pub page: Option<PageAction>,
}

/// One of a contract's `cases`.
#[derive(Debug, Default)]
pub(crate) struct Branch {
    pub when: Vec<(ArgumentPath, Vec<Test>)>,
    pub effects: Vec<Effect>,
    pub content: Vec<ArgumentPath>,
    pub options: Vec<ArgumentPath>,
    pub secrecy: Option<Secrecy>,
}

#[derive(Debug)]
pub(crate) enum Test {
    IsGiven(bool),
    Matches(WildMatch),
}

keywords! {
    Dialect {
        PostgreSql = "postgresql",
        MySql = "mysql",
        Sqlite = "sqlite",
    }
}

#[derive(Debug)]
pub(crate) struct SqlArgument {
    pub path: ArgumentPath,
    pub dialect: Option<Dialect>,
    /// Whether the server runs all of a call's statements in one transaction of PostgreSQL's.
    pub is_one_transaction: bool,
}

keywords! {
    /// The server whose snapshots tell what page a browser is on.
    Browser {
        Playwright = "playwright",
        ChromeDevTools = "chrome-devtools",
    }
}

/// The arguments of a click or of typing. With no `elements`, it goes to whatever has the focus.
#[derive(Debug)]
pub(crate) struct PageAction {
    pub elements: Vec<ArgumentPath>,
    pub text: Vec<ArgumentPath>,
    pub keys: Vec<ArgumentPath>,
}

impl Test {
    /// Where servers could read the value either way, both `true` and `false` hold.
    fn holds(&self, value: &Value) -> bool {
        let is_empty = match value {
            Value::Null | Value::Bool(false) => true,
            Value::String(text) => text.is_empty(),
            Value::Array(items) => items.is_empty(),
            _ => false,
        };
        match (self, scalar(value).map(|it| it.trim().to_lowercase())) {
            (Self::IsGiven(true), _) => !is_empty,
            (Self::IsGiven(false), text) => {
                is_empty || text.is_some_and(|it| DOUBTFUL_TEXTS.contains(&it.as_str()))
            }
            (Self::Matches(pattern), Some(text)) => {
                let inner = value.as_str().filter(|_| text.starts_with(['{', '[']));
                let inner = inner.and_then(|it| serde_json::from_str(it).ok());
                pattern.matches(&text)
                    || value
                        .as_str()
                        .is_some_and(|it| pattern.matches(&it.to_lowercase()))
                    || inner.is_some_and(|it| pattern.matches(&canonical_json(&it).to_lowercase()))
            }
            (Self::Matches(pattern), None) => match value {
                Value::Bool(flag) => pattern.matches(&flag.to_string()),
                _ => !is_empty,
            },
        }
    }
}

impl Branch {
    fn holds(&self, arguments: &Value) -> bool {
        self.when.iter().all(|(path, tests)| {
            let passes = |value: &Value| tests.iter().any(|test| test.holds(value));
            match &path.pick(arguments)[..] {
                [] => passes(&Value::Null),
                picked => picked.iter().any(|it| !it.fits || passes(it.value)),
            }
        })
    }
}

impl Contract {
    fn branches_for<'a>(&'a self, arguments: &'a Value) -> impl Iterator<Item = &'a Branch> {
        (self.arguments.branches.iter()).filter(|it| it.holds(arguments))
    }

    /// The effects of a call with these arguments, before any SQL or page is read.
    pub(crate) fn effects_for(&self, arguments: &Value) -> Vec<Effect> {
        if self.arguments.branches.is_empty() {
            return self.effects.clone();
        }
        let all = self.branches_for(arguments).flat_map(|it| &it.effects);
        let mut effects = Vec::from_iter(all.copied());
        effects.sort();
        effects.dedup();
        effects
    }

    pub(crate) fn returns_for(&self, arguments: &Value) -> Label {
        self.returns_with(self.branches_for(arguments))
    }

    pub(crate) fn targets_for<'a>(
        &'a self,
        arguments: &'a Value,
    ) -> impl Iterator<Item = &'a Target> {
        let holds = |it: &Branch| it.holds(arguments);
        (self.targets.iter())
            .filter(move |it| self.arguments.branches.get(it.branch).is_none_or(holds))
    }

    /// The values that are only options. A path may be both, and is then not among them.
    pub(crate) fn options_in<'a>(&'a self, arguments: &'a Value) -> Vec<&'a Value> {
        let fitting = |path: &ArgumentPath| {
            let picked = path.pick(arguments).into_iter();
            picked.filter(|it| it.fits).map(|it| it.value)
        };
        let content = self.branches_for(arguments).flat_map(|it| &it.content);
        let content =
            HashSet::<*const Value>::from_iter(content.flat_map(fitting).map(|it| it as _));
        let options = self.branches_for(arguments).flat_map(|it| &it.options);
        let options = options.flat_map(fitting);
        options
            .filter(|it| !content.contains(&(*it as _)))
            .collect()
    }

    /// The paths that account for an argument whatever the others are, apart from targets and lists.
    fn fixed_paths(&self) -> impl Iterator<Item = &ArgumentPath> {
        let page = self.arguments.page.iter();
        let locators = self.place.iter().chain(&self.sends_to);
        (self.creates.iter().map(|it| &it.path))
            .chain(&self.remote_paths)
            .chain(locators.flat_map(|it| &it.arguments))
            .chain(self.reach.scope.iter().map(|it| &it.path))
            .chain(&self.reach.fields_named_in)
            .chain(&self.outcomes.idempotency_key)
            .chain(self.arguments.sql.iter().map(|it| &it.path))
            .chain(page.flat_map(|it| it.elements.iter().chain(&it.text).chain(&it.keys)))
    }

    /// Every path that the contract has, in any of its cases.
    pub(crate) fn all_paths(&self) -> impl Iterator<Item = &ArgumentPath> {
        let listed = self.arguments.branches.iter().flat_map(|branch| {
            let tested = branch.when.iter().map(|it| &it.0);
            tested.chain(&branch.content).chain(&branch.options)
        });
        (self.targets.iter().map(|it| &it.path))
            .chain(self.fixed_paths())
            .chain(listed)
    }

    /// The values that nothing accounts for, each with its path. `also` are the arguments of the server's place.
    pub(crate) fn unlisted<'a>(
        &self,
        arguments: &'a Value,
        also: &[ArgumentPath],
    ) -> Vec<(String, &'a Value)> {
        if self.arguments.takes_any_option {
            return Vec::new();
        }
        let lists = self.branches_for(arguments);
        let lists = lists.flat_map(|it| it.content.iter().chain(&it.options));
        let listed = lists.chain(self.fixed_paths()).chain(also);
        let listed = listed
            .flat_map(|it| it.pick(arguments))
            .filter(|it| it.fits);
        // A target of the wrong shape is judged, as malformed.
        let targets = self.targets_for(arguments);
        let targets = targets.flat_map(|it| it.path.pick(arguments));
        let conditions = self.arguments.branches.iter().flat_map(|it| &it.when);
        let tested = conditions.flat_map(|(path, tests)| {
            let is_flag = tests.iter().any(|it| matches!(it, Test::IsGiven(true)));
            path.pick(arguments).into_iter().filter(move |found| {
                let is_off = is_flag && (found.value == "" || found.value == false);
                // That a list or an object is given says nothing of what it holds.
                let is_plain = !found.value.is_object() && !found.value.is_array();
                found.fits && is_plain && (is_off || tests.iter().any(|it| it.holds(found.value)))
            })
        });
        let covered = listed.chain(targets).chain(tested);
        let covered = covered.map(|it| std::ptr::from_ref(it.value)).collect();
        let mut found = Vec::new();
        uncovered(arguments, &mut "$".to_owned(), &covered, &mut found);
        found
    }
}

fn uncovered<'a>(
    value: &'a Value,
    path: &mut String,
    covered: &HashSet<*const Value>,
    found: &mut Vec<(String, &'a Value)>,
) {
    if covered.contains(&std::ptr::from_ref(value)) {
        return;
    }
    let length = path.len();
    match value {
        Value::Null => {}
        Value::Array(items) => {
            path.push_str("[*]");
            (items.iter()).for_each(|item| uncovered(item, path, covered, found));
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                path.push('.');
                // The model chooses names, and each is copied for every value below it.
                path.extend(name.chars().take(64));
                uncovered(field, path, covered, found);
                path.truncate(length);
            }
        }
        _ => found.push((path.clone(), value)),
    }
    path.truncate(length);
}
