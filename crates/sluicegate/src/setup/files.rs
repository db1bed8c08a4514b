//! Writing to files that people also edit by hand.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use similar::{Algorithm, DiffTag, capture_diff_slices};

pub const BOM: char = '\u{feff}';

/// Replaces a file in one step. A link is followed, an existing file keeps its permissions, and a
/// new one is for its owner alone.
pub fn replace(file: &Path, content: &str) -> Result<()> {
    let write = || -> Result<()> {
        let real = file.canonicalize().or_else(|_| std::path::absolute(file))?;
        let folder = real.parent().context("it has no folder")?;
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(content.as_bytes())?;
        if let Ok(old) = fs::metadata(&real) {
            anyhow::ensure!(!old.permissions().readonly(), "it is read-only");
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.as_file().sync_all()?;
        draft.persist(&real)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", file.display()))
}

/// Like [`replace`], unless the file was saved since it was read as `before`, or found absent.
pub fn replace_unchanged(file: &Path, before: Option<&str>, content: &str) -> Result<()> {
    let is_unchanged = fs::read_to_string(file).ok().as_deref() == before;
    anyhow::ensure!(
        is_unchanged,
        "{} was edited in the meantime; run this again",
        file.display()
    );
    replace(file, content)
}

/// Gives `edited` the line endings of `original`, which the TOML editor does not keep.
pub fn keep_line_endings(original: &str, edited: &str) -> String {
    let ending = if original.contains("\r\n") {
        "\r\n"
    } else {
        "\n"
    };
    let whole: Vec<&str> = original.split_inclusive('\n').collect();
    let old: Vec<&str> = original.lines().collect();
    let new: Vec<&str> = edited.lines().collect();
    let mut text = String::new();
    for step in capture_diff_slices(Algorithm::Myers, &old, &new) {
        let (tag, old_lines, new_lines) = step.as_tag_tuple();
        if tag == DiffTag::Equal {
            text.extend(whole[old_lines].iter().copied());
            continue;
        }
        for line in &new[new_lines] {
            if !text.is_empty() && !text.ends_with('\n') {
                text.push_str(ending);
            }
            text.extend([line, ending]);
        }
    }
    text
}
