//! Coding agents' projects, and the `.env` files known in them.

use std::path::{Path, PathBuf};

use sluicegate_core::{Label, Project};

use super::sessions::SessionRow;
use crate::Error;
use crate::store::sql::{Connection, Json, Key, json, params};
use crate::types::SessionId;

pub(crate) fn of(db: &Connection, session: &SessionId) -> Result<Option<Project>, Error> {
    db.one(
        "SELECT project_json FROM projects WHERE session = ?",
        [session.as_str()],
        |row| json(row, "project_json"),
    )
}

/// Returns the session's project, which differs from `new` if a parallel hook stored one first.
pub(crate) fn insert(
    tx: &Connection,
    session: &SessionId,
    agent: &str,
    new: &Project,
) -> Result<Project, Error> {
    tx.run(
        "INSERT INTO projects VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
        params![
            session.as_str(),
            agent,
            Key(new.root.to_string_lossy()),
            Json(new)
        ],
    )?;
    // Calls that a user declined are never reported. Their time has run out, so they can go.
    tx.run("DELETE FROM hooked WHERE (SELECT state FROM calls WHERE calls.decision_id = hooked.decision_id AND tenant = coalesce(?, tenant)) = 'unknown'", [tx.tenant()])?;
    Ok(of(tx, session)?.unwrap_or_else(|| new.clone()))
}

pub(crate) fn label_of_all(db: &Connection, agent: &str, root: &Path) -> Result<Label, Error> {
    let sql = "SELECT state_json FROM projects JOIN sessions ON id = session WHERE agent = ? AND root = ?";
    let labels = db.all(sql, params![agent, Key(root.to_string_lossy())], |row| {
        Ok(json::<SessionRow>(row, "state_json")?.seen.label)
    })?;
    Ok(labels.into_iter().fold(Label::CLEAN, Label::join))
}

pub(crate) fn env_files(db: &Connection, session: &SessionId) -> Result<Vec<PathBuf>, Error> {
    db.all(
        "SELECT path FROM env_files WHERE session = ?",
        [session.as_str()],
        |row| row.get::<_, String>(0).map(PathBuf::from),
    )
}

pub(crate) fn add_env_files(
    tx: &Connection,
    session: &SessionId,
    files: &[PathBuf],
) -> Result<(), Error> {
    files.iter().try_for_each(|file| {
        tx.run(
            "INSERT INTO env_files VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            params![
                session.as_str(),
                file.to_string_lossy(),
                Key(file.to_string_lossy())
            ],
        )
        .map(drop)
    })
}
