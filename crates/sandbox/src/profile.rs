//! What a confined command may do.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Network;

/// The grants of one sandbox. All paths are absolute.
///
/// System folders and the user's toolchains are always visible, read-only. The home and temporary folders are
/// private, and vanish with the command unless there is a `scratch` folder.
#[derive(Clone, Default)]
pub struct Profile {
    /// `None` takes bubblewrap, or Landlock where that cannot start. On other systems than Linux it takes the runtime.
    pub backend: Option<Backend>,
    /// The user's real home folder.
    pub home: Option<PathBuf>,
    /// A project: writable, as is its repository if it is a linked git worktree or a submodule.
    pub workspace: Option<PathBuf>,
    /// Where the command starts; the private home folder if `None`.
    pub cwd: Option<PathBuf>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Read-only like the toolchains: left out if missing, secret, or behind a link that a command could have made.
    pub tools: Vec<PathBuf>,
    /// Writable for this run, and removable if empty. They need not exist yet.
    pub lent: Vec<Lent>,
    /// Neither readable nor writable, even inside a grant. A grant inside one of these is refused.
    pub hide: Vec<PathBuf>,
    /// Relative patterns (`AGENTS.md`, `.github/workflows`, `*.rc`) that cannot be made, changed or removed at any
    /// depth of a writable folder. Git's hooks and configuration are always among them.
    pub protect: Vec<String>,
    /// Paths that stay read-only if they lie in a writable folder.
    pub pin: Vec<PathBuf>,
    /// Protected paths that this run may change all the same, with whatever lies below them.
    pub open: Vec<PathBuf>,
    /// Paths that `open` never covers.
    pub seal: Vec<PathBuf>,
    /// The real folder behind the home and temporary folders, if they are to outlast the command.
    pub scratch: Option<PathBuf>,
    pub session: Option<Session>,
    /// The folder through which runs under sandbox-runtime know of each other. It must be hidden from them.
    pub runs: Option<PathBuf>,
    /// The names and texts of the files of git's global settings. The first is the main one.
    /// A name with a dot in front belongs in the home folder.
    pub git_settings: Vec<(String, String)>,
    /// Names of programs that are answered by [`Gate::serve`](crate::Gate::serve).
    pub helpers: Vec<String>,
    /// A folder that package managers keep between runs. It may lie inside a hidden one.
    pub cache: Option<PathBuf>,
    /// Variables to set, on top of the locale, the terminal and the toolchains' own.
    pub env: Vec<(OsString, OsString)>,
    /// The only programs that may start, by name or path; any if `None`.
    pub executables: Option<Vec<String>>,
    pub limits: Limits,
    pub network: Network,
}

/// Commands of one session share their loopback and their processes, which outlive the command that started them.
#[derive(Clone)]
pub struct Session {
    /// The folder through which the session's commands find each other. It must be hidden from them.
    pub folder: PathBuf,
    /// The file of [`Holds`](crate::Holds).
    pub holds: PathBuf,
    /// The session ends after this long with no new command.
    pub idle_limit: Duration,
    /// Whether this run has files that the session's other processes must not read through `/proc`. If so, it gets a
    /// PID namespace of its own under bubblewrap, and cannot see those processes.
    pub is_private: bool,
}

#[derive(Clone)]
pub struct Lent {
    pub path: PathBuf,
    /// Whether to create a folder or a file, if `path` does not exist.
    pub is_folder: bool,
}

/// Bounds on the whole process tree. Passing one ends it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Limits {
    pub time: Option<Duration>,
    pub cpu: Option<Duration>,
    /// Bytes of resident memory, files excepted.
    pub memory: Option<u64>,
    pub processes: Option<u64>,
    /// Bytes of standard output and standard error together.
    pub output: Option<u64>,
}

/// One of the [`Limits`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    Time,
    Cpu,
    Memory,
    Processes,
    Output,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Time => "time",
            Self::Cpu => "cpu",
            Self::Memory => "memory",
            Self::Processes => "processes",
            Self::Output => "output",
        })
    }
}

/// What confines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Backend {
    Bubblewrap,
    Landlock,
    /// `@anthropic-ai/sandbox-runtime`, which uses Seatbelt on macOS and bubblewrap on Linux.
    Runtime,
}

impl Backend {
    /// The promises that this back end cannot keep, in words for the user.
    pub fn gaps(self) -> &'static [&'static str] {
        match self {
            Self::Bubblewrap => &[],
            Self::Landlock => &[
                "files that are not granted cannot be opened, but their existence, size and times show",
                "other processes cannot be touched, but their command lines show",
                "a loopback server started inside can be reached from the rest of this machine",
                "temporary files must go to $TMPDIR, and not to /tmp",
            ],
            Self::Runtime => &[
                "a protected file that did not exist can be made, and is taken away only when the command ends, as is one that you save meanwhile",
                "git changes a protected file or its own settings only after a yes, and a refused checkout is not taken back",
                "after a yes to a checkout, instruction and CI files can hold anything until that command ends",
                "a folder that a command was granted cannot be removed by it, so `git worktree remove` fails",
                "a refusal gets a note only if an agent's command prints the error",
                "no Unix socket can be made, and a command that ends or suspends its supervisor fails",
                #[cfg(target_os = "linux")]
                "empty folders such as `.claude` stand in the project while a command runs",
                "a command can swap a link while a file tool is using its path",
                "a command can give its files the setuid bit",
                "commands share no processes and no loopback, and what one leaves in the background is ended",
                "temporary files must go to $TMPDIR, and not to /tmp",
                "`limits.processes` is not enforced, and `limits.cpu`, `limits.memory` and `limits.output` are refused",
                #[cfg(target_os = "macos")]
                "a command cannot listen on a port, even for its own tests, or open a new terminal",
                #[cfg(target_os = "macos")]
                "a process that leaves its group, or ends its supervisor, outlives the command: it stays confined, but new protected files of its own stay",
                #[cfg(target_os = "macos")]
                "hidden folders' names, other processes and devices show, and some system services answer, such as the keychain's",
            ],
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "landlock",
            Self::Runtime => "sandbox-runtime",
        })
    }
}
