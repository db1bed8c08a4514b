//! `sluicegate login` and `logout`: OAuth for a remote server.

use std::io::ErrorKind;
use std::process::ExitCode;

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use sluicegate_runtime::Context;
use sluicegate_runtime::oauth::Saved;

use crate::setup::inventory::Inventory;
use crate::setup::sign_in::SignIn;
use crate::terminal::say;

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
        let sign_in = SignIn {
            client_id: self.client_id,
            scopes: self.scopes,
            port: self.port,
        };
        sign_in.run(context, name, address)?;
        say!(
            "Signed in to `{name}`. `sluicegate tools classify {name}` drafts contracts for its tools."
        )?;
        Ok(ExitCode::SUCCESS)
    }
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
