//! Adding tables to `sluicegate.toml` while keeping all that it already says.

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::files::{BOM, keep_line_endings};

/// `text` with `tables` added under `parents`, which are made as needed.
pub fn with_tables<'a>(
    text: &str,
    parents: &[&str],
    tables: impl IntoIterator<Item = (&'a str, Table)>,
) -> Result<String> {
    let body = text.trim_start_matches(BOM);
    let bom = text.strip_suffix(body).unwrap_or_default();
    let mut document: DocumentMut = body.parse()?;
    let mut parent: &mut dyn TableLike = document.as_table_mut();
    for name in parents {
        if !parent.contains_key(name) {
            let mut implicit = Table::new();
            implicit.set_implicit(true);
            parent.insert(name, Item::Table(implicit));
        }
        parent = parent
            .get_mut(name)
            .and_then(Item::as_table_like_mut)
            .with_context(|| format!("`{name}` in the config is not a table"))?;
    }
    for (name, table) in tables {
        parent.insert(name, Item::Table(table));
    }
    Ok(format!(
        "{bom}{}",
        keep_line_endings(body, &document.to_string())
    ))
}
