//! Changing `sluicegate.toml` while keeping all else that it says.

use anyhow::{Context, Result};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, Value};

use super::line_endings::{BOM, keep_line_endings};

/// `text` with `tables` added under `parents`, which are made as needed.
pub fn with_tables<'a>(
    text: &str,
    parents: &[&str],
    tables: impl IntoIterator<Item = (&'a str, Table)>,
) -> Result<String> {
    edited(text, |top| {
        let parent = table_at(top, parents)?;
        for (name, table) in tables {
            parent.insert(name, Item::Table(table));
        }
        Ok(())
    })
}

/// `text` with those of `patterns` that it lacks under `known.KIND`.
pub fn with_known(text: &str, kind: &str, patterns: &[String]) -> Result<String> {
    edited(text, |top| {
        let list = table_at(top, &["known"])?
            .entry(kind)
            .or_insert(toml_edit::value(Array::new()));
        let list = list
            .as_array_mut()
            .context("`known` holds something other than lists")?;
        let new = Vec::from_iter(
            patterns
                .iter()
                .filter(|it| !list.iter().any(|old| old.as_str() == Some(it))),
        );
        list.extend(new);
        Ok(())
    })
}

/// `text` after `edit`, with its comments, its line endings and its byte order mark.
pub fn edited(text: &str, edit: impl FnOnce(&mut Table) -> Result<()>) -> Result<String> {
    let body = text.trim_start_matches(BOM);
    let bom = text.strip_suffix(body).unwrap_or_default();
    let mut document: DocumentMut = body.parse()?;
    edit(document.as_table_mut())?;
    Ok(format!(
        "{bom}{}",
        keep_line_endings(body, &document.to_string())
    ))
}

/// The table under these names, which are made as needed.
pub fn table_at<'a>(top: &'a mut Table, parents: &[&str]) -> Result<&'a mut dyn TableLike> {
    let mut parent: &mut dyn TableLike = top;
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
    Ok(parent)
}

/// Removes entries from a list and keeps its comments, which the parser attaches to the next entry.
pub fn remove_from(list: &mut Array, is_unwanted: impl Fn(&Value) -> bool) {
    let space_before = |entry: &Value| {
        let prefix = entry.decor().prefix().and_then(|text| text.as_str());
        prefix.unwrap_or_default().to_owned()
    };
    for at in (0..list.len()).rev() {
        if !list.get(at).is_some_and(&is_unwanted) {
            continue;
        }
        let gone = list.remove(at);
        let after = gone.decor().suffix().and_then(|text| text.as_str());
        let left = space_before(&gone) + after.unwrap_or_default();
        let join = |next: &str| match left.contains('#') {
            true => format!(
                "{}{}{next}",
                left.trim_end(),
                if next.contains('\n') && !next.contains('#') {
                    ""
                } else {
                    "\n"
                }
            ),
            false if next.contains('#') => next.to_owned(),
            false => left.clone(),
        };
        match list.get_mut(at) {
            Some(next) => {
                let prefix = join(&space_before(next));
                next.decor_mut().set_prefix(prefix);
            }
            None if left.contains('#') => {
                let trailing = join(list.trailing().as_str().unwrap_or_default());
                list.set_trailing(trailing);
            }
            None => {}
        }
    }
}
