//! The values that a model chose, which no later record can vouch.

use rust_decimal::Decimal;
use sha2::{Digest, Sha256};
use sluicegate_core::{Record, SuppliedValue};

use super::sessions::SessionRow;
use crate::Error;
use crate::store::sql::{Connection, params};

pub(crate) fn add(
    tx: &Connection,
    session: &SessionRow,
    values: &[SuppliedValue],
) -> Result<(), Error> {
    for it in values {
        let (digest, amount) = (
            digest(&it.value),
            it.amount.map_or(String::new(), |it| it.to_string()),
        );
        match it.is_lasting {
            true => tx.run(
                "INSERT INTO supplied_in_tenant VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
                params![session.principal.tenant, it.kind, digest, amount],
            )?,
            false => tx.run(
                "INSERT INTO supplied VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                params![session.id.as_str(), it.kind, digest],
            )?,
        };
    }
    Ok(())
}

/// The record less what the model chose: `None` if that is its value, and with no name if that is its name.
pub(crate) fn without(
    db: &Connection,
    session: &SessionRow,
    record: &Record,
) -> Result<Option<Record>, Error> {
    let sql =
        "SELECT amount FROM supplied_in_tenant WHERE tenant = ?1 AND kind = ?3 AND digest = ?4
        UNION ALL SELECT '' FROM supplied WHERE session = ?2 AND kind = ?3 AND digest = ?4";
    let was_supplied = |value: &str| -> Result<bool, Error> {
        let wanted = params![
            session.principal.tenant,
            session.id.as_str(),
            record.kind,
            digest(value)
        ];
        let amounts: Vec<String> = db.all(sql, wanted, |row| row.get(0))?;
        Ok((amounts.iter()).any(|it| {
            it.parse::<Decimal>()
                .map_or(true, |paid| record.is_about(paid))
        }))
    };
    if was_supplied(&record.value)? {
        return Ok(None);
    }
    let was_named = record.naming().map_or(Ok(false), |it| was_supplied(&it))?;
    Ok(Some(Record {
        name: record.name.clone().filter(|_| !was_named),
        ..record.clone()
    }))
}

/// Values are stored as digests, since one may be a password and they are only ever compared.
fn digest(value: &str) -> String {
    hex::encode(Sha256::digest(value))
}
