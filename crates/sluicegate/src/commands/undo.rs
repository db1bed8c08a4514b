//! `sluicegate undo`: runs a contract's compensating call, decided like any other call.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context as _, anyhow, bail, ensure};
use clap::Args;
use serde_json::json;
use sluicegate_gateway::{CallOptions, DECISION, Door, EXECUTION, Log, server_spec};
use sluicegate_mcp::ServerEntry;
use sluicegate_monitor::{Compensation, Execution};
use sluicegate_runtime::LiveMonitor;
use sluicegate_runtime::{Context, user};

use crate::terminal::{confirm, say};

#[derive(Args)]
pub struct Undo {
    /// The decision id of the call to undo
    id: String,
    /// Do not ask for confirmation. Policy may still want an approval
    #[arg(long, short)]
    yes: bool,
    /// Only say what would be called, and what policy makes of that
    #[arg(long)]
    dry_run: bool,
}

impl Undo {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        let (id, store) = (&self.id, context.store()?);
        let Compensation { session, call, .. } = store.compensation(id, &user(), None)?;
        ensure!(
            !call.server.is_empty(),
            "`{}` is a function of your own program, so only that can run it\nhint: POST /v1/sessions/{}/calls/{id}/undo",
            call.tool,
            session.as_str()
        );
        say!("To undo {id}: {} {}", call.name(), call.arguments)?;
        if !self.yes && !self.dry_run && !confirm("Make this call?")? {
            say!("Nothing was sent.")?;
            return Ok(ExitCode::FAILURE);
        }
        // A server's relative paths start in the folder of the gateway that made the first call.
        let summary = store.session(&session)?.summary;
        let prefix = super::mcp::key_prefix(summary.customer.as_deref());
        let folder = (summary.key.as_deref()).and_then(|key| key.strip_prefix(&prefix));
        if let Some(folder) = folder.filter(|folder| Path::new(folder).is_absolute()) {
            std::env::set_current_dir(folder)
                .with_context(|| format!("cannot enter {folder}, where the call was made"))?;
        }

        let log = Arc::new(Log::start()?);
        let live = LiveMonitor::start(context, |_| ())?;
        let (monitor, pins, name) = (live.current(), context.pins(), &call.server);
        let server = (monitor.policy().servers().get(name))
            .with_context(|| format!("the config no longer has the server `{name}`"))?;
        let entry = ServerEntry {
            name: name.clone(),
            spec: server_spec(monitor.policy(), context, name, Some(&session))?,
            call_timeout: server.timeout,
            sampling: false,
        };
        // Some servers describe their tools differently to different clients.
        let pinned = pins.read()?.and_then(|mut lock| lock.servers.remove(name));
        let capabilities = pinned.map_or_else(|| json!({}), |pinned| pinned.capabilities);
        let door = Door::new(live, Arc::clone(&monitor), session, pins, Arc::clone(&log))
            .with_options(CallOptions {
                dry_run: self.dry_run,
                undoes: call.undoes,
                ..CallOptions::default()
            });
        let reply = sluicegate_mcp::call_tool(
            entry,
            Arc::new(door),
            capabilities,
            &call.tool,
            call.arguments,
        );
        log.flush();

        let result =
            reply?.map_err(|error| anyhow!("{id} was not undone: {}", error["message"]))?;
        let text = result["content"][0]["text"].as_str().unwrap_or_default();
        let receipt = &result["_meta"][EXECUTION];
        let waits_as = result["_meta"][DECISION]
            .as_object()
            .filter(|card| card["decision"] == "ask");
        let field = |name: &str| receipt[name].as_str();
        match (
            serde_json::from_value(receipt["execution"].clone()),
            waits_as,
        ) {
            (Ok(Execution::Committed), _) => {
                let reference = field("reference").map(|it| format!(", with the reference {it}"));
                say!(
                    "Undone as {}{}.",
                    field("decision_id").unwrap_or_default(),
                    reference.unwrap_or_default()
                )?;
            }
            (Ok(Execution::DryRun), _) => say!("{text}")?,
            (_, Some(card)) => bail!(
                "{id} is not undone yet, because policy wants a person to approve that\nhint: run `sluicegate approve {}`, and then this command again",
                card["decision_id"].as_str().unwrap_or_default()
            ),
            _ => bail!("{id} is not known to be undone: {text}"),
        }
        Ok(ExitCode::SUCCESS)
    }
}
