//! Tells the model what the sandbox refused, and the way forward.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use sluicegate_core::{NEEDS, UNCONFINED};
use sluicegate_runtime::log::note;
use sluicegate_sandbox::Refused;

use super::AgentRun;

/// A tool that retries would otherwise bury its own output.
const MOST_NOTES: usize = 8;

/// The most protected files that one note lists.
const MOST_FILES: usize = 12;

pub struct Notes {
    /// Set for a coding agent's command, which can ask its user for more.
    agent: Option<AgentRun>,
    /// The files that stay protected whatever need a command declares.
    sealed: Vec<PathBuf>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    said: Vec<String>,
    waiting: Vec<String>,
    /// Protected files that were refused. They share one note, so that one approval can cover them all.
    protected: Vec<PathBuf>,
    is_in_background: bool,
}

impl Notes {
    pub fn new(agent: Option<&AgentRun>, sealed: &[PathBuf]) -> Self {
        Self {
            agent: agent.cloned(),
            sealed: sealed.to_vec(),
            state: Mutex::default(),
        }
    }

    /// Adds a note that `what` was refused. `need` is what the command would have to declare in order to be allowed.
    pub fn refusal(&self, what: &str, need: &str) {
        let file = need.strip_prefix("file:").map(Path::new);
        let need = if file.is_some_and(|file| self.is_sealed(file)) {
            ""
        } else {
            need
        };
        self.add(match &self.agent {
            Some(agent) if !agent.was_judged => format!(
                "Sluicegate's sandbox stopped this: {what}. No hook saw this command, so nobody can be asked. If \
                 the user typed it after `!`, they can run it in another terminal."
            ),
            Some(_) => with_way_forward(what, need),
            None => what.to_owned(),
        });
    }

    pub fn refused(&self, refused: &Refused, temporary: Option<&Path>) {
        const ONLY_HTTP: &str = "since only HTTP through $https_proxy leaves the sandbox";
        let at = |kind: &str, path: &Path, what: &str| {
            let path = path.display();
            (format!("{path} {what}"), format!("{kind}:{path}"))
        };
        let (what, need) = match refused {
            Refused::Protected(path) if self.agent.is_some() && !self.state().is_in_background => {
                return self.state().protected.push(path.clone());
            }
            Refused::Protected(path) => at("file", path, "is protected, and was not changed"),
            Refused::SetAside {
                path,
                kept: Some(kept),
            } if self.agent.is_some() => {
                self.state().protected.push(path.clone());
                let shelf = kept.parent().unwrap_or(kept).display();
                return self.add(format!(
                    "Protected files were written while this command ran, and Sluicegate moved them to {shelf}."
                ));
            }
            Refused::SetAside {
                path,
                kept: Some(kept),
            } => at(
                "file",
                path,
                &format!("is protected, so it was moved to {}", kept.display()),
            ),
            Refused::SetAside { path, kept: None } => {
                let path = path.display();
                return note(&format!(
                    "the command made {path}, which is protected, and Sluicegate could not take it away. The user should remove it"
                ));
            }
            Refused::Background if self.agent.is_none() => return,
            Refused::Background => {
                return self.add(
                    "Sluicegate's sandbox on this machine ended what the command left in the background. Start a \
                     job, use it and stop it in one command.".into(),
                );
            }
            Refused::ReadOnly(path) if is_optional(path) => return,
            Refused::ReadOnly(path)
                if let Some(own) = temporary.filter(|_| path.starts_with("/tmp"))
                    && path.iter().count() == 3 =>
            {
                let (path, own) = (path.display(), own.display());
                return self.add(format!(
                    "Sluicegate's sandbox cannot give programs a /tmp on this machine, so {path} \
                     was not written. Use $TMPDIR, which is {own}."
                ));
            }
            Refused::ReadOnly(path) => at(
                "write",
                path,
                "is outside the writable folders, and was not changed",
            ),
            Refused::Undone { path, is_whole } => {
                let (what, need) = at("file", path, "(a protected file)");
                (undone(&what, *is_whole), need)
            }
            Refused::Terminal => (
                "no new terminal can be opened under Landlock".into(),
                String::new(),
            ),
            Refused::Settings => (
                "git's global settings were not changed".into(),
                String::new(),
            ),
            Refused::KeptInside(path) => {
                let what =
                    "went to the sandbox's own copy of that folder, which the user does not see";
                (at("", path, what).0, String::new())
            }
            Refused::Held(path) => {
                let path = path.display();
                return self.add(format!(
                    "Sluicegate kept {path} from being made or replaced by a link or a folder \
                     while a file tool was using it. Run the command again."
                ));
            }
            Refused::Port(port) => (
                format!("port {port} of this machine is outside the sandbox, and was not reached"),
                format!("port:{port}"),
            ),
            Refused::Socket(path) => {
                let (what, _) = at(
                    "",
                    path,
                    "is a socket outside the sandbox, and was not reached",
                );
                (what, String::new())
            }
            Refused::Address(address) => (
                format!("{address} was not reached, {ONLY_HTTP}"),
                String::new(),
            ),
            Refused::Lookup => (
                format!("a host's name was not looked up, {ONLY_HTTP}"),
                String::new(),
            ),
        };
        self.refusal(&what, &need);
    }

