//! Takes release 0.1.0's state through every step, and then through one more that is made up.

use std::path::{Path, PathBuf};

use super::{MIGRATIONS, Migration};
use crate::Error;
use crate::postgres_server::{Postgres as Server, psql};
use crate::store::database::Database;
use crate::store::postgres::Postgres;
use crate::store::sql::{Connection, Durability, RESTART};
use crate::store::sqlite::Sqlite;

const NEXT: &str = "ALTER TABLE sessions ADD COLUMN note TEXT;";
const CUT_OFF: &str =
    "ALTER TABLE sessions ADD COLUMN note TEXT; DELETE FROM events; SELECT nothing;";
const WRITES: [&str; 3] = [
    "UPDATE sessions SET active_at = 1",
    "INSERT INTO sessions (id, tenant, state_json, active_at) VALUES ('s', 't', '', 0)",
    "INSERT INTO events (format, chain, sequence, previous, payload_hash, hash) VALUES (1, 'c', 1, '', '', '')",
];

fn released(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../tests/released")
        .join(name)
}

fn with_dump() -> Server {
    let server = Server::start();
    let dump = released("0.1.0-postgres/dump.sql");
    psql(&server.url(), &format!("\\i {}", dump.display())).unwrap();
    server
}

fn upgrade(open: impl Fn(&[Migration]) -> Result<Database, Error>) {
    let with = |sqlite, postgres| [MIGRATIONS, &[Migration { sqlite, postgres }]].concat();
    let run = |db: &Database, sql| db.write(None, Durability::OnDisk, |tx| tx.run(sql, []));
    let hashes = |db: &Connection| {
        db.all("SELECT hash FROM events ORDER BY position", [], |row| {
            row.get::<_, String>(0)
        })
    };
    let older = open(MIGRATIONS).unwrap();
    let log = older.read(hashes).unwrap();
    assert!(log.len() > 10);

    assert!(open(&with(CUT_OFF, &[CUT_OFF])).is_err());
    assert_eq!(older.read(hashes).unwrap(), log);
    assert_eq!(run(&older, WRITES[0]).unwrap(), 1);

    let newer = open(&with(NEXT, &[NEXT])).unwrap();
    for sql in WRITES {
        let refusal = run(&older, sql).unwrap_err().to_string();
        assert!(refusal.contains(RESTART), "{refusal}");
    }
    assert_eq!(newer.read(hashes).unwrap(), log);
    WRITES
        .iter()
        .for_each(|sql| assert_eq!(run(&newer, sql).unwrap(), 1));
    assert!(open(MIGRATIONS).is_err_and(|error| error.to_string().contains("upgrade this one")));
}

#[test]
fn sqlite_is_upgraded_whole_or_not_at_all_and_an_older_program_is_told_to_restart() {
    let state = tempfile::tempdir().unwrap();
    let file = state.path().join("sluicegate.db");
    std::fs::copy(released("0.1.0/state/sluicegate.db"), &file).unwrap();
    // Release 0.1.0 does not know of the fence.
    let first = rusqlite::Connection::open(file).unwrap();
    first.execute(WRITES[0], []).unwrap();
    upgrade(|steps| Sqlite::open(state.path(), steps).map(Database::Sqlite));
    assert!(
        first
            .execute(WRITES[0], [])
            .unwrap_err()
            .to_string()
            .contains(RESTART)
    );
}

#[test]
fn so_is_postgresql() {
    let server = with_dump();
    upgrade(|steps| {
        Ok(Database::Postgres(
            Postgres::open(&server.url(), steps)?.into(),
        ))
    });
    assert!(
        psql(&server.url(), WRITES[0])
            .unwrap_err()
            .contains(RESTART)
    );
}

#[test]
fn a_new_postgresql_database_has_the_schema_of_an_upgraded_one() {
    let schema = |server: Server| {
        Postgres::open(&server.url(), MIGRATIONS).unwrap();
        let sql = "SELECT concat_ws(' ', table_name, ordinal_position, column_name, data_type, collation_name, is_nullable, column_default, is_identity)
            FROM information_schema.columns WHERE table_schema = 'sluicegate'
            UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'sluicegate' ORDER BY 1";
        psql(&server.url(), sql).unwrap()
    };
    let new = schema(Server::start());
    assert!(new.contains("events_in_chain"));
    assert_eq!(new, schema(with_dump()));
}
