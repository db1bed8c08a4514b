//! Refuses SQL whose quotes and comments a database could read otherwise than the parser does, or that is too large.

use crate::model::Dialect;

const LONGEST: usize = 256 << 10;
const DEEPEST: usize = 12;
/// The parser backtracks, so what is deeper in brackets counts for more.
const MOST_WORK: usize = 200_000;
/// Each word or operator can add a level to the tree, which is dropped recursively.
const MOST_PARTS: usize = 4000;

const SCHEMA_PRAGMAS: &str =
    "database_list foreign_key_list index_info index_list table_info table_list table_xinfo";

pub(super) fn count_statements(text: &str, dialect: Dialect) -> Result<usize, &'static str> {
    if text.len() > LONGEST {
        return Err("it is longer than 256 KiB");
    }
    // Whether a backslash escapes a quote depends on the database's settings.
    if ["\\'", "\\\"", "\\`"].iter().any(|it| text.contains(it)) {
        return Err("a backslash stands before a quote");
    }
    if text
        .replace("\r\n", "\n")
        .contains(|c: char| c.is_control() && !"\n\t".contains(c))
    {
        return Err("it holds a control character");
    }
    let mut work = 0;
    let (mut rest, mut statements, mut is_open, mut depth, mut parts) =
        (text, 0, false, 0_usize, 0);
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        if let Some(tail) = after_comment(rest, dialect)? {
            rest = tail;
            continue;
        }
        rest = match (first, dialect) {
            (' ' | '\t' | '\r' | '\n', _) => {
                rest = after;
                continue;
            }
            ('\'' | '"', _) | ('`', Dialect::MySql | Dialect::Sqlite) => {
                after.split_once(first).ok_or("a quote is not closed")?.1
            }
            ('[', Dialect::Sqlite) => after.split_once(']').ok_or("a quote is not closed")?.1,
            ('(' | '[', _) => {
                (depth, parts) = (depth + 1, parts + usize::from(first == '['));
                after
            }
            (')' | ']', _) => {
                depth = depth.saturating_sub(1);
                after
            }
            (',' | ';', _) => after,
            ('0'..='9', _) => after.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.'),
            ('#' | '@' | '?', Dialect::PostgreSql)
            | (
                '+' | '-' | '*' | '/' | '%' | '<' | '>' | '=' | '!' | '~' | '^' | '&' | '|' | ':'
                | '.',
                _,
            ) => {
                parts += 1;
                after
            }
            _ if first.is_alphabetic() || first == '_' => {
                parts += 1;
                after.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_')
            }
            _ => return Err("it holds a variable, a dollar quote or an unusual character"),
        };
        statements += usize::from(first != ';' && !is_open);
        is_open = first != ';';
        work += 1 << depth.saturating_sub(3);
        if depth > DEEPEST || parts > MOST_PARTS || work > MOST_WORK {
            return Err("it has over 4,000 words and operators, or too much in deep brackets");
        }
    }
    Ok(statements)
}

fn after_comment(text: &str, dialect: Dialect) -> Result<Option<&str>, &'static str> {
    if let Some(comment) = text.strip_prefix("--") {
        // To MySQL, `1--1` is a subtraction.
        return match dialect == Dialect::MySql && !comment.starts_with([' ', '\t', '\n']) {
            true => Err("`--` has no space after it"),
            false => Ok(Some(comment.split_once('\n').map_or("", |it| it.1))),
        };
    }
    let Some(comment) = text.strip_prefix("/*") else {
        return Ok(None);
    };
    let end = comment.find("*/").ok_or("a comment is not closed")?;
    match comment.starts_with(['!', '+'])
        || comment.starts_with("M!")
        || comment[..=end].contains("/*")
    {
        true => Err("a comment could be run, or is nested"),
        false => Ok(Some(&comment[end + 2..])),
    }
}

/// Whether this is one `PRAGMA` that describes the schema. The parser knows none with a table's name.
pub(super) fn is_schema_pragma(text: &str) -> bool {
    let text = text.trim().trim_end_matches(';').to_lowercase();
    let Some(rest) = text.strip_prefix("pragma ") else {
        return false;
    };
    let (name, table) = rest.split_once('(').unwrap_or((rest, ")"));
    let name = name.trim().trim_start_matches("main.");
    SCHEMA_PRAGMAS.split(' ').any(|it| it == name)
        && table
            .strip_suffix(')')
            .is_some_and(|it| !it.contains([';', '(', ')']))
}
