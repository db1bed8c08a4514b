//! Every test here runs on SQLite, and then on Unix again on PostgreSQL.

use std::io::Write;
use std::path::{Path, PathBuf};

#[cfg(unix)]
use crate::postgres::{Postgres, psql};

/// Set for the second run, to the URL of its server.
const SERVER: &str = "SLUICEGATE_TEST_SERVER";

#[cfg(not(unix))]
fn psql(_: &str, _: &str) -> Result<String, String> {
    Err("the tests can start PostgreSQL only on Unix".into())
}

#[cfg(unix)]
#[test]
fn every_test_passes_on_postgresql_too() {
    // With a locale that does not sort bytewise, as most servers have.
    let server = Postgres::start();
    psql(
        &server.url(),
        "CREATE DATABASE worldly TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-US'",
    )
    .unwrap();
    let run = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--skip", "on_postgresql_too", "--skip", "replicas::"])
        .env(SERVER, server.url())
        .output()
        .unwrap();
    assert!(
        run.status.success(),
        "{}",
        String::from_utf8_lossy(&run.stdout)
    );
    let made: usize = psql(&server.url(), "SELECT count(*) FROM pg_database")
        .unwrap()
        .parse()
        .unwrap();
    assert!(made > 50, "only {made} tests used PostgreSQL");
}

/// A way to the state that goes round the monitor.
pub enum Database {
    Sqlite(PathBuf),
    Postgres(String),
}

impl Database {
    /// In the second run, gives a new state folder a database of its own.
    pub fn prepare(state: &Path) {
        if let Some(server) = std::env::var(SERVER).ok().filter(|_| !state.exists()) {
            let name = format!("test_{}", getrandom::u64().unwrap());
            psql(
                &server,
                &format!("CREATE DATABASE {name} TEMPLATE worldly STRATEGY file_copy"),
            )
            .unwrap();
            Self::point(state, &server.replace("@/gate", &format!("@/{name}")));
        }
    }

    pub fn point(state: &Path, url: &str) {
        let (mut folder, mut private) = (std::fs::DirBuilder::new(), std::fs::File::options());
        #[cfg(unix)]
        {
            std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
            std::os::unix::fs::OpenOptionsExt::mode(&mut private, 0o600);
        }
        folder.recursive(true).create(state).unwrap();
        let file = private
            .write(true)
            .create_new(true)
            .open(state.join("database.url"));
        file.unwrap().write_all(url.as_bytes()).unwrap();
    }

    pub fn of(state: &Path) -> Self {
        std::fs::read_to_string(state.join("database.url")).map_or_else(
            |_| Self::Sqlite(state.join("sluicegate.db")),
            Self::Postgres,
        )
    }

    pub fn execute(&self, sql: &str) {
        self.either(sql, sql);
    }

    /// Like `execute`, past the fence that keeps other programs from changing sessions.
    pub fn change_sessions(&self, sql: &str) {
        self.either(
            &format!("DROP TRIGGER IF EXISTS fence_UPDATE_sessions; {sql}"),
            &format!("DROP TRIGGER IF EXISTS fence_UPDATE ON sessions; {sql}"),
        );
    }

    pub fn count(&self, table: &str) -> u32 {
        let sql = format!("SELECT count(*) FROM {table}");
        match self {
            Self::Sqlite(file) => rusqlite::Connection::open(file)
                .unwrap()
                .query_row(&sql, [], |row| row.get(0))
                .unwrap(),
            Self::Postgres(url) => psql(url, &sql).unwrap().parse().unwrap(),
        }
    }

    pub fn either(&self, sqlite: &str, postgres: &str) {
        match self {
            Self::Sqlite(file) => rusqlite::Connection::open(file)
                .unwrap()
                .execute_batch(sqlite)
                .unwrap(),
            Self::Postgres(url) => drop(psql(url, postgres).unwrap()),
        }
    }
}
