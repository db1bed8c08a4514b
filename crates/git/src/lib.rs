//! Git, as seen from outside a sandbox in which it runs.
//!
//! A confined command can write any object and any ref, but only harmless settings. So an object is trusted only if its
//! hash matches its id, and a ref only if it was there before the command ran.

mod config;
mod ledger;
mod objects;
mod remote;
mod repository;
mod settings;
mod signing;
mod transport;
mod worktree;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

pub use crate::transport::push::{Update, UpdateKind};
pub use config::{Setting, changed_keys, is_harmless};
pub use ledger::{ActiveRun, Ledger};
pub use objects::{History, Objects, Version};
pub use remote::{canonical, host_of, local_path, without_login};
pub use repository::Repository;
pub use settings::Settings;
pub use transport::{Client, HELPER, Transport};
pub use worktree::on_disk;

/// The variables by which a caller could point git at another repository.
const REPOSITORY_VARIABLES: [&str; 7] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_WORK_TREE",
];

/// The user's git. Neither it nor any folder of `search_path` may be one that a confined command can write.
#[derive(Clone)]
pub struct Git {
    pub program: PathBuf,
    pub search_path: OsString,
}

impl Git {
    fn command(&self) -> Command {
        self.beside(&self.program)
    }

    /// Prepares any program to run as git does here: in `/`, with the trusted `PATH`, and with git's terminal prompts
    /// off.
    fn beside(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        command
            .env("PATH", &self.search_path)
            .env("GIT_TERMINAL_PROMPT", "0");
        command
            .env("GIT_NO_REPLACE_OBJECTS", "1")
            .env("GIT_NO_LAZY_FETCH", "1");
        command.current_dir("/").stdin(Stdio::null());
        command
    }
}

/// What `command` prints, if it succeeds.
fn output(command: &mut Command, input: &[u8]) -> io::Result<Vec<u8>> {
    let piped = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = piped.spawn()?;
    let stdin = child.stdin.take();
    let output = std::thread::scope(|scope| {
        scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
        child.wait_with_output()
    })?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(io::Error::other(
            String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        )),
    }
}

fn text(command: &mut Command, input: &[u8]) -> io::Result<String> {
    output(command, input).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

fn is_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
