//! The routes for one call: authorize it, wait for approval, resume it, and report its outcome.

use std::time::Duration;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use serde::Deserialize;
use serde_json::{Value, json};
use sluicegate_monitor::{Admission, ApprovalState, Error, Monitor, Outcome, Output, ToolCall};
use sluicegate_runtime::Context;
use sluicegate_runtime::notice;
use sluicegate_runtime::spans::{Parent, Span};
use tokio::time::{Instant, sleep};

use super::access::{DecisionId, Finishing, InSession};
use super::fields::Fields;
use crate::failure::{Failure, JsonResult};
use crate::server::Server;

const USUAL_TIMEOUT_SECONDS: f64 = 600.0;
const LONGEST_TIMEOUT_SECONDS: f64 = 86_400.0;
const LONGEST_WAIT_SECONDS: f64 = 60.0;
/// Approvals also come from other processes, so the store is the only place to learn of one.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub async fn authorize(
    State(server): State<Server>,
    session: InSession,
    headers: HeaderMap,
    mut fields: Fields,
) -> JsonResult {
    let tool: String = fields.required("tool")?;
    let arguments = fields.verbatim("arguments").unwrap_or_else(|| json!({}));
    let mut call = ToolCall::function(tool, arguments);
    call.idempotency_key = fields.optional("idempotency_key")?;
    call.dry_run = fields.optional("dry_run")?.unwrap_or(false);
    let timeout = timeout(&mut fields)?;
    fields.finish()?;

    let context = server.live.context().clone();
    server
        .with_monitor(move |monitor| {
            let admission = span(&headers).end(monitor, monitor.admit(&session.id, call));
            decision(&context, monitor, admission, &session, timeout)
        })
        .await
}

pub async fn resume(
    State(server): State<Server>,
    session: InSession,
    headers: HeaderMap,
    DecisionId(id): DecisionId,
    mut fields: Fields,
) -> JsonResult {
    let timeout = timeout(&mut fields)?;
    fields.finish()?;

    let context = server.live.context().clone();
    server
        .with_monitor(move |monitor| {
            let admission = span(&headers).end(monitor, monitor.resume(&session.id, &id)?);
            decision(&context, monitor, admission, &session, timeout)
        })
        .await
}

/// Proposes the call that compensates for an earlier one.
pub async fn undo(
    State(server): State<Server>,
    session: InSession,
    headers: HeaderMap,
    DecisionId(id): DecisionId,
    mut fields: Fields,
) -> JsonResult {
    let dry_run = fields.optional("dry_run")?.unwrap_or(false);
    let timeout = timeout(&mut fields)?;
    fields.finish()?;

    let context = server.live.context().clone();
    server
        .with_monitor(move |monitor| {
            let by = if session.is_host {
                "the host"
            } else {
                "the agent"
            };
            let mut call = monitor
                .store()
                .compensation(&id, by, Some(&session.id))?
                .call;
            if !call.server.is_empty() {
                return Err(Error::Conflict(format!(
                    "{id} went to an MCP server; run `sluicegate undo {id}`"
                )));
            }
            call.dry_run = dry_run;
            let admission = span(&headers).end(monitor, monitor.admit(&session.id, call));
            decision(&context, monitor, admission, &session, timeout)
        })
        .await
}

pub async fn cancel(
    State(server): State<Server>,
    session: InSession,
    DecisionId(id): DecisionId,
    fields: Fields,
) -> JsonResult {
    fields.finish()?;
    server
        .with_monitor(move |monitor| monitor.request_cancellation(&session.id, &id))
        .await?;
    Ok(Json(json!({})))
}

fn span(headers: &HeaderMap) -> Span {
    let parent = headers.get("traceparent").and_then(|it| it.to_str().ok());
    Span::begin(parent.and_then(Parent::parse))
}

