//! Access that a sandboxed command may need. Each need is judged separately, and grants nothing beyond itself.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::ToolCall;
use crate::shell::Form;

/// One kind of access beyond the sandbox. Paths have their symbolic links resolved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    Read(PathBuf),
    /// A `Read` of a path that may hold credentials. It is granted to one command only.
    Secret(PathBuf),
    Write {
        path: PathBuf,
        is_folder: bool,
    },
    /// Any change to a file that later runs or instructs an agent, or to such files in a folder.
    Protected(PathBuf),
    /// Git may set the protected files under this path to their content on a trusted branch.
    Checkout(PathBuf),
    /// The session may make a new checkout at this path, whose protected files may have any content.
    Clone(PathBuf),
    /// A change to a git config key, in which `*` matches any text. With no `value`, any value or removal is allowed.
    GitSetting {
        key: String,
        value: Option<String>,
    },
    /// A connection to this port of the local machine, by any protocol.
    Port(u16),
    /// This machine's programs may reach the session's server on that port.
    Serve(u16),
    /// A port on which Sluicegate itself listens. Always denied.
    OwnPort(u16),
    Variable(String),
    /// A program to run outside the sandbox.
    Program {
        path: PathBuf,
        arguments: Vec<String>,
    },
    Url {
        url: String,
        sends: bool,
    },
    /// A site whose pages may be at a local or private address. Each request is still judged.
    Site(String),
    /// A git remote that the project did not have when the session began.
    Remote(String),
    Push(Push),
    /// A need of an earlier command in the session. Granted if its approval still holds, and never asked for again.
    Again(Box<Need>),
}

impl Need {
    /// The key under which an approval of this need lasts for the session, so that later commands get the access
    /// without naming it. `None` if it does not carry over.
    pub fn lasting(&self) -> Option<String> {
        Some(match self {
            Self::Read(path) => format!("read {path:?}"),
            Self::Write { path, .. } => format!("write {path:?}"),
            Self::Protected(path) => format!("file {path:?}"),
            Self::Port(port) => format!("port {port}"),
            Self::Serve(port) => format!("serve {port}"),
            Self::Variable(name) => format!("variable {name}"),
            Self::Remote(url) => format!("remote {url}"),
            Self::Program { path, arguments } => {
                match Form::of(path.file_name()?.to_str()?, arguments) {
                    Form::Exactly(_) => return None,
                    form => format!("program {path:?} {form:?}"),
                }
            }
            _ => return None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Push {
    /// The remote's URL, without any user name or password.
    pub url: String,
    /// The full name of the remote's ref. A last `*` stands for any text.
    pub name: String,
    /// Whether it may drop commits, or the ref itself.
    pub is_forced: bool,
    /// Whether it may only remove the ref.
    pub is_deletion: bool,
    /// The changed files that would run on the remote's side.
    pub workflows: Vec<String>,
}

impl ToolCall {
    /// The same call with these needs, granted if it is allowed. Adding a need can only make the decision stricter.
    #[must_use]
    pub fn needing(self, needs: Vec<Need>) -> Self {
        Self { needs, ..self }
    }
}
