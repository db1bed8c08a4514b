//! The files by which a coding agent's hook tells each of its commands how to run.
//!
//! They lie in the state folder, which no command can see. A ticket is named after its command's text.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sluicegate_core::{Agent, Hook, Need, visible};
use sluicegate_monitor::SessionId;
use sluicegate_sandbox::Holds;

const FACTS: &str = "session.json";
const LASTING: &str = "needs";
const COPIES: &str = "copies";
const MOST_LASTING: usize = 200;

#[derive(Clone)]
pub struct SessionFiles {
    pub name: String,
    pub folder: PathBuf,
    pub holds: PathBuf,
}

/// The settings that apply to all of a session's commands.
#[derive(Clone, Serialize, Deserialize)]
pub struct SessionInfo {
    pub id: SessionId,
    /// The session's name, as in [`SessionFiles::name`].
    pub name: String,
    pub hook: Hook,
    /// The folder of the session's temporary files. It is not in the state folder, since the agent's file tools must
    /// reach it.
    pub scratch: PathBuf,
    /// The folders that the agent itself makes readable, such as its skills.
    pub readable: Vec<PathBuf>,
    /// Whether the hook leaves it to Claude Code's shell prefix to confine commands.
    pub is_prefixed: bool,
}

/// What the hook grants one command. With no ticket, a command is confined and is given nothing more.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub is_unconfined: bool,
    /// Whether the user is being asked. The ticket is then issued before they have answered.
    pub is_asked: bool,
    pub widening: Vec<Need>,
    /// Notes for the model, about paths that the command names but the sandbox hides.
    pub notes: Vec<String>,
}

impl SessionFiles {
    /// `key` is the agent's own id for the conversation.
    pub fn of(state: &Path, agent: Agent, key: &str) -> Self {
        Self::named(state, digest(&format!("{agent} {key}")))
    }

    pub fn named(state: &Path, name: String) -> Self {
        Self {
            folder: state.join("sandboxes").join(&name),
            holds: state.join("sandboxes").join("holds"),
            name,
        }
    }

    /// The path of the session's temporary folder. Nobody can create it in advance, since the session's id is random.
    pub fn scratch_for(session: &SessionId) -> PathBuf {
        let temporary = std::env::temp_dir();
        let temporary = temporary.canonicalize().unwrap_or(temporary);
        temporary.join(format!("sluicegate-{}", &digest(session.as_str())[..16]))
    }

    pub fn facts(&self) -> Result<Option<SessionInfo>> {
        match fs::read(self.folder.join(FACTS)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            text => Ok(Some(serde_json::from_slice(&text?)?)),
        }
    }

    pub fn keep_facts(&self, facts: &SessionInfo) -> Result<()> {
        let (file, text) = (self.folder.join(FACTS), serde_json::to_vec(facts)?);
        if fs::read(&file).ok().as_ref() != Some(&text) {
            self.write(&file, &text)?;
        }
        if facts.hook.project.has_sandbox {
            sluicegate_sandbox::make_scratch(&facts.scratch).with_context(|| {
                format!(
                    "cannot make the session's temporary folder {}",
                    facts.scratch.display()
                )
            })?;
        }
        Ok(())
    }

    /// Whether one command could take another's unused ticket, which may be for a call that the user declined. An agent
    /// may normalise a command after its hooks have run, so two different texts can become the same.
    pub fn conflicts(&self, command: &str, ticket: &Ticket) -> bool {
        let own: Vec<PathBuf> = self.tickets(Some(command)).collect();
        self.tickets(None)
            .any(|file| match (read(&file), own.contains(&file)) {
                (other, true) => other.as_ref() != Some(ticket),
                (other, false) => ticket.is_asked || other.is_none_or(|other| other.is_asked),
            })
    }

