//! Keeps a run from taking for the user's what another run, which has not yet been judged, has made.
//!
//! Each run leaves a record of what it knew at its start, and holds a lock on it until it has been judged. A run that
//! starts meanwhile goes by that record, and not by what is on disk.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::known::Known;
use super::protected::Survey;
use crate::layout::guard::{Guard, Kind, Refusal};
use crate::layout::{Access, Layout};
use crate::random::random_hex;

const LOCK: &str = "lock";

/// While this exists, no other run starts or is judged.
pub struct Turn {
    folder: PathBuf,
    _lock: File,
}

/// This run's record. Dropping it says that the run has been judged.
pub struct Record {
    path: PathBuf,
    _lock: File,
}

/// A run that has started, and has not yet been judged.
pub struct Other {
    layout: Layout,
    known: BTreeMap<PathBuf, Known>,
}

impl Turn {
    pub fn take(folder: &Path) -> io::Result<Self> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)?;
        let lock = File::create(folder.join(LOCK))?;
        lock.lock()?;
        Ok(Self {
            folder: folder.to_owned(),
            _lock: lock,
        })
    }

    pub fn others(&self) -> io::Result<Vec<Other>> {
        let mut others = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            if path.ends_with(LOCK) {
                continue;
            }
            match File::open(&path)?.try_lock() {
                // Its run was killed.
                Ok(()) => fs::remove_file(path)?,
                Err(TryLockError::WouldBlock) => {
                    let (layout, known) = serde_json::from_slice(&fs::read(path)?)?;
                    others.push(Other { layout, known });
                }
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        Ok(others)
    }

    pub fn record(&self, layout: &Layout, survey: &Survey) -> io::Result<Record> {
        let path = self.folder.join(random_hex()?);
        let mut lock = File::create_new(&path)?;
        lock.lock()?;
        lock.write_all(&serde_json::to_vec(&(layout, &survey.known))?)?;
        Ok(Record { path, _lock: lock })
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

impl Other {
    /// Whether this run may have changed `path`, and will be judged for that.
    pub fn answers_for(&self, path: &Path) -> bool {
        protects(&self.layout, path) && !self.keeps(path)
    }

    /// Protects in `layout` what this run does by a link, since this run may have taken the link away for a while.
    pub fn share_pins(&self, layout: &mut Layout) {
        let guard = Guard::new(&self.layout);
        for (path, access) in &self.layout.rules {
            let is_pinned = *access == Access::Read && guard.is_in_writable_folder(path);
            if is_pinned && layout.access(path) == Access::Write {
                layout.rules.entry(path.clone()).or_insert(Access::Read);
            }
        }
    }

    /// Replaces what `survey` found with what this run knew, wherever this run may have changed it.
    pub fn correct(&self, survey: &mut Survey, layout: &Layout) {
        let may_hide = |path: &Path| {
            survey.unreadable.contains(path)
                && Guard::new(&self.layout).is_in_writable_folder(path)
                && !self.keeps(path)
        };
        let found = (survey.known.keys()).filter(|path| self.answers_for(path) || may_hide(path));
        let watched = (self.known.iter())
            .filter(|(path, known)| known.is_watched() && protects(layout, path))
            .map(|(path, _)| path);
        for path in Vec::from_iter(found.chain(watched).cloned()) {
            let earlier = self.known.get(&path);
            if survey.known.get(&path) == earlier {
                continue;
            }
            match earlier {
                Some(earlier) => survey.known.insert(path.clone(), earlier.clone()),
                None => survey.known.remove(&path),
            };
            survey.doubtful.insert(path);
        }
    }

    fn keeps(&self, path: &Path) -> bool {
        (path.ancestors()).any(|above| self.known.get(above).is_some_and(|it| it.is_kept(above)))
    }
}

fn protects(layout: &Layout, path: &Path) -> bool {
    let guard = Guard::new(layout);
    match guard.check(path, Kind::Other) {
        Err(refusal) => matches!(refusal, Refusal::Protected(_)),
        Ok(()) => {
            path.is_symlink()
                && layout.repository_around(path).is_some()
                && guard.is_in_writable_folder(path)
        }
    }
}
