//! The labels that stored data keeps from the sessions that stored it.

use std::path::MAIN_SEPARATOR;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;
use sluicegate_core::Label;

use super::audit::{self, About};
use super::sql::{Connection, Json, Key, json, params};
use super::{Durability, Store, sessions};
use crate::Error;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StoredLabel {
    pub tenant: String,
    /// A file's path, or `SERVER:GROUP`.
    pub place: String,
    pub label: Label,
    /// The last session that stored something there with this label.
    pub session_id: sessions::SessionId,
}

pub(crate) fn keep(
    tx: &Connection,
    session: &sessions::SessionRow,
    handles: Label,
    places: &[String],
) -> Result<(), Error> {
    places.iter().try_for_each(|place| {
        let row = params![
            session.principal.tenant,
            place,
            Json(session.label.join(handles)),
            session.id.as_str(), Key(place)
        ];
        tx.run("INSERT INTO stored VALUES (?, ?, ?, ?, ?) ON CONFLICT (tenant, place_key, label_json) DO UPDATE SET session = excluded.session", row)
            .map(drop)
    })
}

pub(crate) fn label(db: &Connection, tenant: &str, place: &str) -> Result<Label, Error> {
    let below = format!("{}{MAIN_SEPARATOR}", place.trim_end_matches(MAIN_SEPARATOR));
    let sql = "SELECT label_json FROM stored WHERE tenant = ?1 AND place_key = ?2
        UNION ALL SELECT label_json FROM stored WHERE tenant = ?1 AND place_key BETWEEN ?3 AND ?4 AND instr(place, ?5) = 1";
    let below = Key(below);
    let last = format!("{}{}", below.start(), char::MAX);
    let labels = db.all(
        sql,
        params![tenant, Key(place), below.start(), last, below.0],
        |row| json(row, "label_json"),
    )?;
    Ok(labels.into_iter().fold(Label::CLEAN, Label::join))
}

impl Store {
    /// The places whose readers take on the label of a session that wrote there.
    pub fn stored_labels(&self) -> Result<Vec<StoredLabel>, Error> {
        self.read(|db| {
            db.all("SELECT * FROM stored ORDER BY tenant, place", [], |row| {
                Ok(StoredLabel {
                    tenant: row.get("tenant")?,
                    place: row.get("place")?,
                    label: json(row, "label_json")?,
                    session_id: row.get::<_, String>("session")?.into(),
                })
            })
        })
    }

    /// Drops a place's label, in every tenant. Sound only once a person has read what is there.
    pub fn clear_stored_label(&self, place: &str, by: &str) -> Result<(), Error> {
        self.write(Durability::OnDisk, |tx| {
            let writers = tx.all(
                "DELETE FROM stored WHERE place = ? RETURNING session",
                [place],
                |row| row.get::<_, String>(0),
            )?;
            if writers.is_empty() {
                return Err(Error::NotFound(format!(
                    "{place:?} keeps no label; `sluicegate session stored` lists the places that do"
                )));
            }
            writers.into_iter().try_for_each(|writer| {
                let about = About::session(&sessions::load(tx, &writer.into())?.0);
                audit::append(
                    tx,
                    "reset",
                    &about,
                    json!({ "by": by, "place": place }),
                    Timestamp::now(),
                )
            })
        })
    }
}
