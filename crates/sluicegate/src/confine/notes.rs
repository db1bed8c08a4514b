//! Tells the model what the sandbox refused, and the way forward.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use sluicegate_core::{NEEDS, UNCONFINED};
use sluicegate_sandbox::Refused;

use super::{SessionFiles, note};

/// A tool that retries would otherwise bury its own output.
const MOST_NOTES: usize = 8;

pub struct Notes {
    /// Set for a coding agent's command, which can ask its user for more.
    session: Option<SessionFiles>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    said: Vec<String>,
    waiting: Vec<String>,
    is_in_background: bool,
}

impl Notes {
    pub fn new(session: Option<SessionFiles>) -> Self {
        Self {
            session,
            state: Mutex::default(),
        }
    }

    /// `need` is what the command would have to name in order to get it.
    pub fn refusal(&self, what: &str, need: &str) {
        self.add(match self.session {
            Some(_) => with_way_forward(what, need),
            None => what.to_owned(),
        });
    }

    pub fn refused(&self, refused: &Refused, temporary: Option<&Path>) {
        let (what, need) = match refused {
            Refused::Protected(path) => (format!("{} is protected, and was not changed", path.display()), format!("file:{}", path.display())),
            // Python caches what it compiles wherever it can.
            Refused::ReadOnly(path) if path.iter().any(|name| name == "__pycache__") => return,
            Refused::ReadOnly(path) => match temporary.filter(|_| path.parent() == Some(Path::new("/tmp"))) {
                Some(own) => {
                    let own = own.display();
                    return self.add(format!("Sluicegate's sandbox cannot give programs a /tmp on this machine, so {} was not written. Use $TMPDIR, which is {own}.", path.display()));
                }
                None => (format!("{} is outside the writable folders, and was not changed", path.display()), format!("write:{}", path.display())),
            },
            Refused::Undone { path, is_whole } => (undone(&format!("{}, which is protected", path.display()), *is_whole), format!("file:{}", path.display())),
            Refused::Held(path) => {
                return self.add(format!("Sluicegate kept {} from being made or replaced by a link or a folder while a file tool was using it. Run the command again.", path.display()));
            }
            Refused::Port(port) => (format!("port {port} of this machine is outside the sandbox, and was not reached"), format!("port:{port}")),
            Refused::Socket(path) => (format!("the socket {} is outside the sandbox, and was not reached", path.display()), String::new()),
            Refused::Address(address) => (format!("{address} was not reached, since only HTTP through $https_proxy leaves the sandbox"), String::new()),
            Refused::Lookup => ("a host's name was not looked up, since only HTTP through $https_proxy leaves the sandbox".into(), String::new()),
        };
        self.refusal(&what, &need);
    }

    pub fn add(&self, text: String) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if state.said.len() >= MOST_NOTES || state.said.contains(&text) {
            return;
        }
        state.said.push(text.clone());
        match &self.session {
            Some(session) if state.is_in_background => {
                session.leave_note(&format!("For a command in the background: {text}"))
            }
            Some(_) => state.waiting.push(text),
            None => note(&text),
        }
    }

    /// Notes come last, where output that is cut short still has them. Later ones go to the next command.
    pub fn show(&self) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if !std::mem::replace(&mut state.is_in_background, true) {
            let earlier = self.session.iter().flat_map(SessionFiles::take_notes);
            earlier
                .chain(state.waiting.drain(..))
                .for_each(|text| note(&text));
        }
    }
}

pub fn undone(what: &str, is_whole: bool) -> String {
    let outcome = match is_whole {
        true => "so all that this git command did was taken back",
        false => "and only part of what this git command did could be taken back; see `git status`",
    };
    format!("git would have changed {what}, {outcome}")
}

pub fn with_way_forward(what: &str, need: &str) -> String {
    // The value of the variable is itself split into words.
    let quoted = shlex::try_quote(need).unwrap_or_default();
    let start = match need {
        "" => UNCONFINED.to_owned(),
        _ if quoted == need => format!("{NEEDS}={need}"),
        _ => format!("{NEEDS}={}", shlex::try_quote(&quoted).unwrap_or_default()),
    };
    format!(
        "Sluicegate's sandbox stopped this: {what}. If it is needed, run the command again with `{start} ` in front, and the user will be asked."
    )
}
