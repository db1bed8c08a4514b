//! Signed statements of where a chain stood. A log that was cut short or rebuilt contradicts them.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::signing::keys::{Claims, PublicKeys};
use crate::store::sql::{Durability, Scope};
use crate::store::tables::{audit, settings};
use crate::{Error, Store};

/// A statement that the event at `sequence` in `chain` has this `hash`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub chain: String,
    pub sequence: i64,
    pub hash: String,
    /// Seconds since 1970.
    pub iat: i64,
}

impl Claims for Checkpoint {
    const TYPE: &'static str = "sluicegate-checkpoint+jwt";
}

/// A statement that a chain's events were erased on purpose, up to and including this one.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Pruning(pub Checkpoint);

impl Claims for Pruning {
    const TYPE: &'static str = "sluicegate-pruning+jwt";
}

/// Checkpoints and keys kept outside the state folder, against which to verify a log or a bundle.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Kept {
    /// Files of checkpoints, one a line.
    pub checkpoints: Vec<PathBuf>,
    /// The keys to trust. If `None`, the state's or the bundle's own key is trusted.
    pub keys: Option<PublicKeys>,
}

/// Reads a file of checkpoints. Blank lines and those that start with `#` are passed over.
pub(crate) fn read(file: &Path, keys: &PublicKeys) -> Result<Vec<Checkpoint>, Error> {
    let name = file.display();
    let text = fs::read_to_string(file).map_err(|error| {
        Error::Invalid(format!("cannot read the checkpoints in {name}: {error}"))
    })?;
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let tokens = lines
        .zip(1..)
        .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    let open = |(token, line): (&str, usize)| {
        keys.open(token).ok_or_else(|| {
            Error::Invalid(format!(
                "{name}:{line}: this is not a checkpoint that the key {} signed; it is damaged, or from another state folder, or this one was rebuilt with a new key",
                keys.ids().join(" or ")
            ))
        })
    };
    tokens.map(open).collect()
}

impl Kept {
    /// An empty file would vouch for any log, so it is refused.
    pub(crate) fn read(&self, keys: &PublicKeys) -> Result<Vec<Checkpoint>, Error> {
        let mut all = Vec::new();
        for file in &self.checkpoints {
            let found = read(file, keys)?;
            if found.is_empty() {
                return Err(Error::Invalid(format!(
                    "{} holds no checkpoint; `sluicegate audit checkpoint` prints them",
                    file.display()
                )));
            }
            all.extend(found);
        }
        Ok(all)
    }
}

impl Store {
    /// Verifies the log, and signs the end of every chain. The tokens are appended to the state's
    /// own file and to `copy`. Only those kept elsewhere outlast somebody who can write the state.
    pub fn checkpoint(&self, copy: Option<&Path>) -> Result<Vec<String>, Error> {
        self.verify()?;
        self.sign_heads(true, copy)
    }

    /// Signs a checkpoint for every chain if `all`, or else for those that have grown since their last one.
    pub(crate) fn sign_heads(&self, all: bool, copy: Option<&Path>) -> Result<Vec<String>, Error> {
        let now = Timestamp::now();
        // This write syncs every earlier event, so that a power cut cannot lose events that a checkpoint covers.
        let ends = self.write_in(Scope::CHORES, Durability::OnDisk, |tx| {
            // A transaction that changes nothing is not synced.
            settings::set(tx, "synced at", now)?;
            audit::chain_ends(tx)
        })?;
        let ends = ends
            .into_iter()
            .filter(|end| all || end.signed != Some(end.sequence));
        let heads: Vec<Checkpoint> = ends
            .map(|end| Checkpoint {
                chain: end.chain,
                sequence: end.sequence,
                hash: end.hash,
                iat: now.as_second(),
            })
            .collect();
        if heads.is_empty() {
            return Ok(Vec::new());
        }
        let signer = self.signer()?;
        let tokens: Vec<String> = heads.iter().map(|head| signer.sign(head)).collect();
        let lines = tokens.join("\n") + "\n";
        for file in [self.checkpoint_file().as_path()].into_iter().chain(copy) {
            append(file, &lines).map_err(|error| {
                Error::Store(format!(
                    "cannot append checkpoints to {}: {error}; check that its folder exists and is writable",
                    file.display()
                ))
            })?;
        }
        self.write_in(Scope::CHORES, Durability::Relaxed, |tx| {
            heads
                .iter()
                .try_for_each(|head| audit::note_signed(tx, &head.chain, head.sequence))
        })?;
        Ok(tokens)
    }

    fn checkpoint_file(&self) -> PathBuf {
        self.folder().join("checkpoints")
    }

    /// The checkpoints in the state folder's own file.
    pub(crate) fn checkpoints(&self, kept: &Kept) -> Result<Vec<Checkpoint>, Error> {
        let file = self.checkpoint_file();
        match file.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            _ => read(&file, &self.believed_keys(kept)?),
        }
    }

    pub(crate) fn believed_keys(&self, kept: &Kept) -> Result<PublicKeys, Error> {
        let own = || Ok(self.existing_signer()?.public());
        kept.keys.clone().map_or_else(own, Ok)
    }
}

/// Appends and syncs `lines`. A partial write, as on a full disk, is undone, or every later check would fail.
fn append(file: &Path, lines: &str) -> std::io::Result<()> {
    let mut file = fs::File::options().append(true).create(true).open(file)?;
    // The copy may be somewhere that supports neither locking nor truncation, so those errors are ignored.
    let _ = file.lock();
    let length = file.metadata()?.len();
    file.write_all(lines.as_bytes())
        .inspect_err(|_| drop(file.set_len(length)))?;
    file.sync_all()
}
