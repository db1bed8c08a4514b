//! Drafts one server's part of `sluicegate.toml`, from its command line and its live tools.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use sluicegate_core::{LaunchError, pack};
use sluicegate_monitor::PinnedServer;
use sluicegate_runtime::Context;
use toml_edit::{Array, InlineTable, Table, value};

use super::recognise::{CONFINABLE, Recognised, dialect, recognise, recognise_remote};
use super::survey::Candidate;
use super::translate::Launch;
use crate::setup::draft::{Drafts, pack_file};
use crate::setup::inventory::{list_tools, parse};
use crate::setup::sign_in::{self, SignIn};
use crate::setup::text::config::with_tables;
use crate::terminal::{confirm, say};

pub struct Adoption {
    /// The whole config, with this server in it.
    pub text: String,
    /// `None` if the server could not be started.
    pub tools: Option<PinnedServer>,
    drafts: Drafts,
}

impl Adoption {
    /// Writes the pack file that `text` names.
    pub fn save_drafts(&self, context: &Context, server: &str) -> Result<()> {
        if !self.drafts.is_empty() {
            self.drafts.save(context, &pack_file(server))?;
        }
        parse(context, &self.text, BTreeMap::new()).map(drop)
    }
}

/// Starts the server, and shows what guarding it would mean. With `may_ask`, the user can sign in to it.
pub fn propose(
    context: &Context,
    text: &str,
    candidate: &Candidate,
    may_ask: bool,
) -> Result<Adoption> {
    let Candidate { name, launch, .. } = candidate;
    let add = |table| with_tables(text, &["servers"], [(name.as_str(), table)]);
    let variables: BTreeMap<_, _> = candidate
        .uses
        .iter()
        .rev()
        .flat_map(|usage| usage.variables.clone())
        .collect();
    // `npx` and `python -m` look for code in the current folder, which may be a stranger's project.
    let mut elsewhere = launch.clone();
    if launch.url.is_none() {
        elsewhere.cwd.get_or_insert_with(|| "~".into());
    }
    let policy = parse(context, &add(table(&elsewhere, None))?, variables)?;
    let mut listing = list_tools(context, &policy, name, None);
    let address = policy
        .servers()
        .get(name)
        .map(|it| it.address(|variable| policy.host().variable(variable)));
    // The client may have a login that the gateway lacks. Unless the user signs in, the entry is
    // left alone.
    if let (Err(cause), Some(Ok(Some(address)))) = (&listing, address) {
        ensure!(
            sign_in::is_offered(&address),
            "the gateway cannot use this remote server: {cause}"
        );
        ensure!(
            may_ask,
            "you must sign in to it; run `sluicegate init` at a terminal, without --yes"
        );
        ensure!(
            confirm("  The gateway needs a sign-in of its own. Sign in now?")?,
            "you did not sign in"
        );
        SignIn::default()
            .run(context, name, address)
            .map_err(|error| anyhow!("{error:#}"))?;
        listing = Ok(list_tools(context, &policy, name, None)?);
    }
    if let Err(cause) = &listing {
        show_failure(cause)?;
    }
    let tools = listing.ok();
    let mut uncovered = tools
        .as_ref()
        .map(|listing| listing.tools.clone())
        .unwrap_or_default();
    let count = uncovered.len();

    // A name on a command line can mislead, so the pack must also fit the tools.
    let known = recognised(launch).filter(|known| {
        let mut rest = uncovered.clone();
        let contracts = pack(known.pack).unwrap_or_default();
        rest.retain(|tool, _| !contracts.contains_key(tool));
        let fits = rest.len() * 2 <= count;
        if fits {
            uncovered = rest;
        }
        fits
    });
    match (&known, &tools) {
        (Some(known), Some(_)) => say!(
            "  The `{}` pack has contracts for {} of its {count} tools.",
            known.pack,
            count - uncovered.len()
        )?,
        (Some(known), None) => say!(
            "  The `{}` pack applies. Its tools will be pinned on first use.",
            known.pack
        )?,
        (None, Some(_)) => {}
        (None, None) => {
            say!(
                "  Its tools will be pinned on first use, and every call will ask until you then"
            )?;
            say!("  run `sluicegate tools classify {name}`.")?;
        }
    }
    let roots = known
        .as_ref()
        .map(|known| roots(launch, known))
        .unwrap_or_default();
    if !roots.is_empty() {
        let shown: Vec<&str> = roots
            .iter()
            .map(|root| {
                if root == "." {
                    "the folder that the client runs in"
                } else {
                    root
                }
            })
            .collect();
        say!("  It may write without asking in: {}", shown.join(", "))?;
    }
    let (drafts, file) = (Drafts::of(&uncovered), pack_file(name));
    drafts.show(&file)?;
    let mut entry = table(launch, known.as_ref());
    let shipped = known.as_ref().map(|it| it.pack);
    match (shipped, drafts.is_empty()) {
        (_, true) => {}
        (None, false) => entry["pack"] = value(file),
        (Some(shipped), false) => entry["pack"] = value(Array::from_iter([&file, shipped])),
    }
    if drafts.has_sql() || shipped == Some("dbhub") {
        // The address of the database may be in a variable.
        let started = policy
            .servers()
            .get(name)
            .and_then(|it| it.launch(|name| policy.host().variable(name)).ok());
        let settings =
            started.map(|it| [vec![it.command], it.args, it.env.into_values().collect()].concat());
        let described = tools
            .iter()
            .flat_map(|it| it.tools.values())
            .map(|it| it["description"].to_string());
        match dialect(settings.into_iter().flatten()).or_else(|| dialect(described)) {
            Some(dialect) => {
                entry["sql_dialect"] = value(dialect);
                say!("  Its SQL is read as `{dialect}`, so that queries do not ask.")?;
            }
            None => {
                say!("  All of its SQL will ask, until you give it a `sql_dialect` in the config.")?
            }
        }
    }
    if shipped.is_some_and(|it| CONFINABLE.contains(&it)) && cfg!(unix) {
        say!(
            "  It runs code and writes files as you. To confine it, give it a `sandbox`: see docs/sandbox.md and docs/browsers.md."
        )?;
    }
    Ok(Adoption {
        text: add(entry)?,
        tools,
        drafts,
    })
}

