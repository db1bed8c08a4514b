//! A protected file or folder as it was before any command could change it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::files::content_of;

/// On Linux the runtime closes a path by a mount, which is gone once the file is replaced from outside. Seatbelt goes by
/// the path.
const CLOSES_BY_MOUNT: bool = cfg!(target_os = "linux");
/// A larger file is always closed, and is not put back.
const LARGEST_COPY: u64 = 1 << 20;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Known {
    /// `None` if the runtime is not told to keep it.
    identity: Option<Identity>,
    /// A file's content or a link's target, and whether it is a link.
    pub content: Option<(Vec<u8>, bool)>,
    pub mode: u32,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Identity {
    device: u64,
    number: u64,
    /// A removed file's number is soon used again.
    made: Option<SystemTime>,
    /// Stands in for `made` on a file system that does not record it.
    changed: Option<(i64, i64)>,
}

impl Known {
    pub fn closed(path: &Path) -> Option<Self> {
        let found = path.symlink_metadata().ok()?;
        let is_copied = !found.is_dir() && found.len() <= LARGEST_COPY;
        Some(Self {
            identity: Some(Identity::of(&found)),
            content: is_copied.then(|| content_of(path)).flatten(),
            mode: found.mode() & 0o777,
        })
    }

    /// `None` if it could not be put back.
    pub fn watched(path: &Path) -> Option<Self> {
        let known = Self::closed(path).filter(|it| it.content.is_some())?;
        Some(Self {
            identity: None,
            ..known
        })
    }

    pub fn is_watched(&self) -> bool {
        self.identity.is_none()
    }

    /// Whether the run that found this at `path` still has no way to change it.
    pub fn is_kept(&self, path: &Path) -> bool {
        let is_same = |then| {
            path.symlink_metadata()
                .is_ok_and(|now| Identity::of(&now) == then)
        };
        (self.identity.clone()).is_some_and(|then| !CLOSES_BY_MOUNT || is_same(then))
    }
}

impl Identity {
    fn of(found: &Metadata) -> Self {
        let made = found.created().ok();
        Self {
            device: found.dev(),
            number: found.ino(),
            made,
            changed: (made.is_none() && !found.is_dir())
                .then(|| (found.ctime(), found.ctime_nsec())),
        }
    }
}
