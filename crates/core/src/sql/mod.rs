//! Reads SQL for the tables that it reads and changes. It is an allowlist: all else is "not understood".

mod functions;
mod spelling;
mod statements;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use sqlparser::dialect::{MySqlDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::parser::Parser;

use crate::model::Dialect;

#[derive(Debug, Default)]
pub(crate) struct Reading {
    /// The tables whose rows are read. Those that only describe the schema are left out.
    pub reads: BTreeSet<String>,
    pub changes: Vec<Change>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Change {
    pub table: String,
    pub kind: ChangeKind,
    /// Each of these alone bounds the rows that change.
    pub bounds: Vec<Bound>,
    /// For an update that computes nothing, the literals that it sets.
    pub values: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ChangeKind {
    /// Adds rows, a column, an index or a table.
    Add,
    Update,
    Delete,
    /// Drops, empties, or overwrites rows that no `WHERE` picks.
    Destroy,
}

/// `column = value`, or `column IN (values)`.
#[derive(Debug, PartialEq)]
pub(crate) struct Bound {
    pub column: String,
    pub values: Vec<String>,
}

/// The error says what was not understood, and quotes nothing but a name.
pub(crate) fn read(text: &str, dialect: Dialect) -> Result<Reading, String> {
    let count = spelling::count_statements(text, dialect)?;
    if dialect == Dialect::Sqlite && spelling::is_schema_pragma(text) {
        return Ok(Reading::default());
    }
    let parsed = match dialect {
        Dialect::PostgreSql => Parser::parse_sql(&PostgreSqlDialect {}, text),
        Dialect::MySql => Parser::parse_sql(&MySqlDialect {}, text),
        Dialect::Sqlite => Parser::parse_sql(&SQLiteDialect {}, text),
    };
    // The parser passes over the rest of some statements, and the database would not.
    let parsed = parsed.ok().filter(|it| it.len() == count);
    statements::read(
        &parsed.ok_or("it could not be parsed")?,
        dialect,
        text.contains('('),
    )
}
