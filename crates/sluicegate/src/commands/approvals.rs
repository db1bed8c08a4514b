//! `approvals`, `approve`, `deny` and `revoke`.

use std::process::ExitCode;

use clap::{Args, ValueEnum};
use serde_json::Value;
use sluicegate_monitor::{Approval, ApprovalState, Remember, Store};
use sluicegate_runtime::wording::{origin, undo, value};
use sluicegate_runtime::{Context, user};

use crate::terminal::{confirm, say, say_json};

#[derive(Args)]
pub struct List {
    /// List the standing grants instead
    #[arg(long)]
    grants: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct Approve {
    /// The call's decision id
    id: String,
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
    /// Also allow later calls to this tool and target
    #[arg(long, value_name = "FOR", num_args = 0..=1, require_equals = true, default_missing_value = "session")]
    remember: Option<Scope>,
    /// Remember it for all sessions up to a date, a time with its offset, or for a length such as 7d
    #[arg(long, value_name = "WHEN", value_parser = super::roles::moment, conflicts_with = "remember")]
    until: Option<jiff::Timestamp>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Scope {
    Session,
    Always,
    /// Always, for fetching any page of the same site
    Site,
}

#[derive(Args)]
pub struct Deny {
    /// The call's decision id
    id: String,
    /// Something to tell the model
    #[arg(long)]
    note: Option<String>,
}

#[derive(Args)]
pub struct Revoke {
    /// The decision id that was approved or denied
    id: String,
}

impl List {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        let store = context.store()?;
        match (self.grants, self.json) {
            (true, true) => say_json(&store.grants()?)?,
            (true, false) => list_grants(&store)?,
            (false, true) => say_json(&store.waiting()?)?,
            (false, false) => list_waiting(&store)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Approve {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        let store = context.store()?;
        let approval = store.approval(&self.id)?;
        if approval.state == ApprovalState::Pending {
            show(&approval)?;
            if !self.yes && !confirm("Let this call run?")? {
                say!(
                    "Not approved. It still waits; `sluicegate deny {}` refuses it.",
                    self.id
                )?;
                return Ok(ExitCode::FAILURE);
            }
        }
        let remember = self.remember.map(|scope| match scope {
            Scope::Session => Remember::Session,
            Scope::Always => Remember::Always,
            Scope::Site => Remember::Site,
        });
        let remember = remember.or(self.until.map(Remember::Until));
        store.approve(&self.id, user(), remember)?;
        if approval.state == ApprovalState::Pending {
            say!(
                "Approved. The call runs once: now if it still waits, or else when the agent repeats it."
            )?;
        } else {
            section(
                "Site",
                approval
                    .card
                    .evidence
                    .targets
                    .iter()
                    .filter(|target| target.site().is_some())
                    .map(|target| target.leads_to.as_ref().unwrap_or(&target.summary).clone()),
            )?;
        }
        if let Some(remember) = remember {
            let span = match remember {
                Remember::Session => "for this session".to_owned(),
                Remember::Until(end) => format!("until {end:.0}"),
                _ => "for good".to_owned(),
            };
            say!(
                "Remembered {span}; `sluicegate revoke {}` takes that back.",
                self.id
            )?;
            for reason in approval
                .card
                .reasons
                .iter()
                .filter(|reason| !reason.is_liftable_by_grant())
            {
                say!("{reason} cannot be remembered, and will ask again.")?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Deny {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        context
            .store()?
            .deny(&self.id, user(), self.note.as_deref())?;
        say!("Denied. The call will not run.")?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Revoke {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        context.store()?.revoke(&self.id, user())?;
        say!("Revoked. If the agent makes the call again, it asks again.")?;
        Ok(ExitCode::SUCCESS)
    }
}

fn list_waiting(store: &Store) -> anyhow::Result<()> {
    let waiting = store.waiting()?;
    for approval in &waiting {
        show(approval)?;
    }
    match waiting.len() {
        0 => say!("Nothing is waiting.")?,
        count => {
            say!("{count} waiting. Answer with `sluicegate approve ID` or `sluicegate deny ID`.")?
        }
    }
    Ok(())
}

fn list_grants(store: &Store) -> anyhow::Result<()> {
    let grants = store.grants()?;
    for grant in &grants {
        let span = match (&grant.session_id, grant.expires_at) {
            (Some(session), _) => format!("session {}", session.as_str()),
            (None, Some(end)) => format!("until {end:.0}"),
            (None, None) => "always".to_owned(),
        };
        let (id, action) = (&grant.decision_id, &grant.action);
        say!(
            "{id}  {action}  {span}  ({} in {})",
            grant.user,
            grant.tenant
        )?;
        for stop in &grant.covers {
            say!("    {stop}")?;
        }
    }
    if grants.is_empty() {
        say!("There are no standing grants.")?;
    }
    Ok(())
}

pub fn show(approval: &Approval) -> anyhow::Result<()> {
    let card = &approval.card;
    say!(
        "{}  {}  ({} risk; {} for {})",
        card.decision_id,
        card.action,
        card.risk,
        approval.agent,
        card.subject
    )?;
    let is_shared = card.tenant != "default";
    section("Tenant", is_shared.then(|| card.tenant.clone()))?;
    let versioned = card.resource.iter().zip(&card.resource_version);
    section(
        "Resource",
        versioned.map(|(resource, version)| format!("{resource} at version {version}")),
    )?;
    section(
        "Replaces",
        card.supersedes
            .iter()
            .map(|earlier| format!("{}: {}", earlier.decision_id, earlier.changed.sentence())),
    )?;
    let arguments = approval
        .arguments
        .as_ref()
        .and_then(Value::as_object)
        .into_iter()
        .flatten();
    // As JSON, so that no value can pass itself off as another line of this card.
    section(
        "Arguments",
        arguments.map(|(name, value)| format!("{name} = {value}")),
    )?;
    section(
        "Targets",
        card.evidence
            .targets
            .iter()
            .map(|target| format!("{} {}: {}", target.kind, value(target), origin(target))),
    )?;
    section(
        "Handles",
        approval.handles.iter().map(|used| {
            let (source, id) = (&used.handle.source, &used.handle.handle);
            match &used.handle.endorsed_by {
                Some(name) => format!("{} is from {source}, endorsed by {name}", used.argument),
                None => format!(
                    "{} is from {source}; to trust it: sluicegate endorse {id}",
                    used.argument
                ),
            }
        }),
    )?;
    section(
        "Stopped",
        card.evidence
            .findings
            .iter()
            .map(|finding| format!("{}: {}", finding.reason, finding.evidence)),
    )?;
    section(
        "Alerts",
        card.evidence.alerts.iter().map(ToString::to_string),
    )?;
    section(
        "Has seen",
        approval.sources.iter().map(|source| {
            format!(
                "{} ({}, {})",
                source.name, source.label.trust, source.label.secrecy
            )
        }),
    )?;
    section("Undo", [undo(approval)])?;
    let roles = card.approvers.roles.join(" or ");
    let needs = [
        (!roles.is_empty()).then(|| format!("an approver with the role {roles}")),
        (card.approvers.other_than_requester)
            .then(|| format!("somebody other than {}", card.subject)),
    ];
    section("Needs", needs.into_iter().flatten())?;
    section("Expires", card.expires_at.map(|time| format!("{time:.0}")))?;
    Ok(say!()?)
}

fn section(title: &str, lines: impl IntoIterator<Item = String>) -> std::io::Result<()> {
    lines
        .into_iter()
        .enumerate()
        .try_for_each(|(index, line)| say!("  {:<10} {line}", if index == 0 { title } else { "" }))
}
