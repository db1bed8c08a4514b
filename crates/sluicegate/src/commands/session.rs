//! `session list`, `show`, `reset`, `stored` and `request`.

use std::process::ExitCode;

use anyhow::bail;
use clap::Subcommand;
use sluicegate_monitor::{SessionDetail, SessionId, SessionSummary, Speaker, Store};
use sluicegate_runtime::wording::in_tenant;
use sluicegate_runtime::{Context, user};

use super::request_tools::stated_tools;
use crate::terminal::{confirm, say, say_json};

#[derive(Subcommand)]
pub enum Session {
    /// List the sessions, the latest first
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show what a session has seen, and what it can vouch for
    Show {
        /// Needed only if there are several sessions
        id: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Forget what a session has seen. Do this only when its conversation has been cleared too
    Reset {
        /// Needed only if there are several sessions
        id: Option<String>,
        /// Do not ask for confirmation
        #[arg(long, short)]
        yes: bool,
    },
    /// List the files and memories that keep the label of a session that wrote to them
    Stored {
        /// Drop this place's label. Do this only once you have read what is stored there
        #[arg(long, value_name = "PLACE", conflicts_with = "json")]
        clear: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Say what you asked the agent for, which vouches the addresses, links and amounts in it
    Request {
        /// Your own words
        text: String,
        /// The effectful tools that it calls for, such as mail.send; any other asks. Empty for none
        #[arg(
            long,
            alias = "request-tools",
            value_name = "A,B",
            value_delimiter = ','
        )]
        tools: Option<Vec<String>>,
        /// Needed only if there are several sessions
        #[arg(long, value_name = "ID")]
        session: Option<String>,
    },
}

impl Session {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        let store = context.store()?;
        match self {
            Self::List { json: true } => say_json(&store.sessions()?)?,
            Self::List { json: false } => {
                let sessions = store.sessions()?;
                sessions
                    .iter()
                    .try_for_each(|session| say!("{}", headline(session)))?;
                if sessions.is_empty() {
                    say!("There are no sessions yet.")?;
                }
            }
            Self::Show { id, json: true } => say_json(&store.session(&choose(&store, id)?)?)?,
            Self::Show { id, json: false } => show(&store.session(&choose(&store, id)?)?)?,
            Self::Reset { id, yes } => {
                let id = choose(&store, id)?;
                say!("{}", headline(&store.session(&id)?.summary))?;
                if !yes
                    && !confirm(
                        "A model that still remembers what it read could then leak it. Reset?",
                    )?
                {
                    return Ok(ExitCode::FAILURE);
                }
                store.reset_session(&id, &user())?;
                say!("Reset. Its requests, vouched values, approvals and grants are gone too.")?;
            }
            Self::Stored {
                clear: Some(place), ..
            } => {
                store.clear_stored_label(&place, &user())?;
                say!("Cleared. Sessions that have already read it keep their label.")?;
            }
            Self::Stored { json: true, .. } => say_json(&store.stored_labels()?)?,
            Self::Stored { .. } => {
                let places = store.stored_labels()?;
                for stored in &places {
                    let (label, writer) = (stored.label, stored.session_id.as_str());
                    say!(
                        "{}  {}, {}  from {writer}",
                        stored.place,
                        label.trust,
                        label.secrecy
                    )?;
                }
                if places.is_empty() {
                    say!("Nothing keeps a label.")?;
                }
            }
            Self::Request {
                text,
                tools,
                session,
            } => {
                let (id, monitor) = (choose(&store, session)?, context.monitor()?);
                let tools = stated_tools(monitor.policy(), tools.as_deref())?;
                monitor.request(&id, Speaker::Operator, &text, tools, false)?;
                say!("Added to session {}.", id.as_str())?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn choose(store: &Store, id: Option<String>) -> anyhow::Result<SessionId> {
    if let Some(id) = id {
        return Ok(id.into());
    }
    match store.sessions()?.as_slice() {
        [only] => Ok(only.session_id.clone()),
        [] => bail!("there are no sessions yet; one begins when an agent first connects"),
        several => bail!(
            "there are {} sessions; name one of those that `sluicegate session list` shows",
            several.len()
        ),
    }
}

fn headline(session: &SessionSummary) -> String {
    let SessionSummary {
        principal, label, ..
    } = session;
    let (id, key) = (
        session.session_id.as_str(),
        session.key.as_deref().unwrap_or_default(),
    );
    format!(
        "{id}  {:.0}  {} for {}{}  {}, {}  {key}",
        session.active_at,
        principal.agent,
        principal.user,
        in_tenant(&principal.tenant),
        label.trust,
        label.secrecy
    )
}

fn show(session: &SessionDetail) -> std::io::Result<()> {
    say!("{}", headline(&session.summary))?;
    session
        .summary
        .customer
        .iter()
        .try_for_each(|customer| say!("Customer  {customer}"))?;
    session
        .requests
        .iter()
        .try_for_each(|request| say!("Request   {request}"))?;
    if let Some(tools) = &session.request_tools {
        say!(
            "Tools     {}",
            if tools.is_empty() {
                "none with an effect".into()
            } else {
                tools.join(", ")
            }
        )?;
    }
    (session.places.iter()).try_for_each(|place| say!("Has read  {place}"))?;
    session.sources.iter().try_for_each(|source| {
        say!(
            "Has seen  {} ({}, {})",
            source.name,
            source.label.trust,
            source.label.secrecy
        )
    })?;
    session
        .readers
        .iter()
        .flatten()
        .try_for_each(|reader| say!("Reader    {reader}"))?;
    session.vouched.iter().try_for_each(|record| {
        let name = record
            .name
            .as_ref()
            .map(|name| format!(" named {name:?}"))
            .unwrap_or_default();
        let bound = record
            .bound
            .as_ref()
            .map(|(amount, currency)| format!(" up to {amount}{currency}"))
            .unwrap_or_default();
        say!(
            "Record    {} {}{name}{bound} ({}, from {})",
            record.kind,
            record.value,
            record.standing,
            record.source
        )
    })
}
