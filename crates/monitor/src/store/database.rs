//! Chooses the database, and hands each transaction to it.

use std::io::{ErrorKind, Read};
use std::path::Path;

use super::migrations::MIGRATIONS;
use super::postgres::Postgres;
use super::sql::{Connection, Durability, Scope};
use super::sqlite::Sqlite;
use crate::Error;

/// A state folder that has this file keeps its state in the database that the file names.
const URL_FILE: &str = "database.url";

pub(super) enum Database {
    Sqlite(Sqlite),
    Postgres(Box<Postgres>),
}

impl Database {
    pub fn in_folder(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(URL_FILE);
        match read_private(&path) {
            Ok(url) => Self::at(&url),
            Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => {
                Sqlite::open(folder, MIGRATIONS).map(Self::Sqlite)
            }
            Err(error) => Err(Error::Invalid(format!(
                "cannot use {}: {error}",
                path.display()
            ))),
        }
    }

    pub fn at(url: &str) -> Result<Self, Error> {
        Ok(Self::Postgres(Box::new(Postgres::open(url, MIGRATIONS)?)))
    }

    pub fn postgres(&self) -> Option<&Postgres> {
        match self {
            Self::Sqlite(_) => None,
            Self::Postgres(postgres) => Some(postgres),
        }
    }

    /// PostgreSQL reuses the space of erased text when it next vacuums.
    pub fn scrub(&self) -> Result<(), Error> {
        match self {
            Self::Sqlite(sqlite) => sqlite.scrub(),
            Self::Postgres(_) => Ok(()),
        }
    }

    pub fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T, Error>) -> Result<T, Error> {
        match self {
            Self::Sqlite(sqlite) => sqlite.read(work),
            Self::Postgres(postgres) => postgres.read(work),
        }
    }

    pub fn peek<T>(&self, work: impl FnOnce(&Connection) -> Result<T, Error>) -> Result<T, Error> {
        match self {
            Self::Sqlite(sqlite) => sqlite.peek(work),
            Self::Postgres(postgres) => postgres.read(work),
        }
    }

    pub fn write<T>(
        &self,
        scope: Option<Scope>,
        durability: Durability,
        work: impl FnOnce(&Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        match self {
            Self::Sqlite(sqlite) => sqlite.write(durability, work),
            // The server can crash while this process lives on, so every commit waits for the disk.
            Self::Postgres(postgres) => postgres.write(scope, work),
        }
    }
}

fn read_private(path: &Path) -> std::io::Result<String> {
    let mut file = std::fs::File::open(path)?;
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&file.metadata()?) & 0o007 != 0 {
        return Err(std::io::Error::other(
            "every user has access to it; `chmod 600` it",
        ));
    }
    let mut text = String::new();
    file.read_to_string(&mut text)?;
    Ok(text)
}
