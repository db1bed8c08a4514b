//! Tells whether the process that dispatched a call still lives. Each holds a lock, on a file or in
//! PostgreSQL, which is released however the process ends.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::database::Database;
use super::postgres::{Presence, is_present};
use super::sql::Connection;
use super::{Store, create_private_folder, traces};
use crate::Error;
use crate::ids::new_id;

/// A younger file may belong to a process that has made it and is about to lock it.
const SETTLING_TIME: Duration = Duration::from_secs(60);
/// How often a replica cleans up expired data and the calls of dead processes.
const SWEEP: Duration = Duration::from_secs(2);

pub(crate) struct Owner {
    id: String,
    _file: Option<LockedFile>,
    _presence: Option<Presence>,
}

impl Owner {
    pub fn claim(store: &Arc<Store>) -> Result<Self, Error> {
        let id = new_id("p")?;
        let (_file, _presence) = match &store.database {
            Database::Sqlite(_) => {
                store.traces.leave(traces::DATABASE);
                (Some(LockedFile::new(store.folder(), &id)?), None)
            }
            Database::Postgres(postgres) => {
                let (swept, kept) = (Arc::downgrade(store), Arc::downgrade(store));
                let catch_up = move || {
                    kept.upgrade()
                        .iter()
                        .for_each(|store| store.flush_unknown_outcomes())
                };
                let presence = postgres.hold_liveness_lock(&id, catch_up)?;
                let sweep = move || loop {
                    std::thread::sleep(SWEEP);
                    // Errors are ignored, since the next sweep tries again.
                    if swept.upgrade().map(|store| store.tidy()).is_none() {
                        break;
                    }
                };
                std::thread::Builder::new()
                    .spawn(sweep)
                    .map_err(|error| Error::Store(format!("cannot start a thread: {error}")))?;
                (None, Some(presence))
            }
        };
        store.owner.get_or_init(|| id.clone());
        Ok(Self {
            id,
            _file,
            _presence,
        })
    }

    pub fn id(&self) -> &str {
        &self.id
    }
}

impl Store {
    /// Fails while other processes would take this one for dead, and so end any call that it began.
    pub(crate) fn check_presence(&self, db: &Connection) -> Result<(), Error> {
        match self.owner.get().filter(|_| self.is_shared()) {
            Some(own) if !is_present(db, own)? => Err(Error::Store(
                "this replica is still reconnecting to PostgreSQL; try again".into(),
            )),
            _ => Ok(()),
        }
    }

    pub(super) fn is_alive(&self, db: &Connection, owner: &str) -> Result<bool, Error> {
        match &self.database {
            _ if self.owner.get().is_some_and(|own| own == owner) => Ok(true),
            Database::Sqlite(_) => Ok(is_held(&folder(self.folder()).join(owner))),
            Database::Postgres(_) => is_present(db, owner),
        }
    }
}

struct LockedFile {
    path: PathBuf,
    _lock: File,
}

impl LockedFile {
    fn new(state: &Path, id: &str) -> Result<Self, Error> {
        let folder = folder(state);
        create_private_folder(&folder)?;
        remove_leftovers(&folder);
        let path = folder.join(id);
        let locked = File::create(&path).and_then(|file| file.lock().map(|()| file));
        let lock = locked.map_err(|error| {
            Error::Store(format!(
                "cannot lock {}: {error}; keep the state on a local disk",
                path.display()
            ))
        })?;
        Ok(Self { path, _lock: lock })
    }
}

impl Drop for LockedFile {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

fn folder(state: &Path) -> PathBuf {
    state.join("running")
}

fn is_held(path: &Path) -> bool {
    match File::open(path) {
        Ok(file) => matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)),
        Err(error) => error.kind() != std::io::ErrorKind::NotFound,
    }
}

fn remove_leftovers(folder: &Path) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let age = entry
            .metadata()
            .and_then(|file| file.modified())
            .ok()
            .and_then(|made| made.elapsed().ok());
        if age.is_some_and(|age| age > SETTLING_TIME) && !is_held(&entry.path()) {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}
