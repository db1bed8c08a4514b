//! `allow`: lists and changes the settings of the current folder's project.

mod checks;
mod setting;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{Args, FromArgMatches, Subcommand};
use serde_json::json;
use sluicegate_core::{Host, Policy, ProjectSettings};
use sluicegate_runtime::Context;
use sluicegate_runtime::files::replace_unchanged;

use self::setting::Setting;
use crate::hook::survey;
use crate::setup::text::config::edited;
use crate::terminal::{confirm, say, say_json};

#[derive(Args)]
pub struct Allow {
    /// Leave it out to list what this project is allowed
    #[command(subcommand)]
    wanted: Option<Wanted>,
    /// Take it back instead
    #[arg(long, global = true)]
    remove: bool,
    /// Do not ask for confirmation
    #[arg(long, short, global = true)]
    yes: bool,
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Subcommand)]
enum Wanted {
    /// Let commands connect to a port of this machine
    Port {
        #[arg(value_parser = clap::value_parser!(u16).range(1..))]
        number: u16,
    },
    /// Let commands and file tools read and change a folder
    Folder { path: PathBuf },
    /// Pass a variable on to commands
    Variable { name: String },
    /// Let a program run outside the sandbox, with your logins
    Program {
        name: String,
        /// Allow only this subcommand
        subcommand: Vec<String>,
    },
}

impl Allow {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        // Read first, so that a later save is noticed. Loading the policy says why it cannot be read.
        let before = std::fs::read_to_string(&context.config);
        let mut policy = context.policy()?;
        policy.protect(std::env::current_exe()?);
        let (before, host) = (before?, policy.host());
        let root = survey::project(&host.folder, &host.home, None).root;
        let present = Setting::all(policy.project(&root));
        let Some(wanted) = self.wanted else {
            if self.remove {
                bail!("say what to take back, as in `sluicegate allow port 5432 --remove`");
            }
            list(&policy, &root, self.json)?;
            return Ok(ExitCode::SUCCESS);
        };
        if self.remove {
            let Some(setting) = present.iter().find(|it| wanted.names(it, host)) else {
                bail!(
                    "that is not allowed for {}; `sluicegate allow` lists what is",
                    root.display()
                );
            };
            let after = edited(&before, |top| setting.remove(top, &root, host))?;
            let after = checked(context, host, after)?;
            replace_unchanged(&context.config, Some(&before), &after)?;
            say!("Took back {setting} for {}.", root.display())?;
            return Ok(ExitCode::SUCCESS);
        }
        let setting = wanted.checked(&policy, &root)?;
        if present.contains(&setting) {
            say!("{} already has {setting}.", root.display())?;
            return Ok(ExitCode::SUCCESS);
        }
        let after = edited(&before, |top| setting.add(top, &root, host))?;
        let after = checked(context, host, after)?;
        let meaning = format!("coding agents in {} {}", root.display(), setting.meaning());
        if !self.yes && !confirm(&format!("Let {meaning}?"))? {
            say!("Nothing was changed.")?;
            return Ok(ExitCode::FAILURE);
        }
        replace_unchanged(&context.config, Some(&before), &after)?;
        say!("The config now lets {meaning}. `--remove` takes that back.")?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Whether the project at `root` has the setting that these arguments of `allow` would add.
pub fn is_present(arguments: &[String], policy: &Policy, root: &Path) -> bool {
    let parser = Wanted::augment_subcommands(clap::Command::new("allow").no_binary_name(true));
    let matches = parser.try_get_matches_from(arguments);
    let wanted = matches.and_then(|it| Wanted::from_arg_matches(&it));
    let present = Setting::all(policy.project(root));
    wanted.is_ok_and(|wanted| present.iter().any(|it| wanted.names(it, policy.host())))
}

fn list(policy: &Policy, root: &Path, as_json: bool) -> Result<()> {
    let settings = policy.project(root);
    if as_json {
        let programs = settings.programs.iter();
        let programs = programs.map(|(path, words)| ProjectSettings::write_program(path, words));
        return say_json(&json!({
            "project": root.to_string_lossy(),
            "ports": settings.ports,
            "folders": Vec::from_iter(settings.folders.iter().map(|it| it.to_string_lossy())),
            "variables": settings.variables,
            "programs": Vec::from_iter(programs),
        }));
    }
    let all = Setting::all(settings);
    match all.is_empty() {
        true => say!("Nothing more is allowed for {}.", root.display())?,
        false => say!("Allowed for {}:", root.display())?,
    }
    Ok(all.iter().try_for_each(|setting| say!("  {setting}"))?)
}

/// Checks the new text before it is saved, since a config that does not load would block every agent.
fn checked(context: &Context, host: &Host, after: String) -> Result<String> {
    if let Err(problems) = sluicegate_monitor::parse_config(&context.config, &after, host.clone())
        && let Some(problem) = problems.first()
    {
        bail!("{}\nhint: {}", problem.message, problem.hint);
    }
    Ok(after)
}

impl Wanted {
    fn checked(self, policy: &Policy, root: &Path) -> Result<Setting> {
        Ok(match self {
            Self::Port { number } => Setting::Port(number),
            Self::Folder { path } => Setting::Folder(checks::folder(&path, policy, root)?),
            Self::Variable { name } => Setting::Variable(checks::variable(name)?),
            Self::Program { name, subcommand } => {
                // `allow program "gh pr"` means the same as without the quotes.
                let mut words = words_of(&name, &subcommand).into_iter();
                let name = words.next().unwrap_or_default();
                Setting::Program(checks::program(&name, policy, root)?, words.collect())
            }
        })
    }

    /// Whether this names `setting`. The path need not exist, so that a deleted folder can be removed.
    fn names(&self, setting: &Setting, host: &Host) -> bool {
        let is_at = |given: &Path, path: &Path| {
            let given = checks::locate(given, host);
            given.canonicalize().is_ok_and(|real| real == path)
                || ProjectSettings::read_path(&given.to_string_lossy(), host)
                    .is_some_and(|it| it == path)
        };
        match (self, setting) {
            (Self::Port { number }, Setting::Port(port)) => number == port,
            (Self::Folder { path }, Setting::Folder(folder)) => is_at(path, folder),
            (Self::Variable { name }, Setting::Variable(variable)) => name == variable,
            (Self::Program { name, subcommand }, Setting::Program(path, wanted)) => {
                words_of(name, subcommand)
                    .split_first()
                    .is_some_and(|(name, words)| {
                        let has_name = path.file_name().is_some_and(|it| it == name.as_str());
                        words == wanted && (has_name || is_at(Path::new(name), path))
                    })
            }
            _ => false,
        }
    }
}

fn words_of(name: &str, subcommand: &[String]) -> Vec<String> {
    let first = match name.contains(std::path::is_separator) {
        true => vec![name],
        false => name.split_whitespace().collect(),
    };
    first
        .into_iter()
        .map(str::to_owned)
        .chain(subcommand.iter().cloned())
        .collect()
}
