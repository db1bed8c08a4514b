//! Backing the state up, going back to a backup, and going on from a damaged or older database.
//!
//! The next state is made in a folder of its own, and takes the database's name only once nothing in it can be revived.
//! The files that it replaces are set aside, and processes that have them open refuse from then on.
//! The journal stays, so the reads that it holds are folded into the next state.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;

use super::database::{Database, URL_FILE};
use super::migrations::MIGRATIONS;
use super::sql::Durability;
use super::sqlite::copies::{self, Carried, Source};
use super::sqlite::{self, FILES, Sqlite};
use super::tables::gaps::{self, Cause, Gap};
use super::tables::roles::Assignment;
use super::tables::{damage, stored_labels};
use super::traces::Traces;
use super::{Store, create_private_folder};
use crate::Error;

/// They cover events that the next state lacks.
const CHECKPOINTS: &str = "checkpoints";
const BACK_UP_POSTGRESQL: &str = "the state is in PostgreSQL; back it up with `pg_dump --schema=sluicegate --format=custom --file=FILE URL`";
const RESTORE_POSTGRESQL: &str = "the state is in PostgreSQL; stop every replica, run `pg_restore --clean --dbname=URL FILE`, and then `sluicegate state recover`";

/// What came of going back in time.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Restored {
    pub gap: Gap,
    /// The folder that has the replaced files.
    pub set_aside: Option<PathBuf>,
    /// Roles that were taken away, since they may have been removed in the gap.
    pub roles: Vec<Assignment>,
    /// Whether the labels that files and memories took on in the gap could be read from the replaced state.
    pub has_stored_labels: bool,
}

impl Store {
    /// Writes one moment of the state to `file`, while others go on using it. It replaces only an earlier backup.
    pub fn back_up(&self, file: &Path) -> Result<(), Error> {
        match &self.database {
            Database::Sqlite(sqlite) => self.fold().and_then(|()| sqlite.back_up(&absolute(file)?)),
            Database::Postgres(_) => Err(Error::Invalid(BACK_UP_POSTGRESQL.into())),
        }
    }

    /// Makes `backup` the state in `folder`, less all that may have been spent or taken back since.
    /// `url` is as for [`connect`](Self::connect).
    pub fn restore(
        url: Option<&str>,
        folder: &Path,
        backup: &Path,
        by: &str,
    ) -> Result<Restored, Error> {
        if is_shared(url, folder) {
            return Err(Error::Invalid(RESTORE_POSTGRESQL.into()));
        }
        let unusable = |cause: &dyn std::fmt::Display| {
            let name = backup.display();
            Error::Invalid(format!(
                "cannot restore {name}: {cause}; nothing was changed"
            ))
        };
        let source = Source::open(backup, true).map_err(|_| unusable(&"it cannot be opened"))?;
        let source = source.ok_or_else(|| unusable(&"it is missing, empty or not a file"))?;
        if let Some(fault) = source.fault()? {
            return Err(unusable(&format!("it is damaged or no backup ({fault})")));
        }
        let draft = Draft::new(folder)?;
        source.copy_into(&draft.folder)?;
        drop(source);
        let next = Sqlite::open(&draft.folder, MIGRATIONS).map_err(|error| unusable(&error))?;
        let (_, is_latest) = copies::standing(folder);
        let aside = set_aside(folder, &FILES)?;
        let carried = match replaced(aside.as_deref(), true) {
            Some(old) => next.carry_over(&old, is_latest, false),
            None => Ok(Carried::default()),
        };
        let carried = carried.inspect_err(|_| put_back(aside.as_deref(), folder))?;
        draft.finish(next, Cause::Restored, carried, aside, by)
    }

    /// Goes on with no backup: from the database as it is if that is sound, and otherwise from what labels can be read
    /// of it. Also for a state that was taken back in time by other means.
    pub fn recover_state(url: Option<&str>, folder: &Path, by: &str) -> Result<Restored, Error> {
        if is_shared(url, folder) {
            let store = Self::open_untidied(url, folder)?;
            let (gap, roles) = store.write(Durability::OnDisk, |tx| {
                damage::mend(tx)?;
                gaps::close(tx, Cause::Restored, Some(by), false)
            })?;
            return Ok(Restored {
                gap,
                set_aside: set_aside(folder, &[])?,
                roles,
                has_stored_labels: false,
            });
        }
        let draft = Draft::new(folder)?;
        let (has_own_log, is_latest) = copies::standing(folder);
        let find_sound = |folder: Option<&Path>| {
            for source in [has_own_log, false].map(|it| replaced(folder, it)) {
                if let Some(source) = source
                    && source.fault()?.is_none()
                {
                    return Ok(Some(source));
                }
            }
            Ok::<_, Error>(None)
        };
        let aside = set_aside(folder, &FILES)?;
        let begin = || {
            let sound = find_sound(aside.as_deref())?;
            sound
                .iter()
                .try_for_each(|it| it.copy_into(&draft.folder))?;
            let (next, is_new) = (Sqlite::open(&draft.folder, MIGRATIONS)?, sound.is_none());
            let carried = match replaced(aside.as_deref(), true) {
                Some(old) => next.carry_over(&old, is_latest && is_new, is_new)?,
                None => Carried::default(),
            };
            Ok::<_, Error>((next, is_new, carried))
        };
        // A full disk or a newer version is no reason to leave the folder without its database.
        let (next, is_new, carried) =
            begin().inspect_err(|_| put_back(aside.as_deref(), folder))?;
        let cause = if is_new {
            Cause::Damaged
        } else {
            Cause::Restored
        };
        draft.finish(next, cause, carried, aside, by)
    }

