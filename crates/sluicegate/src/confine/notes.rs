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
        const ONLY_HTTP: &str = "since only HTTP through $https_proxy leaves the sandbox";
        let at = |kind: &str, path: &Path, what: &str| {
            let path = path.display();
            (format!("{path} {what}"), format!("{kind}:{path}"))
        };
        let (what, need) = match refused {
            Refused::Protected(path) => at("file", path, "is protected, and was not changed"),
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

/// Python caches what it compiles wherever it can, and runtimes tune the kernel if they may.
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