    pub fn add(&self, text: String) {
        let mut state = self.state();
        if state.said.len() >= MOST_NOTES || state.said.contains(&text) {
            return;
        }
        state.said.push(text.clone());
        match &self.agent {
            Some(agent) if state.is_in_background => {
                (agent.files).leave_note(None, &format!("For a command in the background: {text}"))
            }
            Some(_) => state.waiting.push(text),
            None => note(&text),
        }
    }

    /// Prints the notes after the command's output, and saves them in case the agent truncates it. Later notes go to
    /// the next command.
    pub fn show(&self) {
        let Some(agent) = &self.agent else { return };
        let protected = std::mem::take(&mut self.state().protected);
        self.note_protected(protected, &agent.facts.hook.project.root);
        let mut state = self.state();
        if !std::mem::replace(&mut state.is_in_background, true) {
            for text in agent
                .files
                .take_notes(None)
                .into_iter()
                .chain(state.waiting.drain(..))
            {
                note(&text);
                if agent.was_judged {
                    agent.files.leave_note(Some(&agent.command), &text);
                }
            }
        }
    }

    fn note_protected(&self, mut files: Vec<PathBuf>, root: &Path) {
        files.sort();
        files.dedup();
        let Some(first) = files.first() else { return };
        let holds_all = |folder: &&Path| files.iter().all(|file| file.starts_with(folder));
        let around = first
            .ancestors()
            .find(holds_all)
            .filter(|it| !root.starts_with(it));
        let shown: Vec<String> = files
            .iter()
            .take(MOST_FILES)
            .map(|it| it.display().to_string())
            .collect();
        let what = match &shown[..] {
            [one] => format!("{one} is protected, and was not changed"),
            _ => format!(
                "{} protected files were not changed: {}",
                files.len(),
                shown.join(", ")
            ),
        };
        // A `.claude` folder below the project's top can be allowed only together with the folder that holds it.
        let is_agents = |it: &&Path| it.ends_with(".claude") && it.parent() != Some(root);
        let around = around.map(|it| {
            it.ancestors()
                .find(is_agents)
                .and_then(Path::parent)
                .unwrap_or(it)
        });
        let opened = match around {
            _ if files.iter().any(|file| self.is_sealed(file)) => Vec::new(),
            Some(around) => vec![around.display().to_string()],
            None if files.len() > MOST_FILES => vec![root.display().to_string()],
            None => shown,
        };
        let needs: Vec<String> = opened.iter().map(|path| format!("file:{path}")).collect();
        self.refusal(&what, &needs.join("\0"));
    }

    fn is_sealed(&self, file: &Path) -> bool {
        self.sealed.iter().any(|sealed| file.starts_with(sealed))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether a refused write is not worth a note: Python caches bytecode wherever it can, and runtimes try to tune the
/// kernel.
fn is_optional(path: &Path) -> bool {
    path.starts_with("/proc") || path.iter().any(|name| name == "__pycache__")
}

pub fn undone(what: &str, is_whole: bool) -> String {
    let outcome = match is_whole {
        true => "so all that this git command did was taken back",
        false => "and only part of what this git command did could be taken back; see `git status`",
    };
    format!("git would have changed {what}, {outcome}")
}

/// A refusal, with how to ask for access. `needs` are separated by NUL. If it is empty, the advice is to run
/// unconfined.
pub fn with_way_forward(what: &str, needs: &str) -> String {
    // The value of the variable is itself split into words.
    let words = shlex::try_join(needs.split('\0')).unwrap_or_default();
    let start = match needs {
        "" => UNCONFINED.to_owned(),
        _ => format!("{NEEDS}={}", shlex::try_quote(&words).unwrap_or_default()),
    };
    let for_good = match needs.split_once(':') {
        Some((kind @ ("port" | "variable"), name)) => {
            format!(
                " The user can allow it in this project for good: `sluicegate allow {kind} {name}`."
            )
        }
        _ => String::new(),
    };
    format!(
        "Sluicegate's sandbox stopped this: {what}. If it is needed, run the command again with `{start} ` in front, and the user will be asked.{for_good}"
    )
}
