//! The labels that stored data keeps from the sessions that stored it.

use std::path::{MAIN_SEPARATOR, Path};

use serde::Serialize;
use sluicegate_core::Label;

use super::sessions::SessionRow;
use crate::Error;
use crate::store::sql::{Connection, Json, Key, json, params};
use crate::types::SessionId;

const DEEPEST: usize = 64;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StoredLabel {
    pub tenant: String,
    /// A file's path, or `SERVER:GROUP`.
    pub place: String,
    pub label: Label,
    /// The last session that stored something there with this label.
    pub session_id: SessionId,
}

/// The tenant, the place, the label's JSON and the session.
pub(crate) type Row = [String; 4];

pub(crate) fn rows_for(
    session: &SessionRow,
    label: Label,
    places: &[String],
) -> Result<Vec<Row>, Error> {
    let (tenant, id) = (&session.principal.tenant, session.id.as_str());
    let row = |place: &String| {
        Ok([
            tenant.clone(),
            place.clone(),
            Json(&label).text()?,
            id.into(),
        ])
    };
    places.iter().map(row).collect()
}

pub(crate) fn keep(tx: &Connection, rows: &[Row]) -> Result<(), Error> {
    let sql = "INSERT INTO stored VALUES (?, ?, ?, ?, ?) ON CONFLICT (tenant, place_key, label_json) DO UPDATE SET session = excluded.session";
    rows.iter().try_for_each(|[tenant, place, label, session]| {
        (tx.run(sql, params![tenant, place, label, session, Key(place)])).map(drop)
    })
}

pub(crate) fn rows(db: &Connection) -> Result<Vec<Row>, Error> {
    let sql = "SELECT tenant, place, label_json, session FROM stored";
    db.all(sql, [], |row| {
        Ok([row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?])
    })
}

pub(crate) fn label(db: &Connection, tenant: &str, place: &str) -> Result<Label, Error> {
    // Each folder above takes a query. So a deeper place counts as its folder at this depth, which holds it and more.
    let cut = place.match_indices(MAIN_SEPARATOR).nth(DEEPEST);
    let place = cut.map_or(place, |(at, _)| &place[..at]);
    let below = format!("{}{MAIN_SEPARATOR}", place.trim_end_matches(MAIN_SEPARATOR));
    let sql = "SELECT label_json FROM stored WHERE tenant = ?1 AND place_key = ?2
        UNION ALL SELECT label_json FROM stored WHERE tenant = ?1 AND place_key BETWEEN ?3 AND ?4 AND instr(place, ?5) = 1";
    let below = Key(below);
    let last = format!("{}{}", below.start(), char::MAX);
    let mut labels = db.all(
        sql,
        params![tenant, Key(place), below.start(), last, below.0],
        |row| json(row, "label_json"),
    )?;
    // A folder that was moved into place has the label of all that it holds.
    for above in Path::new(place)
        .ancestors()
        .skip(1)
        .filter(|it| it.parent().is_some())
    {
        let sql = "SELECT label_json FROM stored WHERE tenant = ? AND place_key = ?";
        labels.extend(
            db.all(sql, params![tenant, Key(above.to_string_lossy())], |row| {
                json::<Label>(row, "label_json")
            })?,
        );
    }
    Ok(labels.into_iter().fold(Label::CLEAN, Label::join))
}

pub(crate) fn all(db: &Connection) -> Result<Vec<StoredLabel>, Error> {
    db.all("SELECT * FROM stored ORDER BY tenant, place", [], |row| {
        Ok(StoredLabel {
            tenant: row.get("tenant")?,
            place: row.get("place")?,
            label: json(row, "label_json")?,
            session_id: row.get::<_, String>("session")?.into(),
        })
    })
}

/// Removes the place's labels. Returns the sessions that had stored them.
pub(crate) fn clear(tx: &Connection, place: &str) -> Result<Vec<SessionId>, Error> {
    let sql = "DELETE FROM stored WHERE place = ? RETURNING session";
    tx.all(sql, [place], |row| Ok(row.get::<_, String>(0)?.into()))
}