fn decision(
    context: &Context,
    monitor: &Monitor,
    admission: Admission,
    session: &InSession,
    timeout: Duration,
) -> Result<Json<Value>, Error> {
    let mut receipt = Value::Null;
    let mut stopped = |refusal: sluicegate_monitor::Refusal| {
        receipt = json!(refusal.receipt());
        if let Some(result) = refusal.stored_result() {
            receipt["result"] = result.clone();
        }
        (
            refusal.card().clone(),
            json!(refusal.message()),
            Value::Null,
        )
    };
    let (card, message, call) = match admission {
        Admission::Go(permit) => {
            let grant = match monitor.sign_grant(&permit) {
                Ok(grant) => grant,
                Err(error) => return monitor.settle(permit, Outcome::Failed).and(Err(error)),
            };
            let (call, card) = monitor.hand_over(permit, timeout)?;
            let mut permitted = json!({ "tool": call.name() });
            if let Some(grant) = grant {
                permitted["grant"] = grant.into();
            }
            permitted["arguments"] = call.arguments;
            (card, Value::Null, permitted)
        }
        Admission::Wait(waiting) => {
            notice::waiting(context, monitor, waiting.card());
            stopped(monitor.give_up(waiting))
        }
        Admission::Stop(refusal) => stopped(refusal),
    };
    let mut answer = json!({
        "decision_id": card.decision_id,
        "decision": card.decision,
        "reason_code": card.reason_code,
        "reasons": card.reasons,
        "expires_at": card.expires_at,
        "drop_fields": card.drop_fields,
        "message": message,
        "card": session.is_host.then_some(&card),
    });
    answer["call"] = call;
    answer["receipt"] = receipt;
    Ok(Json(answer))
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Committed,
    Failed,
    Unknown,
    Cancelled,
}

pub async fn report(
    State(server): State<Server>,
    Finishing { session, .. }: Finishing,
    DecisionId(id): DecisionId,
    mut fields: Fields,
) -> JsonResult {
    let status: Status = fields.required("status")?;
    let result = fields.verbatim("result").unwrap_or_default();
    fields.finish()?;

    server
        .with_monitor(move |monitor| {
            let (output, ending) = match status {
                Status::Committed => (Output::value(result), None),
                Status::Failed => (Output::error(result), None),
                Status::Unknown => (Output::error(result), Some(Outcome::Unknown)),
                Status::Cancelled => (Output::error(result), Some(Outcome::Cancelled)),
            };
            let delivery = monitor.deliver_reported(&session.id, &id, output, ending)?;
            let mut answer = json!({ "execution": delivery.execution });
            answer["result"] = delivery.output;
            if let Some(reference) = delivery.receipt.and_then(|receipt| receipt.reference) {
                answer["reference"] = reference.into();
            }
            Ok(Json(answer))
        })
        .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaitQuery {
    #[serde(default)]
    wait_seconds: f64,
}

pub async fn wait(
    State(server): State<Server>,
    session: InSession,
    DecisionId(id): DecisionId,
    query: Result<Query<WaitQuery>, QueryRejection>,
) -> JsonResult {
    let wait_seconds = query.map_err(Failure::invalid)?.wait_seconds;
    let deadline = Instant::now() + seconds("wait_seconds", wait_seconds, LONGEST_WAIT_SECONDS)?;
    loop {
        let (session, id) = (session.id.clone(), id.clone());
        let state = server
            .with_monitor(move |monitor| monitor.approval_state(&session, &id))
            .await?;
        if state != ApprovalState::Pending
            || Instant::now() >= deadline
            || *server.stopping.borrow()
        {
            return Ok(Json(json!({ "state": state })));
        }
        sleep(POLL_INTERVAL).await;
    }
}

/// How long the caller has to report the outcome of a call that is allowed.
fn timeout(fields: &mut Fields) -> Result<Duration, Failure> {
    let given = fields.optional("timeout_seconds")?;
    seconds(
        "timeout_seconds",
        given.unwrap_or(USUAL_TIMEOUT_SECONDS),
        LONGEST_TIMEOUT_SECONDS,
    )
}

pub(super) fn seconds(name: &str, given: f64, most: f64) -> Result<Duration, Failure> {
    Duration::try_from_secs_f64(given)
        .ok()
        .filter(|_| given <= most)
        .ok_or_else(|| Failure::invalid(format!("`{name}` must be from 0 to {most}")))
}
