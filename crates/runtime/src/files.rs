//! Replacing a file so that a reader or a crash never sees half of it.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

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
