//! The steps that every file change goes through besides the guard: the check of held paths, and git's undo journal.

use std::fs;
use std::path::Path;

use rustix::io::Errno;

use super::Broker;
use super::call::Call;
use super::journal::{Change, Journal};
use crate::layout::guard::{Kind, Refusal};
use crate::platform::plan::messages::Question;
use crate::platform::system::machine;
use crate::{Finished, GitChange, Refused};

/// The names in a git folder that decide what its refs are.
const HOLD_REFS: [&str; 8] = [
    "HEAD",
    "config",
    "logs",
    "objects",
    "packed-refs",
    "refs",
    "reftable",
    "worktrees",
];

impl Broker<'_> {
    /// The last step before an allowed change: announces it to the caller if needed, and records it in git's journal.
    pub(super) fn prepare(
        &mut self,
        call: &Call,
        path: &Path,
        change: Change,
    ) -> Result<(), Errno> {
        if !self.guard.is_in_writable_folder(path) {
            if let Some(meant) = self.plan.layout.seems_to_change(path) {
                self.outside.report(Refused::KeptInside(meant));
            }
            return Ok(());
        }
        let is_object = self
            .begin(path)?
            .is_some_and(|inside| inside.parent().is_some_and(|up| up.starts_with("objects")));
        match self.journal_of(call) {
            Some(journal) if journal.is_undone => return Err(Errno::ROFS),
            // A new object harms nothing, and another command may already count on it.
            Some(journal) if !is_object => journal.note(path, change),
            _ => {}
        }
        Ok(())
    }

    /// Tells the caller before the first change in a git folder. Returns `path` relative to that folder, if it lies in
    /// one.
    pub(super) fn begin<'p>(&mut self, path: &'p Path) -> Result<Option<&'p Path>, Errno> {
        let Some(repository) = self
            .plan
            .layout
            .repository_around(path)
            .filter(|_| self.guard.is_in_writable_folder(path))
        else {
            return Ok(None);
        };
        let inside = path.strip_prefix(repository).unwrap_or(path);
        // `git status` refreshes the index, which says nothing about what a branch holds.
        let is_index = inside == Path::new("index") || inside == Path::new("index.lock");
        // A submodule may be a project of its own, now or later.
        let submodules = path.ancestors().take_while(|above| *above != repository);
        let submodules = submodules
            .filter(|_| inside.starts_with("modules") || inside.starts_with("worktrees"))
            .filter(|above| HOLD_REFS.iter().any(|name| above.ends_with(name)))
            .filter_map(Path::parent)
            .filter(|folder| folder.iter().any(|name| name == "modules"));
        for folder in submodules.chain([repository]).filter(|_| !is_index) {
            if !self.begun.iter().any(|begun| begun == folder) {
                self.outside
                    .ask(&Question::Git(GitChange::Begin(folder.to_owned())))
                    .ok_or(Errno::ROFS)?;
                self.begun.push(folder.to_owned());
            }
        }
        Ok(Some(inside))
    }

    /// Reports the refusal. If git is refused a protected file, everything that the git command changed is rolled back.
    pub(super) fn refuse(&mut self, call: &Call, refusal: Refusal) -> Errno {
        match refusal {
            Refusal::NotGranted(path) if path.starts_with(&self.plan.layout.own) => {
                self.outside.report(Refused::Settings)
            }
            Refusal::NotGranted(path) => {
                let path = self.plan.layout.to_real_home(&path);
                self.outside.report(Refused::ReadOnly(path))
            }
            Refusal::Protected(path) => {
                match self.journal_of(call).map(|journal| journal.command) {
                    Some(command) => self.undo(command, &path),
                    None => self.outside.report(Refused::Protected(path)),
                }
            }
        }
        Errno::ROFS
    }

    pub(super) fn enforce(
        &mut self,
        call: &Call,
        verdict: Result<(), Refusal>,
    ) -> Result<(), Errno> {
        verdict.map_err(|refusal| self.refuse(call, refusal))
    }

    pub(super) fn undo(&mut self, command: i32, refused: &Path) {
        let mut open = self.journals.iter();
        let Some(at) = open.position(|journal| journal.command == command && !journal.is_undone)
        else {
            return;
        };
        self.staged.retain(|staged| staged.command != command);
        let mut journal = self.journals.swap_remove(at);
        let held = self.outside.held();
        let is_held = |path: &Path| held.as_ref().is_none_or(|held| held.contains(path));
        let is_whole = journal.undo(is_held, |path, is_folder| {
            (is_folder || self.guard.check(path, Kind::Other).is_ok())
                && self.check_becomes_git_folder(path).is_ok()
        });
        self.journals.push(journal);
        self.has_undone = true;
        self.outside.report(Refused::Undone {
            path: refused.to_owned(),
            is_whole,
        });
    }

    /// Drops the journals of git commands that have ended, first rolling back any that left a protected file half
    /// written.
    pub(super) fn clear_journals(&mut self) {
        let ended: Vec<i32> = self
            .journals
            .iter()
            .filter(|it| it.has_ended())
            .map(|it| it.command)
            .collect();
        while let Some(at) = self
            .staged
            .iter()
            .position(|staged| ended.contains(&staged.command))
        {
            let staged = self.staged.swap_remove(at);
            self.undo(staged.command, &staged.path);
        }
        self.journals
            .retain(|journal| !ended.contains(&journal.command));
    }

    pub fn settle(&mut self, finished: &mut Finished) {
        if !self.journals.is_empty() && self.outside.lock().is_ok() {
            self.clear_journals();
            self.outside.unlock();
        }
        finished.code = finished.code.max(self.has_undone.into());
    }

    /// The journal of the git command that made `call`, or `None` if git did not make it. Any program can pose as git,
    /// but gains only what git may do.
    pub(super) fn journal_of(&mut self, call: &Call) -> Option<&mut Journal> {
        let is_git = |pid: &i32| {
            fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|program| program.ends_with("git"))
        };
        let command = *call.git_command.get_or_init(|| {
            let caller = call.is_git().then(|| call.process().ok())?;
            let own = rustix::process::getpid().as_raw_pid();
            let ancestors = std::iter::successors(caller, |&pid| {
                machine::parent(pid).filter(|pid| *pid != own)
            });
            ancestors.filter(is_git).last()
        });
        let command = command?;
        let is_current = |journal: &Journal| journal.command == command && !journal.has_ended();
        if !self.journals.iter().any(is_current) {
            self.clear_journals();
            self.journals.push(Journal::new(command)?);
        }
        self.journals
            .iter_mut()
            .find(|journal| journal.command == command)
    }

    /// Refuses the change if a held path resolves through `path`. Call it before a symlink or folder is put there, or a
    /// symlink is removed.
    pub(super) fn check_holds(&mut self, path: &Path) -> Result<(), Errno> {
        let outside = self.plan.layout.outside(path);
        if self.outside.is_held(|step| step == outside) {
            self.outside.report(Refused::Held(path.to_owned()));
            return Err(Errno::BUSY);
        }
        Ok(())
    }
}
