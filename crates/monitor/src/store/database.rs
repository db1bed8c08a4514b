//! Chooses the database, and hands each transaction to it.

use std::io::{ErrorKind, Read};
use std::path::Path;

use super::migrations::MIGRATIONS;
use super::postgres::Postgres;
use super::sql::{Connection, Durability, Scope};
use super::sqlite::Sqlite;
use crate::Error;

/// A state folder that has this file keeps its state in the database that the file names.
pub(super) const URL_FILE: &str = "database.url";

#[allow(clippy::large_enum_variant, reason = "a process has one")]
pub(super) enum Database {
    Sqlite(Sqlite),
    Postgres(Box<Postgres>),
}

enum Access<'a> {
    Read,
    Peek,
    ReadAside,
    Glance,
    Write(Option<Scope<'a>>, Durability),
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

    /// Removes erased text from SQLite's files. PostgreSQL reuses that space when it next vacuums.
    pub fn scrub(&self) -> Result<(), Error> {
        match self {
            Self::Sqlite(sqlite) => sqlite.scrub(),
            Self::Postgres(_) => Ok(()),
        }
    }

    pub fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T, Error>) -> Result<T, Error> {
        self.run(Access::Read, work)
    }

    /// A [`read`](Self::read) that checks the files only if it fails.
    pub fn peek<T>(&self, work: impl FnOnce(&Connection) -> Result<T, Error>) -> Result<T, Error> {
        self.run(Access::Peek, work)
    }

    /// A [`read`](Self::read) that holds up no writer, however long it takes.
    pub fn read_aside<T>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.run(Access::ReadAside, work)
    }

    /// Like [`read_aside`](Self::read_aside), but each query may see a later state than the one before it.
    pub fn glance<T>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.run(Access::Glance, work)
    }

    pub fn write<T>(
        &self,
        scope: Option<Scope>,
        durability: Durability,
        work: impl FnOnce(&Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.run(Access::Write(scope, durability), work)
    }

    fn run<T>(
        &self,
        access: Access,
        work: impl FnOnce(&Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (mut work, mut answer) = (Some(work), None);
        self.transaction(access, &mut |db| {
            answer = work.take().map(|work| work(db)).transpose()?;
            Ok(())
        })?;
        answer.ok_or_else(|| Error::Store("a transaction did not run".into()))
    }

    /// Not generic, or each back end would be compiled again for every transaction in the source.
    fn transaction(
        &self,
        access: Access,
        work: &mut dyn FnMut(&Connection) -> Result<(), Error>,
    ) -> Result<(), Error> {
        match (self, access) {
            (Self::Sqlite(sqlite), Access::Read) => {
                sqlite.check_files().and_then(|()| sqlite.read(work))
            }
            (Self::Sqlite(sqlite), Access::Peek) => sqlite
                .read(work)
                .or_else(|error| sqlite.check_files().and(Err(error))),
            (Self::Sqlite(sqlite), Access::ReadAside | Access::Glance) => {
                sqlite.check_files().and_then(|()| sqlite.read_aside(work))
            }
            (Self::Sqlite(sqlite), Access::Write(_, durability)) => {
                sqlite.check_files()?;
                sqlite.write(durability, work)?;
                match durability {
                    // The wait for the lock can be long, and an effect may follow.
                    Durability::OnDisk => sqlite.check_files(),
                    Durability::Relaxed | Durability::Bulk => Ok(()),
                }
            }
            (Self::Postgres(postgres), Access::Read | Access::Peek | Access::ReadAside) => {
                postgres.read(work)
            }
            (Self::Postgres(postgres), Access::Glance) => postgres.glance(work),
            // The server can crash while this process lives on, so every commit waits for the disk.
            (Self::Postgres(postgres), Access::Write(scope, _)) => postgres.write(scope, work),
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
