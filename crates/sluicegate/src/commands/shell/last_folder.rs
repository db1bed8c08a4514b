//! Carries the folder in which a command ended out of the sandbox.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use sluicegate_core::{Agent, Script};

use super::line::Line;
use crate::confine::SessionInfo;

pub struct LastFolder {
    pub is_wanted: bool,
    is_reported: AtomicBool,
    pub inside: PathBuf,
    link: PathBuf,
    file: Option<PathBuf>,
    start: PathBuf,
    facts: SessionInfo,
    state: PathBuf,
}

impl LastFolder {
    pub fn new(facts: &SessionInfo, line: &Line, state: &Path) -> Self {
        Self {
            is_wanted: facts.hook.agent == Agent::ClaudeCode
                && (line.report_to.is_some() || Script::read(&line.command).may_change_folder()),
            is_reported: AtomicBool::new(false),
            inside: facts
                .temporary()
                .join(format!(".cwd-{}", std::process::id())),
            link: facts.last_folder(&line.command),
            file: line.report_to.clone(),
            start: std::env::current_dir().unwrap_or_default(),
            facts: facts.clone(),
            state: state.canonicalize().unwrap_or_else(|_| state.to_owned()),
        }
    }

    pub fn report(&self) {
        if !self.is_wanted || self.is_reported.swap(true, Ordering::Relaxed) {
            return;
        }
        let is_plain = self
            .inside
            .symlink_metadata()
            .is_ok_and(|found| found.is_file() && found.len() <= 4096);
        let said = is_plain
            .then(|| fs::read_to_string(&self.inside).ok())
            .flatten();
        fs::remove_file(&self.inside).ok();
        let said = said
            .map(|text| PathBuf::from(text.trim_end_matches('\n')))
            .filter(|folder| folder.is_absolute());
        let home = std::env::home_dir().unwrap_or_default();
        // The host runs git in its current folder, and nothing guards a repository among the temporary files or the caches.
        let is_real = |folder: &PathBuf| {
            folder
                .canonicalize()
                .is_ok_and(|real| real == *folder && real.is_dir())
                && self.facts.in_temporary(folder, &home).is_none()
                && !folder.starts_with(&self.facts.scratch)
                && !folder.starts_with(&self.state)
        };
        if let Some(folder) = said.as_ref().filter(|folder| !is_real(folder)) {
            sluicegate_runtime::log::note(&format!(
                "{} is only in Sluicegate's sandbox, so the next command starts in {} again",
                folder.display(),
                self.start.display()
            ));
        }
        let folder = said.filter(is_real).unwrap_or_else(|| self.start.clone());
        match &self.file {
            Some(file) => fs::write(file, format!("{}\n", folder.display())).ok(),
            None => {
                fs::remove_file(&self.link).ok();
                link(&folder, &self.link).ok()
            }
        };
    }
}

#[cfg(unix)]
fn link(target: &Path, link: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

#[cfg(not(unix))]
fn link(_: &Path, _: &Path) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}
