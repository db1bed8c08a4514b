//! The routes by which the host keeps Sluicegate's roles in step with its own.

use axum::Json;
use axum::extract::State;
use serde_json::json;
use sluicegate_monitor::Assignment;

use super::access::AsHost;
use super::fields::Fields;
use crate::failure::{Failure, JsonResult};
use crate::server::Server;

/// Who made the change, as the audit log says it.
const HOST: &str = "the API's host";

pub async fn list(State(server): State<Server>, _: AsHost) -> JsonResult {
    let roles = server.with_monitor(|monitor| monitor.store().roles());
    Ok(Json(json!(roles.await?)))
}

pub async fn add(State(server): State<Server>, _: AsHost, mut fields: Fields) -> JsonResult {
    let ends_at = fields.optional("ends_at")?;
    let mut assignment = assignment(fields)?;
    assignment.ends_at = ends_at;
    server
        .with_monitor(move |monitor| {
            monitor.store().add_role(&assignment, HOST)?;
            Ok(Json(json!(assignment)))
        })
        .await
}

pub async fn remove(State(server): State<Server>, _: AsHost, fields: Fields) -> JsonResult {
    let assignment = assignment(fields)?;
    let removed =
        server.with_monitor(move |monitor| monitor.store().remove_role(&assignment, HOST));
    Ok(Json(json!({ "was_assigned": removed.await? })))
}

fn assignment(mut fields: Fields) -> Result<Assignment, Failure> {
    let tenant: Option<String> = fields.optional("tenant")?;
    let (user, role): (String, String) = (fields.required("user")?, fields.required("role")?);
    fields.finish()?;
    Ok(Assignment::new(
        tenant.as_deref().unwrap_or("default"),
        user,
        role,
    ))
}
