//! `sluicegate login` and `logout`: OAuth for a remote server.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::net::Ipv4Addr;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use axum::Router;
use axum::extract::Query;
use axum::http::{StatusCode, header};
use axum::routing::get;
use clap::Args;
use sluicegate_core::ServerAddress;
use sluicegate_runtime::Context;
use sluicegate_runtime::oauth::{Attempt, Client, Resource, Saved};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use crate::setup::inventory::Inventory;
use crate::terminal::say;

const PATIENCE: Duration = Duration::from_secs(600);
const CLIENT_SECRET: &str = "SLUICEGATE_CLIENT_SECRET";

#[derive(Args)]
pub struct Login {
    /// The server's name in the config
    server: String,
    /// A client that you have registered, or the address of its metadata document. Its secret, if
    /// it has one, is read from SLUICEGATE_CLIENT_SECRET [default: register a new client]
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// A scope to ask for; may be given more than once [default: those that the server names]
    #[arg(long = "scope", value_name = "SCOPE")]
    scopes: Vec<String>,
    /// The port of the redirect address, http://127.0.0.1:PORT/callback [default: a free one]
    #[arg(long)]
    port: Option<u16>,
}

#[derive(Args)]
pub struct Logout {
    /// The server's name in the config
    server: String,
}

impl Login {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let name = &self.server;
        let inventory = Inventory::load(context)?;
        inventory.choose(std::slice::from_ref(name))?;
        let policy = inventory.policy_for(name)?;
        let address =
            policy.servers()[name].address(|variable| policy.host().variable(variable))?;
        let address = address.with_context(|| {
            format!("`{name}` has no `url`; a local server takes its credentials from `env`")
        })?;
        self.complete(context, address)?;
        say!(
            "Signed in to `{name}`. `sluicegate tools classify {name}` drafts contracts for its tools."
        )?;
        Ok(ExitCode::SUCCESS)
    }

    pub fn to(server: &str) -> Self {
        Self {
            server: server.to_owned(),
            client_id: None,
            scopes: Vec::new(),
            port: None,
        }
    }

    /// Takes the user through the sign-in, and saves its tokens.
    pub fn complete(&self, context: &Context, address: ServerAddress) -> Result<()> {
        let name = &self.server;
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
        ensure!(
            issuer
                .code_challenge_methods_supported
                .iter()
                .any(|method| method == "S256"),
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
        let audience = ("resource", resource.resource.as_str());
        let page = attempt.address(&issuer, &client, &[audience, ("scope", &scopes.join(" "))])?;
        say!("Sign in at this address, in a browser on this machine:")?;
        say!("{page}")?;
        let query = tokio::time::timeout(PATIENCE, callback(listener, attempt.state.clone())).await;
        let query = query.context("nobody signed in within ten minutes")??;
        let granted = attempt
            .finish(&issuer, &client, &query, &[audience])
            .await?;
        Ok(Saved::new(address.url, resource.resource, client, granted))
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

impl Logout {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let name = &self.server;
        ensure!(
            !name.contains(['/', '\\', '.']),
            "`{name}` cannot name a server"
        );
        context.make_state_folder()?;
        let file = Saved::file(context, name);
        let _alone = Saved::lock(&file)?;
        match std::fs::remove_file(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                say!("You are not signed in to `{name}`.")?
            }
            removed => {
                removed.with_context(|| format!("cannot remove {}", file.display()))?;
                say!(
                    "The tokens of `{name}` are deleted here. To withdraw the access itself, visit its provider."
                )?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
