//! The audit log, the tools with their pins, and the standing grants.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use serde_json::{Value, json};
use sluicegate_core::Definition;
use sluicegate_monitor::{Change, Error, EventQuery, Policy};
use sluicegate_runtime::tool_diff;

use super::Console;
use super::logins::{SignedIn, own};
use crate::failure::{Failure, JsonResult};

const PAGE: u32 = 50;

pub async fn events(
    State(console): State<Arc<Console>>,
    SignedIn(login): SignedIn,
    query: Result<Query<EventQuery>, QueryRejection>,
) -> JsonResult {
    let Query(mut query) = query.map_err(Failure::invalid)?;
    query.tenant = login.tenant.or(query.tenant);
    console
        .search(move |store| {
            let found = store.search_events(&query, PAGE)?;
            let next = found.get(PAGE as usize - 1).map(|(position, _)| *position);
            let events: Vec<Value> = found.into_iter().map(|(_, event)| event).collect();
            Ok(json!({ "events": events, "next": next }))
        })
        .await
        .map(Json)
}

pub async fn explain(
    State(console): State<Arc<Console>>,
    SignedIn(login): SignedIn,
    Path(id): Path<String>,
) -> JsonResult {
    console
        .run(move |_, store| {
            let found = store
                .logged_call(&id)?
                .ok_or(Error::NotFound(String::new()));
            let call = own(&login, "decision", found, |call| &call.tenant)?;
            let mut explanation = json!(store.explain(&id)?);
            explanation["call"] = json!(call);
            Ok(explanation)
        })
        .await
        .map(Json)
}

pub async fn grants(State(console): State<Arc<Console>>, SignedIn(login): SignedIn) -> JsonResult {
    console
        .run(move |console, store| {
            let (monitor, pins) = (console.live.current(), console.live.context().pins());
            let mut grants = store.grants_under(&pins, monitor.policy().organisation())?;
            grants.retain(|grant| login.sees(&grant.tenant));
            Ok(json!(grants))
        })
        .await
        .map(Json)
}

/// One policy serves every tenant, so every approver sees the same tools.
pub async fn tools(State(console): State<Arc<Console>>, _: SignedIn) -> JsonResult {
    console
        .run(|console, store| {
            let (monitor, lock) = (
                console.live.current(),
                console.live.context().pins().read()?,
            );
            let policy = monitor.policy();
            let functions = [""].into_iter();
            let mut tools = Vec::new();
            for server in policy.servers().keys().map(String::as_str).chain(functions) {
                let pins = lock.as_ref().and_then(|lock| lock.servers.get(server));
                let changes = pins.map(|pins| store.tool_changes(server, pins));
                let changes = changes.transpose()?.unwrap_or_default();
                let names: BTreeSet<&String> = match pins {
                    Some(pins) => {
                        (pins.tools.keys().chain(changes.iter().map(|it| &it.tool))).collect()
                    }
                    None => policy.described_tools(server).collect(),
                };
                let written = policy.written_contracts(server);
                for name in names {
                    let mut tool =
                        tool(policy, server, name, pins.and_then(|it| it.tools.get(name)));
                    tool["contract"] = json!(written.get(name));
                    tool["change"] = json!(changes.iter().find(|it| it.tool == *name).map(change));
                    tools.push(tool);
                }
            }
            Ok(json!({ "mode": policy.mode(), "version": policy.version(), "tools": tools }))
        })
        .await
        .map(Json)
}

fn change(change: &Change) -> Value {
    let is_kept = change.live != Some(Value::Null);
    let kind = match (&change.pinned, &change.live) {
        (None, _) => "new",
        (_, None) => "removed",
        _ => "changed",
    };
    json!({ "kind": kind, "diff": is_kept.then(|| tool_diff::lines(change)) })
}

fn tool(policy: &Policy, server: &str, name: &str, pinned: Option<&Value>) -> Value {
    let contract = policy.contract(server, name);
    json!({
        "server": server,
        "name": name,
        "effects": contract.map(|contract| contract.effects()),
        "returns": contract.map(|contract| contract.returns()),
        "is_offered": policy.offers(server, name),
        "pin": pinned.map(|pinned| json!({
            "hash": Definition::new(pinned.clone()).hash(),
            "description": pinned["description"].as_str(),
            "definition": format!("{pinned:#}"),
        })),
    })
}
