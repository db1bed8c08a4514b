//! `sluicegate init`: puts the gateway between the user's clients and their MCP servers, and hooks
//! into coding agents.

mod adopt;
mod agents;
mod managed;
mod own;
mod recognise;
mod refresh;
mod show;
mod survey;
mod translate;
mod upgrade;

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result, ensure};
use sluicegate_core::visible;
use sluicegate_monitor::PinnedServer;
use sluicegate_runtime::Context;
use sluicegate_runtime::files;

use self::agents::Agents;
use self::refresh::Refresh;
use self::survey::{Candidate, Places, Survey};
use crate::setup::clients::change::Change;
use crate::setup::hooks::{self, settings_of_prefix};
use crate::setup::journal::Journal;
use crate::setup::program::Program;
use crate::setup::user_files::{self, NEW_CONFIG};
use crate::setup::{moved, pinned};
use crate::terminal::{confirm, say};

#[derive(clap::Args)]
pub struct Init {
    /// Guard every server in your own files, and every coding agent, without asking
    #[arg(long, short)]
    yes: bool,
    /// Start the commands in this project's files without asking
    #[arg(long, conflicts_with = "undo")]
    trust_project: bool,
    /// Guard only MCP servers, and add no hooks to coding agents
    #[arg(long, conflicts_with = "undo")]
    no_hooks: bool,
    /// Whether Claude Code itself still asks about commands that run in the sandbox [default: ask you, and with --yes no]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", conflicts_with_all = ["undo", "no_hooks"])]
    host_prompts: Option<bool>,
    #[command(flatten)]
    own: own::Own,
    /// Only show what would change; start nothing
    #[arg(long)]
    dry_run: bool,
    /// Connect the clients to their servers directly again, and take the hooks out
    #[arg(long)]
    undo: bool,
    /// As an administrator, put the hooks in the agents' managed settings, for every user
    #[arg(long, conflicts_with_all = ["no_hooks", "trust_project", "Own"])]
    managed: bool,
    /// With --managed, write below this folder in place of `/`, to ship the files to other machines
    #[arg(long, value_name = "FOLDER", requires = "managed")]
    root: Option<PathBuf>,
}

/// What the user has said yes to.
#[derive(Default)]
struct Agreed {
    config: String,
    /// `None` clears the pins of an earlier server of the same name.
    pins: BTreeMap<String, Option<PinnedServer>>,
    servers: Vec<String>,
    changes: BTreeMap<PathBuf, Vec<Change>>,
}

