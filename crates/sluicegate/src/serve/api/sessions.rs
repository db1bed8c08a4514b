//! Telling the monitor who the agent works for, and what its model has been shown.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::json;
use sluicegate_monitor::{Label, NewSession, Principal, Speaker};

use super::Answer;
use crate::serve::Server;
use crate::serve::access::{AsHost, InSession};
use crate::serve::fields::Fields;

pub async fn open(State(server): State<Server>, _: AsHost, mut fields: Fields) -> Answer {
    let user: String = fields.required("user")?;
    let agent = fields
        .optional("agent")?
        .unwrap_or_else(|| "api".to_owned());
    let mut principal = Principal::new(user, agent);
    principal.tenant = fields.optional("tenant")?.unwrap_or(principal.tenant);
    principal.roles = fields.optional("roles")?.unwrap_or_default();
    fields.finish()?;

    let id = server
        .with_monitor(|monitor| monitor.open_session(NewSession::clean(principal)))
        .await?;
    let agent_token = server.tokens.for_agent(id.as_str());
    Ok(Json(
        json!({ "session_id": id, "agent_token": agent_token }),
    ))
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
) -> Answer {
    let text: String = fields.required("text")?;
    let customer: Option<String> = match fields.required("speaker")? {
        Author::Operator => None,
        Author::Customer => Some(fields.required("customer_id")?),
    };
    fields.finish()?;

    let intent = server
        .with_monitor(move |monitor| {
            let speaker = customer
                .as_deref()
                .map_or(Speaker::Operator, Speaker::Customer);
            monitor.add_request(&session.id, speaker, &text)
        })
        .await?;
    Ok(Json(json!({ "intent_id": intent })))
}

pub async fn report_content(
    State(server): State<Server>,
    session: InSession,
    mut fields: Fields,
) -> Answer {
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
) -> Answer {
    let text: String = fields.required("text")?;
    fields.finish()?;

    let check = server
        .with_monitor(move |monitor| monitor.check_answer(&session.id, &text))
        .await?;
    Ok(Json(json!(check)))
}
