//! Files that show which sessions there have been and which places have labels, so that neither sheds its label by
//! outliving the database.
//!
//! They are kept in the state folder and, since that may be deleted whole, also among the user's temporary files. A
//! trace can only raise a label, so failing to leave one stops nothing.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::tables::stored_labels::Row;

/// The key of the trace which shows that an SQLite database here has decided calls.
pub(super) const DATABASE: &str = "database";

/// A line for each row of the table of stored labels.
const LABELS: &str = "labels";

pub(crate) struct Traces {
    inside: PathBuf,
    outside: Option<PathBuf>,
}

impl Traces {
    pub(super) fn of(state: &Path) -> Self {
        Self {
            inside: state.join("sessions"),
            outside: outside(state),
        }
    }

    /// When the first trace of `key` was left.
    pub fn find(&self, key: &str) -> Option<Timestamp> {
        let found =
            (self.folders()).flat_map(|folder| folder.join(name(key)).metadata()?.modified());
        found.min().and_then(|time| time.try_into().ok())
    }

    pub fn leave(&self, key: &str) {
        let name = name(key);
        let add = |folder: &Path| {
            make(folder);
            File::create_new(folder.join(&name)).ok();
        };
        if !self.inside.join(&name).exists() {
            add(&self.inside);
        }
        if let Some(folder) = self.outside.as_ref().filter(|it| !it.join(&name).exists()) {
            folder.parent().map(make);
            self.own_outside().map(add);
        }
    }

    /// Whether the temporary folder has labels, and no trace of `key`.
    pub fn lacks_outside(&self, key: &str) -> bool {
        (self.outside.iter()).any(|it| it.join(LABELS).exists() && !it.join(name(key)).exists())
    }

    pub fn add_labels(&self, rows: &[Row]) {
        for folder in self.folders().filter(|_| !rows.is_empty()) {
            make(folder);
            let file = (File::options().append(true).create(true)).open(folder.join(LABELS));
            file.and_then(|mut file| file.write_all(&lines(rows))).ok();
        }
    }

    /// Leaves exactly these labels, and brings the temporary copy back if it was cleared away.
    pub fn set_labels(&self, rows: &[Row]) {
        self.leave(DATABASE);
        for folder in self.folders() {
            let draft = folder.join(format!("{LABELS}.{}", std::process::id()));
            (fs::write(&draft, lines(rows)).and_then(|()| fs::rename(&draft, folder.join(LABELS))))
                .ok();
        }
    }

    pub fn labels(&self) -> Vec<Row> {
        let files = Vec::from_iter(self.folders().flat_map(|it| fs::read(it.join(LABELS))));
        let lines = files.iter().flat_map(|it| it.split(|&byte| byte == b'\n'));
        lines.flat_map(serde_json::from_slice).collect()
    }

    fn folders(&self) -> impl Iterator<Item = &Path> {
        std::iter::once(self.inside.as_path()).chain(self.own_outside())
    }

    /// Another user could make the folder first, to raise labels or to lead a write astray.
    fn own_outside(&self) -> Option<&Path> {
        let folder = self.outside.as_deref()?;
        let found = folder.parent()?.symlink_metadata().ok()?;
        let state = self.inside.parent()?.metadata().ok()?;
        (found.is_dir() && owner(&found) == owner(&state)).then_some(folder)
    }
}

/// Each begins with its line break, which ends whatever a killed process left unfinished.
fn lines(rows: &[Row]) -> Vec<u8> {
    let line = |row| format!("\n{}", serde_json::json!(row)).into_bytes();
    rows.iter().flat_map(line).collect()
}

fn outside(state: &Path) -> Option<PathBuf> {
    let (path, user) = (state.canonicalize(), owner(&state.metadata().ok()?));
    let all = std::env::temp_dir().join(format!("sluicegate-traces-{user}"));
    Some(all.join(name(&path.ok()?.to_string_lossy())))
}

fn make(folder: &Path) -> bool {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.create(folder).is_ok()
}

fn name(key: &str) -> String {
    hex::encode(&Sha256::digest(key)[..16])
}

#[cfg(unix)]
fn owner(file: &std::fs::Metadata) -> u32 {
    std::os::unix::fs::MetadataExt::uid(file)
}

/// Windows gives each user a temporary folder of their own.
#[cfg(not(unix))]
fn owner(_: &std::fs::Metadata) -> u32 {
    0
}
