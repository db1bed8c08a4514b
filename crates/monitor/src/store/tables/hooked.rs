//! The calls that coding agents' hooks have let through, until their results are reported.

use jiff::Timestamp;

use crate::Error;
use crate::store::sql::{Connection, Row, params};
use crate::types::SessionId;

pub(crate) struct Hooked {
    pub decision_id: String,
    pub session: SessionId,
    /// The agent was told to ask, and nothing has shown yet that its user said yes.
    pub was_prompted: bool,
}

fn read(row: &Row) -> Result<Hooked, Error> {
    Ok(Hooked {
        decision_id: row.get("decision_id")?,
        session: row.get::<_, String>("session")?.into(),
        was_prompted: row.get("was_prompted")?,
    })
}

pub(crate) fn insert(
    tx: &Connection,
    row: &Hooked,
    key: &str,
    digest: &str,
    claim_until: Option<Timestamp>,
) -> Result<(), Error> {
    // If the same call was put to the user before and has not arrived, they declined it.
    tx.run(
        "UPDATE hooked SET claim_until = NULL WHERE claim_until IS NOT NULL AND input_digest = ? AND session = ? AND was_prompted = 1",
        [digest, row.session.as_str()],
    )?;
    tx.run(
        "INSERT INTO hooked VALUES (?, ?, ?, ?, ?, ?)",
        params![
            row.decision_id,
            row.session.as_str(),
            key,
            digest,
            claim_until.map(Timestamp::as_millisecond),
            row.was_prompted
        ],
    )?;
    // An agent does not report a declined call, so a missing result is not an unknown outcome to resolve.
    tx.run(
        "UPDATE calls SET needs_resolving = 0 WHERE decision_id = ?",
        [&row.decision_id],
    )
    .map(drop)
}

/// Removes and returns the latest call under `key`. An agent without call ids may have declined an equal one before.
pub(crate) fn take(
    tx: &Connection,
    session: &SessionId,
    key: &str,
) -> Result<Option<Hooked>, Error> {
    let sql = "DELETE FROM hooked WHERE rowid = (SELECT max(rowid) FROM hooked WHERE session = ? AND host_key = ?) RETURNING *";
    tx.one(sql, [session.as_str(), key], read)
}

/// Whether the user's answer to the prompt is still unknown. Also true if the hook never allowed this call.
pub(crate) fn is_prompted(
    db: &Connection,
    session: &SessionId,
    digest: &str,
) -> Result<bool, Error> {
    let sql =
        "SELECT coalesce(max(was_prompted), 1) FROM hooked WHERE session = ? AND input_digest = ?";
    Ok(db
        .one(sql, [session.as_str(), digest], |row| row.get(0))?
        .unwrap_or(true))
}

pub(crate) fn any_claim(db: &Connection, now: Timestamp) -> Result<bool, Error> {
    let sql = "SELECT 1 FROM hooked WHERE claim_until IS NOT NULL AND claim_until > ?";
    Ok(db.one(sql, [now.as_millisecond()], |_| Ok(()))?.is_some())
}

/// The call that a gateway can take over. `None` if several sessions have one.
pub(crate) fn claimable(
    tx: &Connection,
    digest: &str,
    [agent, also]: [Option<&str>; 2],
    now: Timestamp,
) -> Result<Option<Hooked>, Error> {
    let sql = "SELECT decision_id, hooked.session, was_prompted FROM hooked
        JOIN calls USING (decision_id) JOIN projects ON projects.session = hooked.session
        WHERE hooked.input_digest = ?1 AND claim_until IS NOT NULL AND claim_until > ?2
        AND state = 'running' AND agent IN (coalesce(?3, agent), ?5) AND tenant = coalesce(?4, tenant) ORDER BY hooked.rowid";
    let mut claims = tx.all(
        sql,
        params![digest, now.as_millisecond(), agent, tx.tenant(), also],
        read,
    )?;
    let is_ambiguous = claims
        .windows(2)
        .any(|pair| pair[0].session != pair[1].session);
    Ok(claims.pop().filter(|_| !is_ambiguous))
}

pub(crate) fn claim(tx: &Connection, row: &Hooked) -> Result<(), Error> {
    let sql = "UPDATE hooked SET claim_until = NULL, was_prompted = 0 WHERE decision_id = ?";
    tx.run(sql, [&row.decision_id]).map(drop)
}

/// Makes the process `owner` responsible for recording the call's outcome.
pub(crate) fn give_to(
    tx: &Connection,
    decision_id: &str,
    owner: &str,
    needs_resolving: bool,
) -> Result<(), Error> {
    let sql =
        "UPDATE calls SET owner = ?, deadline = NULL, needs_resolving = ? WHERE decision_id = ?";
    tx.run(sql, params![owner, needs_resolving, decision_id])
        .map(drop)
}
