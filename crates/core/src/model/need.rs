//! What a confined command may need beyond its sandbox. Each is judged by itself, and opens only itself.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::ToolCall;
use crate::shell::Form;

/// Paths have their links followed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    Read(PathBuf),
    /// What a `Read` becomes if its place may hold keys. It is for that command alone.
    Secret(PathBuf),
    Write {
        path: PathBuf,
        is_folder: bool,
    },
    /// Any change to a file that later runs or instructs, or to those in a folder.
    Protected(PathBuf),
    /// Git may give the protected files there the content that a trusted branch holds.
    Checkout(PathBuf),
    /// The same for a checkout that the session makes there, in which they may have any content.
    Clone(PathBuf),
    /// A key of git's, in which `*` stands for any text. With no value, it may be given any, or be removed.
    GitSetting {
        key: String,
        value: Option<String>,
    },
    /// Of this machine, by any protocol.
    Port(u16),
    /// This machine's programs may reach the session's server on that port.
    Serve(u16),
    /// One on which Sluicegate itself listens.
    OwnPort(u16),
    Variable(String),
    /// To run outside the sandbox.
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
    /// What an earlier command of the session needed. It is given if a yes still holds, and is never asked for.
    Again(Box<Need>),
}

impl Need {
    /// What a yes to it opens for the session, if any later command may use that without naming it.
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
    /// With no login.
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
    /// The same call, which will be given these if it is allowed. Naming one can only make it ask more.
    #[must_use]
    pub fn needing(self, needs: Vec<Need>) -> Self {
        Self { needs, ..self }
    }
}
