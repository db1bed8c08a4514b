//! Walks parsed statements, and stops at the first thing that is not on the allowlist.

use std::ops::ControlFlow;

use sqlparser::ast::{
    AccessExpr, AlterTableOperation, BinaryOperator, Expr, FromTable, Ident, InTarget, Insert,
    ObjectName, ObjectType, OnConflictAction, OnInsert, Query, Select, SetExpr, SqliteOnConflict,
    Statement, TableAlias, TableFactor, TableObject, TableWithJoins, Value, ValueWithSpan, Visit,
    Visitor,
};

use super::functions::{describes_schema, is_harmless};
use super::{Bound, Change, ChangeKind, Reading};
use crate::model::Dialect;

/// The options of a new table that name no file and no other server.
const PLAIN_OPTIONS: [&str; 8] = [
    "engine",
    "innodb",
    "default",
    "char",
    "set",
    "collate",
    "utf8",
    "auto_increment",
];

type Step = Result<(), String>;

pub(super) fn read(
    statements: &Vec<Statement>,
    dialect: Dialect,
    has_brackets: bool,
) -> Result<Reading, String> {
    let mut walk = Walk {
        dialect,
        has_brackets,
        found: Reading::default(),
        scopes: Vec::new(),
        scalars: Vec::new(),
        qualified: Vec::new(),
        controls_transaction: false,
    };
    if let ControlFlow::Break(cause) = statements.visit(&mut walk) {
        return Err(cause);
    }
    // To PostgreSQL, `x.f` is `f(x)` unless `x` has such a column.
    let is_call = |(row, column): &&(String, String)| {
        let mut scalars = walk.scalars.iter();
        scalars.any(|(name, columns)| name == row && !columns.contains(column))
    };
    if let Some((_, name)) = walk
        .qualified
        .iter()
        .find(is_call)
        .filter(|_| dialect == Dialect::PostgreSql)
    {
        return Err(format!("`{name:.64}` could be a function"));
    }
    match walk.controls_transaction && walk.found.changes.is_empty() {
        true => Err("it begins or ends a transaction".into()),
        false => Ok(walk.found),
    }
}

struct Walk {
    dialect: Dialect,
    has_brackets: bool,
    found: Reading,
    /// For each enclosing query, its CTEs: the address of each one's query, its name, and whether it is in scope yet.
    scopes: Vec<Vec<(*const Query, Ident, bool)>>,
    /// The functions that stand where a table would: each one's alias and known columns.
    scalars: Vec<(String, Vec<String>)>,
    qualified: Vec<(String, String)>,
    controls_transaction: bool,
}

