//! The approver's side: what waits, and the answers to it.

use axum::Json;
use axum::extract::State;
use serde_json::json;
use sluicegate_monitor::{Approval, Approver, Error, Remember, Store};

use super::access::{AsApprover, DecisionId};
use super::fields::Fields;
use crate::failure::{Failure, JsonResult};
use crate::server::Server;

const LONGEST_NAME: usize = 256;

pub async fn list(
    State(server): State<Server>,
    who: AsApprover,
) -> Result<Json<Vec<Approval>>, Failure> {
    let mut waiting = server
        .with_monitor(|monitor| monitor.store().waiting())
        .await?;
    waiting.retain(|approval| who.sees(&approval.card.tenant));
    Ok(Json(waiting))
}

pub async fn grants(State(server): State<Server>, who: AsApprover) -> JsonResult {
    let pins = server.live.context().pins();
    let mut grants = server
        .with_monitor(move |monitor| {
            monitor
                .store()
                .grants_under(&pins, monitor.policy().organisation())
        })
        .await?;
    grants.retain(|grant| who.sees(&grant.tenant));
    Ok(Json(json!(grants)))
}

pub async fn approve(
    State(server): State<Server>,
    who: AsApprover,
    id: DecisionId,
    mut fields: Fields,
) -> JsonResult {
    let remember = fields.optional("remember")?;
    answer(server, who, id, fields, move |store, id, by| {
        approve_with_warning(store, &[id], by, remember)
    })
    .await
}

pub async fn approve_all(
    State(server): State<Server>,
    who: AsApprover,
    mut fields: Fields,
) -> JsonResult {
    let (ids, remember): (Vec<String>, _) = (
        fields.required("decision_ids")?,
        fields.optional("remember")?,
    );
    let first = DecisionId(ids.first().cloned().unwrap_or_default());
    answer(server, who, first, fields, move |store, _, by| {
        approve_with_warning(store, &ids, by, remember)
    })
    .await
}

pub async fn deny_all(
    State(server): State<Server>,
    who: AsApprover,
    mut fields: Fields,
) -> JsonResult {
    let (ids, note): (Vec<String>, Option<String>) =
        (fields.required("decision_ids")?, fields.optional("note")?);
    let first = DecisionId(ids.first().cloned().unwrap_or_default());
    answer(server, who, first, fields, move |store, _, by| {
        store.deny_all(&ids, by, note.as_deref()).map(|()| None)
    })
    .await
}

pub async fn deny(
    State(server): State<Server>,
    who: AsApprover,
    id: DecisionId,
    mut fields: Fields,
) -> JsonResult {
    let note: Option<String> = fields.optional("note")?;
    answer(server, who, id, fields, move |store, id, by| {
        store.deny(id, by, note.as_deref()).map(|()| None)
    })
    .await
}

pub async fn revoke(
    State(server): State<Server>,
    who: AsApprover,
    id: DecisionId,
    fields: Fields,
) -> JsonResult {
    answer(server, who, id, fields, |store, id, by| {
        store.revoke(id, by).map(|()| None)
    })
    .await
}

/// A grant that leaves the call asking is still made, since it can let other calls go.
fn approve_with_warning(
    store: &Store,
    ids: &[impl AsRef<str>],
    by: Approver,
    remember: Option<Remember>,
) -> Result<Option<String>, Error> {
    store.approve_all(ids, by, remember)?;
    Ok((ids.iter()).find_map(|id| store.offer(id.as_ref(), remember?).ok()?.warning))
}

/// `record` may return a warning.
async fn answer(
    server: Server,
    AsApprover(login): AsApprover,
    DecisionId(id): DecisionId,
    mut fields: Fields,
    record: impl FnOnce(&Store, &str, Approver) -> Result<Option<String>, Error> + Send + 'static,
) -> JsonResult {
    let approver = match (login, fields.optional::<String>("approver")?) {
        (Some(login), Some(name)) if name != login.name => {
            return Err(Failure::invalid(
                "this token names its approver; leave `approver` out",
            ));
        }
        (Some(login), _) => {
            (login.tenant.into_iter()).fold(Approver::new(login.name), Approver::within)
        }
        (None, Some(name)) => Approver::new(name),
        (None, None) => fields.required::<String>("approver")?.into(),
    };
    fields.finish()?;
    if !(1..=LONGEST_NAME).contains(&approver.name().len()) {
        let message = format!("`approver` needs a name of 1 to {LONGEST_NAME} bytes");
        return Err(Failure::invalid(message));
    }
    server
        .with_monitor(move |monitor| {
            let warning = record(monitor.store(), &id, approver)?;
            let mut answer = json!({ "state": monitor.store().approval_state(&id)? });
            if let Some(warning) = warning {
                answer["warning"] = warning.into();
            }
            Ok(Json(answer))
        })
        .await
}
