//! Tells whether the process that dispatched a call still lives. Each holds a lock on a file, which
//! the system releases however the process ends.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{create_private_folder, new_id};
use crate::Error;

/// A younger file may belong to a process that has made it and is about to lock it.
const SETTLING_TIME: Duration = Duration::from_secs(60);

pub(crate) struct Owner {
    id: String,
    path: PathBuf,
    _lock: File,
}

impl Owner {
    pub fn claim(state: &Path) -> Result<Self, Error> {
        let folder = folder(state);
        create_private_folder(&folder)?;
        remove_leftovers(&folder);
        let id = new_id("p")?;
        let path = folder.join(&id);
        let locked = File::create(&path).and_then(|file| file.lock().map(|()| file));
        let lock = locked.map_err(|error| {
            Error::Store(format!(
                "cannot lock {}: {error}; keep the state on a local disk",
                path.display()
            ))
        })?;
        Ok(Self {
            id,
            path,
            _lock: lock,
        })
    }

    pub fn id(&self) -> &str {
        &self.id
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

pub(super) fn is_alive(state: &Path, id: &str) -> bool {
    is_held(&folder(state).join(id))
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
