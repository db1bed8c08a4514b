//! What `init` tells the user. It shows the names of variables, never their values.

use std::io::Result;

use super::adopt::recognised;
use super::survey::{Candidate, Places, Survey};
use crate::terminal::say;

pub fn findings(places: &Places, survey: &Survey) -> Result<()> {
    match survey.guarded {
        0 => {}
        1 => say!("1 client entry goes through Sluicegate already.")?,
        count => say!("{count} client entries go through Sluicegate already.")?,
    }
    match survey.candidates.len() {
        0 if survey.guarded > 0 => return say!("There is no other MCP server to guard."),
        0 => {
            say!(
                "Found no MCP server to guard, here or in the files of Claude Desktop, Claude Code,"
            )?;
            return say!(
                "Cursor, VS Code, Copilot, Codex, Gemini CLI, Pi, OpenCode or OpenClaw. Add one to a client, and run this again."
            );
        }
        1 => say!("Found 1 MCP server to guard.")?,
        count => say!("Found {count} MCP servers to guard.")?,
    }
    say!(
        "A guarded server's command or address moves to {}.",
        places.show(places.config)
    )?;
    say!("Its entry in the client keeps its name and settings, and starts this instead:")?;
    say!(
        "  {} --config ... mcp --client CLIENT --server NAME",
        places.program.display()
    )
}

pub fn candidate(places: &Places, candidate: &Candidate) -> Result<()> {
    let launch = &candidate.launch;
    let words = std::iter::once(&launch.command).chain(&launch.args);
    let quoted = |word: &String| {
        if word.is_empty() || word.contains([' ', '"']) {
            format!("{word:?}")
        } else {
            word.clone()
        }
    };
    say!()?;
    say!("{}", candidate.name)?;
    match &launch.url {
        Some(url) => say!("  at    {url}")?,
        None => say!(
            "  runs  {}",
            words.map(quoted).collect::<Vec<_>>().join(" ")
        )?,
    }
    if !launch.headers.is_empty() {
        let names: Vec<&str> = launch.headers.keys().map(String::as_str).collect();
        say!("  sends {}", names.join(", "))?;
    }
    if !launch.env.is_empty() {
        say!(
            "  env   {}",
            launch
                .env
                .keys()
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join(", ")
        )?;
    }
    if let Some(cwd) = &launch.cwd {
        say!("  in    {}", places.show(cwd.as_ref()))?;
    }
    for usage in &candidate.uses {
        let location = &usage.entry.location;
        say!(
            "  for   {} ({})",
            location.client.title(),
            places.show(&location.file)
        )?;
    }
    if candidate.is_from_project {
        say!("  The rewired entry holds paths of this machine, so do not commit it.")?;
    }
    Ok(())
}

/// Where the server's contracts would come from, as far as is known without starting it.
pub fn outlook(candidate: &Candidate) -> Result<()> {
    match recognised(&candidate.launch) {
        _ if candidate.is_in_config => {
            say!("  The config has this server already, and keeps its contracts.")
        }
        Some(known) => say!("  Its contracts would come from the `{}` pack.", known.pack),
        None => say!("  Its contracts would be drafted from its tools, for you to confirm."),
    }
}

pub fn limits(unguarded: &[String]) -> Result<()> {
    say!()?;
    say!("Not guarded:")?;
    unguarded.iter().try_for_each(|what| say!("  - {what}"))?;
    say!(
        "  - the built-in tools of a client with no hooks, such as the shell, file edits and web access"
    )?;
    say!("  - servers that come from a client's plugins or connectors, or that you add later")?;
    say!(
        "An agent with an unconfined shell under your OS user could run `sluicegate approve` itself."
    )
}
