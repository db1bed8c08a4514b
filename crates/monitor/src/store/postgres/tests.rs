//! Holds every query in the source against a real server, whether or not another test reaches it.

use std::path::Path;

use super::*;
use crate::postgres_server as server;

/// The string literals that begin a statement, with this crate's constants filled in.
fn queries(folder: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for path in folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        // Each backend's own SQL is in its own dialect.
        let module = path.with_extension("");
        if ["migrations", "postgres", "sql", "sqlite", "tests"]
            .iter()
            .any(|own| module.ends_with(own))
        {
            continue;
        } else if path.is_dir() {
            found.extend(queries(&path));
            continue;
        }
        let source = std::fs::read_to_string(path).unwrap();
        let literals = |start: &str| -> Vec<String> {
            let opening = format!("\"{start}");
            let rests = source
                .match_indices(&opening)
                .map(|(at, _)| &source[at + 1..]);
            rests
                .map(|rest| rest.split('"').next().unwrap().replace("\\\n", ""))
                .collect()
        };
        let columns = source
            .split_once("const COLUMNS")
            .and_then(|(_, rest)| rest.split('"').nth(1));
        let starts = [
            "SELECT ",
            "INSERT ",
            "REPLACE ",
            "UPDATE ",
            "DELETE ",
            "WITH ",
            "{COLUMNS} ",
            "{EVENTS} ",
        ];
        found.extend(starts.into_iter().flat_map(literals).map(|sql| {
            sql.replace("{COLUMNS}", columns.unwrap_or_default())
                .replace("{EVENTS}", crate::store::tables::audit::EVENTS)
                .replace("{conditions}", "")
                .replace("{skip}", "FOR UPDATE SKIP LOCKED")
        }));
    }
    found
}

#[test]
fn every_query_is_valid_on_postgresql_too() {
    let server = server::Postgres::start();
    let store = Postgres::open(&server.url(), migrations::MIGRATIONS).unwrap();
    let queries = queries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    assert!(queries.len() > 100, "only {} were found", queries.len());
    let refused = queries.iter().filter_map(|sql| {
        let prepare = format!(
            "PREPARE query AS {}; DEALLOCATE query",
            crate::store::sql::pg_dialect::query(sql)
        );
        let error = store.pool.lend(|link| link.batch(&prepare), |_| ()).err()?;
        Some(format!("{sql}\n    {error}\n"))
    });
    let refused: String = refused.collect();
    assert!(refused.is_empty(), "{refused}");
}
