//! Creates placeholders for missing paths that a run may write, since only existing paths can be granted.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use super::resolved;
use crate::{Error, Lent};

/// The placeholders that were created. Dropping this removes those that the command has not used.
pub struct Placeholders(Vec<PathBuf>);

impl Placeholders {
    pub fn make(lent: &[Lent]) -> Result<Self, Error> {
        let mut made = Self(Vec::new());
        for Lent { path, is_folder } in lent {
            let refuse = |why: String| {
                Error::Unenforceable(format!("{} cannot be granted: {why}", path.display()))
            };
            if resolved(path) != *path {
                return Err(refuse("it is now a link".into()));
            }
            let result = match is_folder {
                true => fs::create_dir(path),
                false => File::create_new(path).map(drop),
            };
            match result {
                Ok(()) => {
                    File::open(path)?.set_modified(UNIX_EPOCH)?;
                    made.0.push(path.clone());
                }
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => return Err(refuse(error.to_string())),
            }
        }
        Ok(made)
    }

    pub fn has(&self, path: &PathBuf) -> bool {
        self.0.contains(path)
    }
}

impl Drop for Placeholders {
    fn drop(&mut self) {
        for path in &self.0 {
            let found = path.symlink_metadata().ok();
            let unused =
                found.filter(|found| found.modified().is_ok_and(|time| time == UNIX_EPOCH));
            match unused {
                Some(found) if found.is_dir() => fs::remove_dir(path).ok(),
                Some(found) if found.len() == 0 => fs::remove_file(path).ok(),
                _ => None,
            };
        }
    }
}
