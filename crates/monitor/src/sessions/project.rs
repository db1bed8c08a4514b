//! A coding agent's session: its project, and the credentials in that project's `.env` files.

use std::cell::LazyCell;
use std::fs;
use std::path::{Path, PathBuf};

use sluicegate_core::{Label, Principal, Project, credentials_in_env_file, is_env_file};

use crate::store::sql::Durability;
use crate::store::tables::{gaps, projects, stored_labels};
use crate::types::{NewSession, SessionId};
use crate::{Error, Monitor};

const LARGEST_ENV_FILE: u64 = 1 << 20;
/// Deep enough for `apps/web/.env`. Any other is learnt when a call names it.
const SEARCH_DEPTH: usize = 2;
const MOST_FOLDERS: usize = 500;

/// A conversation of a coding agent, as its hook describes it.
pub struct Arrival<'a> {
    pub principal: Principal,
    /// The agent's own id for the conversation.
    pub key: &'a str,
    /// Whether the conversation continues another, as after a fork. No agent says which, so a new session then takes
    /// the labels of all of that agent's sessions in the project.
    pub carries_on: bool,
}

impl Monitor {
    /// Finds or starts the session. `survey` describes the project, the first time only.
    /// From here on, the credentials in the project's `.env` files are masked and refused.
    pub fn attend(
        &mut self,
        arrival: Arrival<'_>,
        survey: impl FnOnce() -> Project,
    ) -> Result<(SessionId, Project), Error> {
        self.store.tune_for_short_process();
        self.note_policy_met(&arrival.principal)?;
        let Principal { agent, tenant, .. } = arrival.principal.clone();
        let session = self.open_session(NewSession::ongoing(
            arrival.principal,
            format!("hook {}", arrival.key),
        ))?;
        let project = match self.store.peek(|db| projects::of(db, &session))? {
            Some(project) => project,
            None => {
                let project = survey();
                let trace = format!("{agent} in {}", project.root.display());
                if arrival.carries_on {
                    // The conversation that it carries on may be among those that were lost.
                    let (first, gap) = (self.store.traces.find(&trace), self.store.latest_gap()?);
                    if first.zip(gap).is_some_and(|(first, gap)| first < gap.until) {
                        self.observe(&session, gaps::SOURCE, gaps::WORST)?;
                    }
                    let label = self
                        .store
                        .read(|db| projects::label_of_all(db, &agent, &project.root))?;
                    self.observe(&session, "the conversation that this one carries on", label)?;
                }
                self.store.traces.leave(&trace);
                for place in project.loaded_places(self.policy.host()) {
                    let label = self
                        .store
                        .read(|db| stored_labels::label(db, &tenant, &place))?;
                    if label != Label::CLEAN {
                        self.observe(
                            &session,
                            "instructions that an earlier session stored",
                            label,
                        )?;
                    }
                }
                let files = env_files_in(&project.root, SEARCH_DEPTH);
                self.store.write_in(&session, Durability::Relaxed, |tx| {
                    projects::add_env_files(tx, &session, &files)?;
                    projects::insert(tx, &session, &agent, &project)
                })?
            }
        };
        self.learn_in(&session, &project)?;
        Ok((session, project))
    }

    /// Loads the session's `.env` credentials as [`attend`](Self::attend) does, for another process of the session.
    pub fn learn_env_files(&mut self, session: &SessionId) -> Result<(), Error> {
        let project = self.store.read(|db| projects::of(db, session))?;
        project.map_or(Ok(()), |project| self.learn_in(session, &project))
    }

    fn learn_in(&mut self, session: &SessionId, project: &Project) -> Result<(), Error> {
        let mut files = self.store.peek(|db| projects::env_files(db, session))?;
        files.extend(env_files_in(&project.root, 0));
        self.learn_files(files)
    }

    /// Adds `.env` files to those of the session. Only their paths are stored.
    pub fn add_env_files(
        &mut self,
        session: &SessionId,
        mut files: Vec<PathBuf>,
    ) -> Result<(), Error> {
        files.retain(|file| file.is_file());
        if !files.is_empty() {
            self.store.write_in(session, Durability::Relaxed, |tx| {
                projects::add_env_files(tx, session, &files)
            })?;
        }
        self.learn_files(files)
    }

    /// Masks and refuses the credentials in this text of a `.env` file, for as long as `self` lives.
    pub fn learn_env_text(&mut self, text: &str) -> Result<(), Error> {
        let credentials = credentials_in_env_file(text);
        if credentials.is_empty() {
            return Ok(());
        }
        self.policy.add_secrets(&credentials).map_err(|cause| {
            Error::Invalid(format!("the `.env` files are too large to mask: {cause}"))
        })
    }

    fn learn_files(&mut self, mut files: Vec<PathBuf>) -> Result<(), Error> {
        files.sort();
        files.dedup();
        // Except on Linux, closing a link to the database would drop this process's locks on it.
        let state = LazyCell::new(|| self.store.folder().canonicalize());
        files.retain(|file| {
            let real = file.canonicalize();
            real.is_ok_and(|real| !state.as_ref().is_ok_and(|state| real.starts_with(state)))
        });
        let is_small = |file: &&PathBuf| {
            file.metadata()
                .is_ok_and(|about| about.is_file() && about.len() <= LARGEST_ENV_FILE)
        };
        let contents: Vec<Vec<u8>> = files.iter().filter(is_small).flat_map(fs::read).collect();
        self.learn_env_text(&String::from_utf8_lossy(&contents.join(&b'\n')))
    }
}

fn env_files_in(root: &Path, depth: usize) -> Vec<PathBuf> {
    let (mut files, mut folders) = (Vec::new(), vec![root.to_owned()]);
    for _ in 0..=depth {
        let entries = std::mem::take(&mut folders)
            .into_iter()
            .take(MOST_FOLDERS)
            .flat_map(fs::read_dir);
        for entry in entries.flatten().flatten() {
            let name = entry.file_name();
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                files.extend(is_env_file(Path::new(&name)).then(|| entry.path()));
            } else if name != ".git" && name != "node_modules" {
                folders.push(entry.path());
            }
        }
    }
    files
}