    pub fn issue(&self, command: &str, ticket: &Ticket) -> Result<()> {
        self.note_lasting(&ticket.widening)?;
        let name = format!("{}.{:x}.ticket", digest(command), getrandom::u64()?);
        self.write(&self.folder.join(name), &serde_json::to_vec(ticket)?)
    }

    /// Spends the command's ticket. Inside an agent's own sandbox the file cannot be removed, so it stays until the
    /// next ticket for that command replaces it.
    pub fn take(&self, command: &str) -> Option<Ticket> {
        self.tickets(Some(command)).find_map(|file| {
            let ticket = read(&file)?;
            let is_taken =
                fs::remove_file(file).is_err_and(|error| error.kind() == ErrorKind::NotFound);
            (!is_taken).then_some(ticket)
        })
    }

    /// Deletes the tickets of one command or, with `None`, all tickets.
    pub fn void(&self, command: Option<&str>) -> Result<()> {
        self.tickets(command)
            .try_for_each(|file| match fs::remove_file(file) {
                Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
                _ => Ok(()),
            })
    }

    /// Keeps a note for the hook that sees this command's result, or else for the next command.
    pub fn leave_note(&self, command: Option<&str>, note: &str) {
        self.append(&notes_of(command), &visible(note)).ok();
    }

    pub fn note_lasting(&self, needs: &[Need]) -> Result<()> {
        let known = self.lasting();
        for need in needs.iter().filter(|need| need.lasting().is_some()) {
            if !known.iter().any(|it| it.lasting() == need.lasting()) {
                self.append(LASTING, &serde_json::to_string(need)?)?;
            }
        }
        Ok(())
    }

    /// The needs of the session's commands that outlast one run, whatever the user answered. The latest come first.
    pub fn lasting(&self) -> Vec<Need> {
        let text = fs::read_to_string(self.folder.join(LASTING)).unwrap_or_default();
        let latest = text.lines().rev().take(MOST_LASTING);
        latest.flat_map(serde_json::from_str).collect()
    }

    pub fn take_notes(&self, command: Option<&str>) -> Vec<String> {
        let file = self.folder.join(notes_of(command));
        let text = fs::read_to_string(&file).unwrap_or_default();
        fs::remove_file(file).ok();
        text.lines().map(str::to_owned).collect()
    }

    /// Records a copy of a session's file in the machine's own `/tmp`. Call it before the copy is made.
    pub fn note_copy(&self, copy: &Path) -> Result<()> {
        if !self.copies().iter().any(|known| known == copy) {
            self.append(COPIES, &serde_json::to_string(copy)?)?;
        }
        Ok(())
    }

    /// Whether `path` is such a copy, or a folder that was made for one.
    pub fn has_copy(&self, path: &Path) -> bool {
        self.copies().iter().any(|copy| copy.starts_with(path))
    }

    fn copies(&self) -> Vec<PathBuf> {
        let text = fs::read_to_string(self.folder.join(COPIES)).unwrap_or_default();
        text.lines().flat_map(serde_json::from_str).collect()
    }

    /// Ends the session's processes, and removes its files.
    pub fn end(&self) -> Result<()> {
        for copy in self.copies() {
            fs::remove_file(&copy).ok();
            let folders = copy
                .ancestors()
                .skip(1)
                .take_while(|it| *it != Path::new("/tmp"));
            folders.for_each(|folder| drop(fs::remove_dir(folder)));
        }
        if let Some(facts) = self.facts()? {
            self.holds()?.release(&self.name, None)?;
            sluicegate_sandbox::end_session(&self.folder, &facts.scratch)?;
        }
        Ok(())
    }

    pub fn holds(&self) -> Result<Holds> {
        Holds::open(&self.holds).with_context(|| format!("cannot open {}", self.holds.display()))
    }

    fn tickets(&self, command: Option<&str>) -> impl Iterator<Item = PathBuf> {
        let start = command.map(digest).unwrap_or_default();
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let is_wanted = move |name: &str| name.starts_with(&start) && name.ends_with(".ticket");
        entries
            .filter(move |entry| entry.file_name().to_str().is_some_and(&is_wanted))
            .map(|entry| entry.path())
    }

