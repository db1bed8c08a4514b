//! The CEL conditions of rules.

use std::borrow::Borrow;
use std::collections::{BTreeSet, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock, OnceLock};

use cel::common::ast::{EntryExpr, Expr, IdedEntryExpr, LiteralValue, operators};
use cel::{Context, Env, IdedExpr, Program};
use serde_json::Value;

/// The names that a condition can use.
pub(crate) const VARIABLES: &[&str] = &[
    "args",
    "tool",
    "principal",
    "session",
    "only_to_readers",
    "now",
];
const TYPE_NAMES: &[&str] = &[
    "bool",
    "bytes",
    "double",
    "int",
    "list",
    "map",
    "null_type",
    "optional",
    "string",
    "type",
    "uint",
];
const LONGEST_CONDITION: usize = 8192;
const DEEPEST_CONDITION: usize = 32;
const PARSER_STACK: usize = 128 << 20;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    // If this failed, a rule that uses `lowerAscii` and the like would fail, and so deny.
    let _ = environment.add_extension(cel::extensions::strings);
    Arc::new(environment)
});

/// When a policy's conditions are compiled. The first takes longer than all else that a hook does.
#[doc(hidden)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compile {
    AtOnce,
    /// For a config that is known to be valid. A condition that is not denies the calls that it covers.
    WhenUsed,
}

#[derive(Debug)]
pub(crate) struct LazyCondition {
    pub source: String,
    compiled: OnceLock<Result<Condition, String>>,
}

impl LazyCondition {
    pub fn new(source: &str) -> Self {
        Self {
            source: source.to_owned(),
            compiled: OnceLock::new(),
        }
    }

    pub fn get(&self) -> Result<&Condition, String> {
        let compiled = (self.compiled).get_or_init(|| Condition::compile(&self.source));
        compiled.as_ref().map_err(String::clone)
    }
}

#[derive(Debug)]
pub(crate) struct Condition {
    program: Program,
    /// The top-level arguments that it names.
    pub arguments: BTreeSet<String>,
    /// The arguments whose presence the condition tests.
    pub tested: BTreeSet<String>,
    pub variables: BTreeSet<String>,
    /// Every name that the condition uses, including those that it binds itself, which may shadow a variable.
    pub names: BTreeSet<String>,
    /// The words that it looks for in `session.alerts`.
    pub alerts: BTreeSet<String>,
}

impl Condition {
    fn compile(source: &str) -> Result<Self, String> {
        if source.len() > LONGEST_CONDITION {
            return Err(format!("it is longer than {LONGEST_CONDITION} bytes"));
        }
        // The parser recurses, and its stack must not depend on who calls it.
        let parser = std::thread::Builder::new().stack_size(PARSER_STACK);
        let parsed = std::thread::scope(|scope| {
            parser
                .spawn_scoped(scope, || Self::parse(source))
                .ok()?
                .join()
                .ok()
        });
        parsed.unwrap_or_else(|| Err("it cannot be parsed".into()))
    }

    fn parse(source: &str) -> Result<Self, String> {
        let program = ENVIRONMENT.compile(source).map_err(|errors| {
            errors
                .errors
                .first()
                .map(|error| error.msg.clone())
                .unwrap_or_default()
        })?;
        let mut names = Names::default();
        names.collect(program.expression());
        if names.deepest > DEEPEST_CONDITION {
            return Err(format!(
                "it nests more than {DEEPEST_CONDITION} levels deep"
            ));
        }
        let variables = names
            .used
            .difference(&names.bound)
            .filter(|name| !TYPE_NAMES.contains(&name.as_str()))
            .cloned()
            .collect();
        Ok(Self {
            program,
            arguments: names.arguments,
            tested: names.tested,
            alerts: names.alerts,
            variables,
            names: names.used,
        })
    }

    /// The error holds none of the arguments, since it goes to the audit log.
    pub fn holds(&self, facts: &Facts) -> Result<bool, String> {
        match catch_unwind(AssertUnwindSafe(|| self.program.execute(&facts.context))) {
            Ok(Ok(cel::Value::Bool(answer))) => Ok(answer),
            Ok(Ok(_)) => Err("it gave neither true nor false".into()),
            Ok(Err(cel::ExecutionError::NoSuchKey(key)))
                if self.arguments.contains(key.as_str()) =>
            {
                Err(format!(
                    "the call has no argument `{key}`; guard it with `has(args.{key})`"
                ))
            }
            Ok(Err(cel::ExecutionError::UndeclaredReference(name))) => {
                Err(format!("there is no `{name}`"))
            }
            Ok(Err(_)) | Err(_) => {
                Err("a value is missing or has another type than it expects".into())
            }
        }
    }
}

