//! What passes between a hook and the resident.
//!
//! A hook locks the session's turn file and connects. The resident sends a random challenge, and the hook writes it in
//! that file, with its [`fingerprint`]. Then it sends the event, and reads the [`Outcome`]. The challenge is there since a
//! read-only mount stops no connection: only a process that could write the state itself is answered.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub const SOCKET: &str = "hooks";
const TURN: &str = "hooks.turn";
/// A hook decides a larger event by itself. Its start is then the lesser cost, and the resident stays small.
pub const LARGEST_EVENT: usize = 256 << 10;

pub type Challenge = [u8; 16];
pub type Fingerprint = [u8; 32];

#[derive(Serialize, Deserialize)]
pub enum Outcome {
    /// Nothing was decided, and the resident is leaving.
    Declined,
    Answered(Option<String>),
    Failed(String),
}

/// Covers all that a process takes in at its start, and that a decision may depend on.
pub fn fingerprint(settings: &str) -> io::Result<Fingerprint> {
    let mut hash = Sha256::new();
    let mut add = |part: &[u8]| {
        hash.update(part.len().to_be_bytes());
        hash.update(part);
    };
    let (program, folder) = (std::env::current_exe()?, std::env::current_dir()?);
    let (binary, place) = (program.metadata()?, identity(&folder.metadata()?));
    let files = (
        identity(&binary),
        binary.ctime(),
        binary.ctime_nsec(),
        place,
    );
    add(format!("{settings} {program:?} {folder:?} {files:?}").as_bytes());
    let mut variables = Vec::from_iter(std::env::vars_os());
    variables.sort_by(|one, other| one.0.cmp(&other.0));
    for (name, value) in variables {
        add(name.as_bytes());
        add(value.as_bytes());
    }
    Ok(hash.finalize().into())
}

pub fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

pub fn proof(challenge: &Challenge, fingerprint: &Fingerprint) -> Vec<u8> {
    [fingerprint.as_slice(), challenge].concat()
}

pub fn turn_file(folder: &Path, may_create: bool) -> io::Result<File> {
    let mut options = File::options();
    let options = options.read(true).write(true).mode(0o600);
    options.create(may_create).open(folder.join(TURN))
}
