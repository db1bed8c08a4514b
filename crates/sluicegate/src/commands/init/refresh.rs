//! The part of `init` that upgrades: it renews the copy of the program, and points earlier entries at it.

use std::collections::BTreeMap;

use anyhow::Result;

use super::complain;
use super::survey::Places;
use crate::setup::journal::Journal;
use crate::setup::moved::{self, Moved};
use crate::setup::program::Program;
use crate::terminal::say;

pub struct Refresh<'a> {
    program: &'a Program,
    /// Something may start the copy already.
    is_in_use: bool,
    is_current: bool,
    pub moved: Vec<Moved>,
}

impl<'a> Refresh<'a> {
    pub fn survey(places: &Places, program: &'a Program, journal: &Journal) -> Self {
        let Places {
            home,
            folder,
            config,
            ..
        } = places;
        let moved = moved::find(home, folder, journal, config, &program.file);
        Self {
            program,
            is_in_use: !moved.is_empty()
                || !journal.records.is_empty()
                || program.source_file().exists(),
            is_current: program.is_current(),
            moved,
        }
    }

    pub fn has_work(&self) -> bool {
        self.renews() || !self.moved.is_empty()
    }

    fn renews(&self) -> bool {
        self.is_in_use && !self.is_current && !self.program.is_managed
    }

    pub fn show(&self, places: &Places) -> Result<()> {
        let copy = places.show(places.program);
        if self.renews() {
            say!("Would copy this program to {copy}.")?;
        }
        for Moved { entry, .. } in &self.moved {
            let file = places.show(&entry.location.file);
            say!("Would point `{}` in {file} at {copy}.", entry.name)?;
        }
        Ok(())
    }

    /// The copy `is_needed` if something is about to be pointed at it.
    pub fn apply(self, places: &Places, journal: &mut Journal, is_needed: bool) -> Result<bool> {
        let copy = places.show(places.program);
        if self.program.is_managed {
            if let Some(problem) = self.program.problem() {
                say!("warning: {problem}")?;
            }
        } else if (is_needed || self.is_in_use) && self.program.install(true)? {
            say!()?;
            say!("Copied this program to {copy}, which hooks and gateways start.")?;
            match self.is_in_use {
                true => say!(
                    "Restart your agents and clients, so that none keeps an earlier copy running."
                )?,
                false => say!("After an upgrade, run `sluicegate init` again to renew it.")?,
            }
        }
        let mut by_file = BTreeMap::<_, Vec<_>>::new();
        for Moved { entry, change, .. } in self.moved {
            by_file.entry(entry.location.file).or_default().push(change);
        }
        let mut went_well = true;
        for (file, changes) in by_file {
            let name = places.show(&file);
            match journal.apply(&file, changes) {
                Ok(_) => say!("Pointed the entries in {name} at {copy}.")?,
                Err(error) => {
                    complain(&format!("{name} still starts an earlier copy: {error:#}"))?;
                    went_well = false;
                }
            }
        }
        Ok(went_well)
    }
}