pub fn recognised(launch: &Launch) -> Option<Recognised> {
    if let Some(url) = &launch.url {
        return recognise_remote(url);
    }
    recognise(&[std::slice::from_ref(&launch.command), &launch.args].concat())
}

fn show_failure(cause: &anyhow::Error) -> Result<()> {
    if let Some(LaunchError::Unset(variable)) = cause.downcast_ref() {
        say!(
            "  It was not started: only the client knows `{variable}`, as with ${{input:...}} or a"
        )?;
        return Ok(say!("  variable that is not set in this shell.")?);
    }
    format!("  It did not start: {cause}")
        .lines()
        .try_for_each(|line| say!("{line}"))?;
    Ok(say!(
        "  Behind the gateway a server gets only the variables that its entry's `env` names."
    )?)
}

/// The folders of the command line, as seen from where the server starts.
fn roots(launch: &Launch, known: &Recognised) -> Vec<String> {
    let start = launch.cwd.as_deref();
    let locate = |folder: &String| match start {
        Some(start) if !folder.starts_with(['~', '$']) => Path::new(start)
            .join(folder)
            .components()
            .collect::<std::path::PathBuf>()
            .to_string_lossy()
            .into(),
        _ => folder.clone(),
    };
    known.folders.iter().map(locate).collect()
}

fn table(launch: &Launch, known: Option<&Recognised>) -> Table {
    let mut table = Table::new();
    match &launch.url {
        Some(url) => table["url"] = value(url),
        None => table["command"] = value(&launch.command),
    }
    if !launch.headers.is_empty() {
        table["headers"] = value(launch.headers.iter().collect::<InlineTable>());
    }
    if !launch.args.is_empty() {
        table["args"] = value(launch.args.iter().collect::<Array>());
    }
    if !launch.env.is_empty() {
        table["env"] = value(launch.env.iter().collect::<InlineTable>());
    }
    let pack = known.map(|known| known.pack.to_owned());
    for (key, text) in [
        ("cwd", &launch.cwd),
        ("timeout", &launch.timeout),
        ("startup_timeout", &launch.startup_timeout),
        ("pack", &pack),
    ] {
        if let Some(text) = text {
            table[key] = value(text);
        }
    }
    if let Some(roots) = known
        .map(|known| roots(launch, known))
        .filter(|roots| !roots.is_empty())
    {
        table["roots"] = value(roots.iter().collect::<Array>());
    }
    table
}