impl Init {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let went_well = match self.managed {
            true => self.manage()?,
            false => self.for_user(context)?,
        };
        Ok(if went_well {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }

    fn for_user(&self, context: &Context) -> Result<bool> {
        let home = std::env::home_dir().context("cannot find your home folder; set HOME")?;
        let (folder, program) = (std::env::current_dir()?, Program::of(&home));
        let places = Places {
            home: &home,
            folder: &folder,
            program: &program.file,
            config: &context.config,
            state: &context.state,
        };
        let mut journal = Journal::open(&context.state)?;
        match self.undo {
            true => self.take_back(&places, &mut journal),
            false => self.guard(context, &places, &program, &mut journal),
        }
    }

    fn guard(
        &self,
        context: &Context,
        places: &Places,
        program: &Program,
        journal: &mut Journal,
    ) -> Result<bool> {
        let existing = match context.config.try_exists()? {
            true => Some(
                context
                    .policy()
                    .and_then(|_| Ok(std::fs::read_to_string(&context.config)?))?,
            ),
            false => None,
        };
        context.pins().read()?;
        let mut agreed = Agreed {
            config: self
                .own
                .added_to(context, existing.as_deref().unwrap_or(NEW_CONFIG))?,
            ..Agreed::default()
        };
        let goes_ahead = !self.dry_run && (self.yes || io::stdin().is_terminal());
        let refresh = Refresh::survey(places, program, journal);
        let is_behind = refresh.has_work();
        let mut survey = Survey::take(places, &agreed.config, &refresh.moved)?;
        survey
            .unreadable
            .iter()
            .try_for_each(|problem| complain(&format!("cannot use {problem}")))?;
        let mut went_well = survey.unreadable.is_empty();
        show::findings(places, &survey)?;
        let mut agents = match self.no_hooks {
            true => Agents::default(),
            false => Agents::survey(context, places, self.host_prompts.map(|stay| !stay))?,
        };

        for candidate in &survey.candidates {
            show::candidate(places, candidate)?;
            if !goes_ahead {
                show::outlook(candidate)?;
            } else if let Err(reason) = self.offer(context, candidate, &mut agreed)? {
                say!("  Left as it is.")?;
                survey
                    .unguarded
                    .push(format!("`{}`: {reason}", candidate.name));
            }
        }
        if goes_ahead && !self.yes && !agreed.pins.is_empty() {
            own::ask(context, &mut agreed.config, &agreed.servers)?;
        }
        if goes_ahead {
            let is_needed = !agreed.changes.is_empty() || agents.has_work();
            went_well &= refresh.apply(places, journal, is_needed)?;
        } else {
            refresh.show(places)?;
        }
        let is_changed = agreed.config != existing.as_deref().unwrap_or(NEW_CONFIG);
        if goes_ahead && is_changed && agreed.pins.is_empty() {
            files::replace_unchanged(&context.config, existing.as_deref(), &agreed.config)?;
            say!("Wrote {}.", places.show(&context.config))?;
        }
        if !agreed.changes.is_empty() {
            went_well &= apply(context, places, journal, existing.as_deref(), agreed)?;
        }
        agents.show(places)?;
        if goes_ahead {
            agents.install(context, places, journal, self.yes)?;
            let is_hooked =
                |it: &hooks::Hookable| matches!(it.plan(context, places.program, None), Ok(None));
            if hooks::find(places.home).iter().any(is_hooked) {
                user_files::note(places.home, context)?;
            }
            if program.source_file().exists() {
                let [set, dropped] = pinned::note(&context.state)?;
                for name in set {
                    say!("Hooks and gateways keep {name} as it is now, until the next `init`.")?;
                }
                for name in dropped {
                    say!("Hooks and gateways no longer use {name}, which is not set now.")?;
                }
            }
        }
        agents.note_limits(context, places);
        survey.unguarded.append(&mut agents.unguarded);
        show::limits(&survey.unguarded)?;
        if existing.is_some() {
            // `--yes` does not cover this, since it could stop a program that nobody watches.
            upgrade::offer(context, goes_ahead && !self.yes)?;
        }
        ensure!(
            goes_ahead
                || self.dry_run
                || survey.candidates.is_empty() && !agents.has_work() && !is_behind,
            "there is no terminal to ask on, so nothing was changed\nhint: run this at a terminal, or pass --yes"
        );
        Ok(went_well && !agents.has_failed)
    }

    /// Asks about one server. The inner error says why it stays unguarded.
    fn offer(
        &self,
        context: &Context,
        candidate: &Candidate,
        agreed: &mut Agreed,
    ) -> Result<Result<(), String>> {
        let name = &candidate.name;
        let declined = || Ok(Err("you said no".to_owned()));
        if candidate.is_from_project && !self.trust_project {
            // `--yes` does not cover a project's command, which the user has not seen yet.
            if self.yes {
                return Ok(Err("it comes from this project; run `sluicegate init` at a terminal, or add --trust-project".into()));
            }
            say!(
                "  This command comes with the project, so anyone may have written it. The values of"
            )?;
            say!("  its variables are not shown here: read them in the file.")?;
            if !confirm("  Start it, to list its tools?")? {
                return declined();
            }
        }
        let is_new = !candidate.is_in_config && !agreed.servers.contains(name);
        let adoption = match is_new
            .then(|| adopt::propose(context, &agreed.config, candidate, !self.yes))
            .transpose()
        {
            Ok(adoption) => adoption,
            Err(error) if error.is::<io::Error>() => return Err(error),
            Err(error) => return Ok(Err(format!("{error:#}"))),
        };
        if !is_new {
            show::outlook(candidate)?;
        }
        if !(self.yes || confirm(&format!("  Guard `{name}`?"))?) {
            return declined();
        }
        if let Some(adoption) = adoption {
            adoption.save_drafts(context, name)?;
            agreed.config = adoption.text;
            agreed.pins.insert(name.clone(), adoption.tools);
        }
        agreed.servers.push(name.clone());
        for usage in &candidate.uses {
            agreed
                .changes
                .entry(usage.entry.location.file.clone())
                .or_default()
                .push(usage.change.clone());
        }
        Ok(Ok(()))
    }

    fn take_back(&self, places: &Places, journal: &mut Journal) -> Result<bool> {
        if journal.records.is_empty() {
            say!("Nothing to undo.")?;
            return Ok(true);
        }
        let Places {
            home,
            folder,
            config,
            program,
            ..
        } = *places;
        let stale = |journal: &Journal| moved::find(home, folder, journal, config, program);
        let before = stale(journal);
        let went_well = self.restore(journal, |file| places.show(file))?;
        // An entry that stays must not go back to a program that an upgrade has removed.
        for it in stale(journal) {
            let file = &it.entry.location.file;
            let is_it = |other: &moved::Moved| {
                other.entry.location.file == *file && other.entry.at == it.entry.at
            };
            if !went_well && !before.iter().any(is_it) {
                journal.apply(file, vec![it.change.clone()])?;
            }
        }
        if !self.dry_run {
            say!(
                "Restart these clients. {}, its pins, the audit log and {} were kept.",
                places.show(places.config),
                places.show(places.program)
            )?;
        }
        Ok(went_well)
    }

    fn restore(&self, journal: &mut Journal, show: impl Fn(&Path) -> String) -> Result<bool> {
        // The shell prefix goes last: Claude Code can run nothing while its settings name a missing
        // one.
        let mut records: Vec<_> = journal.records.iter_mut().rev().collect();
        records.sort_by_key(|record| settings_of_prefix(&record.file).is_some());
        let mut stuck = Vec::new();
        for record in records {
            if settings_of_prefix(&record.file).is_some_and(|file| stuck.contains(&file)) {
                continue;
            }
            let file = show(&record.file);
            if self.dry_run {
                match record.is_wholly_ours() {
                    true => say!("Would remove {file}")?,
                    false => say!("Would restore {file}")?,
                }
                continue;
            }
            let was_there = record.file.exists();
            match record.undo() {
                Ok(()) if record.file.exists() => say!("Restored {file}")?,
                Ok(()) if was_there => say!("Removed {file}")?,
                Ok(()) => {}
                Err(error) => {
                    stuck.push(record.file.clone());
                    complain(&format!("{file}: {error:#}"))?;
                }
            }
        }
        if self.dry_run {
            return Ok(true);
        }
        journal.records.retain(|record| !record.changes.is_empty());
        journal.save()?;
        Ok(journal.records.is_empty())
    }
}

/// The config and the pins come first, so that no client is pointed at a server that is not there.
fn apply(
    context: &Context,
    places: &Places,
    journal: &mut Journal,
    existing: Option<&str>,
    agreed: Agreed,
) -> Result<bool> {
    say!()?;
    if !agreed.pins.is_empty() {
        files::replace_unchanged(&context.config, existing, &agreed.config)?;
        context.pins().update(|lock| {
            for (server, tools) in agreed.pins {
                lock.servers.remove(&server);
                lock.servers.extend(tools.map(|tools| (server, tools)));
            }
        })?;
        say!(
            "Wrote {}, and sluicegate.lock beside it.",
            places.show(&context.config)
        )?;
    }
    let mut went_well = true;
    for (file, changes) in agreed.changes {
        match journal.apply(&file, changes) {
            Ok(backup) => say!(
                "Rewired {} (backup: {})",
                places.show(&file),
                places.show(&backup)
            )?,
            Err(error) => {
                complain(&format!(
                    "{} was not rewired: {error:#}",
                    places.show(&file)
                ))?;
                went_well = false;
            }
        }
    }
    say!("Restart these clients. When a call is held, `sluicegate approvals` shows it.")?;
    say!("To go back, run `sluicegate init --undo`.")?;
    Ok(went_well)
}

fn complain(problem: &str) -> io::Result<()> {
    writeln!(io::stderr(), "error: {}", visible(problem))
}
