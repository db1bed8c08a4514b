//! Takes away the protected files that a command made, unless git could have been allowed to make them.
//!
//! They are moved and not deleted, since one may be the user's own, saved while the command ran.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags, mkdirat, openat, renameat, symlinkat, unlinkat};

use super::files::{content_of, open_folder, unlock};
use super::protected::Survey;
use crate::layout::contents::Content;
use crate::layout::guard::{Guard, Kind};
use crate::layout::{Access, Layout};
use crate::random::random_hex;
use crate::{Error, Gate, GitChange, Refused};

/// Returns whether there was none.
pub fn new_protected_files(
    layout: &Layout,
    before: &Survey,
    gate: &dyn Gate,
) -> Result<bool, Error> {
    let (after, guard) = (Survey::after(layout, before), Guard::new(layout));
    let changed = after
        .watched
        .iter()
        .filter(|(path, content)| before.watched.get(*path) != Some(content));
    let (folders, mut files): (Vec<&PathBuf>, Vec<&PathBuf>) =
        (after.closed.iter().chain(changed.map(|(path, _)| path)))
            .partition(|path| path.is_dir() && !path.is_symlink());
    // Git's own come first, since git is then asked about the others.
    files.sort_by_cached_key(|path| guard.git_file(path, Kind::Other).is_none());
    let (shelf, mut refused) = (
        format!(".sluicegate-refused-{}", &random_hex()?[..8]),
        Vec::new(),
    );
    for path in files {
        if !may_stay(path, layout, &guard, before, gate) {
            let kept = set_aside(path, layout, &shelf, refused.len()).ok();
            gate.refused(Refused::SetAside {
                path: path.clone(),
                kept,
            });
            refused.push(path);
        }
    }
    for folder in folders
        .iter()
        .rev()
        .filter(|it| refused.iter().any(|file| file.starts_with(it)))
    {
        beside(folder, |above, name| {
            Ok(unlinkat(above, name, AtFlags::REMOVEDIR)?)
        })
        .ok();
    }
    let mut is_clean = refused.is_empty();
    for (path, content) in &before.watched {
        if let Some((target, true)) = content
            && path.symlink_metadata().is_err()
            && beside(path, |above, name| {
                Ok(symlinkat(OsStr::from_bytes(target), above, name)?)
            })
            .is_ok()
        {
            gate.refused(Refused::Protected(path.clone()));
            is_clean = false;
        }
    }
    after
        .problem
        .map_or(Ok(is_clean), |problem| Err(Error::Failed(problem)))
}

fn may_stay(
    path: &Path,
    layout: &Layout,
    guard: &Guard<'_>,
    before: &Survey,
    gate: &dyn Gate,
) -> bool {
    let Some((content, is_link)) = content_of(path) else {
        return false;
    };
    let is_new_checkout = |above: &Path| {
        !before.folders.contains(above)
            && layout.workspace.as_deref() != Some(above)
            && guard.is_in_writable_folder(above)
            && (above.ends_with(".git") || above.join(".git").exists())
    };
    let path = path.to_owned();
    match guard.judge(&path, &content, is_link) {
        Content::Harmless => true,
        Content::Refused => false,
        Content::Settings => gate.allows(GitChange::Configure {
            path,
            before: Vec::new(),
            after: content,
        }),
        Content::Other => {
            let is_new = path.ancestors().skip(1).any(is_new_checkout);
            gate.allows(GitChange::Write {
                path,
                content,
                is_link,
                is_new,
            })
        }
    }
}

/// Moves `path` into the folder `shelf` at the top of its writable folder, under a name that is not protected.
fn set_aside(path: &Path, layout: &Layout, shelf: &str, number: usize) -> io::Result<PathBuf> {
    let is_top = |above: &&Path| layout.rules.get(*above) == Some(&Access::Write);
    let shelf = (path.ancestors().skip(1).find(is_top))
        .ok_or(io::ErrorKind::NotFound)?
        .join(shelf);
    let is_new = beside(&shelf, |top, name| Ok(mkdirat(top, name, Mode::RWXU)?)).is_ok();
    let folder = open_folder(&shelf)?;
    if is_new {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        std::fs::File::from(openat(
            &folder,
            ".gitignore",
            flags,
            Mode::RUSR | Mode::WUSR,
        )?)
        .write_all(b"*\n")?;
    }
    let own: String = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .chars()
        .take(40)
        .collect();
    let kept = format!("{number}-{own}.refused");
    beside(path, |above, name| {
        Ok(renameat(above, name, &folder, &kept)?)
    })?;
    Ok(shelf.join(kept))
}

/// Gives `act` the folder that `path` is in, and its name there.
fn beside(
    path: &Path,
    act: impl FnOnce(std::os::fd::OwnedFd, &OsStr) -> io::Result<()>,
) -> io::Result<()> {
    let (folder, name) = path
        .parent()
        .zip(path.file_name())
        .ok_or(io::ErrorKind::InvalidInput)?;
    unlock(folder).ok();
    act(open_folder(folder)?, name)
}
