//! The approver's inbox: the waiting calls, the details of each, and the answer.

use std::sync::Arc;
use std::time::Instant;

use axum::Json;
use axum::extract::rejection::JsonRejection;
use axum::extract::{Path, RawQuery, State};
use serde::Deserialize;
use serde_json::{Value, json};
use sluicegate_core::{Origin, linked_site};
use sluicegate_monitor::{Approval, ApprovalState, Error, Login, Remember, Store};
use sluicegate_runtime::lock;
use sluicegate_runtime::wording::{self, Reader};

use super::Console;
use super::logins::{SignedIn, own};
use crate::failure::{Failure, JsonResult};

/// How many targets are traced to their source. Each trace searches all that the session has read.
const MOST_TRACED: usize = 50;
/// How many targets a row of the inbox names.
const MOST_IN_ROW: usize = 4;

pub async fn list(
    State(console): State<Arc<Console>>,
    SignedIn(login): SignedIn,
    RawQuery(query): RawQuery,
) -> JsonResult {
    if query.as_deref() == Some("visible") {
        *lock(&console.watched_at) = Some(Instant::now());
    }
    console
        .run(move |console, store| {
            let mut waiting = store.waiting()?;
            waiting.retain(|approval| login.sees(&approval.card.tenant));
            let summaries = waiting.iter().map(|Approval { card, created_at, session_id, .. }| {
                let mut targets = Vec::from_iter(&card.evidence.targets);
                targets.sort_by_key(|it| (it.kind != "amount", it.origin != Origin::Unvouched));
                let named = targets.iter().take(MOST_IN_ROW).map(|it| {
                    json!({ "kind": it.kind, "value": it.summary, "origin": it.origin })
                });
                json!({
                    "targets": named.collect::<Vec<_>>(), "more_targets": targets.len().saturating_sub(MOST_IN_ROW),
                    "id": card.decision_id, "action": card.action, "resource": card.resource, "risk": card.risk,
                    "user": card.subject, "tenant": card.tenant, "created_at": created_at, "session_id": session_id,
                })
            });
            // The cause may quote what the config says of another tenant. The tenant `default` is the operator's own.
            let trouble = console.live.reload_error().map(|cause| match login.sees("default") {
                true => cause,
                false => "the file has a mistake".to_owned(),
            });
            Ok(json!({ "login": login, "trouble": trouble, "waiting": summaries.collect::<Vec<_>>() }))
        })
        .await.map(Json)
}

pub async fn show(
    State(console): State<Arc<Console>>,
    SignedIn(login): SignedIn,
    Path(id): Path<String>,
) -> JsonResult {
    console
        .run(move |_, store| {
            let mut approval = find(store, &login, &id)?;
            let arguments = approval.arguments.take();
            let (card, at) = (&approval.card, approval.created_at);
            let reader = Reader::named(&login.name, card);
            let readings = store.readings(&approval.session_id)?;
            let records = store.on_record(&approval)?;
            let mut targets: Vec<_> = card.evidence.targets.iter().zip(&records).collect();
            targets.sort_by_key(|(target, _)| target.origin != Origin::Unvouched);
            let targets = targets.into_iter().enumerate().map(|(index, (target, record))| {
                let excerpts = (index < MOST_TRACED).then(|| readings.trace(target, arguments.as_ref(), at));
                json!({
                    "kind": target.kind, "value": wording::value(target), "origin": target.origin,
                    "explained": wording::origin(target, reader), "excerpts": excerpts,
                    "on_record": wording::on_record(record), "owners": record.owners,
                })
            });
            let findings = &card.evidence.findings;
            let links = findings.iter().filter_map(|finding| linked_site(&finding.evidence)).take(MOST_TRACED).map(|site| {
                json!({
                    "kind": "link", "value": site, "origin": Origin::Unvouched,
                    "explained": reader.foreign(), "excerpts": readings.mention(site, at).as_slice(),
                })
            });
            let reasons = wording::why(card, reader).into_iter().map(|why| {
                let evidence = findings.iter().filter(|it| why.reasons.contains(&it.reason)).map(|it| &it.evidence);
                json!({ "codes": why.reasons, "sentence": why.sentence, "evidence": evidence.collect::<Vec<_>>() })
            });
            Ok(json!({
                "approval": approval,
                "arguments": arguments.as_ref().map(rows),
                "targets": targets.chain(links).collect::<Vec<_>>(),
                "reasons": reasons.collect::<Vec<_>>(),
                "changed": card.supersedes.as_ref().map(|earlier| earlier.changed.sentence()),
                "alerts": card.evidence.alerts.iter().map(ToString::to_string).collect::<Vec<_>>(),
                "undo": wording::undo(&approval),
                "mixed_owners": wording::mixed_owners(card, &records),
            }))
        })
        .await.map(Json)
}

/// All of a card that can change while it is open.
pub async fn progress(
    State(console): State<Arc<Console>>,
    SignedIn(login): SignedIn,
    Path(id): Path<String>,
) -> JsonResult {
    console
        .run(move |console, store| {
            let card = find(store, &login, &id)?.card;
            let mut progress = store.progress(&id)?;
            let (monitor, pins) = (console.live.current(), console.live.context().pins());
            store.mark_lapsed(&mut progress.grants, &pins, monitor.policy().organisation())?;
            let is_pending = progress.state == ApprovalState::Pending;
            let offers = is_pending.then(|| store.offers(&id, login.name.as_str()));
            Ok(json!({
                "progress": progress,
                "repeats": wording::repeats(&progress),
                "offers": offers.transpose()?,
                "is_outdated": card.policy_version != console.live.current().policy().version(),
            }))
        })
        .await
        .map(Json)
}

/// As text, because a browser would round a long number.
fn rows(arguments: &Value) -> Vec<Value> {
    let row = |name: &str, value: &Value| match value {
        Value::String(text) => json!({ "name": name, "text": text, "is_string": true }),
        other => json!({ "name": name, "text": format!("{other:#}"), "is_string": false }),
    };
    match arguments {
        Value::Object(members) => members
            .iter()
            .map(|(name, value)| row(name, value))
            .collect(),
        other => vec![row("", other)],
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Approve,
    Deny,
    Revoke,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reply {
    verb: Verb,
    remember: Option<Remember>,
    note: Option<String>,
    /// Further calls of the same session, which were shown with this one and get the same answer.
    #[serde(default)]
    with: Vec<String>,
}

pub async fn answer(
    State(console): State<Arc<Console>>,
    SignedIn(login): SignedIn,
    Path(id): Path<String>,
    body: Result<Json<Reply>, JsonRejection>,
) -> JsonResult {
    let Json(reply) = body.map_err(Failure::invalid)?;
    console
        .run(move |_, store| {
            let ids = [std::slice::from_ref(&id), &reply.with].concat();
            ids.iter()
                .try_for_each(|id| find(store, &login, id).map(drop))?;
            match reply.verb {
                Verb::Approve => store.approve_all(&ids, login.name.as_str(), reply.remember)?,
                Verb::Deny => store.deny_all(&ids, login.name.as_str(), reply.note.as_deref())?,
                Verb::Revoke => store.revoke(&id, &login.name)?,
            }
            Ok(json!({}))
        })
        .await
        .map(Json)
}

fn find(store: &Store, login: &Login, id: &str) -> Result<Approval, Error> {
    own(login, "approval", store.approval(id), |approval| {
        &approval.card.tenant
    })
}
