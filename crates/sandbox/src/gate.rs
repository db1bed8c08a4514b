//! The caller's say in what the sandbox does.

use std::ffi::OsString;
use std::fs::File;
use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Finished, HostPattern, Request};

/// Its methods are called from several threads.
pub trait Gate: Send + Sync {
    /// Judges a request that the profile lets out, before its host is looked up. An error is shown to the command.
    /// The request is sent as this leaves it.
    fn admit(&self, request: &mut Request, host: &HostPattern) -> Result<Admitted, String>;

    /// Hears of a request that the profile itself refuses.
    fn refused_request(&self, request: &Request, reason: &str);

    /// Hears of anything else that was refused, once for each thing.
    fn refused(&self, refused: Refused);

    /// Whether git may make this change.
    fn allows(&self, change: GitChange) -> bool;

    /// Answers one of the profile's helpers with its exit code. With `None`, the real program runs inside.
    fn serve(&self, helper: Helper) -> Option<u8>;

    /// Hears that the command has ended while processes that it started go on.
    fn exited(&self, finished: &Finished);

    /// Hears, before the command starts, that Landlock stands in for bubblewrap, and why.
    fn fell_back(&self, reason: &str);
}

/// A request that may leave.
pub struct Admitted {
    /// Whether its host may have a private address, whatever the profile says.
    pub may_be_private: bool,
    /// Whether the receipt is to be given the answer's text.
    pub wants_text: bool,
    /// Called once with what became of the request. If it fails, the answer is withheld.
    pub receipt: Box<dyn FnOnce(Delivery) -> Result<(), String>>,
}

/// What became of an admitted request.
#[derive(Debug)]
pub enum Delivery {
    /// The host answered. `text` is where it redirects to, and the start of a body that is text.
    Answered {
        status: u16,
        text: String,
    },
    NotSent,
    /// The request may have arrived, but no answer came.
    Unknown,
}

/// Something that a command tried, and that did not happen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refused {
    /// A change to a file that later runs or instructs.
    Protected(PathBuf),
    /// The same, by a git command, all of whose other changes were then taken back unless `is_whole` is false.
    Undone { path: PathBuf, is_whole: bool },
    /// A change outside the writable folders.
    ReadOnly(PathBuf),
    /// A new pseudo-terminal, which Landlock cannot tell from the user's own.
    Terminal,
    /// A change to the run's copy of git's global settings.
    Settings,
    /// A program or a tool's settings, which went to a private folder and not to the user's.
    KeptInside(PathBuf),
    /// A link on the way to a file that a tool of the agent's is using.
    Held(PathBuf),
    /// A port on which this machine listens.
    Port(u16),
    /// A socket of this machine.
    Socket(PathBuf),
    /// A connection that does not go through the proxy.
    Address(SocketAddr),
    /// A look-up of a host's name, which only the proxy can make.
    Lookup,
}

/// What git wants to do to a protected file. `is_new` says that the session made the checkout that it lies in.
#[derive(Debug, Serialize, Deserialize)]
pub enum GitChange {
    /// Comes before a run's first change in this repository's own folder, by any program.
    Begin(PathBuf),
    Remove(PathBuf),
    Write {
        path: PathBuf,
        /// Of a link, where it leads.
        content: Vec<u8>,
        is_link: bool,
        is_new: bool,
    },
    Configure {
        path: PathBuf,
        before: Vec<u8>,
        after: Vec<u8>,
    },
}

/// A program inside that asks the caller to act for it. Nothing in it can be trusted.
pub struct Helper {
    /// Its name comes first.
    pub args: Vec<OsString>,
    pub folder: PathBuf,
    pub stdin: File,
    pub stdout: File,
    pub stderr: File,
    pub process: Box<dyn HelperProcess>,
}

pub trait HelperProcess: Send + Sync {
    /// Has the helper run a program inside, and gives its output if it succeeds.
    fn run(&self, args: &[&str]) -> Option<Vec<u8>>;

    fn is_gone(&self) -> bool;
}