impl Visitor for Walk {
    type Break = String;

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<String> {
        flow(self.statement(statement))
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<String> {
        let ctes = query.with.iter().flat_map(|with| {
            (with.cte_tables.iter())
                .map(|it| (&raw const *it.query, it.alias.name.clone(), with.recursive))
        });
        self.scopes.push(ctes.collect());
        flow(
            match query.locks.is_empty() && query.pipe_operators.is_empty() {
                true => self.body(&query.body),
                false => Err("it locks rows".into()),
            },
        )
    }

    fn post_visit_query(&mut self, query: &Query) -> ControlFlow<String> {
        self.scopes.pop();
        for cte in self.scopes.last_mut().into_iter().flatten() {
            cte.2 |= std::ptr::eq(cte.0, query);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<String> {
        let Some(into) = &select.into else {
            return ControlFlow::Continue(());
        };
        let name = match (&into.targets[..], self.dialect) {
            ([Expr::Identifier(name)], Dialect::PostgreSql) => vec![name.clone()],
            ([Expr::CompoundIdentifier(parts)], Dialect::PostgreSql) => parts.clone(),
            _ => return ControlFlow::Break("it selects into a file or a variable".into()),
        };
        flow(self.change(&name.into(), ChangeKind::Add, None))
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<String> {
        flow(match factor {
            TableFactor::Table {
                name, args: None, ..
            } => self.table(name),
            TableFactor::Table { name, alias, .. } | TableFactor::Function { name, alias, .. } => {
                self.scalar(
                    alias.as_ref(),
                    name.to_string().rsplit('.').next().unwrap_or_default(),
                );
                self.function(name)
            }
            TableFactor::UNNEST { alias, .. } => {
                self.scalar(alias.as_ref(), "unnest");
                Ok(())
            }
            TableFactor::Derived { .. }
            | TableFactor::NestedJoin { .. }
            | TableFactor::JsonTable { .. } => Ok(()),
            _ => Err("it reads from something other than a table".into()),
        })
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<String> {
        flow(match expr {
            Expr::Function(function) => self.function(&function.name),
            Expr::In {
                target: InTarget::Table { name, args },
                ..
            } => match args {
                None => self.table(name),
                Some(_) => self.function(name),
            },
            Expr::CompoundIdentifier(parts) => {
                if let [.., row, column] = &parts[..] {
                    self.qualified.push((lower(row), lower(column)));
                }
                Ok(())
            }
            Expr::CompoundFieldAccess { root, access_chain } => {
                match (&**root, &access_chain[..]) {
                    (
                        Expr::Identifier(row),
                        [AccessExpr::Dot(Expr::Identifier(column)), rest @ ..],
                    ) if are_subscripts(rest) => {
                        self.qualified.push((lower(row), lower(column)));
                        Ok(())
                    }
                    (_, chain) if are_subscripts(chain) => Ok(()),
                    _ => Err("a field could be a function".into()),
                }
            }
            Expr::BinaryOp {
                op: BinaryOperator::PGCustomBinaryOperator(_) | BinaryOperator::Custom(_),
                ..
            } => Err("it uses an unknown operator".into()),
            _ => Ok(()),
        })
    }
}

impl Walk {
    fn statement(&mut self, statement: &Statement) -> Step {
        let replaces = |or: &Option<SqliteOnConflict>| *or == Some(SqliteOnConflict::Replace);
        match statement {
            // What `EXPLAIN` holds is visited too, and counts as if it ran.
            Statement::Query(_)
            | Statement::Explain { .. }
            | Statement::ExplainTable { .. }
            | Statement::ShowColumns { .. }
            | Statement::ShowCreate { .. }
            | Statement::ShowDatabases { .. }
            | Statement::ShowSchemas { .. }
            | Statement::ShowStatus { .. }
            | Statement::ShowTables { .. } => Ok(()),
            Statement::ShowVariable { variable }
                if !self.has_brackets
                    && variable.first().is_some_and(|it| {
                        self.dialect == Dialect::PostgreSql
                            || ["index", "indexes", "keys"].contains(&&*lower(it))
                    }) =>
            {
                Ok(())
            }
            Statement::StartTransaction { .. }
            | Statement::Commit { .. }
            | Statement::Rollback { .. } => {
                self.controls_transaction = true;
                Ok(())
            }
            Statement::Insert(
                insert @ Insert {
                    table: TableObject::TableName(name),
                    ..
                },
            ) => {
                let overwrites = match &insert.on {
                    Some(OnInsert::OnConflict(it)) => it.action != OnConflictAction::DoNothing,
                    on => on.is_some(),
                };
                if insert.returning.is_some() {
                    self.found.reads.insert(table_name(name)?);
                }
                match overwrites || insert.replace_into || insert.overwrite || replaces(&insert.or)
                {
                    true => self.change(name, ChangeKind::Destroy, None),
                    false => self.change(name, ChangeKind::Add, None),
                }
            }
            Statement::Update(update) => {
                let is_simple = update.from.is_none() && !replaces(&update.or);
                let selection = update.selection.as_ref().filter(|_| is_simple);
                self.change(
                    only_table(std::slice::from_ref(&update.table))?,
                    ChangeKind::Update,
                    selection,
                )?;
                let values = update.assignments.iter().map(|it| literals_of(&it.value));
                let values = values.collect::<Option<Vec<_>>>().map(|it| it.concat());
                self.found
                    .changes
                    .last_mut()
                    .into_iter()
                    .for_each(|it| it.values.clone_from(&values));
                Ok(())
            }
            Statement::Delete(delete)
                if delete.tables.is_empty()
                    && (delete.using.is_none() || self.dialect == Dialect::PostgreSql) =>
            {
                let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) =
                    &delete.from;
                let selection = delete.selection.as_ref().filter(|_| delete.using.is_none());
                self.change(only_table(from)?, ChangeKind::Delete, selection)
            }
            Statement::CreateTable(create) => {
                let options = create.table_options.to_string().to_lowercase();
                let is_plain = |word: &str| {
                    word.parse::<u64>().is_ok()
                        || PLAIN_OPTIONS.iter().any(|it| word.starts_with(it))
                };
                let is_alone = create.inherits.is_none()
                    && create.partition_of.is_none()
                    && !create.or_replace;
                match is_alone
                    && options
                        .split([' ', '='])
                        .filter(|it| !it.is_empty())
                        .all(is_plain)
                {
                    true => self.change(&create.name, ChangeKind::Add, None),
                    false => Err("it creates a table with unusual options".into()),
                }
            }
            Statement::CreateIndex(index) => self.change(&index.table_name, ChangeKind::Add, None),
            Statement::AlterTable(alter) => {
                alter
                    .operations
                    .iter()
                    .try_for_each(|operation| match operation {
                        AlterTableOperation::AddColumn { .. } => {
                            self.change(&alter.name, ChangeKind::Add, None)
                        }
                        AlterTableOperation::DropColumn { .. } => {
                            self.change(&alter.name, ChangeKind::Destroy, None)
                        }
                        _ => Err("it alters a table other than by a column".into()),
                    })
            }
            Statement::Truncate(all) => (all.table_names.iter())
                .try_for_each(|it| self.change(&it.name, ChangeKind::Destroy, None)),
            Statement::Drop {
                names, object_type, ..
            } if !matches!(object_type, ObjectType::Role | ObjectType::User) => {
                (names.iter()).try_for_each(|it| self.change(it, ChangeKind::Destroy, None))
            }
            _ => Err("it is neither a query nor a plain change to a table".into()),
        }
    }

    /// The visitor does not show the table of `TABLE name`.
    fn body(&mut self, body: &SetExpr) -> Step {
        let mut open = vec![body];
        while let Some(body) = open.pop() {
            match body {
                SetExpr::SetOperation { left, right, .. } => open.extend([&**left, &**right]),
                SetExpr::Table(table) => {
                    let parts = table.schema_name.iter().chain(&table.table_name);
                    self.table(&Vec::from_iter(parts.cloned()).into())?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn table(&mut self, name: &ObjectName) -> Step {
        let mut ctes = self.scopes.iter().flatten().filter(|it| it.2);
        let is_cte = matches!(&name.0[..], [only] if ctes.any(|it| only.as_ident() == Some(&it.1)));
        let name = table_name(name)?;
        if !is_cte && !describes_schema(&name) {
            self.found.reads.insert(name);
        }
        Ok(())
    }

    fn function(&self, name: &ObjectName) -> Step {
        // A name in quotes keeps them here, and so is on no list.
        let name = name.to_string().to_lowercase();
        match is_harmless(&name, self.dialect) {
            true => Ok(()),
            false => Err(format!(
                "the function `{name:.64}` is not known to be harmless"
            )),
        }
    }

    fn scalar(&mut self, alias: Option<&TableAlias>, function: &str) {
        let name = alias.map_or(function.to_lowercase(), |it| lower(&it.name));
        let mut columns = Vec::from_iter(
            alias
                .iter()
                .flat_map(|it| &it.columns)
                .map(|it| lower(&it.name)),
        );
        // With no list, the one column has the alias for its name.
        columns.extend(columns.is_empty().then(|| name.clone()));
        columns.extend(["key", "value", "ordinality"].map(String::from));
        self.scalars.push((name, columns));
    }

    fn change(&mut self, name: &ObjectName, kind: ChangeKind, selection: Option<&Expr>) -> Step {
        let (mut bounds, mut open) = (Vec::new(), Vec::from_iter(selection));
        while let Some(condition) = open.pop() {
            match condition {
                Expr::Nested(inner) => open.push(inner),
                Expr::BinaryOp {
                    left,
                    op: BinaryOperator::And,
                    right,
                } => open.extend([&**left, &**right]),
                Expr::BinaryOp {
                    left,
                    op: BinaryOperator::Eq,
                    right,
                } => bounds.extend(bound(left, std::slice::from_ref(right))),
                Expr::In {
                    expr,
                    target: InTarget::List(values),
                    negated: false,
                    ..
                } => bounds.extend(bound(expr, values)),
                _ => {}
            }
        }
        // To MySQL `||` is `OR`, which the parser binds more tightly than `AND`.
        if self.dialect == Dialect::MySql
            && selection
                .is_some_and(|it| it.to_string().contains("||") || it.to_string().contains(" XOR "))
        {
            bounds.clear();
        }
        let table = table_name(name)?;
        self.found.changes.push(Change {
            table,
            kind,
            bounds,
            values: None,
        });
        Ok(())
    }
}

fn bound(column: &Expr, values: &[Expr]) -> Option<Bound> {
    let column = match column {
        Expr::Identifier(name) => name,
        Expr::CompoundIdentifier(parts) => parts.last()?,
        _ => return None,
    };
    let literal = |value: &Expr| match value {
        Expr::Value(ValueWithSpan {
            value: Value::Number(text, _) | Value::SingleQuotedString(text),
            ..
        }) => Some(text.clone()),
        _ => None,
    };
    Some(Bound {
        column: lower(column),
        values: values.iter().map(literal).collect::<Option<_>>()?,
    })
}

/// `None` for an expression that could be built to spell out data.
fn literals_of(value: &Expr) -> Option<Vec<String>> {
    match value {
        Expr::Value(it) => Some(match &it.value {
            Value::Null | Value::Boolean(_) => Vec::new(),
            Value::Number(text, _) | Value::SingleQuotedString(text) => vec![text.clone()],
            _ => return None,
        }),
        // To SQLite, a name in quotes that is no column's is a text.
        Expr::Identifier(name) => name.quote_style.is_none().then(Vec::new),
        Expr::Function(it) => {
            (it.to_string().trim_end_matches("()") == it.name.to_string()).then(Vec::new)
        }
        Expr::BinaryOp { left, right, .. }
            if matches!((&**left, &**right), (Expr::Identifier(_), Expr::Value(_))) =>
        {
            literals_of(left).and(literals_of(right))
        }
        _ => None,
    }
}

fn only_table(tables: &[TableWithJoins]) -> Result<&ObjectName, String> {
    match tables {
        [
            TableWithJoins {
                relation:
                    TableFactor::Table {
                        name, args: None, ..
                    },
                joins,
            },
        ] if joins.is_empty() => Ok(name),
        _ => Err("one statement changes several tables".into()),
    }
}

/// In lower case, and without the default schema.
fn table_name(name: &ObjectName) -> Result<String, String> {
    let parts = name.0.iter().map(|it| it.as_ident().map(lower));
    let name = parts
        .collect::<Option<Vec<_>>>()
        .ok_or("a table's name is computed")?
        .join(".");
    let bare = ["public.", "main."]
        .iter()
        .find_map(|it| name.strip_prefix(it));
    Ok(bare.unwrap_or(&name).to_owned())
}

fn are_subscripts(chain: &[AccessExpr]) -> bool {
    chain
        .iter()
        .all(|it| matches!(it, AccessExpr::Subscript(_)))
}

fn lower(name: &Ident) -> String {
    name.value.to_lowercase()
}

fn flow(step: Step) -> ControlFlow<String> {
    step.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}
