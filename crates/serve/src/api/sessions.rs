//! Telling the monitor who the agent works for, and what its model has been shown.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use sluicegate_monitor::{Delegation, Label, NewSession, Principal, SessionId, Speaker};

use super::access::{AsHost, Finishing, InSession};
use super::calls::seconds;
use super::fields::Fields;
use crate::failure::{Failure, JsonResult};
use crate::server::Server;

const LONGEST_LIFETIME_SECONDS: f64 = 366.0 * 86_400.0;

pub async fn open(State(server): State<Server>, _: AsHost, mut fields: Fields) -> JsonResult {
    let user: String = fields.required("user")?;
    let agent = fields
        .optional("agent")?
        .unwrap_or_else(|| "api".to_owned());
    let mut principal = Principal::new(user, agent);
    principal.tenant = fields.optional("tenant")?.unwrap_or(principal.tenant);
    principal.roles = fields.optional("roles")?.unwrap_or_default();
    let expires_at =
        lifetime(&mut fields)?.and_then(|span| Timestamp::now().checked_add(span).ok());
    fields.finish()?;

    let new = expires_at
        .into_iter()
        .fold(NewSession::clean(principal), NewSession::until);
    let id = server
        .with_monitor(|monitor| monitor.open_session(new))
        .await?;
    Ok(opened(&server, &id, expires_at))
}

pub async fn delegate(
    State(server): State<Server>,
    parent: InSession,
    mut fields: Fields,
) -> JsonResult {
    let mut wanted = Delegation::new(fields.required::<Vec<String>>("tools")?);
    wanted.fields = fields.optional("fields")?.unwrap_or_default();
    wanted.lifetime = lifetime(&mut fields)?.unwrap_or(wanted.lifetime);
    fields.finish()?;

    let child = server
        .with_monitor(move |monitor| monitor.delegate(&parent.id, &wanted))
        .await?;
    Ok(opened(&server, &child.session, Some(child.expires_at)))
}

pub async fn hand_back(
    State(server): State<Server>,
    child: Finishing,
    fields: Fields,
) -> JsonResult {
    fields.finish()?;
    let label = server.with_monitor(move |monitor| monitor.hand_back(&child.session.id));
    Ok(Json(json!({ "parent_label": label.await? })))
}

fn lifetime(fields: &mut Fields) -> Result<Option<Duration>, Failure> {
    let given = fields.optional("lifetime_seconds")?;
    given
        .map(|given| seconds("lifetime_seconds", given, LONGEST_LIFETIME_SECONDS))
        .transpose()
}

fn opened(server: &Server, id: &SessionId, expires_at: Option<Timestamp>) -> Json<Value> {
    let agent_token = server.auth.tokens.for_agent(id.as_str(), expires_at);
    Json(json!({ "session_id": id, "agent_token": agent_token, "expires_at": expires_at }))
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Author {
    Operator,
    Customer,
}

pub async fn add_request(
    State(server): State<Server>,
    _: AsHost,
    session: InSession,
    mut fields: Fields,
) -> JsonResult {
    let text: String = fields.required("text")?;
    let customer: Option<String> = match fields.required("speaker")? {
        Author::Operator => None,
        Author::Customer => Some(fields.required("customer_id")?),
    };
    let tools = fields.optional("tools")?;
    fields.finish()?;

    let intent = server
        .with_monitor(move |monitor| {
            let speaker = customer
                .as_deref()
                .map_or(Speaker::Operator, Speaker::Customer);
            monitor.request(&session.id, speaker, &text, tools, false)
        })
        .await?;
    Ok(Json(json!({ "intent_id": intent })))
}

pub async fn report_content(
    State(server): State<Server>,
    session: InSession,
    mut fields: Fields,
) -> JsonResult {
    let source: String = fields.required("source")?;
    let label = Label {
        trust: fields.optional("trust")?.unwrap_or(Label::UNKNOWN.trust),
        secrecy: fields
            .optional("secrecy")?
            .unwrap_or(Label::UNKNOWN.secrecy),
    };
    let content = fields.verbatim("content").unwrap_or_default();
    fields.finish()?;

    server
        .with_monitor(move |monitor| {
            let content = monitor.observe_content(&session.id, &source, label, content)?;
            Ok(Json(json!({ "content": content })))
        })
        .await
}

pub async fn check_answer(
    State(server): State<Server>,
    session: InSession,
    mut fields: Fields,
) -> JsonResult {
    let text: String = fields.required("text")?;
    fields.finish()?;

    let check = server
        .with_monitor(move |monitor| monitor.check_answer(&session.id, &text))
        .await?;
    Ok(Json(json!(check)))
}
