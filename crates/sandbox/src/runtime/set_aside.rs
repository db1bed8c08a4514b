//! Takes away the protected files that a command made or changed, unless git could have been allowed to, and puts back
//! what was there.
//!
//! They are moved and not deleted, since one may be the user's own, saved while the command ran.

use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags, mkdirat, openat, renameat, symlinkat, unlinkat};

use super::files::{content_of, make_folder, open_folder, unlock};
use super::known::Known;
use super::others::Other;
use super::protected::{Survey, is_step};
use crate::layout::contents::Content;
use crate::layout::guard::{Guard, Kind};
use crate::layout::{Access, Layout};
use crate::random::random_hex;
use crate::{Error, Gate, GitChange, Refused};

const NEW_FILE: OFlags =
    (OFlags::WRONLY.union(OFlags::CREATE)).union(OFlags::EXCL.union(OFlags::CLOEXEC));

/// Returns whether nothing was refused.
pub fn judge_changes(
    layout: &Layout,
    before: &Survey,
    others: &[Other],
    gate: &dyn Gate,
) -> Result<bool, Error> {
    let (mut after, guard) = (Survey::after(layout, before), Guard::new(layout));
    // What was in doubt from the start is left to a run that is still going, so that it does not go at just any command.
    let is_ours = |path: &&PathBuf| {
        !path
            .ancestors()
            .any(|above| before.doubtful.contains(above))
            || !others.iter().any(|other| other.answers_for(path))
    };
    let (folders, mut files): (Vec<&PathBuf>, Vec<&PathBuf>) =
        (after.closed.iter().filter(is_ours)).partition(|path| is_folder(path));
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
    let (mut is_clean, mut number) = (refused.is_empty(), refused.len());
    for (path, known) in before.known.iter().filter(|(path, _)| is_ours(path)) {
        // A link in place of one of its folders would give the path any content.
        let link = (path.ancestors().skip(1).filter(|it| it.is_symlink())).last();
        let is_there = link.is_none() && path.symlink_metadata().is_ok() && !is_folder(path);
        let Some((content, is_link)) = known.content.as_ref().filter(|_| !is_there) else {
            continue;
        };
        // The command cannot have removed a file that was closed to it.
        let may_go = || {
            before.closed.contains(path) && !known.is_watched()
                || !is_link && gate.allows(GitChange::Removed(path.clone(), content.clone()))
        };
        if is_step(path, &guard) || link.is_none() && !refused.contains(&path) && may_go() {
            continue;
        }
        is_clean = false;
        if let Some(link) = link {
            let kept = set_aside(link, layout, &shelf, number).ok();
            let path = link.to_owned();
            gate.refused(Refused::SetAside { path, kept });
            number += 1;
        }
        match put_back(path, known) {
            Ok(()) => gate.refused(Refused::Protected(path.clone())),
            Err(error) => {
                let what = format!("{} is protected, and could not be put back", path.display());
                after.problem.get_or_insert(format!("{what}: {error}"));
            }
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
    let earlier = before.known.get(path).and_then(|it| it.content.clone());
    let earlier = match earlier {
        Some(earlier) if earlier == (content.clone(), is_link) => return true,
        Some((earlier, false)) => Some(earlier),
        _ => None,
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
            before: earlier.unwrap_or_default(),
            after: content,
        }),
        Content::Other => {
            // So that git may bring it back, as after a stash.
            earlier.map(|earlier| gate.allows(GitChange::Removed(path.clone(), earlier)));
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

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|it| it.is_dir())
}

fn put_back(path: &Path, known: &Known) -> io::Result<()> {
    let (content, is_link) = known.content.as_ref().ok_or(io::ErrorKind::NotFound)?;
    path.parent().map(make_folder).transpose()?;
    beside(path, |above, name| {
        unlinkat(&above, name, AtFlags::REMOVEDIR).ok();
        if *is_link {
            return Ok(symlinkat(OsStr::from_bytes(content), above, name)?);
        }
        let mut file = File::from(openat(above, name, NEW_FILE, Mode::RUSR | Mode::WUSR)?);
        file.write_all(content)?;
        file.set_permissions(Permissions::from_mode(known.mode))
    })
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
        let mode = Mode::RUSR | Mode::WUSR;
        File::from(openat(&folder, ".gitignore", NEW_FILE, mode)?).write_all(b"*\n")?;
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
