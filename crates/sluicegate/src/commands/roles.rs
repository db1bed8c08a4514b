//! `roles list`, `add` and `remove`.

use std::process::ExitCode;

use anyhow::bail;
use clap::{Args, Subcommand};
use jiff::Timestamp;
use sluicegate_monitor::Assignment;
use sluicegate_runtime::{Context, user};

use crate::terminal::{say, say_json};

#[derive(Subcommand)]
pub enum Roles {
    /// List who holds which role
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Give a user a role
    Add {
        #[command(flatten)]
        which: Which,
        /// When it ends: a date, a time with its offset, or a length such as 8h
        #[arg(long, value_name = "WHEN", value_parser = moment)]
        until: Option<Timestamp>,
    },
    /// Take a role away, also from open sessions and approved calls
    Remove {
        #[command(flatten)]
        which: Which,
    },
}

#[derive(Args)]
pub struct Which {
    /// The user's name, as sessions and approvals give it
    user: String,
    /// A name under [roles] in the config
    role: String,
    /// The tenant in which the role counts
    #[arg(long, value_name = "NAME", default_value = "default")]
    tenant: String,
}

impl Roles {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        let store = context.store()?;
        match self {
            Self::List { json: true } => say_json(&store.roles()?)?,
            Self::List { json: false } => list(&store.roles()?)?,
            Self::Add { which, until } => {
                check_defined(context, &which.role)?;
                let mut assignment = Assignment::new(which.tenant, which.user, which.role);
                assignment.ends_at = until;
                store.add_role(&assignment, &user())?;
                list(&[assignment])?;
            }
            Self::Remove { which } => {
                let assignment = Assignment::new(which.tenant, which.user, which.role);
                let was_assigned = store.remove_role(&assignment, &user())?;
                let Assignment {
                    tenant, user, role, ..
                } = assignment;
                match was_assigned {
                    true => say!("{user} no longer holds {role} in {tenant}.")?,
                    false => say!(
                        "{role} was not assigned to {user} in {tenant}; check the names with `sluicegate roles list`. If a host states it for them, it no longer counts."
                    )?,
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Checks the role's name, but only if the config loads: roles live in the state, and need no config.
fn check_defined(context: &Context, role: &str) -> anyhow::Result<()> {
    let Ok(policy) = context.policy() else {
        return Ok(());
    };
    let defined: Vec<&str> = policy.role_names().collect();
    if !defined.is_empty() && !defined.contains(&role) {
        bail!(
            "{} has no table `[roles.{role}]`\nhint: its roles are `{}`",
            context.config.display(),
            defined.join("`, `")
        );
    }
    Ok(())
}

fn list(assignments: &[Assignment]) -> std::io::Result<()> {
    for Assignment {
        tenant,
        user,
        role,
        ends_at,
        ..
    } in assignments
    {
        let standing = match ends_at {
            None => String::new(),
            Some(end) if *end > Timestamp::now() => format!("  until {end:.0}"),
            Some(_) => "  (ended)".to_owned(),
        };
        say!("{tenant}  {user}  {role}{standing}")?;
    }
    if assignments.is_empty() {
        say!("Nobody has been given a role. `sluicegate roles add USER ROLE` does that.")?;
    }
    Ok(())
}

/// A date, a time, or a length of time from now.
pub fn moment(text: &str) -> Result<Timestamp, String> {
    // Lower case, since the parser would read `M` as a month and not a minute.
    let span = humantime::parse_duration(&text.to_lowercase()).ok();
    match span.and_then(|span| Timestamp::now().checked_add(span).ok()) {
        Some(end) => Ok(end),
        None => sluicegate_core::parse_moment(text)
            .map_err(|hint| format!("{hint}, or a length such as 8h")),
    }
}
