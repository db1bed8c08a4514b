//! The callbacks through which the caller decides what a sandbox may do, and learns what it refused.

use std::ffi::OsString;
use std::fs::File;
use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Finished, HostPattern, Request};

/// Answers a running sandbox. Its methods are called from several threads.
pub trait Gate: Send + Sync {
    /// Judges a request that the profile allows, before its host is looked up. An error is shown to the command. Any
    /// change made to `request` here is sent.
    fn admit(&self, request: &mut Request, host: &HostPattern) -> Result<Admitted, String>;

    /// Reports a request that the profile itself refuses.
    fn refused_request(&self, request: &Request, reason: &str);

    /// Reports any other refusal, once for each distinct one.
    fn refused(&self, refused: Refused);

    /// Whether git may make this change.
    fn allows(&self, change: GitChange) -> bool;

    /// Does the work of one of the profile's helpers, and returns its exit code. With `None`, the real program runs in
    /// the sandbox instead.
    fn serve(&self, helper: Helper) -> Option<u8>;

    /// Reports that the command has ended while processes that it started are still running.
    fn exited(&self, finished: &Finished);

    /// Reports, before the command starts, that Landlock is used in place of bubblewrap, and why.
    fn fell_back(&self, reason: &str);
}

/// A request that may leave.
pub struct Admitted {
    /// Whether its host may have a private address, whatever the profile says.
    pub may_be_private: bool,
    /// Whether `receipt` needs the text of the response.
    pub wants_text: bool,
    /// Called once with the request's outcome. If it fails, the response is withheld from the command.
    pub receipt: Box<dyn FnOnce(Delivery) -> Result<(), String>>,
}

/// What became of an admitted request.
#[derive(Debug)]
pub enum Delivery {
    /// The host answered. `text` is the redirect's location, a newline, and the start of the body if that is text.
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
    /// A change to a protected file: one that later runs as code or instructs an agent.
    Protected(PathBuf),
    /// A git command's change to a protected file. Its other changes were rolled back, only in part if `is_whole` is
    /// false.
    Undone { path: PathBuf, is_whole: bool },
    /// A protected file that the command made or changed. It was moved to `kept`, or else could not be.
    SetAside {
        path: PathBuf,
        kept: Option<PathBuf>,
    },
    /// Processes that the command left in the background, and that were ended with it.
    Background,
    /// A change outside the writable folders.
    ReadOnly(PathBuf),
    /// A new pseudo-terminal, which Landlock cannot tell from the user's own.
    Terminal,
    /// A change to the run's copy of git's global settings.
    Settings,
    /// A program or a tool's settings that were written to the sandbox's private folder, and not to the user's.
    KeptInside(PathBuf),
    /// A change that would redirect a path while one of the agent's file tools is using it. See
    /// [`Holds`](crate::Holds).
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
    /// Sent before a run's first change in this git folder, whichever program makes it.
    Begin(PathBuf),
    Remove(PathBuf),
    /// Asked before a run by a back end that cannot judge a write as it is made: whether to leave this path writable,
    /// and to judge it when the run ends.
    Defer(PathBuf),
    /// Asked after such a run, about a file of the user's that is gone or has been replaced, with what it held.
    Removed(PathBuf, Vec<u8>),
    Write {
        path: PathBuf,
        /// The file's content or, for a symlink, its target.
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

/// A program in the sandbox that asks the caller to act for it outside. None of its fields can be trusted.
pub struct Helper {
    /// The command line, starting with the program's name.
    pub args: Vec<OsString>,
    pub folder: PathBuf,
    pub stdin: File,
    pub stdout: File,
    pub stderr: File,
    pub process: Box<dyn HelperProcess>,
}

pub trait HelperProcess: Send + Sync {
    /// Makes the helper run a program in the sandbox, and returns that program's output if it succeeds.
    fn run(&self, args: &[&str]) -> Option<Vec<u8>>;

    /// Call before reading [`Helper::stdin`]. Until then, the input is left for whatever else would read it.
    fn open_input(&self) {}

    fn is_gone(&self) -> bool;
}
