//! Rows that a decision reads and that no longer parse, which SQLite's own checks do not see.

use sluicegate_core::{Fingerprint, Label, Project};

use super::gaps::WORST;
use super::stored_labels;
use crate::Error;
use crate::store::sql::{Connection, Json, Key, Row, Stored, params};

type IsSound = fn(&Row) -> bool;

/// What a session can lose, once it counts as having seen anything: how to list it, check it and drop it.
const OF_SESSIONS: [(&str, IsSound, &str); 3] = [
    (
        "SELECT session, label_json FROM sources",
        parses::<Label>,
        "DELETE FROM sources WHERE session = ?",
    ),
    (
        "SELECT session, project_json FROM projects",
        parses::<Project>,
        "DELETE FROM projects WHERE session = ?",
    ),
    (
        "SELECT session, print_json FROM fingerprints",
        parses::<Fingerprint>,
        "DELETE FROM fingerprints WHERE session = ?",
    ),
];

fn parses<T: Stored>(row: &Row) -> bool {
    row.get::<_, Json<T>>(1).is_ok()
}

/// What the first damaged row is about.
pub(crate) fn first(db: &Connection) -> Result<Option<String>, Error> {
    for (list, is_sound, _) in OF_SESSIONS {
        if let Some(id) = sessions(db, list, is_sound)?.pop() {
            return Ok(Some(format!("the record of session {id}")));
        }
    }
    Ok((places(db)?.pop()).map(|[_, place, ..]| format!("the label of {place:?}")))
}

/// Only for a gap, at which every session gets the worst label. A place with a damaged label gets that too.
pub(crate) fn mend(tx: &Connection) -> Result<(), Error> {
    for (list, is_sound, drop) in OF_SESSIONS {
        for id in sessions(tx, list, is_sound)? {
            tx.run(drop, [&id])?;
        }
    }
    let worst = places(tx)?;
    for [tenant, place, ..] in &worst {
        let sql = "DELETE FROM stored WHERE tenant = ? AND place_key = ?";
        tx.run(sql, params![tenant, Key(place)])?;
    }
    stored_labels::keep(tx, &worst)
}

fn sessions(db: &Connection, list: &str, is_sound: IsSound) -> Result<Vec<String>, Error> {
    let found = db.all(list, [], |row| {
        Ok((!is_sound(row)).then(|| row.get(0).ok()).flatten())
    })?;
    Ok(found.into_iter().flatten().collect())
}

/// The row that is to replace each damaged label.
fn places(db: &Connection) -> Result<Vec<stored_labels::Row>, Error> {
    let (sql, worst) = (
        "SELECT tenant, label_json, place, session FROM stored",
        Json(&WORST).text()?,
    );
    let replacement = |row: &Row| {
        let [tenant, place] = [0, 2].map(|at| row.get(at).ok());
        Some([
            tenant?,
            place?,
            worst.clone(),
            row.get(3).unwrap_or_default(),
        ])
    };
    let found = db.all(sql, [], |row| {
        Ok((!parses::<Label>(row)).then(|| replacement(row)).flatten())
    })?;
    Ok(found.into_iter().flatten().collect())
}