    fn append(&self, name: &str, line: &str) -> std::io::Result<()> {
        let mut options = fs::File::options();
        let mut file = options
            .append(true)
            .create(true)
            .open(self.folder.join(name))?;
        file.write_all(format!("{line}\n").as_bytes())
    }

    fn write(&self, file: &Path, text: &[u8]) -> Result<()> {
        let draft = file.with_extension(std::process::id().to_string());
        let written = fs::create_dir_all(&self.folder).and_then(|()| fs::write(&draft, text));
        written
            .and_then(|()| fs::rename(draft, file))
            .with_context(|| format!("cannot write {}", file.display()))
    }
}

impl Ticket {
    /// The needs that the command is granted, including those carried over from earlier commands.
    pub fn given(&self) -> impl Iterator<Item = &Need> {
        self.widening.iter().map(|need| match need {
            Need::Again(earlier) => earlier,
            need => need,
        })
    }

    /// Whether the command is given this machine's `path`.
    pub fn opens(&self, path: &Path) -> bool {
        self.given().any(|need| match need {
            Need::Read(open) | Need::Secret(open) | Need::Write { path: open, .. } => {
                path.starts_with(open)
            }
            _ => false,
        })
    }
}

impl SessionInfo {
    /// The real folder behind the sandbox's `/tmp`.
    pub fn temporary(&self) -> PathBuf {
        self.scratch.join("tmp")
    }

    /// Rewrites each path under `/tmp` in the command to the session's temporary folder, if `is_wanted` accepts the old
    /// and the new path.
    pub fn with_real_temporary(
        &self,
        command: &str,
        home: &Path,
        is_wanted: impl Fn(&Path, &Path) -> bool,
    ) -> String {
        let mut moved = command.to_owned();
        for word in sluicegate_core::path_words(command).into_iter().rev() {
            let text = &command[word.clone()];
            let start = text.find("/tmp").filter(|&at| {
                text[..at].trim_end_matches(['"', '\'']).is_empty()
                    || text.starts_with("--") && text[..at].ends_with('=')
            });
            let is_own = |at: &usize| {
                let path = Path::new(text[*at..].trim_end_matches(['"', '\'']));
                self.in_temporary(path, home)
                    .is_some_and(|own| is_wanted(path, &own))
            };
            if let Some(at) = start.filter(is_own).map(|at| word.start + at) {
                moved.replace_range(at..at + "/tmp".len(), &self.temporary().to_string_lossy());
            }
        }
        moved
    }

    /// A link that leads to the folder in which this command ended.
    pub fn last_folder(&self, command: &str) -> PathBuf {
        self.scratch.join(format!("cwd-{}", &digest(command)[..8]))
    }

    /// Maps a path under `/tmp` into the session's temporary folder. `None` if the path is in, or on the way to, one of
    /// the agent's real folders, such as the project.
    pub fn in_temporary(&self, path: &Path, home: &Path) -> Option<PathBuf> {
        let below = path.strip_prefix("/tmp").ok()?;
        let top = Path::new("/tmp").join(below.iter().next().unwrap_or_default());
        let own = [&self.hook.project.root, &self.scratch]
            .into_iter()
            .chain(&self.hook.folders)
            .chain(&self.readable);
        let mut own = own.map(PathBuf::as_path).chain([home]);
        let is_own = own.any(|own| {
            path.starts_with(own) && own != Path::new("/")
                || below.iter().count() > 0 && own.starts_with(&top)
        });
        (!is_own && below.iter().all(|name| name != ".."))
            .then(|| self.temporary().iter().chain(below).collect())
    }
}

fn notes_of(command: Option<&str>) -> String {
    format!("{}notes", command.map(digest).unwrap_or_default())
}

fn read(file: &Path) -> Option<Ticket> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}
