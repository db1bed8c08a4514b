//! `token`: a credential with which one principal's MCP clients reach `sluicegate serve`.

use std::process::ExitCode;

use clap::Args;
use jiff::Timestamp;
use sluicegate_monitor::Principal;
use sluicegate_runtime::log::note;
use sluicegate_runtime::{Context, user};
use sluicegate_serve::{HTTP_AGENT, Tokens};

use super::roles::moment;
use crate::terminal::say;

#[derive(Args)]
pub struct Token {
    /// On whose behalf calls are made. Roles come from `sluicegate roles` [default: your login name]
    #[arg(value_parser = name)]
    user: Option<String>,
    /// The tenant that the user belongs to
    #[arg(long, value_name = "NAME", default_value = "default", value_parser = name)]
    tenant: String,
    /// The agent's name. Tokens with the same user, tenant and agent share a session
    #[arg(long, value_name = "NAME", default_value = HTTP_AGENT, value_parser = name)]
    agent: String,
    /// When it ends: a date, a time with its offset, or a length such as 8h
    #[arg(long, value_name = "WHEN", default_value = "30d", value_parser = moment)]
    until: Timestamp,
}

impl Token {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        let until = self.until;
        anyhow::ensure!(
            until > Timestamp::now(),
            "{until} has passed; name a later time"
        );
        let principal = Principal {
            tenant: self.tenant,
            ..Principal::new(self.user.unwrap_or_else(user), self.agent)
        };
        context.make_state_folder()?;
        let tokens = Tokens::load(&context.state)?;
        say!("{}", tokens.for_client(&principal, until))?;
        note(&format!(
            "send this to /mcp of `sluicegate serve` as `Authorization: Bearer TOKEN`. It works until {until:.0}"
        ));
        Ok(ExitCode::SUCCESS)
    }
}

fn name(text: &str) -> Result<String, &'static str> {
    match text.len() {
        1..=256 => Ok(text.to_owned()),
        _ => Err("a name has 1 to 256 bytes"),
    }
}
