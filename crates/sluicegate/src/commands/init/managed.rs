//! `init --managed`: an administrator hooks up the coding agents of every user of a machine.

use std::fs;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};

use super::{Init, complain};
use crate::setup::clients::Client;
use crate::setup::clients::change::Change;
use crate::setup::hooks::managed::{self, below};
use crate::setup::journal::Journal;
use crate::setup::program::{MANAGED_FOLDER, Program, open_to_users, resolved, set_mode};
use crate::terminal::{confirm, say};

/// The folder that stands for `/`. It is the current folder too, and the journal holds paths below it, so that
/// `--undo` works on whichever machine the files are shipped to.
struct Root {
    path: PathBuf,
    is_this_machine: bool,
}

impl Init {
    pub(super) fn manage(&self) -> Result<bool> {
        ensure!(
            cfg!(unix),
            "managed settings can be written only on Linux and macOS"
        );
        let path = self.root.as_deref().unwrap_or(Path::new("/"));
        let path = path
            .canonicalize()
            .with_context(|| format!("cannot use {}; name a folder that exists", path.display()))?;
        std::env::set_current_dir(&path)?;
        let root = Root {
            is_this_machine: path.parent().is_none(),
            path,
        };
        let done = Journal::open(&inside(MANAGED_FOLDER)).and_then(|mut journal| match self.undo {
            true => self.unmanage(&root, &mut journal),
            false => self.write_managed(&root, &mut journal),
        });
        done.map_err(|error| {
            let cause = error.root_cause().downcast_ref::<io::Error>();
            match cause.is_some_and(|it| it.kind() == io::ErrorKind::PermissionDenied) {
                true => anyhow::anyhow!(
                    "{error:#}\nhint: run this as root, or write under another folder with --root"
                ),
                false => error,
            }
        })
    }

    fn write_managed(&self, root: &Root, journal: &mut Journal) -> Result<bool> {
        let program = Program::managed(&inside(MANAGED_FOLDER));
        let (mut went_well, mut files) = (true, Vec::<(PathBuf, Vec<Change>)>::new());
        root.check(&program.file)?;
        say!(
            "The hooks start a copy of this program, {}.",
            root.show(&program.file)
        )?;
        for agent in &managed::ALL {
            let (title, folder) = (agent.client.title(), inside(agent.folder()));
            let plan = agent.plan(Path::new(""), self.host_prompts.map(|stay| !stay));
            let checked = plan.and_then(|plan| {
                root.check(&folder)?;
                plan.iter().try_for_each(|(file, _)| root.check(file))?;
                Ok(plan)
            });
            match checked {
                Ok(plan) if plan.is_empty() => say!("  {title} has them already.")?,
                Ok(plan) => {
                    let names: Vec<_> = plan.iter().map(|(file, _)| root.show(file)).collect();
                    say!("  {title}: {}", names.join(", "))?;
                    files.extend(plan);
                }
                Err(error) => {
                    let folder = root.show(&folder);
                    complain(&format!(
                        "cannot add {title}'s hooks in {folder}: {error:#}"
                    ))?;
                    went_well = false;
                }
            }
        }
        for title in managed::NONE.map(Client::title) {
            say!("  {title} has no managed settings. Only a user's own `init` hooks it up.")?;
        }
        if self.dry_run {
            return Ok(went_well);
        }
        ensure!(
            self.yes || io::stdin().is_terminal(),
            "there is no terminal to ask on, so nothing was changed\nhint: run this at a terminal, or pass --yes"
        );
        if !(self.yes || confirm("Write these, for every user?")?) {
            return Ok(went_well);
        }
        // What the settings start comes first.
        make_folders(&program.file)?;
        program.install(root.is_this_machine)?;
        set_mode(&program.source_file(), 0o644)?;
        for (file, text) in managed::ALL.iter().filter_map(|agent| agent.script()) {
            let file = inside(file);
            if !fs::read_to_string(&file).is_ok_and(|found| found == text) {
                journal.add_extension(&file, &text)?;
            }
            set_mode(&file, 0o755)?;
        }
        for (file, changes) in files {
            let is_new = !file.try_exists()?;
            make_folders(&file)?;
            journal.apply(&file, changes)?;
            if is_new {
                set_mode(&file, 0o644)?;
            }
        }
        if !root.is_this_machine {
            say!(
                "Ship all that is below {} to `/`, owned by root and with these modes.",
                root.path.display()
            )?;
        }
        say!(
            "Done. Users must restart their agents, and `sluicegate doctor` shows them what holds."
        )?;
        say!("Gemini CLI runs no hooks in a folder that its user has not trusted.")?;
        say!("Cursor's hooks follow its docs, and have not been tried with Cursor itself.")?;
        say!("To guard MCP servers too, each user runs `sluicegate init`.")?;
        Ok(went_well)
    }

    fn unmanage(&self, root: &Root, journal: &mut Journal) -> Result<bool> {
        if journal.records.is_empty() {
            say!("Nothing to undo.")?;
            return Ok(true);
        }
        let went_well = self.restore(journal, |file| root.show(file))?;
        if went_well && !self.dry_run {
            // Without this file, each user's `init` goes back to a copy of their own.
            let program = Program::managed(&inside(MANAGED_FOLDER));
            fs::remove_file(program.source_file()).ok();
            say!(
                "{} was kept, since users' own hooks and entries start it until they run `sluicegate init` again.",
                root.show(&program.file)
            )?;
        }
        Ok(went_well)
    }
}

impl Root {
    fn show(&self, file: &Path) -> String {
        self.path.join(file).display().to_string()
    }

    /// Whoever can change the file, or a folder above it, can switch the guard off or run code as each user.
    fn check(&self, file: &Path) -> Result<()> {
        let file = self.path.join(file);
        ensure!(
            resolved(&file).starts_with(&self.path),
            "a link on the way to {} leads out of {}",
            file.display(),
            self.path.display()
        );
        if let Some(open) = open_to_users(&file).filter(|_| self.is_this_machine) {
            bail!(
                "others than root can change {}; give it to root, and take away their right to write",
                open.display()
            );
        }
        Ok(())
    }
}

fn inside(path: impl AsRef<Path>) -> PathBuf {
    below(Path::new(""), path.as_ref())
}

/// Makes the folders above `file` so that every user can enter them, whatever the umask.
fn make_folders(file: &Path) -> Result<()> {
    let is_missing = |it: &&Path| !it.as_os_str().is_empty() && !it.exists();
    let missing: Vec<&Path> = file.ancestors().skip(1).take_while(is_missing).collect();
    for folder in missing.into_iter().rev() {
        let made = fs::create_dir(folder).and_then(|()| set_mode(folder, 0o755));
        made.with_context(|| format!("cannot make {}", folder.display()))?;
    }
    Ok(())
}
