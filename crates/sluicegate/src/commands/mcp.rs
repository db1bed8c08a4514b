//! `sluicegate mcp`: the door between an MCP client on standard streams and the monitor.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context as _, ensure};
use clap::Args;
use sluicegate_gateway::{CallOptions, Door, Log, server_spec};
use sluicegate_monitor::{Monitor, NewSession, Principal, SessionId, Speaker};
use sluicegate_runtime::LiveMonitor;
use sluicegate_runtime::{Context, spans, user};
use sluicegate_serve::Popup;

use super::request_tools::stated_tools;

#[derive(Args)]
pub struct Mcp {
    /// What you are asking the agent to do. Targets that it names need no approval
    #[arg(long, value_name = "TEXT")]
    request: Option<String>,
    /// The effectful tools that the request calls for, such as mail.send; any other asks. Empty for none
    #[arg(
        long,
        value_name = "A,B",
        value_delimiter = ',',
        conflicts_with = "planner"
    )]
    request_tools: Option<Vec<String>>,
    /// The client's name. Gateways with the same user, name and folder share a session
    #[arg(long, value_name = "NAME", default_value = "mcp")]
    client: String,
    /// On whose behalf calls are made. Roles come from `sluicegate roles` [default: your login name]
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// The tenant that the user belongs to
    #[arg(long, value_name = "NAME", default_value = "default")]
    tenant: String,
    /// The agent is talking to this member of the public, whose own records alone can vouch
    #[arg(long, value_name = "ID")]
    customer: Option<String>,
    /// Serve only this server of the config; may be given more than once
    #[arg(long = "server", value_name = "NAME")]
    servers: Vec<String>,
    /// Decide and record calls that would change anything, but do not send them
    #[arg(long)]
    dry_run: bool,
    /// Serve the planner of `sluicegate agent`, in this session
    #[arg(long, hide = true, value_name = "SESSION", conflicts_with = "request")]
    planner: Option<String>,
}

/// A gateway's session key is this prefix, followed by its folder.
pub(super) fn key_prefix(customer: Option<&str>) -> String {
    customer.map_or_else(String::new, |customer| format!("customer {customer:?} in "))
}

impl Mcp {
    fn open_session(&self, monitor: &Monitor) -> anyhow::Result<SessionId> {
        let folder = std::env::current_dir().context("cannot find the current folder")?;
        let principal = Principal {
            tenant: self.tenant.clone(),
            ..Principal::new(self.user.clone().unwrap_or_else(user), &self.client)
        };
        let key = key_prefix(self.customer.as_deref()) + &folder.to_string_lossy();
        let session = monitor.open_session(NewSession::ongoing(principal, key))?;
        let tools = stated_tools(monitor.policy(), self.request_tools.as_deref())?;
        if self.customer.is_some() || self.request.is_some() || tools.is_some() {
            let speaker = self
                .customer
                .as_deref()
                .map_or(Speaker::Operator, Speaker::Customer);
            let text = self.request.as_deref().unwrap_or_default();
            monitor.request(&session, speaker, text, tools, self.customer.is_none())?;
        }
        Ok(session)
    }

    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        let log = Arc::new(Log::start()?);
        let live = LiveMonitor::start(context, {
            let log = Arc::clone(&log);
            move |line| log.write(format!("[sluicegate] {line}"))
        })?;
        let monitor = live.current();
        let policy = monitor.policy();
        for name in &self.servers {
            ensure!(
                policy.servers().contains_key(name),
                "the config has no server `{name}`\nhint: add [servers.{name}] to {}, or correct --server",
                context.config.display()
            );
        }
        let pins = context.pins();
        // A damaged lock file would otherwise show only as an empty list of tools.
        pins.read()?;
        let session = match &self.planner {
            Some(session) => session.into(),
            None => self.open_session(&monitor)?,
        };

        let door = Door::new(
            Arc::clone(&live),
            Arc::clone(&monitor),
            session.clone(),
            pins,
            Arc::clone(&log),
        )
        .with_options(CallOptions {
            dry_run: self.dry_run,
            ..CallOptions::default()
        });
        let door = if self.planner.is_some() {
            door.for_planner()
        } else {
            door.with_page(Popup::new(live))
        };
        let entries = door.entries(&self.servers, |name| {
            server_spec(policy, context, name, Some(&session))
        });
        spans::start();
        let served = sluicegate_mcp::serve_stdio(entries, Arc::new(door));
        spans::flush();
        log.flush();
        served.context("cannot serve on standard input and output")?;
        Ok(ExitCode::SUCCESS)
    }
}
