//! `approvals`, `approve`, `deny` and `revoke`.

use std::collections::HashSet;
use std::process::ExitCode;

use clap::{Args, ValueEnum};
use serde_json::Value;
use sluicegate_monitor::{Approval, ApprovalState, Grant, Remember, Store};
use sluicegate_runtime::wording::{self, Reader, origin, undo, value};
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
    /// The call's decision id, or those of several calls of one session
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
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
    /// Until the next request, for fetching from the same site and sending to it
    SiteForRequest,
}

#[derive(Args)]
pub struct Deny {
    /// The call's decision id, or those of several calls of one session
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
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
        let grants = || {
            // A broken config must not keep anybody from seeing what to revoke.
            let policy = context.policy().ok();
            store.grants_under(
                &context.pins(),
                policy.as_ref().and_then(|it| it.organisation()),
            )
        };
        match (self.grants, self.json) {
            (true, true) => say_json(&grants()?)?,
            (true, false) => list_grants(&grants()?)?,
            (false, true) => say_json(&store.waiting()?)?,
            (false, false) => list_waiting(&store)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Approve {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        let store = context.store()?;
        let approvals = self.ids.iter().map(|id| store.approval(id));
        let approvals = approvals.collect::<Result<Vec<_>, _>>()?;
        let (ids, is_one) = (self.ids.join(" "), approvals.len() == 1);
        let is_waiting = approvals
            .iter()
            .all(|it| it.state == ApprovalState::Pending);
        let remember = self.remember.map(|scope| match scope {
            Scope::Session => Remember::Session,
            Scope::Always => Remember::Always,
            Scope::Site => Remember::Site,
            Scope::SiteForRequest => Remember::SiteForRequest,
        });
        let remember = remember.or(self.until.map(Remember::Until));
        for approval in &approvals {
            if is_waiting {
                show(&store, approval)?;
            }
            if let Some(remember) = remember {
                let offer = store.offer(&approval.card.decision_id, remember)?;
                section("Grant", offer.allows)?;
                section("Take care", offer.warning)?;
            }
        }
        if is_waiting {
            let (question, refusal) = match is_one {
                true => (
                    "Let this call run?".into(),
                    format!("It still waits; `sluicegate deny {ids}` refuses it."),
                ),
                false => (
                    format!("Let these {} calls run?", approvals.len()),
                    format!("They still wait; `sluicegate deny {ids}` refuses them."),
                ),
            };
            if !self.yes && !confirm(&question)? {
                say!("Not approved. {refusal}")?;
                return Ok(ExitCode::FAILURE);
            }
        }
        store.approve_all(&self.ids, user(), remember)?;
        if is_waiting {
            let which = if is_one { "The" } else { "Each" };
            say!(
                "Approved. {which} call runs once: now if it still waits, or else when the agent repeats it."
            )?;
        }
        for (approval, remember) in approvals.iter().filter_map(|it| Some((it, remember?))) {
            show_remembered(approval, remember)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn show_remembered(approval: &Approval, remember: Remember) -> std::io::Result<()> {
    let span = match remember {
        Remember::Session => "for this session".to_owned(),
        Remember::SiteForRequest => "until the next request, forms included".to_owned(),
        Remember::Until(end) => format!("until {end:.0}"),
        _ => "for good".to_owned(),
    };
    say!(
        "Remembered {span}; `sluicegate revoke {}` takes that back.",
        approval.card.decision_id
    )
}

impl Deny {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        (context.store()?).deny_all(&self.ids, user(), self.note.as_deref())?;
        say!(
            "Denied. The {} will not run.",
            if self.ids.len() == 1 { "call" } else { "calls" }
        )?;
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
    let mut sessions = HashSet::new();
    for first in waiting.iter().filter(|it| sessions.insert(&it.session_id)) {
        let together = Vec::from_iter(
            waiting
                .iter()
                .filter(|it| it.session_id == first.session_id),
        );
        together.iter().try_for_each(|it| show(store, it))?;
        if together.len() > 1 {
            let ids =
                Vec::from_iter(together.iter().map(|it| it.card.decision_id.as_str())).join(" ");
            say!(
                "These {} wait in one session. To let them all run: sluicegate approve {ids}",
                together.len()
            )?;
            say!()?;
        }
    }
    match waiting.len() {
        0 => say!("Nothing is waiting.")?,
        count => {
            say!("{count} waiting. Answer with `sluicegate approve ID` or `sluicegate deny ID`.")?
        }
    }
    Ok(())
}

fn list_grants(grants: &[Grant]) -> anyhow::Result<()> {
    for grant in grants {
        let span = match (&grant.session_id, grant.expires_at) {
            _ if grant.has_lapsed => "lapsed".to_owned(),
            (Some(session), _) => format!("session {}", session.as_str()),
            (None, Some(end)) => format!("until {end:.0}"),
            (None, None) => "always".to_owned(),
        };
        let by = grant
            .approver
            .as_deref()
            .unwrap_or("a yes at the agent's prompt");
        say!(
            "{}  {span}  (for {} in {}; made by {by})",
            grant.decision_id,
            grant.user,
            grant.tenant
        )?;
        if grant.has_lapsed {
            say!(
                "    {} was changed or removed, or your organisation's file has changed, so this allows nothing.",
                grant.action
            )?;
            continue;
        }
        for line in grant.allows.iter().chain(&grant.covers) {
            say!("    {line}")?;
        }
    }
    if grants.is_empty() {
        say!("There are no standing grants.")?;
    }
    Ok(())
}

pub fn show(store: &Store, approval: &Approval) -> anyhow::Result<()> {
    let card = &approval.card;
    let (records, progress) = (
        store.on_record(approval)?,
        store.progress(&card.decision_id)?,
    );
    say!(
        "{}  {}  ({} risk; {} for {})",
        card.decision_id,
        card.action,
        card.risk,
        approval.agent,
        card.subject
    )?;
    let reader = Reader::named(&user(), card);
    section(
        "Why",
        wording::why(card, reader).into_iter().map(|it| it.sentence),
    )?;
    section("Take care", wording::warnings(card, &records, &progress))?;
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
            .zip(&records)
            .map(|(target, record)| {
                let facts = [vec![origin(target, reader)], wording::on_record(record)].concat();
                format!("{} {}: {}", target.kind, value(target), facts.join("; "))
            }),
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
