//! The approver's side: what waits, and the answers to it.

use axum::Json;
use axum::extract::State;
use serde_json::json;
use sluicegate_monitor::{Approval, Error, Store};

use super::Answer;
use crate::serve::Server;
use crate::serve::access::{AsApprover, DecisionId};
use crate::serve::failure::Failure;
use crate::serve::fields::Fields;

const LONGEST_NAME: usize = 256;

pub async fn list(
    State(server): State<Server>,
    _: AsApprover,
) -> Result<Json<Vec<Approval>>, Failure> {
    server
        .with_monitor(|monitor| monitor.store().waiting())
        .await
        .map(Json)
}

pub async fn grants(State(server): State<Server>, _: AsApprover) -> Answer {
    let grants = server.with_monitor(|monitor| monitor.store().grants());
    Ok(Json(json!(grants.await?)))
}

pub async fn approve(
    State(server): State<Server>,
    _: AsApprover,
    id: DecisionId,
    mut fields: Fields,
) -> Answer {
    let remember = fields.optional("remember")?;
    answer(server, id, fields, move |store, id, by| {
        store.approve(id, by, remember)
    })
    .await
}

pub async fn deny(
    State(server): State<Server>,
    _: AsApprover,
    id: DecisionId,
    mut fields: Fields,
) -> Answer {
    let note: Option<String> = fields.optional("note")?;
    answer(server, id, fields, move |store, id, by| {
        store.deny(id, by, note.as_deref())
    })
    .await
}

pub async fn revoke(
    State(server): State<Server>,
    _: AsApprover,
    id: DecisionId,
    fields: Fields,
) -> Answer {
    answer(server, id, fields, |store, id, by| store.revoke(id, by)).await
}

async fn answer(
    server: Server,
    DecisionId(id): DecisionId,
    mut fields: Fields,
    record: impl FnOnce(&Store, &str, &str) -> Result<(), Error> + Send + 'static,
) -> Answer {
    let approver: String = fields.required("approver")?;
    fields.finish()?;
    if !(1..=LONGEST_NAME).contains(&approver.len()) {
        let message = format!("`approver` needs a name of 1 to {LONGEST_NAME} bytes");
        return Err(Failure::invalid(message));
    }
    server
        .with_monitor(move |monitor| {
            record(monitor.store(), &id, &approver)?;
            Ok(Json(
                json!({ "state": monitor.store().approval_state(&id)? }),
            ))
        })
        .await
}
