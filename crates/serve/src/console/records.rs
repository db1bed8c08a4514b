//! The audit log, the tools with their pins, and the standing grants.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use serde_json::{Value, json};
use sluicegate_core::Definition;
use sluicegate_monitor::{Error, EventQuery, Policy};

use super::Console;
use super::logins::SignedIn;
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
        .run(move |_, store| {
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
            let mut query = EventQuery::default();
            (query.decision_id, query.tenant) = (Some(id.clone()), login.tenant);
            if store.search_events(&query, 1)?.is_empty() {
                return Err(Error::NotFound("there is no such decision".into()));
            }
            Ok(json!(store.explain(&id)?))
        })
        .await
        .map(Json)
}

pub async fn grants(State(console): State<Arc<Console>>, SignedIn(login): SignedIn) -> JsonResult {
    console
        .run(move |_, store| {
            let mut grants = store.grants()?;
            grants.retain(|grant| login.sees(&grant.tenant));
            Ok(json!(grants))
        })
        .await
        .map(Json)
}

/// One policy serves every tenant, so every approver sees the same tools.
pub async fn tools(State(console): State<Arc<Console>>, _: SignedIn) -> JsonResult {
    console
        .run(|console, _| {
            let (monitor, lock) = (
                console.live.current(),
                console.live.context().pins().read()?,
            );
            let policy = monitor.policy();
            let functions = [""].into_iter();
            let mut tools = Vec::new();
            for server in policy.servers().keys().map(String::as_str).chain(functions) {
                let pins = lock
                    .as_ref()
                    .and_then(|lock| Some(&lock.servers.get(server)?.tools));
                let names: BTreeSet<&String> = match pins {
                    Some(pins) => pins.keys().collect(),
                    None => policy.described_tools(server).collect(),
                };
                tools.extend(
                    names.into_iter().map(|name| {
                        tool(policy, server, name, pins.and_then(|pins| pins.get(name)))
                    }),
                );
            }
            Ok(json!({ "mode": policy.mode(), "version": policy.version(), "tools": tools }))
        })
        .await
        .map(Json)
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
