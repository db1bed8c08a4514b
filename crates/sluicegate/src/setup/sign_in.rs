//! Signs the user in to a remote server: OAuth in their browser, with a redirect to loopback.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use axum::Router;
use axum::extract::Query;
use axum::http::{StatusCode, header};
use axum::routing::get;
use sluicegate_core::ServerAddress;
use sluicegate_runtime::Context;
use sluicegate_runtime::oauth::{Attempt, Client, Resource, Saved};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use crate::terminal::say;

const TIMEOUT: Duration = Duration::from_secs(600);
const CLIENT_SECRET: &str = "SLUICEGATE_CLIENT_SECRET";

/// By default it registers a new client, asks for the server's own scopes, and uses a free port.
#[derive(Default)]
pub struct SignIn {
    pub client_id: Option<String>,
    pub scopes: Vec<String>,
    pub port: Option<u16>,
}

impl SignIn {
    /// Takes the user through the sign-in, and saves its tokens.
    pub fn run(&self, context: &Context, name: &str, address: ServerAddress) -> Result<()> {
        ensure!(
            !address.has_authorization(),
            "`{name}` has an `Authorization` in its `headers`, which would be sent instead; remove it first"
        );
        let saved = runtime()?
            .block_on(self.sign_in(address))
            .with_context(|| format!("cannot sign in to `{name}`"))?;
        context.make_state_folder()?;
        let file = Saved::file(context, name);
        let _alone = Saved::lock(&file)?;
        saved.write(&file)
    }

    async fn sign_in(&self, address: ServerAddress) -> Result<Saved> {
        let (resource, issuer) = Resource::discover(&address).await?;
        // Entra supports PKCE without always saying so. It is used in any case.
        let methods = &issuer.code_challenge_methods_supported;
        ensure!(
            methods.is_empty() || methods.iter().any(|method| method == "S256"),
            "its authorization server does not offer PKCE, without which a sign-in can be stolen"
        );
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port.unwrap_or(0))).await;
        let listener = listener.context("cannot listen for the browser; choose another --port")?;
        let redirect = format!("http://{}/callback", listener.local_addr()?);
        let client = match &self.client_id {
            Some(id) => Client::known(
                &issuer,
                id.clone(),
                std::env::var(CLIENT_SECRET)
                    .ok()
                    .filter(|it| !it.is_empty()),
            )?,
            None => Client::register(&issuer, &redirect).await?,
        };
        let mut scopes = if self.scopes.is_empty() {
            &resource.scopes_supported
        } else {
            &self.scopes
        }
        .clone();
        let offline = "offline_access".to_owned();
        if issuer.scopes_supported.contains(&offline)
            && !scopes.is_empty()
            && !scopes.contains(&offline)
        {
            scopes.push(offline);
        }
        let attempt = Attempt::new(redirect)?;
        let resource = Some(resource.resource)
            .filter(|_| issuer.takes_resource())
            .unwrap_or_default();
        let audience = ("resource", resource.as_str());
        let page = attempt.address(&issuer, &client, &[audience, ("scope", &scopes.join(" "))])?;
        say!("Sign in at this address, in a browser on this machine:")?;
        say!("{page}")?;
        let query = tokio::time::timeout(TIMEOUT, callback(listener, attempt.state.clone())).await;
        let query = query.context("nobody signed in within ten minutes")??;
        let granted = attempt
            .finish(&issuer, &client, &query, &[audience])
            .await?;
        Ok(Saved::new(address.url, resource, client, granted))
    }
}

/// Whether the server has no credentials in its entry, and names an authorization server.
pub fn is_offered(address: &ServerAddress) -> bool {
    !address.has_authorization()
        && runtime().is_ok_and(|runtime| runtime.block_on(Resource::discover(address)).is_ok())
}

fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
}

/// The query that the browser comes back with. Any page can call on this port, so only the right
/// `state` ends the wait.
async fn callback(listener: TcpListener, state: String) -> Result<HashMap<String, String>> {
    let (sender, mut queries) = mpsc::channel(1);
    let answer = move |Query(query): Query<HashMap<String, String>>| async move {
        let is_ours = query.get("state") == Some(&state) && sender.try_send(query).is_ok();
        let (status, text) = match is_ours {
            true => (
                StatusCode::OK,
                "You can close this page, and go back to the terminal.",
            ),
            false => (
                StatusCode::BAD_REQUEST,
                "This is not the sign-in that Sluicegate is waiting for.",
            ),
        };
        (status, [(header::CONNECTION, "close")], text)
    };
    let (stop, stopped) = oneshot::channel::<()>();
    let serving = axum::serve(listener, Router::new().route("/callback", get(answer)));
    let serving = tokio::spawn(
        serving
            .with_graceful_shutdown(async { drop(stopped.await) })
            .into_future(),
    );
    let query = queries
        .recv()
        .await
        .context("the browser did not come back");
    drop(stop);
    // A browser may hold a spare connection open.
    tokio::time::timeout(Duration::from_secs(1), serving)
        .await
        .ok();
    query
}
