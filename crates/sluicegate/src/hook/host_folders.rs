//! The folders outside the project that the agent's own program gives its model access to.

use std::path::{Path, PathBuf};

use sluicegate_core::{Agent, Host, agent_folders, is_private};

use super::claude_rules;

/// The folders that hold skills, relative to `~/.agents` and to each agent's own folder.
const SKILLS: [&str; 3] = ["skills", "plugins/cache", "plugins/marketplaces"];

/// Claude Code's `additionalDirectories`, those of its `--add-dir`, and its scratch pad.
pub fn writable(agent: Agent, host: &Host, root: &Path) -> Vec<PathBuf> {
    if agent != Agent::ClaudeCode {
        return Vec::new();
    }
    let layers = claude_rules::layers(host, root).unwrap_or_default();
    let listed = layers
        .iter()
        .filter_map(|layer| layer["permissions"]["additionalDirectories"].as_array())
        .flatten();
    let line = host
        .variable("CLAUDE_PID")
        .and_then(|pid| std::fs::read_to_string(format!("/proc/{pid}/cmdline")).ok());
    let line = line.unwrap_or_default();
    let options = line
        .split("\0--")
        .filter_map(|option| option.strip_prefix("add-dir")?.get(1..));
    let added = options.flat_map(|values| {
        values
            .split('\0')
            .take_while(|word| !word.is_empty() && !word.starts_with('-'))
    });

    let start = host
        .variable("CLAUDE_PROJECT_DIR")
        .map_or(root.to_owned(), PathBuf::from);
    let locate = |text: &str| {
        Path::new(text)
            .strip_prefix("~")
            .map_or(start.join(text), |below| host.home.join(below))
    };
    let named = listed
        .filter_map(|folder| folder.as_str())
        .chain(added)
        .map(locate);
    let is_planted = |folder: &PathBuf| {
        folder.ancestors().any(|step| {
            step.is_symlink()
                && step
                    .parent()
                    .and_then(|up| up.canonicalize().ok())
                    .is_some_and(|up| up.starts_with(root))
        })
    };
    let real = named
        .chain(session_folder(host).map(|own| own.join("scratchpad")))
        .filter(|it| !is_planted(it))
        .flat_map(|folder| folder.canonicalize());
    // A project's settings may be a stranger's.
    let is_fit = |folder: &PathBuf| {
        !is_private(folder, &host.home)
            && folder != Path::new("/tmp")
            && !host.protected.iter().any(|own| own.starts_with(folder))
    };
    real.filter(is_fit).collect()
}

/// The user's skills, whose scripts the model is told to run, and the files in which Claude Code saves output.
pub fn readable(agent: Agent, host: &Host) -> Vec<PathBuf> {
    let own = agent_folders(host).chain([host.home.join(".agents")]);
    let mut folders: Vec<PathBuf> = own
        .flat_map(|folder| SKILLS.map(|name| folder.join(name)))
        .filter(|it| it.is_dir())
        .collect();
    let skills = folders
        .iter()
        .flat_map(|folder| folder.read_dir())
        .flatten()
        .flatten()
        .map(|skill| skill.path());
    let linked: Vec<PathBuf> = skills.filter(|skill| skill.is_symlink()).collect();
    folders.extend(linked);
    if agent == Agent::ClaudeCode
        && let Some((own, session)) = agent_folders(host).next().zip(session_folder(host))
    {
        // The output of its background commands, and results that were too long to show.
        let names: Vec<_> = session.iter().rev().take(2).collect();
        folders.push(
            names
                .iter()
                .rev()
                .fold(own.join("projects"), |path, name| path.join(name))
                .join("tool-results"),
        );
        folders.push(session.join("tasks"));
    }
    folders
}

fn session_folder(host: &Host) -> Option<PathBuf> {
    Some(
        Path::new(&host.variable("CLAUDE_CODE_CHILD_NOTES_DIR")?)
            .parent()?
            .to_owned(),
    )
}
