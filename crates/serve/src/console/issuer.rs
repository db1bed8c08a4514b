//! Signing in at the issuer under `[oidc]`. The browser holds the sign-in's state during the
//! redirect, so any replica can finish it, and no other browser can.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context as _, anyhow};
use axum::Json;
use axum::extract::State;
use axum::extract::rejection::JsonRejection;
use axum::http::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use sluicegate_runtime::oauth::{Attempt, Client, Issuer};
use tokio::sync::Semaphore;

use super::Console;
use super::logins::{self, LOGIN_LIFETIME};
use crate::failure::{Failure, JsonResult};

/// Anybody can start a sign-in, so this limits the requests that they can make us send to the issuer.
static SIGN_INS: Semaphore = Semaphore::const_new(4);

/// Whether the sign-in page should offer this way.
pub async fn offer(State(console): State<Arc<Console>>) -> Json<Value> {
    let monitor = console.live.current();
    let has_approvers = monitor
        .policy()
        .oidc()
        .is_some_and(|it| it.approvers.is_some());
    Json(json!({ "is_offered": has_approvers && console.auth.is_some() }))
}

pub async fn start(State(console): State<Arc<Console>>, headers: HeaderMap) -> JsonResult {
    let starting = async {
        let _turn = SIGN_INS.acquire().await?;
        let (issuer, client, scope) = discover(&console).await?;
        let attempt = Attempt::new(format!("{}/", console.origin(&headers)))?;
        let address = attempt.address(&issuer, &client, &[("scope", &scope)])?;
        anyhow::ensure!(
            matches!(address.scheme(), "http" | "https"),
            "its page to sign in on is not a web page"
        );
        Ok(Json(
            json!({ "address": address.as_str(), "attempt": attempt }),
        ))
    };
    starting
        .await
        .map_err(|error| failed(StatusCode::SERVICE_UNAVAILABLE, &error))
}

#[derive(Deserialize)]
pub struct Return {
    attempt: Attempt,
    /// What the issuer sent the browser back with.
    query: HashMap<String, String>,
}

pub async fn finish(
    State(console): State<Arc<Console>>,
    body: Result<Json<Return>, JsonRejection>,
) -> JsonResult {
    #[derive(Deserialize)]
    struct Granted {
        id_token: String,
        #[serde(default)]
        access_token: String,
    }
    let Json(Return { attempt, query }) = body.map_err(Failure::invalid)?;
    let finishing = async {
        let _turn = SIGN_INS.acquire().await?;
        let (issuer, client, _) = discover(&console).await?;
        attempt
            .finish::<Granted>(&issuer, &client, &query, &[])
            .await
    };
    let granted = finishing
        .await
        .map_err(|error| failed(StatusCode::UNAUTHORIZED, &error))?;
    let auth = console
        .auth
        .as_ref()
        .ok_or_else(|| Failure::invalid("this page takes only its own code"))?;
    let login = auth
        .signed_in(&granted.id_token, &granted.access_token)
        .await?;
    logins::open(console, login, LOGIN_LIFETIME).await
}

/// The issuer, the console's client there, and the scopes to ask for.
async fn discover(console: &Console) -> anyhow::Result<(Issuer, Client, String)> {
    let monitor = console.live.current();
    let oidc = monitor.policy().oidc().filter(|_| console.auth.is_some());
    let (oidc, approvers) = oidc
        .and_then(|oidc| Some((oidc, oidc.approvers.as_ref()?)))
        .context("the config has no [oidc.approvers]")?;
    let secret = approvers
        .client_secret
        .clone()
        .map_err(|unset| anyhow!(unset))?;
    let issuer = Issuer::discover(&oidc.issuer).await?;
    let client = Client::known(&issuer, approvers.client_id.clone(), secret)?;
    let scope = format!("openid {}", approvers.scopes.join(" "));
    Ok((issuer, client, scope.trim_end().to_owned()))
}

fn failed(status: StatusCode, error: &anyhow::Error) -> Failure {
    Failure::new(
        status,
        format!("cannot sign you in at the provider: {error:#}"),
    )
}