/// The values of a condition's variables.
pub(crate) struct Facts {
    context: Context<'static, 'static>,
    known: Vec<&'static str>,
}

impl Facts {
    pub fn new() -> Self {
        Self {
            context: Context::with_env(Arc::clone(&ENVIRONMENT)),
            known: Vec::new(),
        }
    }

    pub fn set(&mut self, name: &str, value: &Value) {
        self.context.add_variable_from_value(name, to_cel(value));
    }

    /// Works a variable out only for the first condition that names it.
    pub fn offer<V: Borrow<Value>>(
        &mut self,
        condition: &Condition,
        name: &'static str,
        value: impl FnOnce() -> V,
    ) {
        if condition.names.contains(name) && !self.known.contains(&name) {
            self.known.push(name);
            self.set(name, value().borrow());
        }
    }
}

fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => cel::Value::Bool(*flag),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, field)| (key.clone(), to_cel(field)))
            .collect::<HashMap<_, _>>()
            .into(),
        // A number too large for a double becomes infinite, so that it still exceeds every limit.
        Value::Number(number) => number
            .as_i64()
            .map(cel::Value::Int)
            .or_else(|| number.as_u64().map(cel::Value::UInt))
            .or_else(|| number.as_str().parse().ok().map(cel::Value::Float))
            .unwrap_or(cel::Value::Null),
    }
}

#[derive(Default)]
struct Names {
    depth: usize,
    deepest: usize,
    used: BTreeSet<String>,
    bound: BTreeSet<String>,
    arguments: BTreeSet<String>,
    tested: BTreeSet<String>,
    alerts: BTreeSet<String>,
}

impl Names {
    fn collect(&mut self, node: &IdedExpr) {
        self.depth += 1;
        self.deepest = self.deepest.max(self.depth);
        self.collect_below(node);
        self.depth -= 1;
    }

    fn collect_below(&mut self, node: &IdedExpr) {
        let is_args = |node: &IdedExpr| matches!(&node.expr, Expr::Ident(name) if name == "args");
        match &node.expr {
            Expr::Ident(name) => drop(self.used.insert(name.clone())),
            Expr::Select(select) => {
                if is_args(&select.operand) {
                    self.arguments.insert(select.field.clone());
                    self.tested
                        .extend(select.test.then(|| select.field.clone()));
                }
                self.collect(&select.operand);
            }
            Expr::Call(call) => {
                let key = match (call.func_name.as_str(), call.args.as_slice()) {
                    (operators::INDEX, [map, key]) | (operators::IN, [key, map])
                        if is_args(map) =>
                    {
                        Some(&key.expr)
                    }
                    _ => None,
                };
                if let Some(Expr::Literal(LiteralValue::String(name))) = key {
                    self.arguments.insert(name.inner().to_owned());
                    self.tested
                        .extend((call.func_name == operators::IN).then(|| name.inner().to_owned()));
                }
                if let (operators::IN, [word, list]) =
                    (call.func_name.as_str(), call.args.as_slice())
                    && let (Expr::Literal(LiteralValue::String(word)), Expr::Select(list)) =
                        (&word.expr, &list.expr)
                    && list.field == "alerts"
                    && matches!(&list.operand.expr, Expr::Ident(name) if name == "session")
                {
                    self.alerts.insert(word.inner().to_owned());
                }
                call.target
                    .as_deref()
                    .into_iter()
                    .chain(&call.args)
                    .for_each(|node| self.collect(node));
            }
            Expr::Comprehension(each) => {
                self.bound.extend(
                    [&each.iter_var, &each.accu_var]
                        .into_iter()
                        .chain(&each.iter_var2)
                        .cloned(),
                );
                for node in [
                    &each.iter_range,
                    &each.accu_init,
                    &each.loop_cond,
                    &each.loop_step,
                    &each.result,
                ] {
                    self.collect(node);
                }
            }
            Expr::List(list) => list.elements.iter().for_each(|node| self.collect(node)),
            Expr::Map(map) => self.collect_entries(&map.entries),
            Expr::Struct(fields) => self.collect_entries(&fields.entries),
            Expr::Literal(_) | Expr::Unspecified => {}
        }
    }

    fn collect_entries(&mut self, entries: &[IdedEntryExpr]) {
        for entry in entries {
            match &entry.expr {
                EntryExpr::StructField(field) => self.collect(&field.value),
                EntryExpr::MapEntry(entry) => [&entry.key, &entry.value]
                    .into_iter()
                    .for_each(|node| self.collect(node)),
            }
        }
    }
}