    /// Closes a gap that was found on opening.
    pub(super) fn close_pending_gap(&self) -> Result<(), Error> {
        self.write(Durability::OnDisk, |tx| match gaps::pending(tx)? {
            Some(cause) => {
                stored_labels::keep(tx, &self.traces.labels())?;
                gaps::close(tx, cause, None, false).map(drop)
            }
            None => Ok(()),
        })
    }

    /// The latest stretch of time of which the records were lost.
    pub fn latest_gap(&self) -> Result<Option<Gap>, Error> {
        self.read(gaps::latest)
    }
}

/// The next state. No process opens the present one meanwhile.
struct Draft<'a> {
    state: &'a Path,
    folder: PathBuf,
    _guard: fs::File,
}

impl<'a> Draft<'a> {
    fn new(state: &'a Path) -> Result<Self, Error> {
        create_private_folder(state)?;
        let (_guard, folder) = (sqlite::guard(state)?, state.join("restoring"));
        fs::remove_dir_all(&folder).ok();
        create_private_folder(&folder)?;
        Ok(Self {
            state,
            folder,
            _guard,
        })
    }

    fn finish(
        self,
        next: Sqlite,
        cause: Cause,
        carried: Carried,
        set_aside: Option<PathBuf>,
        by: &str,
    ) -> Result<Restored, Error> {
        let closed = next.write(Durability::OnDisk, |tx| {
            stored_labels::keep(tx, &Traces::of(self.state).labels())?;
            damage::mend(tx)?;
            gaps::close(tx, cause, Some(by), carried.has_roles)
        });
        let (gap, roles) = closed
            .and_then(|closed| next.scrub().map(|()| closed))
            .inspect_err(|_| put_back(set_aside.as_deref(), self.state))?;
        drop(next);
        copies::move_ahead(&self.folder.join(FILES[0]), self.state)
            .inspect_err(|_| put_back(set_aside.as_deref(), self.state))?;
        // The old mark is of the old database. The next process to open the new one makes another.
        copies::publish(&self.folder.join(FILES[0]), &self.state.join(FILES[0]))?;
        fs::remove_file(self.state.join(sqlite::MARK)).ok();
        Ok(Restored {
            gap,
            set_aside,
            roles,
            has_stored_labels: carried.has_all_labels,
        })
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.folder).ok();
    }
}

fn is_shared(url: Option<&str>, folder: &Path) -> bool {
    url.is_some() || folder.join(URL_FILE).symlink_metadata().is_ok()
}

fn absolute(file: &Path) -> Result<PathBuf, Error> {
    std::path::absolute(file).map_err(|error| Error::Invalid(format!("{file:?}: {error}")))
}

fn replaced(aside: Option<&Path>, with_log: bool) -> Option<Source> {
    Source::open(&aside?.join(FILES[0]), with_log).ok()?
}

/// Moves these files and the checkpoints into a new folder, if any is there.
fn set_aside(state: &Path, names: &[&str]) -> Result<Option<PathBuf>, Error> {
    let mut names = [names, &[CHECKPOINTS]].concat();
    names.retain(|name| state.join(name).symlink_metadata().is_ok());
    if names.is_empty() {
        return Ok(None);
    }
    let time = Timestamp::now().strftime("%Y-%m-%dT%H-%M-%S%.3f");
    let aside = state.join("set-aside").join(time.to_string());
    create_private_folder(&aside)?;
    for name in names {
        fs::rename(state.join(name), aside.join(name)).map_err(|error| {
            put_back(Some(&aside), state);
            Error::Store(format!(
                "cannot move {name} to {}: {error}; stop every Sluicegate that uses this state, and try again",
                aside.display()
            ))
        })?;
    }
    Ok(Some(aside))
}

fn put_back(aside: Option<&Path>, state: &Path) {
    for file in aside.into_iter().flat_map(fs::read_dir).flatten().flatten() {
        fs::rename(file.path(), state.join(file.file_name())).ok();
    }
    aside.map(fs::remove_dir);
}
